package store

import (
	"bytes"
	"iter"
	"runtime"

	"github.com/tandemcache/tandem/store/engine"
)

// Keys yields the keys that begin with prefix, in no particular order. Every
// key that exists throughout is yielded exactly once; one that comes or goes
// meanwhile may or may not be. The loop's body may call the store. Closing the
// store ends the loop.
//
// It visits the whole store, whatever the prefix, a little at a time.
func (s *Store) Keys(prefix string) iter.Seq[string] {
	const step = 256
	return func(yield func(string) bool) {
		tx := s.begin()
		defer tx.end()
		wanted := []byte(prefix)
		var keys []string
		for cursor, more := engine.Cursor(0), true; more; more = cursor != 0 {
			keys = keys[:0]
			tx.Tick()
			cursor = tx.Scan(cursor, step, func(it engine.Item) {
				if bytes.HasPrefix(it.Key(), wanted) {
					keys = append(keys, string(it.Key()))
				}
			})
			for _, key := range keys {
				if !yield(key) {
					return
				}
			}
		}
	}
}

// All is [Store.Keys] with a copy of each value. It leaves out hashes, lists and
// sets, and does not count as a use of the items.
func (s *Store) All(prefix string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for key := range s.Keys(prefix) {
			if value, found := s.peek(key); found && !yield(key, value) {
				return
			}
		}
	}
}

func (s *Store) peek(key string) (value []byte, found bool) {
	tx, k := s.lock(key)
	defer tx.end()
	it, found := tx.Peek(k)
	if !found || it.Kind() != engine.KindString {
		return nil, false
	}
	return it.AppendValue(nil), true
}

// DeletePrefix removes the keys that begin with prefix, and returns how many
// there were. Like [Store.Keys] it visits the whole store, so a key that is
// written meanwhile may survive.
func (s *Store) DeletePrefix(prefix string) (int, error) {
	tx := s.begin()
	defer tx.end()
	wanted, total := []byte(prefix), 0
	for cursor := engine.Cursor(0); ; runtime.Gosched() {
		next, deleted := tx.DeletePrefix(wanted, cursor)
		if cursor, total = next, total+deleted; cursor == 0 {
			return total, s.checkOpen()
		}
	}
}

// Clear removes every key at once, in time that does not depend on their number.
func (s *Store) Clear() error {
	tx := s.begin()
	defer tx.end()
	tx.LockAll()
	tx.Flush(tx.DB())
	return s.checkOpen()
}
