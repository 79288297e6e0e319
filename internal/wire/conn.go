package wire

import (
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/tandemcache/tandem/internal/upstream"
	"github.com/tandemcache/tandem/store/engine"
)

// Endpoints describes how a client is connected.
type Endpoints struct {
	// Remote and Local are zero for a Unix socket, which has a Path.
	Remote, Local netip.AddrPort
	Path          string
	Descriptor    int
	TLS           bool
}

// Conn is one client's connection. Its exported fields never change, apart from
// the counters, and any goroutine may read them.
type Conn struct {
	Endpoints
	ID      uint64
	Worker  *Worker
	Handler Handler
	Opened  engine.Time

	Commands, BytesRead, BytesWritten Counter

	Protocol Protocol
	// Muted drops what the finish of a Resume appends. Only the handler uses it.
	Muted bool

	transport Transport
	in        buffer
	draft     *engine.Draft
	out       *backlog // not nil while output is waiting
	ticket    upstream.Ticket
	expected  int32 // see Expect
	wait      waiting
	bulky     uint8 // turns left in which to expect a large value
	gathers   bool  // the transport is a Gatherer
	foresees  bool  // the handler is a Foreseer
	runnable  bool  // the handler has more to do without more input
	scheduled bool  // a turn has been posted
	draining  bool  // input ends when what has arrived is read
	ended     bool  // no more input will come
	closing   bool  // no more requests will run
	closed    bool
	midReply  bool // see HoldPushes

	active         atomic.Int64
	held           atomic.Int64
	unread, unsent atomic.Int64 // see Buffered
	guest          atomic.Bool
	spared         atomic.Bool
	atPause        atomic.Bool
	killed         atomic.Bool
	retired        atomic.Bool // the handler is closed, and only output is left

	mu      sync.Mutex // a leaf
	pushes  []byte
	settled bool
}

type waiting uint8

const (
	notWaiting waiting = iota
	suspended
	blocked
)

// Open starts serving a connection for which a slot has been reserved.
func (w *Worker) Open(f Frontend, t Transport, e Endpoints) *Conn {
	now := w.Hub.Engine.Timeline().Now()
	c := &Conn{Endpoints: e, ID: w.Hub.lastID.Add(1), Protocol: f.Protocol(), Worker: w, Opened: now, transport: t}
	_, c.gathers = t.(Gatherer)
	c.active.Store(int64(now))
	c.Handler = f.Open(c)
	_, c.foresees = c.Handler.(Foreseer)
	w.Hub.register(c)
	return c
}

// Active returns, to the second, when c last had a turn. Any goroutine may call it.
func (c *Conn) Active() engine.Time { return engine.Time(c.active.Load()) }

// Continue reports whether the handler may start another request, or another
// step of a long one. If not, Serve must return, and is called again in time.
func (c *Conn) Continue() bool {
	w := c.Worker
	w.steps--
	if w.steps >= 0 && len(w.Out) < flushSize {
		return true
	}
	c.runnable = true
	return false
}

// Expect says that the unfinished request will be at least so long, which spares
// copying it as it arrives. It lasts until the next call of Serve.
func (c *Conn) Expect(size int) { c.expected = int32(min(size, maxPooled)) }

// Yield ends the turn, and has Serve called again when others have had theirs
// and the output so far is sent.
func (c *Conn) Yield() { c.runnable, c.Worker.steps = true, 0 }

// Suspend ends the turn, and stops Serve being called until Resume. Output so
// far is sent. A client that has closed its sending side still gets its replies.
func (c *Conn) Suspend() { c.wait, c.Worker.steps = suspended, 0 }

// Block is Suspend for a wait that may never end, such as a blocking pop. The
// connection closes if the client stops sending.
func (c *Conn) Block() { c.wait, c.Worker.steps = blocked, 0 }

// Waiting reports whether c is suspended or blocked.
func (c *Conn) Waiting() bool { return c.wait != notWaiting }

// Unblock ends a suspension from within a task of Post.
func (c *Conn) Unblock() { c.wait, c.runnable = notWaiting, true }

// Resume ends a suspension. It first runs finish, unless that is nil, as Post
// does; finish may suspend again. Any goroutine may call it, under any lock.
func (c *Conn) Resume(finish func()) {
	c.Post(func() {
		c.Unblock()
		if finish != nil {
			finish()
		}
		if c.Muted {
			c.Worker.Rewind(0)
		}
	})
}

// Post runs task in a turn of c, between calls of Serve, where it may append to
// the output and use the worker's Tx. Once the handler is closed, task is not run.
// Any goroutine may call it, under any lock.
func (c *Conn) Post(task func()) { c.Worker.Post(func() { c.takeTurn(task) }) }

// Push sends a whole message that no request asked for, between replies. It
// copies the message and never waits. Any goroutine may call it, under any lock.
func (c *Conn) Push(message []byte) {
	if c.killed.Load() || c.retired.Load() {
		return
	}
	if c.Held() > MaxPushBacklog {
		c.drop(OverPushLimit)
		return
	}
	c.Charge(len(message))
	c.mu.Lock()
	first := len(c.pushes) == 0
	c.pushes = append(c.pushes, message...)
	c.mu.Unlock()
	if first {
		c.Post(c.TakePushes)
	}
}

// TakePushes moves the messages pushed so far to the output, for a handler that
// needs them to come before its next reply.
func (c *Conn) TakePushes() {
	if c.midReply {
		return
	}
	c.mu.Lock()
	pushes := c.pushes
	c.pushes = nil
	c.mu.Unlock()
	if len(pushes) > 0 {
		c.Worker.Out = append(c.Worker.Out, pushes...)
		c.Charge(-len(pushes))
	}
}

// HoldPushes says whether a reply is half sent, which no message may interrupt.
func (c *Conn) HoldPushes(hold bool) {
	c.midReply = hold
	c.TakePushes()
}

// CloseAfterReply ends the turn, and closes c once its output is sent.
func (c *Conn) CloseAfterReply() { c.closing, c.Worker.steps = true, 0 }

// Kill closes c soon, without its pending output, and reports whether this call
// was the first. Any goroutine may call it, under any lock.
func (c *Conn) Kill() bool {
	first := !c.killed.Swap(true)
	if first {
		c.Worker.Post(c.Ready)
	}
	return first
}

// Killed reports whether c has closed or is about to. Any goroutine may call it.
func (c *Conn) Killed() bool { return c.killed.Load() }

// Drain closes c once it has answered what has arrived. Any goroutine may call it.
func (c *Conn) Drain() { c.Post(func() { c.draining = true }) }

func (c *Conn) close() {
	if c.closed {
		return
	}
	c.closed = true
	c.killed.Store(true)
	c.Worker.Hub.unregister(c)
	c.transport.Close()
	c.dropBacklog()
	c.retire()
	c.settle()
	if notify := c.Worker.Hub.OnClose.Load(); notify != nil {
		(*notify)(c)
	}
}

// retire ends c's requests, waits and subscriptions. What it has been answered is still sent.
func (c *Conn) retire() {
	if !c.retired.Swap(true) {
		c.closing, c.wait = true, notWaiting
		c.dropInput()
		c.Handler.Close()
	}
}

func (c *Conn) dropInput() {
	c.in.consume(c, c.in.len())
	c.EndDraft()
}
