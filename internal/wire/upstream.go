package wire

import "github.com/tandemcache/tandem/internal/upstream"

// Fetch comes before a request that depends on keys, if the hub's upstream is
// active. On upstream.Wait it has suspended c, and the handler must leave the
// request unconsumed, so that it comes here again.
func (c *Conn) Fetch(needs []upstream.Need) upstream.Verdict {
	return c.Worker.Hub.Upstream.Admit(&c.ticket, needs, func() func() {
		c.Suspend()
		return func() { c.Resume(nil) }
	})
}

// Anticipate follows a Fetch that waits, for each key that the requests behind it will read.
func (c *Conn) Anticipate(key []byte) { c.Worker.Hub.Upstream.Anticipate(&c.ticket, key) }
