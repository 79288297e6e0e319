package resp

import (
	"maps"
	"slices"

	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/internal/pubsub"
)

// EndShardSubscriptions tells the subscribers to channels of slots that have
// left this node that they are subscribed no more, so that they ask the new
// owner. It must not be called from a worker.
func (s *Server) EndShardSubscriptions(lost slot.Set) {
	s.hub.Barrier() // an SSUBSCRIBE may have been let in a moment ago
	for _, w := range s.hub.Conns() {
		if c, ok := w.Handler.(*conn); ok && c.subscribed.Load() {
			w.Post(func() { c.endShardSubscriptions(&lost) })
		}
	}
}

func (c *conn) endShardSubscriptions(lost *slot.Set) {
	if c.subscriptions == nil {
		return
	}
	asIfAsked := &request{command: &command{name: "sunsubscribe"}}
	for _, name := range slices.Sorted(maps.Keys(c.subscriptions[pubsub.Shard])) {
		if lost.Has(slot.Of([]byte(name))) {
			c.dropSubscription(pubsub.Shard, name)
			c.wire.TakePushes()
			c.confirm(asIfAsked, pubsub.Shard, &name)
		}
	}
}
