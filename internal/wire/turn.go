package wire

import (
	"errors"
	"io"
	"runtime/debug"

	"github.com/tandemcache/tandem/store/engine"
)

const (
	// readsPerTurn bounds how long one connection's input keeps the loop.
	readsPerTurn = 4
	// smallRest is the most unconsumed input that is worth moving to the
	// worker's buffer, so that the connection need not keep one.
	smallRest = 16 << 10
	minRead   = 2 << 10
	// trust is how much room a request gets for each byte that has arrived.
	trust = 16
	// suspendedInput is how much is read ahead for a suspended connection.
	suspendedInput = 1 << 20
)

// Ready gives c a turn: it sends, reads and serves what it can. The driver
// calls it whenever the transport may have become readable or writable.
func (c *Conn) Ready() { c.takeTurn(nil) }

func (c *Conn) takeTurn(task func()) {
	if c.closed {
		return
	}
	w := c.Worker
	w.turns.Lock()
	defer c.endTurn()
	if c.killed.Load() {
		return
	}
	w.conn, w.steps = c, stepsPerTurn
	w.Tx.Tick()
	w.Tx.Origin = engine.Origin{Source: [...]engine.Source{engine.SourceMemcache, engine.SourceRESP}[c.Protocol], Client: c.ID}
	if now := int64(w.Tx.Now()); now-c.active.Load() >= 1000 {
		c.active.Store(now)
	}
	w.stopwatch.start(c)
	if task != nil && !c.retired.Load() {
		task()
		c.flush()
	}
	if c.work() && !c.scheduled {
		c.scheduled = true
		w.Post(func() {
			c.scheduled = false
			c.Ready()
		})
	}
	w.stopwatch.stop(c)
}

// endTurn closes a connection that is finished, or whose handler has panicked.
func (c *Conn) endTurn() {
	w := c.Worker
	defer w.turns.Unlock()
	if fault := recover(); fault != nil {
		w.Hub.Log.Error("closed a client after an internal fault", "client", c.Remote, "fault", fault, "stack", string(debug.Stack()))
		w.Tx.Rollback()
		w.Tx.Unlock()
		w.Rewind(0)
		w.CopyValues = false
		c.killed.Store(true)
	}
	if c.closing || c.ended && (c.wait == blocked || c.wait == notWaiting && !c.runnable) {
		c.retire()
	}
	c.showBuffers()
	if c.killed.Load() || c.closing && c.out == nil && !c.transport.Linger() {
		c.close()
	}
}

// work reports whether there is more to do that no event will announce.
func (c *Conn) work() bool {
	if c.out != nil && c.drainBacklog() {
		return true
	}
	for range readsPerTurn {
		if c.killed.Load() {
			return false
		}
		in, shared := c.in.bytes(), false
		if !c.runnable || c.paused() {
			var ok bool
			if in, shared, ok = c.read(); !ok {
				return false
			}
		}
		consumed := 0
		if c.runnable = c.draft.Missing() == 0; c.runnable && !c.paused() {
			consumed = c.serve(in)
			in = in[:len(in)-c.Worker.cut]
		}
		switch {
		case c.closing:
			c.dropInput()
		case shared && consumed < len(in):
			c.in.spare(c, c.roomFor(len(in)-consumed))
			c.in.append(c, in[consumed:])
		case shared:
		default:
			c.in.truncate(len(in))
			c.in.consume(c, consumed)
		}
		if c.out != nil && c.drainBacklog() || c.runnable && !c.paused() {
			return true
		}
	}
	return true
}

func (c *Conn) serve(in []byte) (consumed int) {
	w := c.Worker
	if w.Hub.Gate != nil {
		w.Tx.Tick() // a lease vouches only for requests that arrived before it was checked
	}
	c.runnable, c.expected, w.cut = false, 0, 0
	before := c.Commands.Load()
	consumed = c.Handler.Serve(in)
	c.noteServed(int(c.Commands.Load()-before), consumed)
	c.flush()
	return consumed
}

// roomFor returns how much to set aside for so much unconsumed input. A length
// that is only declared reserves nothing.
func (c *Conn) roomFor(arrived int) int {
	if expected := int(c.expected); arrived > smallRest && expected > arrived {
		return min(expected+minRead, arrived*trust, maxPooled)
	}
	return arrived
}

// paused reports whether requests must wait. Input is still read meanwhile,
// because some clients send a whole pipeline before they read any reply.
func (c *Conn) paused() bool { return c.out != nil || c.wait != notWaiting || c.closing }

// read returns all unconsumed input, if more has arrived. It is in the worker's
// shared buffer, or else in the connection's own.
func (c *Conn) read() (in []byte, shared, ok bool) {
	w, rest := c.Worker, c.in.len()
	if c.ended || c.wait == suspended && c.out == nil && rest > suspendedInput {
		return nil, false, false
	}
	if w.in == nil {
		w.in = make([]byte, readSize)
	}
	var n int
	var err error
	switch {
	case c.draft.Missing() > 0:
		n, err = c.readDraft()
	case rest > smallRest:
		room := c.in.spare(c, max(c.roomFor(rest)-rest, minRead))
		n, err = c.transport.Read(room[:min(len(room), maxRead)])
		c.in.extend(c, n)
	default:
		shared = true
		room := w.in[rest:]
		if c.bulky > 0 && (rest == 0 || c.draft != nil) {
			room = room[:c.headroom()]
		}
		n, err = c.transport.Read(room)
	}
	switch {
	case err == nil:
	case errors.Is(err, ErrWouldBlock):
		c.ended = c.draining
		return nil, false, false
	case errors.Is(err, io.EOF):
		c.ended = true
		return nil, false, false
	default:
		c.killed.Store(true)
		return nil, false, false
	}
	c.BytesRead.Add(uint64(n))
	w.Traffic[c.Protocol].BytesRead.Add(uint64(n))
	if !shared {
		return c.in.bytes(), false, true
	}
	if rest > 0 {
		c.in.consume(c, copy(w.in, c.in.bytes()))
	}
	return w.in[:rest+n], true, true
}
