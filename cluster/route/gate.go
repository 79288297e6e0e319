// Package route tells a node's frontends whether they may serve a key now, must
// wait, or should send the client to another node.
//
// Leave to serve lasts until the end of the connection's turn in which it was
// given or, off an event loop, while the shard that was locked before asking
// stays locked. Whoever closes a slot waits out both.
package route

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/cluster/topology"
	"github.com/tandemcache/tandem/expiry"
)

const (
	// Patience is how long requests wait for a slot before they are refused. It
	// outlasts an election, so a move that meets one costs clients no error.
	Patience = 4 * time.Second
	// recheck is how often waiting requests look whether Patience has run out.
	recheck = 100 * time.Millisecond
)

// A Verdict says what to do with a request.
type Verdict uint8

// The verdicts.
const (
	Serve Verdict = iota
	Moved         // another node owns the slot
	Wait          // call Await, and then ask again
	Busy          // a move has held the slot for longer than Patience
	Down          // this node has no lease, or the owner is restarting, and Patience has run out
)

// A Gate is one node's routing. It is safe for concurrent use.
type Gate struct {
	view  atomic.Pointer[view]
	lease atomic.Int64 // when it ends, on the timeline

	self       topology.ID
	timeline   *expiry.Timeline
	listeners  []func(lost slot.Set)
	lapse      *time.Timer
	announcing sync.Mutex // the timer and Publish take turns

	mu      sync.Mutex // a leaf
	waiting []func()
}

// NewGate returns a gate that serves nothing until it has a View and a lease.
func NewGate(self topology.ID, timeline *expiry.Timeline) *Gate {
	g := &Gate{self: self, timeline: timeline}
	g.view.Store(&view{State: &topology.State{}, Strays: true, owners: new(owners)})
	g.lease.Store(int64(timeline.Now()))
	g.lapse = time.AfterFunc(math.MaxInt64, func() { g.announce(g.view.Load().Slots) })
	return g
}

// Close stops the watch on the lease.
func (g *Gate) Close() { g.lapse.Stop() }

// Serves is the quick form of Route: it reports whether the verdict is Serve.
// now must have been read after the request arrived.
func (g *Gate) Serves(s slot.Slot, now expiry.Time) bool {
	// The lease is read first: a renewed one must not vouch for the view before it.
	return g.Leased(now) && g.view.Load().open.Has(s)
}

// Leased reports whether the node is in touch with the cluster's majority.
func (g *Gate) Leased(now expiry.Time) bool { return int64(now) < g.lease.Load() }

// Route decides about a request for s, and returns the slot's owner if it has one.
func (g *Gate) Route(s slot.Slot, now expiry.Time) (Verdict, *topology.Node) {
	leaseEnd := expiry.Time(g.lease.Load())
	v := g.view.Load()
	owner := v.owner(s)
	switch {
	case now >= leaseEnd:
		return waitOr(Down, leaseEnd, now), owner
	case v.open.Has(s):
		return Serve, owner
	case v.Held.Has(s):
		return waitOr(Busy, v.heldSince, now), owner
	case owner == nil || owner.ID == g.self || owner.Health == topology.Down:
		return Down, owner
	case owner.Health == topology.Resting:
		return waitOr(Down, v.restingSince[owner.ID], now), owner
	}
	return Moved, owner
}

// RouteAll decides about a write to all of the node's keys, such as a flush. It
// waits while slots change hands, since it could reach only one of their copies.
func (g *Gate) RouteAll(now expiry.Time) Verdict {
	leaseEnd := expiry.Time(g.lease.Load())
	switch v := g.view.Load(); {
	case now >= leaseEnd:
		return waitOr(Down, leaseEnd, now)
	case !v.Held.Empty():
		return waitOr(Busy, v.heldSince, now)
	case v.replica:
		return Moved
	}
	return Serve
}

func waitOr(refusal Verdict, since, now expiry.Time) Verdict {
	if now < since.Add(Patience.Milliseconds()) {
		return Wait
	}
	return refusal
}

// ServesCopy reports whether this node, as a replica, may answer a read of s.
func (g *Gate) ServesCopy(s slot.Slot, now expiry.Time) bool {
	return g.Leased(now) && g.view.Load().Copied.Has(s)
}

// Await calls resume once, when a request for s that was told to wait should ask
// again. resume may run at once or on any goroutine, and must not block.
func (g *Gate) Await(s slot.Slot, resume func()) {
	g.AwaitAny(resume)
	if verdict, _ := g.Route(s, g.timeline.Now()); verdict != Wait {
		g.wake() // the change came first
	}
}

// AwaitAny calls resume, as Await does, at the next change or in a moment.
func (g *Gate) AwaitAny(resume func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.waiting = append(g.waiting, resume); len(g.waiting) == 1 {
		time.AfterFunc(recheck, g.wake)
	}
}

func (g *Gate) wake() {
	g.mu.Lock()
	waiting := g.waiting
	g.waiting = nil
	g.mu.Unlock()
	for _, resume := range waiting {
		resume()
	}
}

// Self returns this node's ID.
func (g *Gate) Self() topology.ID { return g.self }

// State returns the state by which the gate routes. It has no nodes until this
// one has been admitted.
func (g *Gate) State() *topology.State { return g.view.Load().State }

// HasStrays reports whether the store may have keys for which Holds is false.
func (g *Gate) HasStrays() bool { return g.view.Load().Strays }

// Holds reports whether a key in the store is this node's to list, and not one
// that is still arriving or has been left behind.
func (g *Gate) Holds(key []byte) bool {
	v := g.view.Load()
	return !v.Strays || v.Slots.Has(slot.Of(key))
}

// OnChange has listen called after each new View, with the slots that have just
// left it, and with all of its slots when the lease runs out. Call it before the
// node starts. Calls never overlap, and listen must not block.
func (g *Gate) OnChange(listen func(lost slot.Set)) { g.listeners = append(g.listeners, listen) }

func (g *Gate) announce(lost slot.Set) {
	g.announcing.Lock()
	defer g.announcing.Unlock()
	for _, listen := range g.listeners {
		listen(lost)
	}
}

// Extend lets the node serve until the given time.
func (g *Gate) Extend(until time.Time) {
	// Read in this order, a pause between the two clocks only shortens the lease.
	now := g.timeline.Now()
	g.lapse.Reset(time.Until(until))
	if lapsed := g.lease.Swap(int64(now.Add(time.Until(until).Milliseconds()))); lapsed <= int64(now) {
		g.wake()
	}
}
