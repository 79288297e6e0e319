package cluster

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tandemcache/tandem/cluster/bus"
	"github.com/tandemcache/tandem/cluster/control"
	"github.com/tandemcache/tandem/cluster/stream"
	"github.com/tandemcache/tandem/cluster/topology"
)

const feedService bus.Service = "replicate"

// A feed keeps one replica in step with this primary, for one lineage of each.
type feed struct {
	copy topology.Copy
	ctx  context.Context
	end  context.CancelFunc
	// sender is set while the replica has a whole copy and a stream.
	sender atomic.Pointer[stream.Sender]
	// confirmed is a time before which the replica has every write.
	confirmed atomic.Pointer[time.Time]
}

// matchFeeds gives each live replica a feed, and ends all others.
func (n *Node) matchFeeds() {
	old, feeds := *n.feeds.Load(), []*feed{}
	for _, r := range n.state.Replicas(n.identity.Node) {
		if r.Health != topology.Up {
			continue
		}
		wanted := topology.Copy{Replica: r.ID, Lineage: r.Lineage}
		if i := slices.IndexFunc(old, func(f *feed) bool { return f.copy == wanted && f.ctx.Err() == nil }); i >= 0 {
			feeds = append(feeds, old[i])
			continue
		}
		f, version := &feed{copy: wanted}, n.state.Version
		f.ctx, f.end = context.WithCancel(n.tenure)
		feeds = append(feeds, f)
		n.tasks.Go(func() { n.keepFeeding(f, version) })
	}
	for _, f := range old {
		if !slices.Contains(feeds, f) {
			f.end()
		}
	}
	n.feeds.Store(&feeds)
}

func (n *Node) keepFeeding(f *feed, since uint64) {
	for pause := time.Duration(0); control.Pause(f.ctx, pause); pause = min(2*pause+n.config.Beat(), maxBackoff*n.config.Beat()) {
		// A new copy begins by emptying the replica, which must first be ruled out as an heir.
		state, err := n.Await(f.ctx, func(s *topology.State) bool {
			r := s.Node(f.copy.Replica)
			return s.Version >= since && r != nil && !r.InSync
		})
		if err != nil {
			return
		}
		replica := state.Node(f.copy.Replica)
		err = n.feedOnce(f, replica, state.Version)
		if f.sender.Swap(nil) != nil {
			pause = 0
		}
		if f.ctx.Err() == nil {
			n.log.Warn("lost the stream to a replica, which will be copied anew", "replica", replica.RESP(), "error", err)
			n.plane.Renew()
		}
	}
}

func (n *Node) feedOnce(f *feed, replica *topology.Node, version uint64) error {
	for n.vouched.Load() < version && control.Pause(f.ctx, caughtUp) {
	}
	sender, err := n.openStream(f.ctx, replica, feedService, offer{Version: version, Lineage: f.copy.Lineage}, nil)
	if err != nil {
		return err
	}
	defer sender.Close()
	if err := sender.Copy(); err != nil {
		return err
	}
	for {
		asked := time.Now()
		if err := sender.Sync(f.ctx, stream.Note{Vouched: n.vouched.Load()}); err != nil {
			return err
		}
		if f.confirmed.Store(&asked); f.sender.Swap(sender) == nil {
			n.log.Info("a replica has caught up", "replica", replica.RESP())
			n.plane.Renew()
		}
		control.Pause(f.ctx, n.config.Beat())
	}
}

// copies returns the replicas that lag by less than a lease.
func (n *Node) copies() (copies []topology.Copy) {
	for _, f := range *n.feeds.Load() {
		if f.ctx.Err() == nil && f.sender.Load() != nil && time.Since(*f.confirmed.Load()) < n.config.Lease {
			copies = append(copies, f.copy)
		}
	}
	return copies
}

// heirs returns the streams of the replicas that would be promoted with their data.
func (n *Node) heirs() map[topology.ID]*stream.Sender {
	state, heirs := n.gate.State(), map[topology.ID]*stream.Sender{}
	for _, f := range *n.feeds.Load() {
		if r, sender := state.Node(f.copy.Replica), f.sender.Load(); r != nil && r.InSync && sender != nil {
			heirs[r.ID] = sender
		}
	}
	return heirs
}

// syncReplicas gives the heirs a moment to get every write so far.
func (n *Node) syncReplicas(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, min(n.config.Lease, sealLimit)/2)
	defer cancel()
	n.AwaitReplicas(ctx, len(n.heirs()))
}

// AwaitReplicas returns when so many replicas have every write made before the
// call, or when ctx ends, and says how many have. Only one that would be promoted
// with its data counts.
func (n *Node) AwaitReplicas(ctx context.Context, wanted int) int {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// If the node is emptied or replaced, no replica can get those writes any more.
	self := n.gate.State().Node(n.identity.Node)
	asked, acked, acks := map[*stream.Sender]bool{}, map[topology.ID]bool{}, make(chan topology.ID)
	for len(acked) < wanted && self != nil {
		for id, sender := range n.heirs() {
			if asked[sender] {
				continue
			}
			asked[sender] = true
			go func() {
				if sender.Sync(ctx, stream.Note{}) == nil {
					select {
					case acks <- id:
					case <-ctx.Done():
					}
				}
			}()
		}
		select {
		case id := <-acks:
			acked[id] = true
		case <-time.After(n.config.Beat()):
			if now := n.gate.State().Node(self.ID); now.Lineage != self.Lineage || now.Primary != "" {
				return len(acked)
			}
		case <-ctx.Done():
			return len(acked)
		}
	}
	return len(acked)
}

// Links describes this node's streams: to each replica that has a whole copy, or
// from its primary.
func (n *Node) Links() (links []topology.Link) {
	if self := n.gate.State().Node(n.identity.Node); self != nil && self.Primary != "" {
		if offset := n.followed.Load(); offset != 0 {
			links = append(links, topology.Link{Peer: self.Primary, Offset: offset})
		}
		return links
	}
	for _, f := range *n.feeds.Load() {
		if sender := f.sender.Load(); sender != nil {
			queued, acked := sender.Offsets()
			links = append(links, topology.Link{Peer: f.copy.Replica, Offset: acked, Behind: queued - acked, Lag: time.Since(*f.confirmed.Load())})
		}
	}
	return links
}
