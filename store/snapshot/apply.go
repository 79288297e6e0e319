package snapshot

import (
	"errors"
	"fmt"

	"github.com/tandemcache/tandem/store/collection"
	"github.com/tandemcache/tandem/store/engine"
)

// Tokens says what becomes of the CAS tokens in records. Either way, tokens
// issued later are above them.
type Tokens bool

const (
	// KeepTokens is for a store that takes over from the records' source.
	KeepTokens Tokens = true
	// NewTokens is for a store with a history of its own, in which the same
	// token may have stood for another value.
	NewTokens Tokens = false
)

// maxToken is far above any real counter, and far enough below 2^64 that
// counting on from it cannot wrap.
const maxToken = 1 << 62

// Counts says what became of the items that an Applier was given.
type Counts struct {
	Stored  int64 // some may have been evicted since
	Expired int64
	Refused int64 // too large, or the store was full and could not evict
}

// An Applier carries out one ordered stream of records on an engine. It is not
// safe for concurrent use.
//
// An item that has expired or does not fit removes its key, so nothing older
// shows through. A patch or new attributes for a missing key are ignored.
type Applier struct {
	Counts
	tx     *engine.Tx
	tokens Tokens
	parts  assembler
	lapsed map[Name]struct{}

	records [engine.BatchSize]record
	keys    [engine.BatchSize]engine.Key
}

// NewApplier returns an Applier whose changes come from [engine.SourceCopy].
func NewApplier(e *engine.Engine, tokens Tokens) *Applier {
	a := &Applier{tx: e.NewTx(), tokens: tokens}
	a.tx.Origin.Source = engine.SourceCopy
	return a
}

// Apply carries out whole records, each atomically. They may come from anywhere:
// it stops at the first that is unsound with ErrCorrupt, and is then of no more use.
func (a *Applier) Apply(records []byte) error {
	defer clear(a.records[:]) // they would keep the caller's buffer alive
	defer clear(a.keys[:])
	a.parts.limit, a.parts.skew = a.tx.Engine().Limit(), -skewOf(a.tx.Engine())
	for len(records) > 0 {
		n, rest, err := a.parseBatch(records)
		if err != nil {
			return err
		}
		records = rest
		a.tx.Tick()
		a.tx.Select(a.records[0].db)
		a.tx.Prefetch(a.keys[:n])
		for i := range n {
			err := a.apply(&a.records[i], a.keys[i])
			a.tx.Unlock()
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// parseBatch also raises the engine's counter, before any of the tokens shows.
func (a *Applier) parseBatch(records []byte) (n int, rest []byte, err error) {
	e := a.tx.Engine()
	var highest uint64
	for rest = records; n < len(a.records) && len(rest) > 0; n++ {
		r := &a.records[n]
		if rest, err = r.parse(rest); err != nil {
			return 0, nil, err
		}
		a.keys[n] = e.Key(r.key)
		if !r.chosenCAS {
			highest = max(highest, r.attrs.CAS)
		}
		if a.tokens == NewTokens {
			r.attrs.CAS = 0
		}
		r.attrs.Deadline = a.parts.skew.move(r.attrs.Deadline)
	}
	if highest > maxToken {
		return 0, nil, errMalformed
	}
	e.RaiseCAS(highest)
	return n, rest, nil
}

// apply may leave shards locked.
func (a *Applier) apply(r *record, k engine.Key) error {
	tx := a.tx
	tx.Select(r.db)
	switch r.op {
	case opItem, opObject:
		if len(a.lapsed) > 0 {
			delete(a.lapsed, Name{r.db, string(r.key)})
		}
		return a.store(r, k)
	case opPart:
		return a.parts.addPart(r)
	case opPatch:
		return a.patch(r, k)
	case opAttrs:
		tx.Lock(k)
		if _, found := tx.SetAttrs(k, r.attrs); !found {
			a.noteIfLapsed(r)
		}
	case opDelete:
		tx.Lock(k)
		tx.Delete(k)
	case opFlush:
		tx.LockAll()
		tx.Flush(r.db)
	case opSwap:
		if r.attrs.Flags >= engine.Databases {
			return errMalformed
		}
		tx.LockAll()
		tx.Swap(r.db, int(r.attrs.Flags))
	case opFlushAt:
		if r.attrs.Deadline != engine.Never || a.tokens == KeepTokens {
			tx.Engine().FlushAt(r.attrs.Deadline)
		}
	case opCeiling: // parseBatch has seen to it
	}
	return nil
}

func (a *Applier) store(r *record, k engine.Key) error {
	tx := a.tx
	var v Value
	err := a.parts.finish(r, &v)
	if err != nil && errors.Is(err, ErrCorrupt) {
		return err
	}
	expired := r.attrs.Deadline.Passed(tx.Now())
	if err == nil && !expired {
		err = a.makeRoom(&v, k)
	}
	tx.Lock(k)
	if err == nil && !expired {
		err = v.Store(tx, k, r.attrs.Deadline)
	}
	switch {
	case expired:
		a.Expired++
	case err == nil:
		a.Stored++
		return nil
	case errors.Is(err, engine.ErrClosed):
		return err
	default:
		a.Refused++
	}
	tx.Delete(k)
	return nil
}

func (a *Applier) makeRoom(v *Value, k engine.Key) error {
	e := a.tx.Engine()
	if len(v.bytes) > e.MaxValueSize() {
		return engine.ErrValueTooLarge // and so not worth evicting for
	}
	// A collection may have grown, over many writes, past what one write may add.
	return a.tx.MakeRoom(int(min(v.size()+int64(len(k.Name)), e.MaxGrowth())))
}

func (a *Applier) patch(r *record, k engine.Key) error {
	tx := a.tx
	tx.Lock(k)
	it, found := tx.Peek(k)
	if !found {
		return nil
	}
	patch := a.parts.skew.shift(it.Kind(), r.value)
	c, isObject := it.Object().(*collection.Collection)
	if !isObject || c.Apply(patch) != nil {
		tx.Delete(k)
		return fmt.Errorf("%w: a patch does not fit its collection", ErrCorrupt)
	}
	if tx.ObjectChanged(k, it, patch, nil); c.Len() == 0 {
		tx.Delete(k)
	}
	return nil
}
