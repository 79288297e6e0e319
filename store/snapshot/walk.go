package snapshot

import (
	"slices"

	"github.com/tandemcache/tandem/store/engine"
)

// A step visits about stepItems items of at most smallValue bytes under one
// lock. Anything larger gets a step of its own.
const (
	stepItems  = 512
	smallValue = 4 << 10
)

// A Walker visits the items of the database that Tx has selected, in steps of
// bounded size. It misses none that is there throughout.
type Walker struct {
	Tx *engine.Tx
	// Wants, if set, chooses the items. It and Visit run under a shard's lock.
	Wants func(key []byte) bool
	Visit func(engine.Item)
}

// Walk calls between, with no lock held, after each step, and stops if it fails.
func (w Walker) Walk(between func() error) error {
	var large [][]byte
	for cursor, more := engine.Cursor(0), true; more; more = cursor != 0 {
		w.Tx.Tick()
		large = large[:0]
		cursor = w.Tx.Scan(cursor, stepItems, func(it engine.Item) {
			switch {
			case w.Wants != nil && !w.Wants(it.Key()):
			case it.Len() > smallValue || it.Object() != nil:
				large = append(large, slices.Clone(it.Key()))
			default:
				w.Visit(it)
			}
		})
		err := between()
		for i := 0; i < len(large) && err == nil; i++ {
			k := w.Tx.Engine().Key(large[i])
			w.Tx.Lock(k)
			if it, found := w.Tx.Peek(k); found {
				w.Visit(it)
			}
			w.Tx.Unlock()
			err = between()
		}
		if err != nil {
			return err
		}
	}
	return nil
}
