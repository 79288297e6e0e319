package store

import (
	"fmt"
	"strconv"
	"time"

	"github.com/tandemcache/tandem/store/engine"
)

// A condition is what a write requires of the item that it would replace.
type condition uint8

const (
	always condition = iota
	ifAbsent
	ifPresent
	ifUnchanged
)

// Set stores a copy of value at key. The next read sees it.
func (s *Store) Set(key string, value []byte, ttl time.Duration) error {
	lookup := s.engine.Look(key)
	if s.engine.TryOverwrite(&lookup, key, value, deadlineFrom(lookup.Now(), ttl)) {
		return nil
	}
	tx, k := s.resume(&lookup, key)
	defer tx.end()
	return tx.put(k, &Item{Value: value, TTL: ttl}, always)
}

// Add is Set for a key that must not exist. Otherwise it returns ErrExists.
func (s *Store) Add(key string, value []byte, ttl time.Duration) error {
	return s.put(key, &Item{Value: value, TTL: ttl}, ifAbsent)
}

// Replace is Set for a key that must exist. Otherwise it returns ErrNotFound.
func (s *Store) Replace(key string, value []byte, ttl time.Duration) error {
	return s.put(key, &Item{Value: value, TTL: ttl}, ifPresent)
}

// CompareAndSwap stores an item that came from [Store.GetItem], unless its key
// has since been written (ErrChanged) or has gone (ErrNotFound).
func (s *Store) CompareAndSwap(item Item) error { return s.put(item.Key, &item, ifUnchanged) }

// SetMany stores items in order, with their flags. It is faster than separate
// writes, as [Store.GetMany] is. If an item fails, those before it stay stored
// and the error gives its index.
func (s *Store) SetMany(items ...Item) error {
	tx := s.begin()
	defer tx.end()
	return tx.eachPrefetched(len(items), func(i int) string { return items[i].Key }, func(i int, k engine.Key) error {
		err := tx.put(k, &items[i], always)
		tx.Unlock()
		if err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
		return nil
	})
}

func (s *Store) put(key string, item *Item, when condition) error {
	tx, k := s.beginAt(key)
	defer tx.end()
	return tx.put(k, item, when)
}

// put leaves k locked.
func (tx *session) put(k engine.Key, item *Item, when condition) error {
	if err := tx.lockForWrite(k, len(item.Value)); err != nil {
		return err
	}
	if when != always {
		if err := tx.check(k, when, item.CAS); err != nil {
			return err
		}
	}
	_, err := tx.Set(k, item.Value, engine.Attrs{Deadline: tx.deadline(item.TTL), Flags: item.Flags})
	return err
}

func (tx *session) check(k engine.Key, when condition, cas uint64) error {
	switch it, found := tx.Peek(k); {
	case found && when == ifAbsent:
		return ErrExists
	case !found && when != ifAbsent:
		tx.Delete(k) // the caller knows better than a load that is under way
		return tx.absent()
	case when == ifUnchanged && it.CAS() != cas:
		return ErrChanged
	}
	return nil
}

// Update atomically replaces the value at key with what change returns. An
// existing item keeps its TTL and flags; a new one gets ttl. If change fails,
// nothing is stored and Update returns its error.
//
// change is called once, with a copy of the value that it may modify and return
// but not keep. It runs with part of the store locked, so it must be brief and
// must not call the store.
func (s *Store) Update(key string, ttl time.Duration, change func(value []byte, found bool) ([]byte, error)) error {
	tx, k := s.beginAt(key)
	defer tx.end()
	if err := tx.lockForWrite(k, 0); err != nil {
		return err
	}
	attrs := engine.Attrs{Deadline: tx.deadline(ttl)}
	tx.value = tx.value[:0]
	it, found := tx.Peek(k)
	switch {
	case found && it.Kind() != engine.KindString:
		return ErrWrongType
	case found:
		attrs, tx.value = it.Retained(), it.AppendValue(tx.value)
	case s.engine.Closed():
		return ErrClosed
	}
	value, err := change(tx.value, found)
	if err == nil {
		_, err = tx.Set(k, value, attrs)
	}
	return err
}

// Increment adds delta, which may be negative, to the counter at key and returns
// the sum. A missing key starts at zero and gets ttl; an existing one keeps its
// TTL. Counters are decimal text, so INCR on either protocol shares them.
func (s *Store) Increment(key string, delta int64, ttl time.Duration) (int64, error) {
	var sum int64
	err := s.Update(key, ttl, func(value []byte, found bool) (_ []byte, err error) {
		var n int64
		if found {
			if n, err = strconv.ParseInt(string(value), 10, 64); err != nil {
				return nil, ErrNotInteger
			}
		}
		if sum = n + delta; sum > n != (delta > 0) {
			return nil, ErrOverflow
		}
		return strconv.AppendInt(value[:0], sum, 10), nil
	})
	if err != nil {
		return 0, err
	}
	return sum, nil
}

// Expire gives the item at key a new TTL, or returns ErrNotFound.
func (s *Store) Expire(key string, ttl time.Duration) error {
	tx, k := s.lock(key)
	defer tx.end()
	if _, found := tx.SetDeadline(k, tx.deadline(ttl)); !found {
		return tx.absent()
	}
	return nil
}

// Delete removes key, and reports whether it was there.
func (s *Store) Delete(key string) (bool, error) {
	tx, k := s.lock(key)
	defer tx.end()
	if tx.Delete(k) {
		return true, nil
	}
	return false, s.checkOpen()
}

// CompareAndDelete removes an item that came from [Store.GetItem], on the
// terms of [Store.CompareAndSwap].
func (s *Store) CompareAndDelete(item Item) error {
	tx, k := s.lock(item.Key)
	defer tx.end()
	err := tx.check(k, ifUnchanged, item.CAS)
	if err == nil {
		tx.Delete(k)
	}
	return err
}
