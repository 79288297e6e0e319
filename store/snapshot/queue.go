package snapshot

import (
	"slices"

	"github.com/tandemcache/tandem/internal/background"
	"github.com/tandemcache/tandem/store/collection"
	"github.com/tandemcache/tandem/store/engine"
)

// minFrozen is the size from which a collection takes too long to encode under its lock.
const minFrozen = 64 << 10

// A Queue collects records under shards' locks, to be written with none held.
// A large collection waits in it as a frozen view. The zero value is empty.
type Queue struct {
	bytes      []byte
	frozen     []frozenItem
	frozenSize int
	largest    int // of the frozen
}

type frozenItem struct {
	at      int // its place in the queue's bytes
	owner   record
	entries *collection.Frozen
	skew    skew
}

// Len returns about how many bytes the records take.
func (q *Queue) Len() int { return len(q.bytes) + q.frozenSize }

// Backlog is Len without the largest collection, which takes no memory of its own
// unless it is written to, and may be larger than any limit on a queue.
func (q *Queue) Backlog() int { return q.Len() - q.largest }

// AddItem adds the records that store it, an item of the database that tx has selected.
func (q *Queue) AddItem(tx *engine.Tx, it engine.Item) {
	r, s := describe(tx, it), skewOf(tx.Engine())
	if c, ok := it.Object().(*collection.Collection); ok && c.Size() >= minFrozen {
		r.key = slices.Clone(r.key)
		entries := c.Freeze()
		q.frozen, q.frozenSize = append(q.frozen, frozenItem{len(q.bytes), r, entries, s}), q.frozenSize+entries.Size()
		q.largest = max(q.largest, entries.Size())
		return
	}
	q.bytes = r.appendValue(q.bytes, it, s)
}

// Drain passes the records to write, in stretches of whole ones, and empties the
// queue even if that fails. The last stretch says so, and any may be empty.
func (q *Queue) Drain(write func(records []byte, last bool) error) error {
	defer q.Reset()
	done := 0
	for _, f := range q.frozen {
		if err := write(q.bytes[done:f.at], false); err != nil {
			return err
		}
		if err := f.write(write); err != nil {
			return err
		}
		done = f.at
	}
	return write(q.bytes[done:], true)
}

func (f frozenItem) write(write func(records []byte, last bool) error) (err error) {
	untilFailure := func(yield func([]byte) bool) {
		f.entries.Export(func(patch []byte) bool { return err == nil && yield(patch) })
	}
	rest := appendObject(nil, f.owner, untilFailure, f.skew, func(parts []byte) []byte {
		if len(parts) < blockTarget {
			return parts
		}
		err = write(parts, false)
		background.Yield()
		return parts[:0]
	})
	if err != nil {
		return err
	}
	return write(rest, false)
}

// Reset empties the queue. One that is not drained must be reset.
func (q *Queue) Reset() {
	for _, f := range q.frozen {
		f.entries.Release()
	}
	if *q = (Queue{bytes: q.bytes[:0]}); cap(q.bytes) > 8*blockTarget {
		q.bytes = nil
	}
}
