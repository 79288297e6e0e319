package snapshot

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/tandemcache/tandem/expiry"
	"github.com/tandemcache/tandem/store/collection"
	"github.com/tandemcache/tandem/store/engine"
)

// AddState adds the records of what e holds besides items: how far its CAS
// tokens have got, and any delayed flush.
func (q *Queue) AddState(e *engine.Engine) {
	ceiling := record{op: opCeiling, attrs: engine.Attrs{CAS: ceilingOf(e)}}
	flush := record{op: opFlushAt, attrs: engine.Attrs{Deadline: skewOf(e).move(e.PendingFlush())}}
	q.bytes = flush.append(ceiling.append(q.bytes))
}

// ceilingOf stops where readers do, so that a store can read whatever it writes.
func ceilingOf(e *engine.Engine) uint64 { return min(e.CASCeiling(), maxToken) }

// describe returns an item's record, but for its op and value.
func describe(tx *engine.Tx, it engine.Item) record {
	r := record{db: tx.DB(), key: it.Key(), attrs: it.Attrs()}
	r.attrs.Deadline = skewOf(tx.Engine()).move(r.attrs.Deadline)
	r.chosenCAS = r.attrs.CAS > ceilingOf(tx.Engine())
	return r
}

// appendValue appends r with the value of it.
func (r *record) appendValue(dst []byte, it engine.Item, s skew) []byte {
	if object := it.Object(); object != nil {
		return appendObject(dst, *r, object.Export, s, nil)
	}
	r.op = opItem
	return it.AppendValue(r.appendHead(dst, it.Len()))
}

// appendObject appends the parts of a large collection, and then r. afterPart,
// if not nil, may take the buffer away between them.
func appendObject(dst []byte, r record, patches iter.Seq[[]byte], s skew, afterPart func([]byte) []byte) []byte {
	for patch := range patches {
		part := record{op: opPart, attrs: engine.Attrs{Kind: r.attrs.Kind}, value: s.shift(r.attrs.Kind, patch)}
		if dst = part.append(dst); afterPart != nil {
			dst = afterPart(dst)
		}
	}
	r.op = opObject
	return r.append(dst)
}

// AddChanges adds the records that repeat a transaction on a copy of the
// store. Call it from [engine.Observer.Committed], with some or all of the
// changes; it leaves any database selected.
//
// A key is sent once, as the transaction left it, however often it was written.
// Only a collection that was changed in place is sent as patches.
func (q *Queue) AddChanges(tx *engine.Tx, changes []engine.Change) {
	var first [1]outcome
	outcomes := first[:0]
	var index map[outcomeID]int // into outcomes; a single change needs none
	if len(changes) > 1 {
		index = make(map[outcomeID]int, len(changes))
	}
	// origin follows each database's contents through swaps.
	var origin [engine.Databases]int
	for db := range origin {
		origin[db] = db
	}
	for _, c := range changes {
		switch c.Event {
		case engine.Flushed:
			r := record{op: opFlush, db: c.DB}
			q.bytes = r.append(q.bytes)
		case engine.Swapped:
			r := record{op: opSwap, db: c.DB, attrs: engine.Attrs{Flags: uint32(c.OtherDB)}}
			q.bytes = r.append(q.bytes)
			origin[c.DB], origin[c.OtherDB] = origin[c.OtherDB], origin[c.DB]
		case engine.Written, engine.Patched, engine.Touched, engine.Deleted, engine.Expired, engine.Evicted:
			i, seen := index[outcomeID{origin[c.DB], string(c.Key.Name)}]
			if !seen {
				i, outcomes = len(outcomes), append(outcomes, outcome{origin: origin[c.DB], key: c.Key})
				if index != nil {
					index[outcomeID{origin[c.DB], string(c.Key.Name)}] = i
				}
			}
			o := &outcomes[i]
			o.replaced = o.replaced || c.Event != engine.Patched && c.Event != engine.Touched
			if c.Retimed {
				o.lapse = expiry.Sooner(o.lapse, c.Was)
			}
			if c.Event == engine.Patched && !o.replaced {
				q.bytes = appendPatch(q.bytes, tx, c)
			}
		}
	}
	for _, o := range outcomes {
		tx.Select(slices.Index(origin[:], o.origin))
		q.addOutcome(tx, o)
	}
}

func appendPatch(dst []byte, tx *engine.Tx, c engine.Change) []byte {
	r := record{op: opPatch, db: c.DB, key: c.Key.Name, value: c.Patch}
	if s := skewOf(tx.Engine()); s != 0 {
		tx.Select(c.DB)
		if it, found := tx.Peek(c.Key); found {
			r.value = s.shift(it.Kind(), c.Patch)
		}
	}
	return r.append(dst)
}

type outcomeID struct {
	origin int
	name   string
}

// An outcome is a key that a transaction changed.
type outcome struct {
	origin   int // the key's database before any swap
	key      engine.Key
	lapse    engine.Time // the soonest deadline that it has given up
	replaced bool        // patches and attributes do not describe the change
}

func (q *Queue) addOutcome(tx *engine.Tx, o outcome) {
	switch it, found := tx.Peek(o.key); {
	case !found:
		r := record{op: opDelete, db: tx.DB(), key: o.key.Name}
		q.bytes = r.append(q.bytes)
	case o.replaced:
		q.AddItem(tx, it)
	default:
		r := describe(tx, it)
		if c, ok := it.Object().(*collection.Collection); ok && c.HasHadDeadlines() {
			o.lapse = 1 // long ago
		}
		var lapse [8]byte
		if r.op = opAttrs; o.lapse != engine.Never {
			r.value = binary.LittleEndian.AppendUint64(lapse[:0], uint64(skewOf(tx.Engine()).move(o.lapse)))
		}
		q.bytes = r.append(q.bytes)
	}
}
