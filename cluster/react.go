package cluster

import (
	"context"

	"github.com/tandemcache/tandem/cluster/route"
	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/cluster/topology"
	"github.com/tandemcache/tandem/store/engine"
)

// holdings is what the node's store holds, and what is being done about it.
type holdings struct {
	state   *topology.State // nil until this run is admitted
	lineage uint64
	primary topology.ID
	// slots are the node's own, or its primary's.
	slots slot.Set
	// stale slots may have worthless keys. A primary sweeps them, and neither
	// serves nor imports them before. A replica waits for its primary to vouch
	// for staleAt, the version in which it last gained some.
	stale   slot.Set
	staleAt uint64
	heard   uint64 // the version that the primary has vouched for

	// tenure ends when the lineage or the role changes.
	tenure     context.Context
	endTenure  context.CancelFunc
	stopFollow context.CancelFunc
	transfers  map[uint64]*transfer // by move
}

// recall starts from what the last run kept, until the cluster says otherwise.
func (n *Node) recall() {
	k := n.identity.Kept
	n.holdings = holdings{
		lineage: k.Lineage, primary: k.Primary, slots: k.Slots, stale: k.Stale, staleAt: k.StaleAt,
		transfers: map[uint64]*transfer{}, stopFollow: func() {},
	}
	n.tenure, n.endTenure = context.WithCancel(n.ctx)
}

func (n *Node) remember() kept {
	return kept{n.identity.Boot, n.lineage, n.primary, n.slots, n.stale.Union(n.arriving()), n.staleAt}
}

// react brings the store and the gate in line with a state.
func (n *Node) react(state *topology.State) {
	self := state.Node(n.identity.Node)
	if self == nil || self.Boot != n.identity.Boot {
		return // history, replayed from the log
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.report(state, self)
	voided := n.state != nil && self.Lineage != n.lineage
	shared := len(state.Nodes) > 1 || n.state != nil && len(n.state.Nodes) > 1
	n.state = state
	slots := self.Slots
	if primary := state.Node(self.Primary); primary != nil {
		slots = primary.Slots
	}
	n.endTransfers()
	fresh := self.Lineage != n.lineage || self.Primary != n.primary
	if fresh {
		n.beginTenure(self)
	}
	if self.Primary == "" {
		n.stale = n.stale.Union(n.slots.Minus(slots))
	} else if gained := slots.Minus(n.slots); !gained.Empty() && (state.Committed == 0 || fresh) {
		n.stale, n.staleAt = n.stale.Union(gained), state.Version
	}
	// What other nodes owe an old memcached fleet does not travel with their slots.
	if self.Primary != "" {
		n.config.Hub.Upstream.Stop("this node is a replica")
	} else if shared && (fresh || slots != n.slots) {
		n.config.Hub.Upstream.Stop("this node's slots have changed")
	} else if voided {
		n.config.Hub.Upstream.Stop("the cluster was flushed")
	}
	n.slots = slots
	n.beginTransfers()
	n.matchFeeds()
	n.publish()
}

func (n *Node) report(state *topology.State, self *topology.Node) {
	switch {
	case n.state == nil:
		n.log.Info("admitted to the cluster", "cluster", n.identity.Cluster, "node", self.ID,
			"slots", self.Slots.Len(), "replica_of", self.Primary, "data_kept", self.Lineage == n.lineage)
	case self.Removed && !n.state.Node(self.ID).Removed:
		n.log.Info("removed from the cluster; this node now only redirects, and can be stopped")
	case self.Primary != n.primary && self.Primary == "":
		n.log.Info("now a primary", "slots", self.Slots.Len(), "data_kept", self.Lineage == n.lineage)
	case self.Primary != n.primary:
		n.log.Info("now a replica", "primary", state.Node(self.Primary).RESP())
	case self.Health == topology.Down && n.state.Node(self.ID).Health != topology.Down:
		n.log.Warn("the cluster gave this node up for dead; dropping its keys")
	}
}

// beginTenure ends all work that rested on the node's data or role.
func (n *Node) beginTenure(self *topology.Node) {
	n.endTenure()
	n.awaitWriters()
	n.tenure, n.endTenure = context.WithCancel(n.ctx)
	switch {
	case self.Lineage != n.lineage:
		n.empty()
		n.stale = slot.Set{}
	case self.Primary == "":
		// The old primary's stream also brought what it was importing or sweeping.
		n.stale = n.stale.Union(slot.Every().Minus(self.Slots))
	}
	if self.Primary != "" {
		n.slots, n.stale, n.staleAt, n.heard = slot.Set{}, slot.Set{}, 0, 0
	}
	n.lineage, n.primary = self.Lineage, self.Primary
}

// publish shows the holdings to the frontends, and sets the sweeper to work.
func (n *Node) publish() {
	if n.primary != "" && n.heard >= n.staleAt {
		n.stale = slot.Set{}
	}
	view := route.View{State: n.state, Slots: n.slots.Minus(n.stale), Strays: !n.stale.Union(n.arriving()).Empty()}
	if n.primary == "" {
		if view.Held = n.slots.Intersect(n.stale); view.Held.Empty() {
			n.vouched.Store(n.state.Version)
		}
		if !n.stale.Empty() {
			select {
			case n.sweepNow <- struct{}{}:
			default:
			}
		}
	} else {
		if n.state.Node(n.identity.Node).InSync {
			view.Copied = view.Slots
		}
		view.Strays = view.Strays || len(n.state.Moves) > 0
	}
	for _, t := range n.transfers {
		if t.sealed {
			view.Held = view.Held.Union(t.Slots)
		}
	}
	n.gate.Publish(view)
}

// writing runs one step of a background write, unless ctx has ended. So whoever
// ends ctx and then calls awaitWriters knows that the store is left alone.
func (n *Node) writing(ctx context.Context, step func() error) error {
	n.writers.RLock()
	defer n.writers.RUnlock()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return step()
}

func (n *Node) awaitWriters() {
	n.writers.Lock()
	n.writers.Unlock() //nolint:staticcheck // Waiting for the lock is the point.
}

// fence returns once every request that the gate admitted before is over.
func (n *Node) fence() {
	n.config.Hub.Barrier()
	tx := n.engine.NewTx()
	tx.LockAll()
	tx.Unlock()
}

func (n *Node) newTx() *engine.Tx {
	tx := n.engine.NewTx()
	tx.Origin.Source = engine.SourceCopy
	return tx
}

func (n *Node) empty() {
	tx := n.newTx()
	tx.LockAll()
	defer tx.Unlock()
	// A needless flush would make an upstream bridge give up its fleet.
	if tx.Len() > 0 {
		tx.Flush(0)
	}
}
