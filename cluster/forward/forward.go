// Package forward carries clients' work between the nodes of a cluster:
// memcached requests to the owners of their keys (link.go and desks.go),
// published messages to other nodes' subscribers (publish.go), and commands on
// the whole keyspace to every node (sweep.go).
package forward

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/tandemcache/tandem/cluster/bus"
	"github.com/tandemcache/tandem/cluster/route"
	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/cluster/topology"
	"github.com/tandemcache/tandem/memcache"
	"github.com/tandemcache/tandem/server"
)

const (
	memcacheService bus.Service = "memcache"
	publishService  bus.Service = "publish"
	sweepService    bus.Service = "sweep"
)

// A Node is the member of a cluster that a Forwarder works for.
type Node interface {
	Gate() *route.Gate
	Handle(bus.Service, func(*bus.Conn))
	Dial(context.Context, *topology.Node, bus.Service) (*bus.Conn, error)
	Await(context.Context, func(*topology.State) bool) (*topology.State, error)
	Propose(context.Context, topology.Command) (*topology.State, error)
}

// A Forwarder joins one server's frontends to those of the other nodes.
type Forwarder struct {
	node   Node
	gate   *route.Gate
	server *server.Server
	view   atomic.Pointer[view]
	desks  desks

	ctx  context.Context
	stop context.CancelFunc
	mu   sync.Mutex // orders the start of tasks with Close
	// tasks are all of the forwarder's goroutines.
	tasks sync.WaitGroup
}

// A view is what follows from one state of the cluster. It never changes.
type view struct {
	state  *topology.State
	routes memcache.Routes
	peers  map[topology.ID]*peer // the other nodes that are not down
	shard  []*peer               // those that have the same slots as this one
}

// A peer is one process of another node.
type peer struct {
	*Forwarder
	member *topology.Node
	// alive ends when the process is known to have gone, and its connections with it.
	alive  context.Context
	forget context.CancelFunc

	links  [lanes]atomic.Pointer[link]
	outbox outbox
}

// Attach starts forwarding for srv. Neither it nor node may have started.
func Attach(node Node, srv *server.Server) *Forwarder {
	f := &Forwarder{node: node, gate: node.Gate(), server: srv}
	f.ctx, f.stop = context.WithCancel(context.Background())
	f.view.Store(&view{})
	f.follow(slot.Set{})
	f.gate.OnChange(f.follow)
	node.Handle(memcacheService, f.serveBatches)
	node.Handle(publishService, f.serveMessages)
	node.Handle(sweepService, f.serveSweep)
	srv.Memcache().Join(f)
	srv.RESP().Broker.SetRelay(f.relay)
	return f
}

// Close ends all forwarding, once the server has shut down.
func (f *Forwarder) Close() {
	f.mu.Lock()
	f.stop()
	f.mu.Unlock()
	f.tasks.Wait()
	f.desks.close()
}

// start runs task on a goroutine, and reports false if it is too late for that.
func (f *Forwarder) start(task func()) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ctx.Err() != nil {
		return false
	}
	f.tasks.Go(task)
	return true
}

// Gate implements memcache.Cluster.
func (f *Forwarder) Gate() *route.Gate { return f.gate }

// Routes implements memcache.Cluster.
func (f *Forwarder) Routes() *memcache.Routes { return &f.view.Load().routes }

// follow brings the view up to date with the gate's. Calls never overlap.
func (f *Forwarder) follow(lost slot.Set) {
	if !lost.Empty() {
		f.start(func() { f.server.RESP().EndShardSubscriptions(lost) })
	}
	old, state := f.view.Load(), f.gate.State()
	if state == old.state {
		return
	}
	v := &view{state: state, peers: map[topology.ID]*peer{}}
	v.routes.Peers = []memcache.Peer{nil}
	self := state.Node(f.gate.Self())
	for _, n := range state.Select(func(n *topology.Node) bool { return n != self && n.Health != topology.Down }) {
		p := old.peers[n.ID]
		if p == nil || p.member.Boot != n.Boot {
			p = &peer{Forwarder: f, member: n}
			p.alive, p.forget = context.WithCancel(f.ctx)
		}
		v.peers[n.ID] = p
		if self != nil && shardOf(n) == shardOf(self) {
			v.shard = append(v.shard, p)
		}
		// A resting node gets no more requests, so that none is in flight when it exits.
		if n.Health == topology.Up {
			for s := range n.Slots.All() {
				v.routes.Owners[s] = uint16(len(v.routes.Peers))
			}
			v.routes.Peers = append(v.routes.Peers, p)
		}
	}
	f.view.Store(v)
	for id, p := range old.peers {
		if v.peers[id] != p {
			p.forget()
		}
	}
}

func shardOf(n *topology.Node) topology.ID {
	if n.Primary != "" {
		return n.Primary
	}
	return n.ID
}
