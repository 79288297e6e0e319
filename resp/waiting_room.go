package resp

import (
	"container/list"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/store/engine"
)

// waitingRoom holds the clients that are blocked on keys. Its lock is taken
// after shards' locks.
type waitingRoom struct {
	// anyReady is whether ready has a queue, for reading without the lock.
	anyReady atomic.Bool

	mu      sync.Mutex
	waiters map[uint64]*waiter // by client ID
	queues  map[queueID]*waitQueue
	ready   list.List // of *waitQueue whose key has been written, oldest first
}

// A waiter is a blocked command, and what it needs to run on another worker.
// Whoever makes it leave the room owes it a reply.
type waiter struct {
	conn    *conn // of which other workers may use only wire
	request request
	user    *auth.User
	db      int
	resp3   bool
	charge  int

	// Guarded by the room's lock.
	places map[*waitQueue]*list.Element
	timer  *time.Timer
}

type queueID struct {
	db   int
	kind engine.Kind
	key  string
}

// A waitQueue is the waiters for one key, in order of arrival. It is never empty.
type waitQueue struct {
	id      queueID
	key     engine.Key
	watch   *engine.Watch
	waiters list.List
	ready   *list.Element
}

// enter queues w for each of keys, whose shards tx must hold.
func (room *waitingRoom) enter(tx *engine.Tx, w *waiter, keys []engine.Key, kind engine.Kind, timeout time.Duration) {
	room.mu.Lock()
	defer room.mu.Unlock()
	if room.waiters == nil {
		room.waiters, room.queues = make(map[uint64]*waiter), make(map[queueID]*waitQueue)
	}
	room.waiters[w.conn.wire.ID] = w
	w.places = make(map[*waitQueue]*list.Element, len(keys))
	for _, k := range keys {
		id := queueID{w.db, kind, string(k.Name)}
		q := room.queues[id]
		if q == nil {
			q = &waitQueue{id: id, key: k}
			q.watch = tx.Watch(k, func(event engine.Event) {
				if event == engine.Written || event == engine.Patched {
					room.markReady(q)
				}
			})
			room.queues[id] = q
		}
		if w.places[q] == nil {
			w.places[q] = q.waiters.PushBack(w)
		}
	}
	if timeout != waitForever {
		w.timer = time.AfterFunc(timeout, func() { room.dismiss(w, nil) })
	}
}

func (q *waitQueue) first() *waiter { return q.waiters.Front().Value.(*waiter) }

// markReady has q's key looked at. A writer calls it with the key's shard locked.
func (room *waitingRoom) markReady(q *waitQueue) {
	room.mu.Lock()
	defer room.mu.Unlock()
	if q.ready == nil && q.waiters.Len() > 0 {
		q.ready = room.ready.PushBack(q)
		room.anyReady.Store(true)
		q.first().prompt()
	}
}

// prompt has waiters served even if no client sends another command.
func (w *waiter) prompt() { w.conn.wire.Post(w.conn.serveWaiters) }

// next returns the first ready queue and its first waiter, or nils. The queue
// stays ready until it is settled or empty.
func (room *waitingRoom) next() (*waitQueue, *waiter) {
	room.mu.Lock()
	defer room.mu.Unlock()
	if room.ready.Len() == 0 {
		return nil, nil
	}
	q := room.ready.Front().Value.(*waitQueue)
	return q, q.first()
}

// settle notes that q's key, whose shard is locked, has nothing to give.
func (room *waitingRoom) settle(q *waitQueue) {
	room.mu.Lock()
	defer room.mu.Unlock()
	room.unready(q)
}

func (room *waitingRoom) unready(q *waitQueue) {
	if q.ready != nil {
		room.ready.Remove(q.ready)
		q.ready = nil
		room.anyReady.Store(room.ready.Len() > 0)
	}
}

// leave takes w out of the room, and reports whether it was still there.
func (room *waitingRoom) leave(w *waiter) bool {
	room.mu.Lock()
	defer room.mu.Unlock()
	if w.places == nil {
		return false
	}
	for q, place := range w.places {
		if q.waiters.Remove(place); q.waiters.Len() == 0 {
			q.watch.Cancel()
			room.unready(q)
			delete(room.queues, q.id)
		}
	}
	w.places = nil
	delete(room.waiters, w.conn.wire.ID)
	if w.timer != nil {
		w.timer.Stop()
	}
	return true
}

// dismiss ends a wait with err, or with null if that is nil, unless it has ended already.
func (room *waitingRoom) dismiss(w *waiter, err error) bool {
	left := room.leave(w)
	if left {
		w.finish(func(c *conn) {
			if err != nil {
				c.failWaiter(w, err)
			} else {
				c.nullArray()
			}
		})
	}
	return left
}

// forget is for a client that has gone.
func (room *waitingRoom) forget(client uint64) {
	if w := room.of(client); w != nil {
		room.leave(w)
	}
	// A prompt that was posted to its connection will never run.
	if _, w := room.next(); w != nil {
		w.prompt()
	}
}

// of returns the waiter that a client is, or nil.
func (room *waitingRoom) of(client uint64) *waiter {
	room.mu.Lock()
	defer room.mu.Unlock()
	return room.waiters[client]
}

// size returns the numbers of blocked clients and of keys that they wait for.
func (room *waitingRoom) size() (clients, keys int) {
	room.mu.Lock()
	defer room.mu.Unlock()
	return len(room.waiters), len(room.queues)
}
