package resp

import (
	"bytes"
	"math"
	"time"

	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/store/engine"
)

// The timeouts that are not lengths of time.
const (
	noWait      time.Duration = -1
	waitForever time.Duration = 0
)

// timeoutArg reads the seconds for which a command may wait. In a transaction
// or script it may not wait at all.
func (c *conn) timeoutArg(arg []byte) (time.Duration, error) {
	seconds, ok := parseScore(arg)
	millis := math.Ceil(seconds * 1000)
	switch {
	case !ok:
		return 0, replyError("ERR timeout is not a float or out of range")
	case millis < 0:
		return 0, replyError("ERR timeout is negative")
	case millis >= math.MaxInt64-float64(c.tx.Now()):
		return 0, replyError("ERR timeout is out of range")
	case c.nested:
		return noWait, nil
	case millis >= float64(math.MaxInt64/time.Millisecond):
		return waitForever, nil
	}
	return time.Duration(millis) * time.Millisecond, nil
}

// wait blocks the connection until one of keys holds a collection of the given
// kind, and then has r run again. If the time runs out, the reply is null.
func (c *conn) wait(r *request, keys []engine.Key, kind engine.Kind, timeout time.Duration) {
	if timeout == noWait {
		c.nullArray()
		return
	}
	const costPerKey = 400 // of a place in a queue, the queue and its watch
	w := &waiter{conn: c, user: c.user, db: c.db, resp3: c.resp3, charge: 2*r.size + costPerKey*len(keys)}
	for _, arg := range r.args {
		w.request.args = append(w.request.args, bytes.Clone(arg))
	}
	c.server.resolve(&w.request, nil)
	c.wire.Charge(w.charge)
	c.wire.Block()
	c.server.waiting.enter(c.tx, w, w.request.keys[:len(keys)], kind, timeout)
}

// finish sends the reply of a waiter that has left the room, and lets its
// connection go on. Any goroutine may call it.
func (w *waiter) finish(reply func(*conn)) {
	w.conn.wire.Resume(func() {
		w.conn.wire.Charge(-w.charge)
		reply(w.conn)
	})
}

// endWait answers the command that a client is blocked in with err, or if that is
// nil as though its time had run out. It reports whether the client was blocked.
func (s *Server) endWait(client uint64, err error) bool {
	w := s.waiting.of(client)
	return w != nil && s.waiting.dismiss(w, err)
}

// serveWaiters pops for the clients whose keys have been written. Every command
// does this first, so none sees or takes what an earlier write owes to a waiter.
// c must hold no lock.
func (c *conn) serveWaiters() {
	room, origin := &c.server.waiting, c.tx.Origin
	for q, w := room.next(); w != nil; q, w = room.next() {
		if c.server.cluster != nil && c.turnsAway(q, w) {
			continue
		}
		c.tx.Select(w.db)
		c.tx.Origin.Client = w.conn.wire.ID
		c.tx.LockShards(c.server.shards(&w.request))
		if it, exists := c.tx.Peek(q.key); !exists || it.Kind() != q.id.kind {
			room.settle(q)
		} else if room.leave(w) && !w.conn.wire.Killed() {
			c.runFor(w)
		}
		c.tx.Unlock()
	}
	c.tx.Select(c.db)
	c.tx.Origin = origin
}

// runFor runs the request of a waiter, which may belong to another worker.
func (c *conn) runFor(w *waiter) {
	proxy := &conn{
		reply:  reply{w: new(wire.Worker), resp3: w.resp3},
		server: c.server, wire: w.conn.wire, loop: c.loop, tx: c.tx, user: w.user, db: w.db, nested: true,
	}
	// The user's rights may have changed during the wait.
	err := proxy.check(&w.request, "toplevel")
	if err == nil {
		start := time.Now()
		err = w.request.command.run(proxy, &w.request)
		proxy.noteIfSlow(&w.request, time.Since(start))
	}
	out := proxy.w.Out
	w.finish(func(c *conn) {
		if c.w.Out = append(c.w.Out, out...); err != nil {
			c.failWaiter(w, err)
		}
	})
}

func (c *conn) failWaiter(w *waiter, err error) {
	c.loop.stats[w.request.command.index].failed.Add(1)
	c.fail(err)
}
