package engine

import "unsafe"

// TryAppend is a short cut for the commonest call of an embedder, with no Tx to
// borrow: it appends the value of a key in database 0 to dst, as a use of it.
// It takes only a live string in the short form, which nobody is sampling, and
// otherwise does nothing. It counts in Counters.QuickHits.
func (e *Engine) TryAppend(dst []byte, name string) (value []byte, done bool) {
	key := unsafe.Slice(unsafe.StringData(name), len(name))
	hash := e.Key(key).hash
	sh := &e.shards[hash&e.shardMask]
	if sp := sh.spaces[0].Load(); sp != nil && offHeap {
		e.arena.prefetchBuckets(sp, hash)
	}
	now := e.timeline.Now()
	sh.mu.Lock()
	if sp := sh.spaces[0].Load(); sp != nil && sh.sampler == nil && e.PendingFlush() == Never {
		if at := e.arena.prefetchCandidate(sp, hash); at != 0 {
			r := e.arena.record(at)
			if done = !r.isLong() && r.kind() == KindString && string(r.shortKey()) == name && !r.deadline(e.epoch).Passed(now); done {
				r.use(e.secondOf(now))
				dst = append(dst, r.shortValue()...)
				sh.counters.QuickHits++
			}
		}
	}
	sh.mu.Unlock()
	return dst, done
}
