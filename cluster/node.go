// Package cluster makes a server one node of a hash-slot cluster.
//
// Package control agrees on a topology.State with the other nodes. A Node acts
// on each state (react.go): it tells the frontends what they may serve, through
// a route.Gate, moves slots (move.go), feeds its replicas (feed.go) or follows
// its primary (follow.go), and removes keys that are not its own (sweep.go).
//
// # Lock order
//
// Node.mu, then Node.writers, then the engine's shards. Event loops take neither
// of the first two, and nothing waits for an event loop while it holds them.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tandemcache/tandem/cluster/bus"
	"github.com/tandemcache/tandem/cluster/control"
	"github.com/tandemcache/tandem/cluster/route"
	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/cluster/topology"
	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/store/engine"
)

// Config describes one node.
type Config struct {
	control.Timing
	// Hub is the server, which must not have begun to serve.
	Hub *wire.Hub
	// Dir is where the node keeps its state. The caller has locked it.
	Dir string
	Key *bus.Key
	// Listeners are for the bus. The node closes them, unless Open fails.
	Listeners []net.Listener
	// Connect, if set, dials other nodes in place of TCP.
	Connect func(ctx context.Context, network, addr string) (net.Conn, error)
	// Address is what the node tells clients and peers.
	Address topology.Address
	// FindSeed, if set, returns the bus address of some member, and has the node
	// added if it is not one. A new node without it founds a cluster.
	FindSeed func(context.Context) (string, error)
	// Replica makes a new node back up a primary, and not take slots.
	Replica bool
	// Warm says that the store holds what the last run left, and nothing else.
	Warm bool
}

// A Node is one member of a cluster. Its methods are safe for concurrent use.
type Node struct {
	config   Config
	engine   *engine.Engine
	log      *slog.Logger
	identity identity
	seed     string
	bus      *bus.Bus
	plane    *control.Plane
	gate     *route.Gate

	ctx       context.Context
	stop      context.CancelFunc
	tasks     sync.WaitGroup
	stopLease func()
	failed    chan error

	// writers is read-locked for each step of a background write; see writing.
	writers  sync.RWMutex
	sweepNow chan struct{}
	feeds    atomic.Pointer[[]*feed]
	// vouched is the latest version at which no slot of this primary was stale.
	vouched atomic.Uint64
	// followed is a replica's position in its primary's stream, or 0.
	followed atomic.Uint64
	// backoff is how many beats a move waits, because those before it failed.
	backoff atomic.Int64

	mu sync.Mutex
	holdings
}

// Open prepares a node, and gives the hub its gate. ctx bounds the first call to
// the seed.
func Open(ctx context.Context, config Config) (*Node, error) {
	n := &Node{
		config: config, engine: config.Hub.Engine, log: config.Hub.Log,
		failed: make(chan error, 1), sweepNow: make(chan struct{}, 1), stopLease: func() {},
	}
	if err := n.introduce(ctx); err != nil {
		return nil, err
	}
	n.ctx, n.stop = context.WithCancel(context.Background())
	n.gate = route.NewGate(n.identity.Node, n.engine.Timeline())
	n.feeds.Store(new([]*feed))
	n.recall()
	var err error
	n.plane, err = control.Open(control.Config{
		Timing: config.Timing, Dir: n.dir(), Bus: n.bus, Boot: n.identity.Boot,
		Found: n.identity.Founder, Seed: n.seed, Member: member{n}, Log: n.log,
	})
	if err != nil {
		n.stop()
		return nil, err
	}
	n.bus.Handle(moveService, n.serveImport)
	n.bus.Handle(feedService, n.follow)
	config.Hub.Gate = n.gate
	return n, nil
}

func (n *Node) dir() string { return filepath.Join(n.config.Dir, stateDir) }

// introduce settles who the node is and in which cluster, and records this run.
func (n *Node) introduce(ctx context.Context) (err error) {
	if n.identity, err = loadIdentity(n.dir()); err != nil {
		return err
	}
	id := &n.identity
	switch {
	case n.config.FindSeed != nil:
	case id.Cluster == "":
		id.Cluster, id.Founder = randomHex(8), true
	case !id.Admitted && !id.Founder:
		return errors.New("this node never finished joining its cluster; start it with --join")
	}
	if err := n.checkData(); err != nil {
		return err
	}
	self := bus.Identity{Cluster: id.Cluster, Node: id.Node, Addr: n.config.Address.Bus(), Lease: n.config.Lease}
	n.bus = bus.New(self, n.config.Key, n.log)
	if n.config.Connect != nil {
		n.bus.Connect = n.config.Connect
	}
	if n.config.FindSeed != nil {
		if n.seed, err = n.meetSeed(ctx); err != nil {
			return err
		}
		id.Cluster = n.bus.Self().Cluster
	}
	if !n.config.Warm {
		id.Kept = kept{}
	}
	if id.Founder && !id.Admitted {
		id.Kept = kept{Lineage: topology.FirstLineage, Slots: slot.Every()}
	}
	id.Boot = max(id.Boot+1, uint64(time.Now().UnixMilli()))
	return id.save(n.dir())
}

// checkData refuses keys, from a standalone run or a backup, that the cluster would drop.
func (n *Node) checkData() error {
	id, tx := &n.identity, n.engine.NewTx()
	founding, returning := id.Founder && !id.Admitted, id.Admitted && n.config.Warm
	for db := range engine.Databases {
		tx.Select(db)
		switch keys := tx.Len(); {
		case keys == 0:
		case db != 0:
			return fmt.Errorf("database %d has %d keys, and a cluster has only database 0", db, keys)
		case !founding && !returning:
			return fmt.Errorf(`the store has %d keys, and only a cluster's first node can bring its own; use "tandem import"`, keys)
		}
	}
	return nil
}

// Handle registers a service of the bus. Call it before Start.
func (n *Node) Handle(service bus.Service, serve func(*bus.Conn)) { n.bus.Handle(service, serve) }

// Dial connects to a service of another node.
func (n *Node) Dial(ctx context.Context, to *topology.Node, service bus.Service) (*bus.Conn, error) {
	return n.bus.Dial(ctx, to.ID, to.Bus(), service)
}

// ID returns the node's name, which outlasts restarts.
func (n *Node) ID() topology.ID { return n.identity.Node }

// Address returns what the node tells clients and peers.
func (n *Node) Address() topology.Address { return n.config.Address }

// Gate returns the node's routing.
func (n *Node) Gate() *route.Gate { return n.gate }

// Status returns this node's view of the cluster.
func (n *Node) Status() topology.Status { return n.plane.Status() }

// Propose commits a command, as control.Plane.Propose does.
func (n *Node) Propose(ctx context.Context, cmd topology.Command) (*topology.State, error) {
	return n.plane.Propose(ctx, cmd)
}

// Await returns the first state seen that satisfies done, once the node has acted on it.
func (n *Node) Await(ctx context.Context, done func(*topology.State) bool) (*topology.State, error) {
	return n.plane.Await(ctx, done)
}

// AwaitVersion returns once the node has acted on the given version.
func (n *Node) AwaitVersion(ctx context.Context, version uint64) (*topology.State, error) {
	return n.plane.AwaitVersion(ctx, version)
}

// Failed receives the reason if the cluster disowns the node, which should then stop.
func (n *Node) Failed() <-chan error { return n.failed }

// member is the side of a Node that the control plane calls.
type member struct{ *Node }

func (m member) React(state *topology.State) { m.react(state) }
func (m member) Copies() []topology.Copy     { return m.copies() }
func (m member) Weight() uint64              { return uint64(m.engine.Limit()) }
func (m member) Extend(until time.Time)      { m.gate.Extend(until) }
