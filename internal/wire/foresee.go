package wire

// Unpipelined requests cannot overlap their cache misses within a connection,
// so a driver that finds several connections ready has them overlap each other's.

// A Foreseer is a Handler that can guess which key some input is for.
type Foreseer interface {
	// FirstKey returns the key in database 0 of the request that in begins with,
	// or nil. It changes nothing, and a wrong answer only costs time.
	FirstKey(in []byte) []byte
}

// Expecting reports whether c's next turn begins by reading a new request.
func (c *Conn) Expecting() bool {
	return c.foresees && c.in.len() == 0 && !c.runnable && !c.paused() && !c.ended
}

// Foresee notes the input that an expecting connection is about to be given.
func (c *Conn) Foresee(in []byte) {
	if key := c.Handler.(Foreseer).FirstKey(in); key != nil {
		c.Worker.foreseen = append(c.Worker.foreseen, c.Worker.Hub.Engine.Key(key))
	}
}

// Prefetch starts loading the items of the keys foreseen.
func (w *Worker) Prefetch() {
	w.Tx.Select(0)
	w.Tx.Prefetch(w.foreseen)
	w.foreseen = w.foreseen[:0]
}
