package resp

import (
	"strings"
	"sync/atomic"

	"github.com/tandemcache/tandem/expiry"
	"github.com/tandemcache/tandem/store/engine"
)

func transactionCommands() []command {
	const control = fast | noScript | immediate | whileBusy
	return []command{
		{
			name: "multi", arity: 1, flags: control, run: (*conn).multi,
			summary: "Starts to queue commands for EXEC.",
		},
		{
			name: "exec", arity: 1, flags: noScript | immediate | ownLocks, run: (*conn).exec,
			summary: "Runs the queued commands as one step, unless a watched key has changed.",
		},
		{
			name: "discard", arity: 1, flags: control, run: (*conn).discard,
			summary: "Drops the queued commands and stops watching keys.",
		},
		{
			name: "watch", arity: -2, flags: control, keys: allKeys(inspectKey), run: (*conn).watch,
			syntax: "key [key ...]", summary: "Has the next EXEC fail if any of the keys changes first, through any port.",
		},
		{
			name: "unwatch", arity: 1, flags: control &^ immediate, run: (*conn).unwatch,
			summary: "Stops watching keys.",
		},
	}
}

const (
	maxQueued  = 1 << 20
	maxWatched = 1 << 17

	// watchCost is charged to the client budget besides the bytes of a key.
	watchCost = 320
)

const errNotInTransaction = replyError("ERR Command not allowed inside a transaction")

// transaction is the commands that a client has queued since MULTI.
type transaction struct {
	queue   commandQueue
	shards  engine.ShardSet
	growth  int  // bytes in the requests that may add data
	spoiled bool // a command was refused, so EXEC will be too
	full    bool // while it runs: memory was full when it began
	charged int
}

// watchList is the keys that a client watches.
type watchList struct {
	watches  map[watchedKey]*engine.Watch
	shards   engine.ShardSet
	deadline engine.Time // the first at which one of them expires
	changed  atomic.Bool
	charged  int
}

type watchedKey struct {
	db   int
	name string
}

func (c *conn) multi(*request) error {
	if c.transaction != nil {
		return replyError("ERR MULTI calls can not be nested")
	}
	if c.transaction, c.loop.spareTransaction = c.loop.spareTransaction, nil; c.transaction == nil {
		c.transaction = new(transaction)
	}
	c.modeChanged()
	c.ok()
	return nil
}

// enqueue copies r into the transaction, or says why not.
func (c *conn) enqueue(r *request) error {
	t, flags := c.transaction, r.command.flags
	if flags&noMulti != 0 {
		return errNotInTransaction
	}
	if t.queue.count == maxQueued {
		return c.server.overLimit("ERR a transaction cannot have more than %d commands", maxQueued)
	}
	if flags&grows != 0 {
		if err := c.tx.MakeRoom(0); err != nil {
			return err
		}
		t.growth += r.size
	}
	if c.status("QUEUED"); t.spoiled {
		return nil
	}
	if t.queue.push(r); t.queue.capacity > t.charged {
		c.wire.Charge(t.queue.capacity - t.charged)
		t.charged = t.queue.capacity
	}
	t.shards |= c.server.nestedShards(r)
	return nil
}

// nestedShards returns the locks that a transaction or script must hold to run r.
func (s *Server) nestedShards(r *request) engine.ShardSet {
	if r.command.flags&needsAll != 0 {
		return s.engine.AllShards()
	}
	return s.shards(r)
}

// spoil marks the transaction, if there is one, after r was refused. It
// returns the error to give.
func (c *conn) spoil(r *request, err error) error {
	if is(r.args[0], "exec") {
		c.endTransaction()
		return replyError("EXECABORT Transaction discarded because of: " + strings.TrimPrefix(errorText(err), "ERR "))
	}
	if c.transaction != nil {
		c.transaction.spoiled = true
	}
	return err
}

// execShards returns the locks that EXEC needs.
func (c *conn) execShards() (set engine.ShardSet) {
	if c.transaction != nil {
		set = c.transaction.shards
	}
	if c.watching != nil {
		set |= c.watching.shards
	}
	return set
}

func (c *conn) exec(r *request) error {
	t := c.transaction
	if t == nil {
		return replyError("ERR EXEC without MULTI")
	}
	defer c.endTransaction()
	if t.spoiled {
		return replyError("EXECABORT Transaction discarded because of previous errors.")
	}
	if err := c.tx.MakeRoom(t.growth); err != nil {
		if t.full = true; t.growth > 0 {
			return c.spoil(r, err)
		}
	}
	c.tx.LockShards(c.execShards())
	if w := c.watching; w != nil && (w.changed.Load() || w.deadline.Passed(c.tx.Now())) {
		c.nullArray()
		return nil
	}
	c.nested = true
	mark := len(c.w.Out)
	c.array(t.queue.count)
	dropped := false
	for queued := range c.queued() {
		if err := c.check(queued, "multi"); err != nil {
			c.fail(replyError("NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC call. " +
				"This command is no longer allowed for the following reason: " + strings.TrimPrefix(err.Error(), "NOPERM ")))
		} else {
			c.call(queued)
		}
		// A client that is dropped for its replies still has all its commands run.
		if dropped = dropped || c.w.Overflowed(); dropped {
			c.w.Rewind(mark)
		}
	}
	c.nested = false
	return nil
}

func (c *conn) discard(*request) error {
	if c.transaction == nil {
		return replyError("ERR DISCARD without MULTI")
	}
	c.endTransaction()
	c.ok()
	return nil
}

// endTransaction drops the queue and the watches.
func (c *conn) endTransaction() {
	c.stopWatching()
	t := c.transaction
	if t == nil {
		return
	}
	c.transaction = nil
	c.modeChanged()
	c.wire.Charge(-t.charged)
	const smallTransaction = 64 << 10
	if t.queue.capacity < smallTransaction {
		*t = transaction{queue: t.queue.emptied()}
		c.loop.spareTransaction = t
	}
}

func (c *conn) watch(r *request) error {
	if c.transaction != nil {
		return replyError("ERR WATCH inside MULTI is not allowed")
	}
	if c.watching == nil {
		c.watching = &watchList{watches: map[watchedKey]*engine.Watch{}}
	}
	w := c.watching
	onChange := func(event engine.Event) {
		if event != engine.DeletedAbsent {
			w.changed.Store(true)
		}
	}
	for _, k := range r.keys {
		id := watchedKey{c.db, string(k.Name)}
		if w.watches[id] != nil {
			continue
		}
		if len(w.watches) == maxWatched {
			w.changed.Store(true) // a client that misses the error must not commit
			return c.server.overLimit("ERR a client cannot watch more than %d keys", maxWatched)
		}
		// Looking first removes a key that has expired, which is then no change.
		if it, ok := c.tx.Peek(k); ok {
			w.deadline = expiry.Sooner(w.deadline, it.Deadline())
		}
		w.watches[id] = c.tx.Watch(k, onChange)
		w.shards |= c.server.engine.ShardOf(k)
		w.charged += watchCost + 2*len(k.Name)
		c.wire.Charge(watchCost + 2*len(k.Name))
	}
	c.ok()
	return nil
}

func (c *conn) unwatch(*request) error {
	c.stopWatching()
	c.ok()
	return nil
}

func (c *conn) stopWatching() {
	if c.watching == nil {
		return
	}
	for _, w := range c.watching.watches {
		w.Cancel()
	}
	c.wire.Charge(-c.watching.charged)
	c.watching = nil
}
