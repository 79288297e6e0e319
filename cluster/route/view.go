package route

import (
	"cmp"

	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/cluster/topology"
	"github.com/tandemcache/tandem/expiry"
)

// A View is a state of the cluster, and where this node's data stands in it.
type View struct {
	State  *topology.State
	Slots  slot.Set // whose keys it has, as their owner or the owner's replica
	Held   slot.Set // whose requests wait, whoever owns them
	Copied slot.Set // that it may read as a replica
	Strays bool     // it may have keys outside Slots
}

// owners gives each slot's place in State.Nodes, plus one.
type owners [slot.Count]uint16

// view is a View and what follows from it. It never changes.
type view struct {
	open slot.Set
	View
	replica      bool
	owners       *owners
	heldSince    expiry.Time
	restingSince map[topology.ID]expiry.Time
}

func (v *view) owner(s slot.Slot) *topology.Node {
	if place := v.owners[s]; place > 0 {
		return &v.State.Nodes[place-1]
	}
	return nil
}

// Publish replaces the view. Calls must not overlap.
func (g *Gate) Publish(next View) {
	old, now := g.view.Load(), g.timeline.Now()
	v := &view{View: next, owners: old.owners, heldSince: old.heldSince, restingSince: old.restingSince}
	if self := next.State.Node(g.self); self != nil {
		v.open, v.replica = self.Slots.Minus(next.Held), self.Primary != ""
	}
	if !next.Held.Minus(old.Held).Empty() {
		v.heldSince = now
	}
	if next.State != old.State {
		v.owners, v.restingSince = new(owners), map[topology.ID]expiry.Time{}
		for i := range next.State.Nodes {
			n := &next.State.Nodes[i]
			for s := range n.Slots.All() {
				v.owners[s] = uint16(i + 1)
			}
			if n.Health == topology.Resting {
				v.restingSince[n.ID] = cmp.Or(old.restingSince[n.ID], now)
			}
		}
	}
	g.view.Store(v)
	g.wake()
	g.announce(old.Slots.Minus(next.Slots))
}
