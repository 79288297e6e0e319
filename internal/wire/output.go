package wire

import "errors"

// These bound how long one connection's backlog keeps the loop.
const (
	writesPerTurn = 4
	maxLent       = 4 * flushSize
)

// backlog is output that the client has yet to take.
type backlog struct {
	bytes buffer
	// references fall between those bytes. Their places count from the first
	// byte that the backlog ever had, of which sent have gone.
	references []reference
	sent       int
}

// flush sends the worker's output, and keeps what the transport does not take.
func (c *Conn) flush() {
	w := c.Worker
	rest, waits := w.Out, true
	switch {
	case c.killed.Load():
		w.Rewind(0)
		waits = false
	case len(rest) == 0 && len(w.references) == 0:
		return
	case c.out == nil && len(w.references) == 0:
		var n int
		n, waits = c.write(rest)
		rest = rest[n:]
	}
	if waits {
		if c.out == nil {
			c.out = new(backlog)
		}
		for _, r := range w.references {
			r.at += c.out.sent + c.out.bytes.len()
			c.out.references = append(c.out.references, r)
		}
		c.Charge(len(w.references) * referenceCost)
		w.references = nil
		c.out.bytes.append(c, rest)
	}
	if w.Out = w.Out[:0]; cap(w.Out) > 4*maxCopied {
		w.Out = nil
	}
}

// write returns how much of p was taken, and whether to wait before going on.
func (c *Conn) write(p []byte) (n int, waits bool) { return c.wrote(c.transport.Write(p)) }

func (c *Conn) wrote(n int, err error) (taken int, waits bool) {
	c.BytesWritten.Add(uint64(n))
	c.Worker.Traffic[c.Protocol].BytesWritten.Add(uint64(n))
	if err != nil && !errors.Is(err, ErrWouldBlock) {
		c.killed.Store(true)
	}
	return n, err != nil
}

// drainBacklog sends some of the backlog, and reports whether it stopped only
// to give others a turn.
func (c *Conn) drainBacklog() bool {
	b := c.out
	if _, waits := c.write(nil); waits {
		return false
	}
	for range writesPerTurn {
		n, waits := b.send(c)
		b.advance(c, n)
		if waits {
			return false
		}
		if b.bytes.len() == 0 && len(b.references) == 0 {
			c.out = nil
			return false
		}
	}
	return true
}

// send writes the next stretch of output, with a large value from where it lies.
func (b *backlog) send(c *Conn) (n int, waits bool) {
	w := c.Worker
	if !c.gathers || len(b.references) == 0 || b.references[0].length < minLent {
		return c.write(b.front(w))
	}
	r, bytes := b.references[0], b.bytes.bytes()
	if len(b.references) > 1 {
		bytes = bytes[:b.references[1].at-b.sent]
	}
	before, after := bytes[:r.at-b.sent], bytes[r.at-b.sent:]
	if r.length > maxLent {
		r.length, after = maxLent, nil
	}
	pieces, tail := r.hold.Lend(w.Tx, append(w.pieces, before), w.Out[:0], r.offset, r.length)
	defer r.hold.Return()
	pieces = append(pieces, tail, after)
	n, waits = c.wrote(c.transport.(Gatherer).WritePieces(pieces))
	clear(pieces)
	w.pieces, w.Out = pieces[:0], tail[:0]
	return n, waits
}

// front returns the next stretch of output, assembled in the worker's buffer
// if it takes in references.
func (b *backlog) front(w *Worker) []byte {
	bytes := b.bytes.bytes()
	if len(b.references) == 0 {
		return bytes
	}
	if before := b.references[0].at - b.sent; before >= flushSize {
		return bytes[:before]
	}
	out, done := w.Out[:0], 0
	for i := 0; len(out) < flushSize; i++ {
		upTo := len(bytes)
		if i < len(b.references) {
			upTo = b.references[i].at - b.sent
		}
		out = append(out, bytes[done:min(upTo, done+flushSize-len(out))]...)
		if done = upTo; i == len(b.references) {
			break
		}
		r := b.references[i]
		out = r.hold.AppendRange(w.Tx, out, r.offset, min(r.length, flushSize-len(out)))
	}
	w.Out = out[:0]
	return out
}

// advance drops n bytes from the front.
func (b *backlog) advance(c *Conn, n int) {
	for n > 0 {
		plain := n
		if len(b.references) > 0 {
			plain = min(n, b.references[0].at-b.sent)
		}
		b.bytes.consume(c, plain)
		b.sent += plain
		if n -= plain; n == 0 {
			return
		}
		r := &b.references[0]
		part := min(n, r.length)
		r.offset, r.length, n = r.offset+part, r.length-part, n-part
		if r.length == 0 {
			r.hold.Release()
			b.references[0] = reference{}
			b.references = b.references[1:]
			c.Charge(-referenceCost)
		}
	}
}

func (c *Conn) dropBacklog() {
	if b := c.out; b != nil {
		b.bytes.consume(c, b.bytes.len())
		for _, r := range b.references {
			r.hold.Release()
		}
		c.out = nil
	}
}
