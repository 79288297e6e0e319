package store

import (
	"cmp"
	"math"
	"time"

	"github.com/tandemcache/tandem/store/engine"
)

// A session is one call's transaction and buffers. Sessions are pooled, so
// that calls allocate nothing.
type session struct {
	*engine.Tx
	store *Store
	tally *tally
	// names backs the keys in use. Copying them here is cheaper than letting
	// the caller's strings escape to the heap.
	names []byte
	value []byte
	batch [engine.BatchSize]engine.Key
}

// keptBuffer is the largest buffer that an idle session holds on to.
const keptBuffer = 64 << 10

// begin returns a session that has read the clock. The caller defers end.
func (s *Store) begin() *session {
	tx := s.borrow()
	tx.Tick()
	return tx
}

// beginAt is begin for a call on one key, which it returns too.
func (s *Store) beginAt(key string) (*session, engine.Key) {
	lookup := s.engine.Look(key)
	return s.resume(&lookup, key)
}

// resume is beginAt for a call that has looked for its key already.
func (s *Store) resume(lookup *engine.Lookup, key string) (*session, engine.Key) {
	tx := s.borrow()
	return tx, tx.Resume(lookup, tx.keep(key))
}

func (s *Store) borrow() *session {
	tx, ok := s.sessions.Get().(*session)
	if !ok {
		tx = &session{Tx: s.engine.NewTx(), store: s, tally: &s.tallies[s.opened.Add(1)%tallyStripes]}
	}
	return tx
}

// end releases any lock, even one that a callback's panic left behind.
func (tx *session) end() {
	tx.Unlock()
	if tx.names = tx.names[:0]; cap(tx.names)+cap(tx.value) > keptBuffer {
		tx.names, tx.value, tx.batch = nil, nil, [engine.BatchSize]engine.Key{}
	}
	tx.store.sessions.Put(tx)
}

func (tx *session) key(name string) engine.Key { return tx.store.engine.Key(tx.keep(name)) }

func (tx *session) keep(name string) []byte {
	start := len(tx.names)
	tx.names = append(tx.names, name...)
	return tx.names[start:]
}

// lock is beginAt, with the key locked.
func (s *Store) lock(key string) (*session, engine.Key) {
	tx, k := s.beginAt(key)
	tx.Lock(k)
	return tx, k
}

// lockForWrite makes room for a value of so many bytes, and locks its key.
func (tx *session) lockForWrite(k engine.Key, size int) error {
	switch {
	case len(k.Name) > engine.MaxKeySize:
		return ErrKeyTooLong
	case size > tx.store.engine.MaxValueSize():
		return ErrValueTooLarge
	}
	if err := tx.MakeRoom(len(k.Name) + size); err != nil {
		return err
	}
	tx.Lock(k)
	return nil
}

// read finds the string at a locked key, as a use of it, and counts the outcome.
func (tx *session) read(k engine.Key) (engine.Item, error) {
	it, found := tx.Get(k)
	if found && it.Kind() == engine.KindString {
		tx.tally.hits.Add(1)
		return it, nil
	}
	tx.tally.misses.Add(1)
	if found {
		return it, ErrWrongType
	}
	return it, tx.absent()
}

// absent is the error for a key that is not there: a closed store has none.
func (tx *session) absent() error { return cmp.Or(tx.store.checkOpen(), ErrNotFound) }

func (tx *session) deadline(ttl time.Duration) engine.Time { return deadlineFrom(tx.Now(), ttl) }

// deadlineFrom rounds up to a millisecond, so that a short TTL is not lost.
func deadlineFrom(now engine.Time, ttl time.Duration) engine.Time {
	switch {
	case ttl == 0:
		return engine.Never
	case ttl < 0:
		return now
	}
	return now.Add((ttl - 1).Milliseconds() + 1)
}

// ttl is the reverse of deadline.
func (tx *session) ttl(deadline engine.Time) time.Duration {
	if deadline == engine.Never {
		return 0
	}
	return min(time.Duration(deadline-tx.Now()), math.MaxInt64/time.Millisecond) * time.Millisecond
}
