package resp

import "github.com/tandemcache/tandem/store/collection"

const (
	// streamFrom is the size, in a collection's own bytes, from which a reply is
	// sent in steps, which lets such commands count as quick. streamStep is the output of one step.
	streamFrom = 256 << 10
	streamStep = 128 << 10
	// chunksPerStep bounds a step that finds only expired fields.
	chunksPerStep = 256
)

// streams reports whether a reply of n entries is long enough to hold others up.
func (c *conn) streams(all *collection.Collection, n int) bool {
	size := all.Size()
	return size >= streamFrom && n > 0 && !c.nested && !c.wire.Muted && size/int64(all.Len())*int64(n) >= streamFrom
}

// stream finishes the reply that began at mark with entries. It sends them as
// the client takes them, with no lock held and other clients running in between.
func (c *conn) stream(mark int, entries *collection.Frozen, form entryForm) error {
	size := entries.Size()
	if int64(size) > c.server.hub.Budget.Load() {
		entries.Release()
		c.w.Rewind(mark)
		return errReplyTooLarge
	}
	c.unsent = entries
	c.wire.Charge(size)
	c.wire.HoldPushes(true)
	visit := func(e collection.Entry) { c.entry(e, form) }
	c.stepwise(func() bool {
		for i := 0; i < chunksPerStep && len(c.w.Out) < streamStep; i++ {
			if !entries.Next(visit) {
				c.dropUnsent()
				c.wire.Charge(-size)
				c.wire.HoldPushes(false)
				return true
			}
		}
		return false
	})
	return nil
}

func (c *conn) dropUnsent() {
	if c.unsent != nil {
		c.unsent.Release()
		c.unsent = nil
	}
}
