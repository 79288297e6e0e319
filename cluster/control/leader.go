package control

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tandemcache/tandem/cluster/bus"
	"github.com/tandemcache/tandem/cluster/topology"
)

// A reign is one term of this node's leadership.
type reign struct {
	*Plane
	term   uint64
	starts uint32 // how many processes had been admitted before it

	mu       sync.Mutex
	contacts map[topology.ID]*contact
	// patience is how long to wait for a node not yet heard from in this reign.
	patience time.Duration
}

// A contact is what the leader knows of one process.
type contact struct {
	boot    uint64
	last    time.Time // its last renewal, or when the leader began to wait for one
	heard   bool
	failing bool // its failure has been proposed, so it gets no lease
}

func (p *Plane) leadWhenElected() {
	var ended sync.WaitGroup
	abdicate := func() {}
	for p.ctx.Err() == nil {
		leading := false
		select {
		case leading = <-p.raft.LeaderCh():
		case <-p.ctx.Done():
		}
		abdicate()
		ended.Wait()
		if leading {
			ctx, cancel := context.WithCancel(p.ctx)
			abdicate = cancel
			ended.Go(func() { p.lead(ctx) })
		}
	}
	abdicate()
	ended.Wait()
}

func (p *Plane) lead(ctx context.Context) {
	r := &reign{Plane: p, term: p.raft.CurrentTerm(), contacts: map[topology.ID]*contact{}}
	// The barrier brings the state up to date with everything earlier leaders did.
	if !p.submit(func() raft.Future { return p.raft.Barrier(0) }) {
		return
	}
	r.starts = p.State().Starts
	// The last nodes of a cluster to stop have no majority left to record their
	// grace. A leader that may be following such a stop grants it to everyone.
	resting := p.State().Select(func(n *topology.Node) bool { return n.Health == topology.Resting })
	if p.leasedUntil.Load() == nil || !p.leased() && len(resting) > 0 {
		r.patience = p.config.Grace
	}
	p.config.Log.Info("leading the cluster", "term", r.term)
	p.reign.Store(r)
	defer p.reign.Store(nil)
	p.Renew()

	// Changes of voters have their own goroutine, as one may wait for a follower.
	var voting sync.WaitGroup
	defer voting.Wait()
	voting.Go(func() {
		for settled := uint64(0); Pause(ctx, p.config.tick()); {
			if state := p.State(); state.Version != settled && r.matchServers(state) {
				settled = state.Version
			}
		}
	})
	for checked := time.Now(); Pause(ctx, p.config.tick()); checked = time.Now() {
		if time.Since(checked) > p.config.Lease/3 {
			r.forgive() // this process was frozen, and could not have heard anyone
		}
		r.failSilent()
		if at := p.State().FlushAt; at != 0 && at <= time.Now().UnixMilli() {
			_, _ = r.apply(entry{Op: topology.OpFlush}) // or at the next tick
		}
	}
}

func (r *reign) apply(e entry) (response, error) {
	data, err := json.Marshal(e)
	if err != nil {
		return response{}, bus.Refusal(err.Error())
	}
	var future raft.ApplyFuture
	if !r.submit(func() raft.Future { future = r.raft.Apply(data, callTimeout); return future }) {
		return response{}, nil
	}
	result := future.Response().(outcome)
	if result.refusal != nil {
		return response{}, bus.Refusal(result.refusal.Error())
	}
	// Followers learn of a commit with the next append. Requests may be held
	// until they do, so one is sent now.
	r.raft.Barrier(callTimeout)
	return response{Version: result.version}, nil
}

// contact returns the record of n's current process. r.mu must be held.
func (r *reign) contact(n *topology.Node) *contact {
	c := r.contacts[n.ID]
	if c == nil || c.boot != n.Boot {
		// A process that started during this reign is owed no patience.
		c = &contact{boot: n.Boot, last: time.Now(), heard: n.Machine > r.starts}
		r.contacts[n.ID] = c
	}
	return c
}

func (r *reign) renew(req renewal) (response, error) {
	n := r.State().Node(req.Node)
	confirmed := r.transport.confirmed(r.self, r.voters(), r.term)
	lease := r.config.Lease - time.Since(confirmed)
	if lease <= 0 {
		return response{}, nil
	}
	if n == nil || n.Boot != req.Boot {
		return response{}, bus.Refusal(fmt.Sprintf("node %s is no longer a member of the cluster", req.Node))
	}
	r.mu.Lock()
	c := r.contact(n)
	c.last, c.heard = time.Now(), true
	failing := c.failing
	r.mu.Unlock()
	if failing {
		return response{}, nil
	}

	// From here the node cannot be failed for a whole lease, and any earlier
	// failure is in the state.
	state := r.State()
	cmd := topology.Command{Node: req.Node, Boot: req.Boot, Copies: req.Copies, Weight: req.Weight}
	if n = state.Node(req.Node); n == nil || n.Health == topology.Down {
		cmd.Op = topology.OpRevive
	} else if copiesDiffer(state, req) {
		// Recording a lagging replica before the lease is what bounds the loss.
		cmd.Op = topology.OpSynced
	} else if n.Weight != req.Weight {
		cmd.Op = topology.OpWeigh
	} else {
		return response{Version: state.Version, Lease: lease}, nil
	}
	answer, _ := r.apply(entry{Command: cmd}) // a refusal is explained at the retry
	answer.Lease = lease
	return answer, nil
}

func copiesDiffer(state *topology.State, req renewal) bool {
	return slices.ContainsFunc(state.Replicas(req.Node), func(replica *topology.Node) bool {
		return replica.InSync != slices.Contains(req.Copies, topology.Copy{Replica: replica.ID, Lineage: replica.Lineage})
	})
}

func (r *reign) forgive() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.contacts {
		c.last = time.Now()
	}
}

// failSilent fails every node whose lease, or grace, has run out.
func (r *reign) failSilent() {
	r.mu.Lock()
	silent := r.State().Select(func(n *topology.Node) bool {
		c, limit := r.contact(n), max(r.config.silence(), n.Grace)
		if !c.heard {
			limit = max(limit, r.patience)
		}
		c.failing = n.Health != topology.Down && (c.failing || time.Since(c.last) > limit)
		return c.failing
	})
	r.mu.Unlock()
	// Replicas go first, so that none is promoted after it died with its primary.
	slices.SortStableFunc(silent, func(a, b *topology.Node) int { return len(b.Primary) - len(a.Primary) })
	for _, n := range silent {
		r.config.Log.Warn("cluster node has failed", "node", n.ID, "address", n.RESP())
		// It stays marked as failing, and is tried again, until it is seen to be down.
		_, _ = r.apply(entry{topology.Command{Op: topology.OpFail, Node: n.ID, Boot: n.Boot}, r.term})
	}
}

// matchServers makes Raft's configuration follow the state, and reports whether
// it now does. Voters are added before any is dropped.
func (r *reign) matchServers(state *topology.State) bool {
	if len(state.Nodes) == 0 {
		return true
	}
	servers := map[topology.ID]raft.Server{}
	for _, server := range r.servers() {
		servers[topology.ID(server.ID)] = server
	}
	voters := r.voters()
	wanted := state.Voters(voters, r.self)
	for i := range state.Nodes {
		n := &state.Nodes[i]
		if _, known := servers[n.ID]; known {
			continue
		}
		servers[n.ID] = raft.Server{ID: raft.ServerID(n.ID), Address: raftAddress(n.ID, n.Bus()), Suffrage: raft.Nonvoter}
		if !r.add(r.raft.AddNonvoter, servers[n.ID]) {
			return false
		}
	}
	for _, id := range wanted {
		// A voter that cannot be reached could cost the cluster its majority.
		answering := time.Since(r.transport.confirmed(r.self, []topology.ID{id}, r.term)) < r.config.election()
		if !slices.Contains(voters, id) && (!answering || !r.add(r.raft.AddVoter, servers[id])) {
			return false
		}
	}
	// Those that are gone or silent go first, or the ones left might be no majority.
	heard := map[topology.ID]time.Time{}
	for id := range servers {
		if n := state.Node(id); n != nil && !n.Removed {
			heard[id] = r.transport.confirmed(r.self, []topology.ID{id}, r.term)
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(servers), func(a, b topology.ID) int { return heard[a].Compare(heard[b]) }) {
		server, drop := servers[id], r.raft.DemoteVoter
		if state.Node(id) == nil {
			drop = r.raft.RemoveServer
		} else if server.Suffrage != raft.Voter || slices.Contains(wanted, id) {
			continue
		}
		if !r.submit(func() raft.Future { return drop(server.ID, 0, callTimeout) }) {
			return false
		}
	}
	return true
}

func (r *reign) add(as func(raft.ServerID, raft.ServerAddress, uint64, time.Duration) raft.IndexFuture, server raft.Server) bool {
	return r.submit(func() raft.Future { return as(server.ID, server.Address, 0, callTimeout) })
}
