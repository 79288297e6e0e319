package memcache

import (
	"bytes"
	"errors"
	"slices"
	"strconv"

	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/store/engine"
)

// An outcome is what an operation found or left. item is valid if status is
// statusOK, until the key is written or unlocked; a delete has none.
type outcome struct {
	item    engine.Item
	status  status
	created bool // the item was missing, and vivify made it
}

// lookUp returns the string at k. A collection is a miss, but keeps its key
// from being added to: taken reports whether there is an item of any kind.
func (s *session) lookUp(k engine.Key) (it engine.Item, found, taken bool) {
	it, taken = s.tx.Peek(k)
	return it, taken && it.Kind() == engine.KindString, taken
}

// written turns the result of a write to the store into an outcome.
func (s *session) written(it engine.Item, err error) outcome {
	switch {
	case err == nil:
		return outcome{item: it}
	case errors.Is(err, engine.ErrValueTooLarge):
		s.tally(storeTooLarge)
		return outcome{status: errTooLarge}
	}
	s.tally(storeNoMemory)
	return outcome{status: errNoMemory}
}

// create stores the item that a request with vivify did not find.
func (s *session) create(r *request, k engine.Key, value []byte, a engine.Attrs) outcome {
	a.Deadline, a.CAS = s.deadline(r.vivifyTTL), r.newCAS
	o := s.written(s.tx.Set(k, value, a))
	o.created = true
	return o
}

// get runs every request that reads an item or moves its deadline.
func (s *session) get(r *request, k engine.Key) {
	// Without room, a vivifying get is a plain one.
	mayCreate := r.has(vivify) && s.tx.MakeRoom(len(k.Name)) == nil
	s.tx.Lock(k)
	if r.dialect == dialectMeta {
		s.metaGet(r, k, mayCreate)
		s.tx.Unlock()
		return
	}
	it, taken := s.tx.Get(k)
	found := taken && it.Kind() == engine.KindString
	s.tallyRead(r, found)
	if r.dialect == dialectText {
		s.textGot(r, it, found)
	} else {
		s.binaryGot(r, it, found)
	}
	if r.has(setsTTL) && (found || !taken) {
		s.tx.SetDeadline(k, s.deadline(r.exptime))
	}
	s.tx.Unlock()
}

// metaGet is get for the dialect that can look at an item's history, and can
// hand one client the right to refill it.
func (s *session) metaGet(r *request, k engine.Key, mayCreate bool) {
	var o outcome
	var taken bool
	// The reply must show the item as it was before this use.
	lateUse := r.has(noBump | withHistory)
	if lateUse {
		o.item, taken = s.tx.Peek(k)
	} else {
		o.item, taken = s.tx.Get(k)
	}
	switch {
	case !taken && mayCreate:
		if o = s.create(r, k, nil, engine.Attrs{Marks: engine.MarkWon}); o.status != statusOK {
			o.status = statusNotFound
		}
	case !taken || o.item.Kind() != engine.KindString:
		o.status = statusNotFound
	}
	s.tallyRead(r, o.status == statusOK)
	if o.status != statusOK {
		if s.metaMissed(r); !taken && r.has(setsTTL) {
			s.tx.SetDeadline(k, s.deadline(r.exptime))
		}
		return
	}
	attrs, changed := s.metaGot(r, &o)
	if (lateUse || o.created) && !r.has(noBump) {
		o.item.Use()
	}
	if changed {
		s.tx.SetAttrs(k, attrs)
	}
}

// tallyRead counts as memcached does, where a read that sets a deadline is a
// touch, unless it is a meta get that misses.
func (s *session) tallyRead(r *request, hit bool) {
	traffic := &s.worker.Traffic[wire.Memcache]
	hits, misses := getHits, getMisses
	if r.has(setsTTL) && (hit || r.dialect != dialectMeta) {
		hits, misses = touchHits, touchMisses
	}
	switch {
	case r.op == opTouch:
	case hit:
		traffic.Hits.Add(1)
	default:
		traffic.Misses.Add(1)
	}
	if hit {
		s.tally(hits)
	} else {
		s.tally(misses)
	}
}

// store runs every request that comes with a value.
func (s *session) store(r *request, k engine.Key) {
	var o outcome
	if r.problem == errTooLarge {
		o = s.written(o.item, engine.ErrValueTooLarge)
	} else if err := s.tx.MakeRoom(len(k.Name) + r.valueLength()); err != nil {
		o = s.written(o.item, err)
	}
	plainSet := r.mode == modeSet && !r.has(compareCAS)
	s.tx.Lock(k)
	if o.status == statusOK {
		s.tally(setCommands)
		attrs := engine.Attrs{Deadline: s.deadline(r.exptime), Flags: r.flags, CAS: r.newCAS}
		if plainSet {
			o = s.written(s.tx.SetDrafted(k, r.draft, r.value, attrs))
		} else {
			o = s.storeIf(r, k, attrs)
		}
	}
	if plainSet && o.status != statusOK {
		s.tx.Delete(k) // the client holds a newer value than the old one
	}
	s.replyStored(r, &o)
	s.tx.Unlock()
}

// storeIf is a store that depends on the item that is there.
func (s *session) storeIf(r *request, k engine.Key, attrs engine.Attrs) outcome {
	old, found, taken := s.lookUp(k)
	switch {
	case r.mode == modeAppend || r.mode == modePrepend:
		if !taken && r.has(vivify) {
			return s.create(r, k, r.value, attrs)
		}
		if !found {
			return outcome{status: statusNotStored}
		}
		return s.extend(r, k, old)
	case r.has(compareCAS):
		if verdict := s.compare(r, old, found, &attrs); verdict != statusOK {
			return outcome{status: verdict}
		}
	case r.mode == modeReplace && !taken:
		s.tx.Delete(k) // the client holds a newer value than any that is being loaded
		return outcome{status: statusNotStored}
	case r.mode == modeAdd && taken, r.mode == modeReplace && !found:
		return outcome{status: statusNotStored}
	}
	return s.written(s.tx.SetDrafted(k, r.draft, r.value, attrs))
}

// compare decides a compare-and-swap. If r asks for it, a token that is too old
// is taken, and attrs are changed to keep the item stale.
func (s *session) compare(r *request, old engine.Item, found bool, attrs *engine.Attrs) status {
	switch {
	case !found:
		s.tally(casMisses)
		return statusNotFound
	case r.has(invalidate) && r.cas != 0 && r.cas < old.CAS():
		attrs.Deadline, attrs.Marks = old.Deadline(), old.Marks()|engine.MarkStale
	case r.cas != old.CAS():
		s.tally(casBadValues)
		return statusExists
	}
	s.tally(casHits)
	return statusOK
}

// extend appends or prepends to old, which keeps its flags and deadline.
func (s *session) extend(r *request, k engine.Key, old engine.Item) outcome {
	switch {
	case r.has(compareCAS) && r.cas != old.CAS():
		return outcome{status: statusExists}
	case old.Len()+len(r.value) > s.front.maxValueSize():
		s.tally(storeTooLarge)
		return outcome{status: statusNotStored}
	case r.mode == modeAppend && r.newCAS == 0:
		return s.written(s.tx.WriteAt(k, old.Len(), r.value))
	}
	const turnsWorth = 64 << 10
	if old.Len() > turnsWorth {
		s.conn.Yield() // a short request has caused a long copy
	}
	attrs := old.Retained()
	attrs.CAS = r.newCAS
	value := slices.Grow(s.local.joined[:0], old.Len()+len(r.value))
	if r.mode == modeAppend {
		value = append(old.AppendValue(value), r.value...)
	} else {
		value = old.AppendValue(append(value, r.value...))
	}
	return s.written(s.tx.Set(k, value, attrs))
}

func (s *session) delete(r *request, k engine.Key) {
	s.tx.Lock(k)
	o := outcome{status: statusNotFound}
	if r.has(compareCAS | invalidate | dropValue) {
		o.status = s.deleteIf(r, k)
	} else if s.tx.Delete(k) {
		o.status = statusOK
	}
	s.tx.Unlock()
	switch {
	case o.status == statusNotFound, o.status == statusExists && r.dialect == dialectMeta:
		s.tally(deleteMisses)
	case o.status == statusOK && !r.has(invalidate):
		s.tally(deleteHits)
	}
	s.replyDeleted(r, &o)
}

// deleteIf is a delete that compares a token, or that leaves the item in place
// but stale or empty.
func (s *session) deleteIf(r *request, k engine.Key) status {
	old, found, taken := s.lookUp(k)
	switch {
	case !taken:
		s.tx.Delete(k) // observers pass the wish on to wherever else the key may be
		return statusNotFound
	case !found:
		return statusNotFound
	case r.has(compareCAS) && r.cas != old.CAS():
		return statusExists
	case !r.has(invalidate | dropValue):
		s.tx.Delete(k)
		return statusOK
	}
	attrs := old.Retained()
	attrs.CAS = r.newCAS
	if r.has(setsTTL | dropValue) {
		attrs.Deadline = s.deadline(r.exptime)
	}
	if r.has(invalidate) {
		attrs.Marks = engine.MarkStale
	}
	if r.has(dropValue) {
		attrs.Flags = r.flags
		return s.written(s.tx.Set(k, nil, attrs)).status
	}
	s.tx.SetAttrs(k, attrs)
	return statusOK
}

// count runs increments and decrements.
func (s *session) count(r *request, k engine.Key) {
	// A counter that exists goes on working in a full store, as in memcached.
	var noRoom error
	if r.has(vivify) {
		noRoom = s.tx.MakeRoom(len(k.Name) + len(s.local.digits))
	}
	hits, misses := incrHits, incrMisses
	if r.op == opDecr {
		hits, misses = decrHits, decrMisses
	}
	s.tx.Lock(k)
	o, number := outcome{status: statusNotFound}, r.initial
	switch old, found, taken := s.lookUp(k); {
	case found:
		if o, number = s.applyDelta(r, k, old); o.status == statusOK {
			s.tally(hits)
		}
	case !r.has(vivify):
		s.tally(misses)
	case taken:
		o.status = statusNotStored
	case noRoom != nil:
		o = s.written(o.item, noRoom)
	default:
		o = s.create(r, k, strconv.AppendUint(s.local.digits[:0], number, 10), engine.Attrs{})
	}
	s.replyCounted(r, k, &o, number)
	s.tx.Unlock()
}

// applyDelta is memcached's arithmetic: unsigned, wrapping upwards, stopping at 0.
func (s *session) applyDelta(r *request, k engine.Key, old engine.Item) (outcome, uint64) {
	const longestNumber = 1 << 10 // white space included
	if old.Len() == 0 {
		return outcome{status: errNotNumeric}, 0
	}
	if r.has(compareCAS) && r.cas != old.CAS() {
		return outcome{status: statusExists}, 0
	}
	text := old.Range(0, min(old.Len(), longestNumber))
	if len(text) < old.Len() {
		text = bytes.TrimRight(text, "0123456789") // the number must not go on
	}
	number, ok := parseUint64(text)
	switch {
	case !ok:
		return outcome{status: errNotNumeric}, 0
	case r.op == opIncr:
		number += r.delta
	default:
		number -= min(number, r.delta)
	}
	attrs := old.Retained()
	attrs.CAS = r.newCAS
	return s.written(s.tx.Set(k, strconv.AppendUint(s.local.digits[:0], number, 10), attrs)), number
}
