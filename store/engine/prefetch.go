package engine

import "unsafe"

// BatchSize is how many keys are worth prefetching together. More would push
// the first ones out of the nearest cache before they are used.
const BatchSize = 32

// Prefetch starts loading the index entries and items of keys in the selected
// database, so that their cache misses overlap. Use it on up to BatchSize keys
// just before working on them.
//
// It takes no lock. What it reads may be changing, but is only ever used as a
// hint to the processor, and arena memory stays mapped while the engine lives.
func (tx *Tx) Prefetch(keys []Key) {
	if !offHeap {
		return
	}
	if len(keys) == 1 {
		if k, sp := keys[0], tx.space(keys[0]); sp != nil {
			tx.arena.prefetchCandidate(tx.arena.prefetchBuckets(sp, k.hash), k.hash)
		}
		return
	}
	var (
		hints  [BatchSize]uintptr
		tables [BatchSize]*table
		later  [BatchSize]uint8
	)
	keys = keys[:min(len(keys), BatchSize)]
	for i, k := range keys {
		if sp := tx.space(k); sp != nil {
			tables[i] = tx.arena.table(sp.indexPage(k.hash))
			hints[i] = uintptr(unsafe.Pointer(tables[i].bucket(homeOf(k.hash))))
		}
	}
	prefetch(hints[:len(keys)], 1)

	ahead, absent := &tx.ahead, 0
	ahead.next, ahead.count = 0, 0
	for i, k := range keys {
		t, tag, home := tables[i], tagOf(k.hash), homeOf(k.hash)
		if t == nil {
			continue
		}
		b := t.bucket(home)
		if slots := b.match(tag); slots != 0 {
			ahead.add(tx.arena.pointer(b.address(slots.first())))
		} else {
			prefetchLine(uintptr(unsafe.Pointer(t.bucket(otherBucket(home, tag)))))
			later[absent%BatchSize] = uint8(i)
			absent++
		}
	}
	for _, i := range later[:absent] {
		tag := tagOf(keys[i].hash)
		tx.arena.prefetchItem(tables[i].bucket(otherBucket(homeOf(keys[i].hash), tag)), tag)
	}
}

// lookahead is the items of a batch that are yet to be prefetched. Asking for
// them all at once stalls the processor, so each lookup asks for one more.
type lookahead struct {
	next, count uint
	items       [BatchSize]uintptr
}

// lead is how many items are asked for ahead of the one in use.
const lead = 4

func (l *lookahead) add(item uintptr) {
	l.items[l.count%BatchSize] = item
	if l.count++; l.count <= lead {
		l.advance()
	}
}

func (l *lookahead) advance() {
	if l.next < l.count {
		prefetchThreeLines(l.items[l.next%BatchSize])
		l.next++
	}
}

// prefetchBuckets starts loading both buckets of a hash, and the shard's lock.
// It is for a key that has no others to overlap with.
func (a *arena) prefetchBuckets(sp *space, hash uint64) *table {
	t, home := a.table(sp.indexPage(hash)), homeOf(hash)
	prefetchPairAndLock(t.bucket(home), t.bucket(otherBucket(home, tagOf(hash))), &sp.shard.mu)
	return t
}

// A sighting is an index slot that had a key's tag when it was read with no
// lock. The zero value is none.
type sighting struct {
	table        *table
	bucket, slot uint16
}

// prefetchCandidate is prefetchItem for whichever bucket of a hash has its tag.
func (a *arena) prefetchCandidate(t *table, hash uint64) sighting {
	tag, b := tagOf(hash), homeOf(hash)
	slots := a.prefetchItem(t.bucket(b), tag)
	if slots == 0 {
		b = otherBucket(b, tag)
		if slots = a.prefetchItem(t.bucket(b), tag); slots == 0 {
			return sighting{}
		}
	}
	return sighting{t, uint16(b), uint16(slots.first())}
}

// prefetchItem starts loading the first item in b that has a tag, and returns
// the slots that have it.
func (a *arena) prefetchItem(b *bucket, tag uint8) slotSet {
	slots := b.match(tag)
	if slots != 0 {
		prefetchThreeLines(a.pointer(b.address(slots.first())))
	}
	return slots
}

func prefetchLine(p uintptr) {
	hint := [1]uintptr{p}
	prefetch(hint[:], 1)
}

// prefetchBucket starts loading the home bucket of hash.
func (tx *Tx) prefetchBucket(sp *space, hash uint64) {
	prefetchLine(tx.arena.pointer(sp.indexPage(hash).start() + address(homeOf(hash)*cacheLine)))
}

// prefetchTotals starts loading what a write to sp adds to, if sp is a space.
func prefetchTotals(sp *space) {
	if sp != nil {
		prefetchToWrite(unsafe.Pointer(&sp.deadlineSum))
	}
}

// prefetchAlternatives starts loading the buckets that the entries of b could move to.
func (t *table) prefetchAlternatives(b uint) {
	var hints [bucketSlots]uintptr
	for slot := range uint(bucketSlots) {
		hints[slot] = uintptr(unsafe.Pointer(t.bucket(otherBucket(b, t.bucket(b).tag(slot)))))
	}
	prefetch(hints[:], 1)
}

// prefetchRange starts loading the memory from one address up to another in its chunk.
func (tx *Tx) prefetchRange(from, to address) {
	if from < to {
		hint := [1]uintptr{tx.arena.pointer(from)}
		prefetch(hint[:], int(to-from+cacheLine-1)/cacheLine)
	}
}

// eachRecord visits scattered records, prefetching so many lines of each.
func (tx *Tx) eachRecord(addresses []address, lines int, visit func(address, *record)) {
	const ahead = 16
	for i, at := range addresses {
		if i+ahead < len(addresses) {
			// A header and key usually reach into a second line.
			hint := [1]uintptr{tx.arena.pointer(addresses[i+ahead])}
			prefetch(hint[:], lines+1)
		}
		visit(at, tx.arena.record(at))
	}
}
