package resp

import (
	"sync/atomic"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/store/collection"
	"github.com/tandemcache/tandem/store/engine"
)

// conn is one client's protocol state. It is kept small, since most
// connections are idle: a feature hangs its state from a pointer.
type conn struct {
	reply
	server *Server
	wire   *wire.Conn
	loop   *loop
	tx     *engine.Tx

	user   *auth.User // nil until the client logs in
	db     int
	framer framer
	// job is the rest of a long command; see stepwise.
	job func() (done bool)
	// unsent is what job has yet to send of a collection; see stream.
	unsent *collection.Frozen

	labels *labels
	last   *command
	shared sharedView

	replies    replyMode
	noTouch    bool // reads do not count as uses
	monitoring bool

	// nested is true while a transaction or script runs commands under its own
	// locks. A command must then finish at once: it cannot wait or yield.
	nested      bool
	inScript    bool // a script's command is running
	readsCopies bool // READONLY
	modal       bool // see modeChanged
	// takesPushes and subscribed show other goroutines how to send to c.
	takesPushes, subscribed atomic.Bool
	transaction             *transaction
	watching                *watchList
	subscriptions           *subscriptions
	tracker                 *tracker
	undeclared              undeclaredKeys
	stopWaiting             func()       // ends the last WAIT
	compiled                *compilation // for the request that is about to run again
	slow                    *slowScript  // set only in the stand-in that runs it
}

func (c *conn) peer() auth.Peer { return auth.Peer{Addr: c.wire.Remote.Addr()} }

func (c *conn) setUser(u *auth.User) {
	c.user = u
	c.wire.SetGuest(u == nil)
}

// Serve implements wire.Handler.
func (c *conn) Serve(in []byte) (consumed int) {
	defer c.publishView()
	c.tx.Select(c.db)
	if c.job != nil && !c.stepJob() {
		return 0
	}
	b := &c.loop.batch
	defer b.release()
	for consumed < len(in) {
		if err := c.fill(b, in[consumed:]); err != nil {
			c.server.protocolErrors.Add(1)
			c.fail(err)
			c.wire.CloseAfterReply()
			return len(in)
		}
		if b.count == 0 {
			break
		}
		for i := range b.count {
			r := &b.requests[i]
			if !c.wire.Continue() {
				return consumed
			}
			switch c.last = r.command; {
			case len(r.args) == 0:
			case c.replies != repliesOn:
				if !c.dispatchMuted(r) {
					return consumed
				}
			case !c.dispatch(r):
				return consumed
			}
			if consumed += r.size; r.draft != nil {
				c.wire.EndDraft()
			}
		}
	}
	return consumed
}

// Close implements wire.Handler.
func (c *conn) Close() {
	c.server.waiting.forget(c.wire.ID)
	if c.stopWaiting != nil {
		c.stopWaiting()
	}
	c.dropUnsent()
	c.leaveModes()
}

// stepwise runs a command whose work grows with the keyspace, letting other
// clients run between steps. The command must hold no lock unless it is nested,
// and step must not use the request, which is gone after the first call.
func (c *conn) stepwise(step func() (done bool)) {
	if c.nested {
		for !step() {
		}
		return
	}
	c.job = step
	c.stepJob()
}

func (c *conn) stepJob() (done bool) {
	mark := len(c.w.Out)
	if done = c.job(); done {
		c.job = nil
	} else {
		c.wire.Yield()
	}
	if c.wire.Muted {
		c.w.Rewind(mark)
	}
	return done
}

// read returns the item at k for a command that only reads, and counts the hit
// or miss.
func (c *conn) read(k engine.Key) (engine.Item, bool) {
	if c.noTouch {
		return c.inspect(k)
	}
	it, ok := c.tx.Get(k)
	c.countLookup(k, ok)
	return it, ok
}

// inspect is read for a command that does not use the value, such as TTL.
func (c *conn) inspect(k engine.Key) (engine.Item, bool) {
	it, ok := c.tx.Peek(k)
	c.countLookup(k, ok)
	return it, ok
}

func (c *conn) countLookup(k engine.Key, hit bool) {
	if hit {
		c.loop.traffic.Hits.Add(1)
		return
	}
	c.loop.traffic.Misses.Add(1)
	c.notify(eventKeyMiss, "keymiss", k)
}

// readKind is read for an item that must be of one kind.
func (c *conn) readKind(k engine.Key, kind engine.Kind) (engine.Item, bool, error) {
	it, ok := c.read(k)
	if ok && it.Kind() != kind {
		return it, false, errWrongType
	}
	return it, ok, nil
}

// peekKind returns the item that a command is about to write, which must be of
// one kind.
func (c *conn) peekKind(k engine.Key, kind engine.Kind) (engine.Item, bool, error) {
	it, ok := c.tx.Peek(k)
	if ok && it.Kind() != kind {
		return it, false, errWrongType
	}
	return it, ok, nil
}
