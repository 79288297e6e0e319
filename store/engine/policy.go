package engine

import "github.com/tandemcache/tandem/internal/eviction"

// Policy says which items may be evicted when memory is full.
type Policy int32

// The eviction policies.
const (
	EvictAny      Policy = iota // any item, least useful first
	EvictExpiring               // only items with a deadline, least useful first
	EvictSoonest                // only items with a deadline, roughly nearest first
	EvictNothing                // writes fail instead
)

// Package eviction judges usefulness. Its queues are here queues of log pages,
// and an item that is spared is copied to the tail.

// maxAge is how many times the limit may pass through probation before a
// protected page is judged, however little else is being protected.
const maxAge = 3

// queueFor returns the queue for a write, where old is the item it replaces.
func queueFor(old Item) queue {
	if old.r == nil {
		return probation
	}
	return old.queue()
}

// effort is the work that one attempt to free memory has done to no effect, in
// items copied. When everything is in use, sparing items would make that attempt
// as long as the keyspace, so it asks more of them as it goes.
type effort struct{ wasted int }

const (
	pageEffort        = 100
	effortPerSeverity = 8000
	maxEffort         = 32 * effortPerSeverity
)

// minLaps is how many laps an item must have earned to be spared.
func (f *effort) minLaps() uint8 { return uint8(1 + f.wasted/effortPerSeverity) }

// persist counts a step that freed nothing, and reports whether to go on.
func (f *effort) persist() bool {
	f.wasted += pageEffort
	return f.wasted < maxEffort
}

// evictNext works on the page that is next in line for eviction. It reports
// whether it is worth calling again.
func (tx *Tx) evictNext(f *effort) bool {
	policy := tx.e.Policy()
	id, onlyAged := tx.e.victim(policy, f)
	if id == 0 {
		return false
	}
	sp := tx.lockLogPage(id)
	if sp == nil {
		return f.persist()
	}
	defer tx.release()
	pg := tx.arena.page(id)
	if policy != EvictAny && pg.due == Never || pg.fresh && sp.open[pg.queue] == id {
		pg.fresh = false
		tx.e.pool.requeue(id)
		return f.persist()
	}
	before, spared := sp.bytes, 0
	sh := sp.shard
	items, bytes := sh.holdings()
	tx.fitGhost(sh, items, bytes)
	tx.e.pool.brief(&sh.judge, items, len(tx.e.shards))
	tx.clean(sp, id, func(it Item, hash uint64) (queue, bool) {
		keep := policy != EvictAny && it.Deadline() == Never ||
			policy != EvictSoonest && it.r.endLap(&sh.judge, pg.queue, onlyAged) >= f.minLaps()
		if keep {
			spared++
		} else if merit := it.r.standing().Merit(); sh.ghost.add(hash, merit) {
			sh.judge.Evicted(merit)
		}
		return protected, keep
	})
	freed := before - sp.bytes
	if pg.queue == probation {
		tx.e.pool.turnover.Add(freed)
	}
	if freed >= pageSize/8 {
		f.wasted = max(f.wasted-effortPerSeverity/4, 0)
		return true
	}
	f.wasted += spared
	return f.persist()
}

// endLap ends an item's lap of q, and returns how many more it has earned.
func (r *record) endLap(j *eviction.Judge, q queue, onlyAged bool) uint8 {
	next, laps := j.Verdict(r.standing(), r[0]&usedBit != 0, q == probation)
	r.setStanding(next)
	r[0] &^= usedBit
	// Nothing but a scan wants its place, so one that was in real use stays on.
	if laps == 0 && onlyAged && r[0]&reusedBit != 0 {
		r[0] &^= reusedBit
		return 1
	}
	return laps
}

// victim returns the log page to evict from next, or zero if there is none, and
// whether it is there only because of its age.
func (e *Engine) victim(policy Policy, f *effort) (id pageID, onlyAged bool) {
	p := &e.pool
	switch policy {
	case EvictNothing:
		return 0, false
	case EvictSoonest, EvictExpiring:
		// The wheel has just the pages that hold a deadline, so it also serves
		// when those are too few to be found in the queues.
		if id := p.soonest(); id == 0 || policy == EvictSoonest || f.wasted >= effortPerSeverity {
			return id, false
		}
	}
	young, old, age, fromProbation := p.heads()
	switch {
	case young == 0 || old != 0 && !fromProbation:
		return old, false
	case age > maxAge*e.budget() && f.wasted < effortPerSeverity/2:
		return old, true
	}
	return young, false
}
