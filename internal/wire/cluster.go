package wire

import "github.com/tandemcache/tandem/cluster/slot"

// AwaitSlot suspends c after the hub's gate has told a request for s to wait. The
// handler must leave the request unconsumed, so that it asks again.
func (c *Conn) AwaitSlot(s slot.Slot) {
	c.Suspend()
	c.Worker.Hub.Gate.Await(s, func() { c.Resume(nil) })
}
