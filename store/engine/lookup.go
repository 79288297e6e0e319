package engine

import "unsafe"

// A Lookup begins an embedder's call on one key of database 0, and needs no Tx.
// The commonest calls can end with TryAppend or TryOverwrite. If those decline,
// and for any other call, Tx.Resume goes on from it.
type Lookup struct {
	hash uint64
	now  Time
	sighting
}

// Look hashes a key, starts loading its item, and reads the clock while it waits.
func (e *Engine) Look(name string) Lookup {
	hash := e.Key(unsafe.Slice(unsafe.StringData(name), len(name))).hash
	sp := e.shards[hash&e.shardMask].spaces[0].Load()
	if sp == nil || !offHeap {
		return Lookup{hash: hash, now: e.timeline.Now()}
	}
	t := e.arena.prefetchBuckets(sp, hash)
	now := e.timeline.Now()
	return Lookup{hash, now, e.arena.prefetchCandidate(t, hash)}
}

// Now returns the time of the call.
func (l *Lookup) Now() Time { return l.now }

// Resume is Tick and Key for a call that began with Look, on the same name.
func (tx *Tx) Resume(l *Lookup, name []byte) Key {
	tx.tickAt(l.now)
	return Key{Name: name, hash: l.hash}
}

// lockSighted returns the record that Look saw, with its shard locked, if it is
// the key's live string in the short form and nobody is sampling it.
func (e *Engine) lockSighted(l *Lookup, name string) (*space, *record) {
	if l.table == nil {
		return nil, nil
	}
	sh := &e.shards[l.hash&e.shardMask]
	sh.mu.Lock()
	b, slot := l.table.bucket(uint(l.bucket)), uint(l.slot)
	if sp := sh.spaces[0].Load(); sp != nil && sh.sampler == nil && e.PendingFlush() == Never &&
		e.arena.table(sp.indexPage(l.hash)) == l.table && b.tag(slot) != 0 {
		r := e.arena.record(b.address(slot))
		if !r.isLong() && r.kind() == KindString && string(r.shortKey()) == name && !r.deadline(e.epoch).Passed(l.now) {
			return sp, r
		}
	}
	sh.mu.Unlock()
	return nil, nil
}

// TryAppend appends the key's value to dst, as a use of it, or does nothing. It
// counts in Counters.QuickHits.
func (e *Engine) TryAppend(l *Lookup, name string, dst []byte) (value []byte, done bool) {
	sp, r := e.lockSighted(l, name)
	if r == nil {
		return dst, false
	}
	r.use(e.secondOf(l.now))
	dst = append(dst, r.shortValue()...)
	sp.shard.counters.QuickHits++
	sp.shard.mu.Unlock()
	return dst, true
}

// TryOverwrite is MakeRoom and Set for a write that takes no memory, expires no
// sooner than before, and has nobody to be told of it. Otherwise it does nothing.
func (e *Engine) TryOverwrite(l *Lookup, name string, value []byte, deadline Time) (done bool) {
	sp, r := e.lockSighted(l, name)
	if r == nil {
		return false
	}
	sh, was := sp.shard, r.deadline(e.epoch)
	if old := r.shortValue(); len(old) == len(value) && !needsEarlierSweep(was, deadline) &&
		e.hasRoom(len(name)+len(value)) && !e.followed(sh) && !e.Closed() {
		a := Attrs{Deadline: deadline, CAS: e.nextCAS(sh, l.now)}
		if done = a.fitsShort(e.epoch); done {
			copy(old, value)
			r.setAttrs(&a, e.epoch)
			r.overwritten()
			r.setLastUse(e.secondOf(l.now))
			sp.retime(was, deadline, e.epoch)
			sh.counters.Stored++
		}
	}
	sh.mu.Unlock()
	return done
}
