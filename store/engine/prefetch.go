package engine

import "unsafe"

// BatchSize is how many keys are worth prefetching together. More would push
// the first ones out of the nearest cache before they are used.
const BatchSize = 32

// itemLines is how many cache lines of an item are prefetched. The processor
// follows on by itself through a longer one.
const itemLines = 3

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
		tx.prefetchLone(keys[0], func() {})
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

	// Each item is requested as soon as its bucket is in.
	absent := 0
	for i, k := range keys {
		t, tag, home := tables[i], tagOf(k.hash), homeOf(k.hash)
		if t != nil && tx.arena.prefetchItem(t.bucket(home), tag) == 0 {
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

// TickFor is Tick and Prefetch for a lone key. It reads the clock while it waits.
func (tx *Tx) TickFor(k Key) { tx.prefetchLone(k, tx.Tick) }

// prefetchLone is for a key that has no others to overlap with.
func (tx *Tx) prefetchLone(k Key, meanwhile func()) {
	sp := tx.space(k)
	if !offHeap || sp == nil {
		meanwhile()
		return
	}
	tx.arena.prefetchBuckets(sp, k.hash)
	meanwhile()
	tx.arena.prefetchCandidate(sp, k.hash)
}

// prefetchBuckets starts loading both buckets of a hash, and the shard's lock.
func (a *arena) prefetchBuckets(sp *space, hash uint64) {
	t, home := a.table(sp.indexPage(hash)), homeOf(hash)
	hints := [2]uintptr{uintptr(unsafe.Pointer(t.bucket(home))), uintptr(unsafe.Pointer(t.bucket(otherBucket(home, tagOf(hash)))))}
	prefetch(hints[:], 1)
	prefetchToWrite(unsafe.Pointer(&sp.shard.mu))
}

// prefetchCandidate is prefetchItem for whichever bucket of a hash has its tag.
func (a *arena) prefetchCandidate(sp *space, hash uint64) address {
	t, tag, home := a.table(sp.indexPage(hash)), tagOf(hash), homeOf(hash)
	if at := a.prefetchItem(t.bucket(home), tag); at != 0 {
		return at
	}
	return a.prefetchItem(t.bucket(otherBucket(home, tag)), tag)
}

// prefetchItem starts loading the first item in b that has a tag, and returns
// its address, or zero.
func (a *arena) prefetchItem(b *bucket, tag uint8) address {
	slots := b.match(tag)
	if slots == 0 {
		return 0
	}
	at := b.address(slots.first())
	hint := [1]uintptr{a.pointer(at)}
	prefetch(hint[:], itemLines)
	return at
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
