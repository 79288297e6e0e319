package engine

// Policy says which items may be evicted when memory is full.
type Policy int32

// The eviction policies.
const (
	EvictAny      Policy = iota // any item, least useful first
	EvictExpiring               // only items with a deadline, least useful first
	EvictSoonest                // only items with a deadline, roughly nearest first
	EvictNothing                // writes fail instead
)

// Usefulness is judged as in S3-FIFO, over queues of pages. A new item waits
// in probation. If it is used there it moves to the protected queue, and if not
// it is evicted and its hash is remembered for a while. A key that returns
// while remembered is protected at once. A protected item goes round again for
// as long as it keeps being used.

const (
	probationShare = 10 // probation is emptied while it has over 1/10 of all
	// maxAge is how many times the limit may pass through probation before a
	// protected page is looked at, however little else is being protected.
	maxAge = 3
)

// queueFor returns the queue for a write to k, where old is the item there.
func (tx *Tx) queueFor(sp *space, k Key, old Item) queue {
	switch {
	case old.r != nil:
		return old.queue()
	case sp.shard.ghost.has(k.hash):
		return protected
	}
	return probation
}

// effort is the work that one attempt to free memory has done to no effect.
// When everything is in use, second chances would make that attempt as long as
// the keyspace, so it grows less forgiving as it goes.
type effort struct{ fruitless int }

const (
	pagesPerSeverity = 16
	maxFruitless     = 64 * pagesPerSeverity
)

// minFrequency is how often an item must have been used to be spared.
func (f *effort) minFrequency() uint8 { return uint8(1 + f.fruitless/pagesPerSeverity%252) }

// persist counts a step that freed nothing, and reports whether to go on.
func (f *effort) persist() bool {
	f.fruitless++
	return f.fruitless < maxFruitless
}

// evictNext works on the page that is next in line for eviction. It reports
// whether it is worth calling again.
func (tx *Tx) evictNext(f *effort) bool {
	policy := tx.e.Policy()
	id := tx.e.victim(policy, f)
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
	before := sp.bytes
	tx.fitGhost(sp.shard)
	tx.clean(sp, id, func(it Item, hash uint64) (queue, bool) {
		switch frequency := it.r.frequency(); {
		case policy != EvictAny && it.Deadline() == Never:
			return protected, true
		case policy == EvictSoonest:
		case frequency >= f.minFrequency():
			it.r[0]--
			return protected, true
		case pg.queue == probation:
			sp.shard.ghost.add(hash)
		}
		return 0, false
	})
	if pg.queue == probation {
		tx.e.pool.turnover.Add(before - sp.bytes)
	}
	if before-sp.bytes >= pageSize/8 {
		f.fruitless = max(f.fruitless-pagesPerSeverity/4, 0)
		return true
	}
	return f.persist()
}

// victim returns the log page to evict from next, or zero if there is none.
func (e *Engine) victim(policy Policy, f *effort) pageID {
	p := &e.pool
	switch policy {
	case EvictNothing:
		return 0
	case EvictSoonest, EvictExpiring:
		// The wheel has just the pages that hold a deadline, so it also serves
		// when those are too few to be found in the queues.
		if id := p.soonest(); id == 0 || policy == EvictSoonest || f.fruitless >= 4*pagesPerSeverity {
			return id
		}
	}
	young, _ := p.oldest(probation)
	old, age := p.oldest(protected)
	waiting := p.queued[probation].Load()
	if young == 0 || old != 0 && (waiting*probationShare <= waiting+p.queued[protected].Load() || age > maxAge*e.budget()) {
		return old
	}
	return young
}
