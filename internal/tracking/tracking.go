// Package tracking remembers which clients may have cached which keys, and
// tells them when those keys change. As in Redis, it knows keys by name alone,
// whatever their database.
//
// Locks are taken in the order: the engine's shards, Table.mu, a stripe.
package tracking

import (
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tandemcache/tandem/store/engine"
)

const (
	// DefaultMaxKeys is the first value of Table.MaxKeys.
	DefaultMaxKeys = 1_000_000
	// MaxBytes bounds the table's memory, whatever MaxKeys is.
	MaxBytes = 64 << 20

	keyOverhead = 80
	readerSize  = 16
	stripeCount = 32
)

// A Client is a connection that has tracking on. It must not change once it
// has been given to Enable.
type Client struct {
	// ID is the engine.Origin.Client of its own writes.
	ID uint64
	// NoLoop spares it news of its own writes.
	NoLoop bool
	// Prefixes, if any, have it told of all keys that start so, read or not.
	Prefixes []string
	// Invalidate gets keys that have changed, or nil for all. It is called from
	// any goroutine, under locks, and must neither wait nor keep the keys.
	Invalidate func(keys [][]byte)
}

// A Table is safe for concurrent use. It observes the engine only while it has clients.
type Table struct {
	engine  *engine.Engine
	seed    maphash.Seed
	maxKeys atomic.Int64

	mu         sync.RWMutex
	clients    map[uint64]*Client
	broadcasts broadcasts
	unobserve  func()

	stripes     [stripeCount]stripe
	keys, reads atomic.Int64
	bytes       atomic.Int64
	hand        atomic.Uint32 // the stripe to evict from next
}

// A stripe maps keys to the sorted IDs of their readers. The IDs of clients
// that have left stay until the key goes.
type stripe struct {
	mu      sync.Mutex
	readers map[string][]uint64
}

// New returns a table for the keys of e.
func New(e *engine.Engine) *Table {
	t := &Table{engine: e, seed: maphash.MakeSeed(), clients: map[uint64]*Client{}}
	t.maxKeys.Store(DefaultMaxKeys)
	return t
}

// MaxKeys returns the most keys that are remembered, or 0 if only MaxBytes bounds them.
func (t *Table) MaxKeys() int64 { return t.maxKeys.Load() }

// SetMaxKeys changes MaxKeys. A key that must go is invalidated.
func (t *Table) SetMaxKeys(n int64) {
	t.maxKeys.Store(n)
	t.Trim()
}

// Enable adds a client, or replaces the one with its ID.
func (t *Table) Enable(c *Client) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.clients) == 0 {
		t.unobserve = t.engine.Observe(t)
	}
	if old := t.clients[c.ID]; old != nil {
		t.broadcasts.remove(old)
	}
	t.clients[c.ID] = c
	t.broadcasts.add(c)
}

// Disable removes a client that was enabled.
func (t *Table) Disable(c *Client) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.broadcasts.remove(c)
	if delete(t.clients, c.ID); len(t.clients) == 0 {
		t.unobserve()
		t.forgetAll()
	}
}

func (t *Table) stripeOf(key []byte) *stripe {
	return &t.stripes[maphash.Bytes(t.seed, key)%stripeCount]
}

// Remember notes that c has read key. The key's shard must still be locked, or
// a write could come between the two unannounced. The caller then calls Trim.
func (t *Table) Remember(c *Client, key []byte) {
	s := t.stripeOf(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	readers := s.readers[string(key)]
	if at, known := slices.BinarySearch(readers, c.ID); !known {
		t.replace(s, string(key), readers, slices.Insert(readers, at, c.ID))
	}
}

// replace changes the readers of a key in a locked stripe.
func (t *Table) replace(s *stripe, key string, old, readers []uint64) {
	keys := min(len(readers), 1) - min(len(old), 1)
	t.keys.Add(int64(keys))
	t.reads.Add(int64(len(readers) - len(old)))
	t.bytes.Add(int64(keys*(keyOverhead+len(key)) + readerSize*(len(readers)-len(old))))
	if len(readers) == 0 {
		delete(s.readers, key)
		return
	}
	if s.readers == nil {
		s.readers = map[string][]uint64{}
	}
	s.readers[key] = readers
}

// Trim invalidates keys at random until the table is within its bounds.
func (t *Table) Trim() {
	for t.overfull() {
		t.evictOne()
	}
}

func (t *Table) overfull() bool {
	most := t.maxKeys.Load()
	return most > 0 && t.keys.Load() > most || t.bytes.Load() > MaxBytes
}

func (t *Table) evictOne() {
	t.mu.RLock()
	defer t.mu.RUnlock()
	s := &t.stripes[t.hand.Add(1)%stripeCount]
	s.mu.Lock()
	defer s.mu.Unlock()
	for key := range s.readers {
		t.invalidate(s, []byte(key), nobody)
		return
	}
}

// nobody is the writer of a change that no client made. No client has this ID.
const nobody = 0

// invalidate tells and forgets the readers of a key in a locked stripe.
func (t *Table) invalidate(s *stripe, key []byte, writer uint64) {
	readers := s.readers[string(key)]
	if readers == nil {
		return
	}
	var kept []uint64
	for _, id := range readers {
		switch c := t.clients[id]; {
		case c == nil || c.Prefixes != nil:
		case c.NoLoop && id == writer:
			// It may go on caching what it wrote.
			kept = append(kept, id)
		default:
			c.Invalidate([][]byte{key})
		}
	}
	t.replace(s, string(key), readers, kept)
}

// Committed makes t an engine.Observer.
func (t *Table) Committed(tx *engine.Tx, changes []engine.Change) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	t.invalidateReaders(tx, changes)
	t.broadcasts.announce(tx, changes)
}

// CatchUp deals with the changes that tx has made so far. Called before
// Remember, it keeps a write from invalidating a read that came after it.
func (t *Table) CatchUp(tx *engine.Tx) {
	if changes := tx.Pending(); len(changes) > 0 {
		t.mu.RLock()
		defer t.mu.RUnlock()
		t.invalidateReaders(tx, changes)
	}
}

func (t *Table) invalidateReaders(tx *engine.Tx, changes []engine.Change) {
	first := len(changes)
	for first > 0 && !changes[first-1].Invalidated {
		first--
	}
	changes = changes[first:]
	for i := range changes {
		changes[i].Invalidated = true
		switch change := &changes[i]; {
		case change.Event == engine.Flushed || change.Event == engine.Swapped:
			// FLUSHALL is a run of flushes, and one message covers it.
			if i == 0 || changes[i-1].Event != engine.Flushed {
				t.invalidateAll()
			}
		case alters(change):
			s := t.stripeOf(change.Key.Name)
			s.mu.Lock()
			t.invalidate(s, change.Key.Name, writerOf(tx, change))
			s.mu.Unlock()
		}
	}
}

func alters(change *engine.Change) bool {
	return change.Event <= engine.Evicted && change.Event != engine.DeletedAbsent
}

// writerOf does not blame a client for the expiry or eviction that it set off.
func writerOf(tx *engine.Tx, change *engine.Change) uint64 {
	if change.Event >= engine.Expired {
		return nobody
	}
	return tx.Origin.Client
}

// InvalidateAll tells every client to drop all that it has cached.
func (t *Table) InvalidateAll() {
	tx := t.engine.NewTx()
	tx.LockAll()
	defer tx.Unlock()
	t.mu.RLock()
	defer t.mu.RUnlock()
	t.invalidateAll()
}

func (t *Table) invalidateAll() {
	for _, c := range t.clients {
		c.Invalidate(nil)
	}
	t.forgetAll()
}

// forgetAll runs when no client can be in Remember or Trim with anything to
// lose: there are none, or all shards are locked.
func (t *Table) forgetAll() {
	for i := range t.stripes {
		t.stripes[i].mu.Lock()
		defer t.stripes[i].mu.Unlock()
		t.stripes[i].readers = nil
	}
	t.keys.Store(0)
	t.reads.Store(0)
	t.bytes.Store(0)
}

// Stats describes a Table.
type Stats struct {
	Clients, Prefixes int
	// Reads counts each key once for each of its readers.
	Keys, Reads int64
}

// Stats returns the current figures.
func (t *Table) Stats() Stats {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return Stats{Clients: len(t.clients), Prefixes: len(t.broadcasts.clients), Keys: t.keys.Load(), Reads: t.reads.Load()}
}
