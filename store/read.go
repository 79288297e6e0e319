package store

import (
	"cmp"
	"slices"
	"time"

	"github.com/tandemcache/tandem/store/engine"
)

// An Item is a value with everything that is stored beside it.
type Item struct {
	Key   string
	Value []byte
	// TTL is the time left to live. Zero means no limit.
	TTL time.Duration
	// Flags are memcached's client flags, which the store never interprets.
	Flags uint32
	// CAS changes whenever the value does, and never comes back. Only
	// [Store.CompareAndSwap] reads it.
	CAS uint64
}

// Get returns a copy of the value at key, or ErrNotFound.
func (s *Store) Get(key string) ([]byte, error) { return s.AppendValue(nil, key) }

// AppendValue appends the value at key to dst. It allocates nothing if dst has
// room. With an error, such as ErrNotFound, it returns dst as it was.
func (s *Store) AppendValue(dst []byte, key string) ([]byte, error) {
	lookup := s.engine.Look(key)
	if value, done := s.engine.TryAppend(&lookup, key, dst); done {
		return value, nil
	}
	tx, k := s.resume(&lookup, key)
	defer tx.end()
	tx.Lock(k)
	it, err := tx.read(k)
	if err != nil {
		return dst, err
	}
	return it.AppendValue(dst), nil
}

// GetItem returns a copy of the item at key, or ErrNotFound.
func (s *Store) GetItem(key string) (Item, error) {
	tx, k := s.lock(key)
	defer tx.end()
	it, err := tx.read(k)
	if err != nil {
		return Item{}, err
	}
	return Item{Key: key, Value: it.AppendValue(nil), TTL: tx.ttl(it.Deadline()), Flags: it.Flags(), CAS: it.CAS()}, nil
}

// View calls use with the value at key where it lies, and returns its error, or
// ErrNotFound. Only a value that spans the store's 32 KiB pages is copied.
//
// use runs with part of the store locked. It must be brief, must not call the
// store, and must neither change the slice nor keep it.
func (s *Store) View(key string, use func(value []byte) error) error {
	tx, k := s.lock(key)
	defer tx.end()
	it, err := tx.read(k)
	if err != nil {
		return err
	}
	return use(slices.Clip(it.Value()))
}

// GetMany calls found, in order, with the index and value of each of keys that
// has one. It is faster than separate reads, because their waits for memory
// overlap. Each key is read atomically, but not all at the same instant.
//
// found may call the store. The slice is valid only until it returns.
func (s *Store) GetMany(keys []string, found func(i int, value []byte)) error {
	tx := s.begin()
	defer tx.end()
	err := tx.eachPrefetched(len(keys), func(i int) string { return keys[i] }, func(i int, k engine.Key) error {
		tx.Lock(k)
		it, err := tx.read(k)
		if err == nil {
			tx.value = it.AppendValue(tx.value[:0])
		}
		tx.Unlock()
		if err == nil {
			found(i, tx.value)
		}
		return nil
	})
	return cmp.Or(err, s.checkOpen())
}

// eachPrefetched visits n keys, unlocked, until visit fails.
func (tx *session) eachPrefetched(n int, name func(i int) string, visit func(i int, k engine.Key) error) error {
	for first := 0; first < n; first += engine.BatchSize {
		if first > 0 {
			tx.Tick()
		}
		tx.names = tx.names[:0]
		batch := tx.batch[:min(n-first, engine.BatchSize)]
		for i := range batch {
			batch[i] = tx.key(name(first + i))
		}
		tx.Prefetch(batch)
		for i, k := range batch {
			if err := visit(first+i, k); err != nil {
				return err
			}
		}
	}
	return nil
}
