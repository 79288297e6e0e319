package resp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/cluster/topology"
	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/settings"
	"github.com/tandemcache/tandem/store/id"
)

// A Cluster is the node that a server is part of.
type Cluster interface {
	Address() topology.Address
	Status() topology.Status
	Links() []topology.Link
	Propose(context.Context, topology.Command) (*topology.State, error)
	AwaitReplicas(ctx context.Context, wanted int) int
}

// membership is a server's place in a cluster.
type membership struct {
	Cluster
	// numbered is set once IDs has the machine field that the cluster gave.
	numbered atomic.Bool
}

// JoinCluster switches to Redis Cluster's protocol. Call it once the hub has its
// gate, before the node starts.
func (s *Server) JoinCluster(node Cluster) {
	s.cluster = &membership{Cluster: node}
	s.Settings.Add(settings.Fixed("cluster-enabled", "yes"), settings.Fixed("databases", "1"))
	s.hub.Gate.OnChange(func(lost slot.Set) {
		if !s.cluster.numbered.Load() {
			s.IDs.Store(id.NewGenerator(id.MachineOf(s.self().Machine)))
			s.cluster.numbered.Store(true)
		}
		if !lost.Empty() {
			s.waiting.rouse()
			// Clients may have cached misses, of which no deletion would tell them.
			go s.tracked.InvalidateAll()
		}
	})
}

// operatorLimit is how long a change to the cluster waits for a leader.
const operatorLimit = 10 * time.Second

func clusterCommands() []command {
	const operates = admin | noScript | noMulti
	subcommands := []command{
		{name: "info", arity: 2, run: (*conn).clusterInfo, summary: "Returns the cluster's state and counts."},
		{name: "myid", arity: 2, run: (*conn).clusterMyID, summary: "Returns this node's ID."},
		{name: "nodes", arity: 2, run: (*conn).clusterNodes, summary: "Lists the nodes, a line each."},
		{name: "slots", arity: 2, run: (*conn).clusterSlots, summary: "Lists the ranges of slots, and who serves each."},
		{name: "shards", arity: 2, run: (*conn).clusterShards, summary: "Lists each primary with its slots and replicas."},
		{name: "replicas", arity: 3, flags: admin, run: (*conn).clusterReplicas, syntax: "node-id", summary: "Lists a primary's replicas."},
		{name: "slaves", arity: 3, flags: admin, run: (*conn).clusterReplicas, syntax: "node-id", summary: "The old name of REPLICAS."},
		{name: "keyslot", arity: 3, run: (*conn).clusterKeySlot, syntax: "key", summary: "Returns the slot of a key."},
		{
			name: "countkeysinslot", arity: 3, flags: needsAll, run: (*conn).clusterCountKeys,
			syntax: "slot", summary: "Counts this node's keys in a slot, by scanning them all.",
		},
		{
			name: "getkeysinslot", arity: 4, flags: needsAll, run: (*conn).clusterGetKeys,
			syntax: "slot count", summary: "Lists this node's keys in a slot, by scanning them all.",
		},
		{name: "status", arity: 2, run: (*conn).clusterStatus, summary: "Returns all that this node knows of the cluster, as JSON."},
		{name: "bus", arity: 2, flags: noAuth, run: (*conn).clusterBus, summary: "Returns the address of this node's cluster bus, for a node that joins."},
		{name: "rebalance", arity: 2, flags: operates, run: proposing(topology.OpRebalance), summary: "Spreads the slots by memory limit."},
		{
			name: "remove", arity: 3, flags: operates, run: proposing(topology.OpRemove),
			syntax: "node-id", summary: "Moves a node's slots away, and then drops it.",
		},
		{
			name: "failover", arity: -2, flags: operates, run: proposing(topology.OpFailover),
			syntax: "[node-id]", summary: "Swaps a primary and its replica, and loses nothing. Either may be named; the default is this node.",
		},
	}
	for i := range subcommands {
		subcommands[i].run = clustered(subcommands[i].run)
	}
	return []command{
		{name: "cluster", arity: -2, subcommands: append(subcommands, helpCommand()), summary: "Describes and operates the cluster."},
		{
			name: "asking", arity: 1, flags: fast, categories: auth.Connection, run: clustered((*conn).asking),
			summary: "Follows an ASK redirection. Slots move whole, so this changes no routing.",
		},
		{
			name: "readonly", arity: 1, flags: fast, categories: auth.Connection, run: clustered(readingCopies(true)),
			summary: "Lets a replica answer the connection's reads.",
		},
		{
			name: "readwrite", arity: 1, flags: fast, categories: auth.Connection, run: clustered(readingCopies(false)),
			summary: "Undoes READONLY.",
		},
		{
			name: "wait", arity: 3, flags: blocks, categories: auth.Connection, run: (*conn).waitForReplicas,
			syntax: "numreplicas timeout", summary: "Waits until so many replicas have every write so far, and says how many do.",
		},
	}
}

func clustered(run func(*conn, *request) error) func(*conn, *request) error {
	return func(c *conn, r *request) error {
		if c.server.cluster == nil {
			return replyError("ERR This instance has cluster support disabled")
		}
		return run(c, r)
	}
}

func (c *conn) asking(*request) error {
	c.ok()
	return nil
}

func readingCopies(on bool) func(*conn, *request) error {
	return func(c *conn, _ *request) error {
		c.readsCopies = on
		c.ok()
		return nil
	}
}

func (c *conn) clusterMyID(*request) error {
	c.bulkString(string(c.server.self().ID))
	return nil
}

func (c *conn) clusterKeySlot(r *request) error {
	c.count(int(slot.Of(r.args[2])))
	return nil
}

func (c *conn) clusterCountKeys(r *request) error {
	n, err := intArg(r.args[2])
	if err != nil {
		return err
	} else if n < 0 || n >= slot.Count {
		return replyError("ERR Invalid slot")
	}
	c.countListed(func(key []byte) bool { return slot.Of(key) == slot.Slot(n) })
	return nil
}

func (c *conn) clusterGetKeys(r *request) error {
	n, limit, err := intPair(r.args[2:])
	if err != nil {
		return err
	} else if n < 0 || n >= slot.Count || limit < 0 {
		return replyError("ERR Invalid slot or number of keys")
	}
	var keys []string
	charged := 0
	c.eachListed(func(key []byte) bool {
		if int64(len(keys)) < limit && slot.Of(key) == slot.Slot(n) {
			keys, charged = append(keys, string(key)), charged+len(key)
			c.wire.Charge(len(key))
		}
		return int64(len(keys)) < limit
	}, func() {
		c.wire.Charge(-charged)
		c.bulks(keys)
	})
	return nil
}

func (c *conn) clusterStatus(*request) error {
	text, err := json.Marshal(c.server.cluster.Status())
	if err == nil {
		c.bulk(text)
	}
	return err
}

func (c *conn) clusterBus(*request) error {
	c.bulkString(c.server.cluster.Address().Bus())
	return nil
}

// proposing returns a handler that answers once Raft has recorded op.
func proposing(op topology.Op) func(*conn, *request) error {
	return func(c *conn, r *request) error {
		cmd := topology.Command{Op: op, Node: c.server.self().ID}
		switch {
		case len(r.args) > 3:
			return errSyntax
		case len(r.args) == 3 && (is(r.args[2], "force") || is(r.args[2], "takeover")):
			return replyError("ERR a failover cannot be forced: a dead primary is replaced by itself")
		case len(r.args) == 3:
			cmd.Node = topology.ID(quotable(r.args[2], quotedLength))
		}
		c.wire.Suspend()
		go func() {
			ctx, cancel := context.WithTimeout(context.Background(), operatorLimit)
			defer cancel()
			_, err := c.server.cluster.Propose(ctx, cmd)
			c.wire.Resume(func() {
				if err == nil {
					c.ok()
				} else if errors.Is(err, topology.ErrNoLeader) {
					c.fail(replyError("CLUSTERDOWN " + err.Error()))
				} else {
					c.fail(err)
				}
			})
		}()
		return nil
	}
}

func (c *conn) waitForReplicas(r *request) error {
	if c.server.self().Primary != "" {
		return replyError("ERR WAIT cannot be used with replica instances.")
	}
	wanted, err := intArg(r.args[1])
	if err != nil {
		return err
	}
	timeout, err := c.millisArg(r.args[2])
	switch {
	case err != nil:
		return err
	case c.nested || wanted <= 0 && c.server.cluster == nil:
		c.count(0)
		return nil
	case wanted <= 0:
		// It only asks how many there are, which takes one round trip to each.
		wanted, timeout = int64(len(c.server.cluster.Links())), 100*time.Millisecond
	}
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(timeout, longestTimeout))
	c.stopWaiting = cancel
	c.wire.Block()
	go func() {
		defer cancel()
		acked := 0
		if c.server.cluster == nil {
			<-ctx.Done()
		} else {
			acked = c.server.cluster.AwaitReplicas(ctx, int(wanted))
		}
		c.wire.Resume(func() { c.count(acked) })
	}()
	return nil
}
