package wire

import "sync/atomic"

// Counter is a statistic that one goroutine adds to, at the cost of a plain
// addition, and that any goroutine may read or reset.
type Counter struct {
	total uint64
	base  atomic.Uint64 // the total at the last reset
}

// Load returns the sum since the last reset.
func (c *Counter) Load() uint64 {
	base := c.base.Load()
	return atomic.LoadUint64(&c.total) - base
}

// Reset starts the sum again from zero.
func (c *Counter) Reset() { c.base.Store(atomic.LoadUint64(&c.total)) }

// Traffic counts one worker's work in one protocol. Frontends add to Commands,
// Hits and Misses.
type Traffic struct {
	Commands, Hits, Misses, BytesRead, BytesWritten Counter
}

// Totals is Traffic summed over workers, with the counts of connections.
type Totals struct {
	Commands, Hits, Misses, BytesRead, BytesWritten uint64

	Connected int64  // now
	Accepted  uint64 // since the start or the last reset
	Refused   uint64 // for lack of a client slot or a descriptor
}
