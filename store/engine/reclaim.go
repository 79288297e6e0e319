package engine

// How much of a log page must be dead for it to be compacted. Copying costs
// the live bytes, so the less there is to gain, the greater the need must be.
const (
	idleWaste    = pageSize / 2      // at any time
	evictWaste   = pageSize * 5 / 32 // rather than evict
	lastResort   = pageSize / 32     // when nothing may be evicted
	wasteUnit    = pageSize / 32     // to which published figures are rounded
	handStride   = 32                // pages that the compactor compares at a time
	reservedPart = 16                // of the limit is kept for garbage if writes can be refused

	// descriptorPart of the limit is left for the pages' descriptors, on the heap.
	descriptorPart = 300

	// minShardBytes lets a shard keep its index and open pages when the limit
	// is lowered further than its number of shards was chosen for.
	minShardBytes = 4 * pageSize
)

// updateCeiling follows a change of limit or policy.
func (e *Engine) updateCeiling() {
	switch {
	case e.holdsNothing():
		e.ceiling.Store(-1)
	case e.Policy() == EvictAny:
		e.ceiling.Store(e.budget())
	default:
		e.ceiling.Store(e.Limit() - e.Limit()/reservedPart)
	}
}

// budget is the level down to which pages are reclaimed.
func (e *Engine) budget() int64 {
	if e.refusesWrites() {
		return e.Limit()
	}
	return max(e.Limit()-e.Limit()/descriptorPart, int64(len(e.shards))*minShardBytes)
}

// refusesWrites reports whether a write can fail for want of room.
func (e *Engine) refusesWrites() bool { return e.Policy() != EvictAny || e.holdsNothing() }

// holdsNothing reports whether the limit has been set too low for even one shard.
func (e *Engine) holdsNothing() bool { return e.Limit() < minShardBytes }

// MaxGrowth is the most that one transaction may add. Nothing is evicted
// while it runs, so this bounds the overdraft.
func (e *Engine) MaxGrowth() int64 { return min(max(e.Limit(), MinLimit)/2, 1<<30) }

// MakeRoom evicts what it takes to store about so many more bytes, or returns
// ErrOutOfMemory if the policy does not allow that. Call it before locking for
// any operation that can add data. With locks held it evicts nothing, and only
// reports whether the room can be made later.
func (tx *Tx) MakeRoom(bytes int) error {
	if tx.e.hasRoom(bytes) {
		return nil
	}
	return tx.makeRoom(int64(bytes))
}

// hasRoom reports whether MakeRoom has nothing to do.
func (e *Engine) hasRoom(bytes int) bool {
	return bytes < pageSize && e.pool.used.Load()+int64(bytes) <= e.ceiling.Load()
}

func (tx *Tx) makeRoom(bytes int64) error {
	e := tx.e
	if bytes > e.MaxGrowth() {
		return ErrOutOfMemory
	}
	if tx.held != 0 {
		if e.holdsNothing() || e.Policy() == EvictNothing && e.live()+bytes > e.ceiling.Load() {
			return ErrOutOfMemory
		}
		return nil
	}
	if !e.refusesWrites() {
		// A writer frees only what it needs. Whatever else is over a newly
		// lowered limit is left to maintenance.
		tx.reclaimFor(bytes)
		return nil
	}
	defer tx.actAs(tx.actAs(Origin{Source: SourceEngine}))
	var effort effort
	for e.live()+bytes > e.ceiling.Load() {
		if !tx.freeWithoutLoss() && !tx.evictNext(&effort) {
			return ErrOutOfMemory
		}
	}
	if bytes >= pageSize {
		tx.reclaimFor(bytes)
	}
	return nil
}

// reclaimFor frees room for a write. A large one also gets the log and index
// pages that it may open, or repaying those could evict the item itself.
func (tx *Tx) reclaimFor(bytes int64) {
	if bytes >= pageSize {
		bytes += minShardBytes
	}
	tx.reclaim(bytes, bytes)
}

// garbage is the memory that compaction could win back.
func (e *Engine) garbage() (bytes int64) {
	for i := range e.shards {
		bytes += e.shards[i].roughGarbage.Load()
	}
	return bytes
}

func (e *Engine) live() int64 { return e.Used() - e.garbage() }

// repay follows a transaction that took memory.
func (tx *Tx) repay() {
	debt := max(tx.grown, 0)
	if tx.tookPage {
		// Writers keep pace with their own garbage and expired items, so that
		// memory does not fill with them however busy the machine is.
		was := tx.actAs(Origin{Source: SourceEngine})
		for i := 0; i < 2 && tx.sweepNext(); i++ {
		}
		for i := 0; i < 2 && tx.compactNext(idleWaste); i++ {
		}
		tx.actAs(was)
	}
	tx.reclaim(0, debt+pageSize)
	if tx.e.pool.heap.Load() > pageSize*pagesPerRegion {
		for range debt/pageSize/16 + 1 {
			tx.e.pool.releaseOver(tx.e.budget())
		}
	}
}

// reclaim frees memory until there is room for so many more bytes, or it has
// freed the most that it was asked to. It reports whether it made progress.
func (tx *Tx) reclaim(room, most int64) bool {
	e := tx.e
	defer tx.actAs(tx.actAs(Origin{Source: SourceEngine}))
	tx.grown = 0
	var effort effort
	for tx.grown > -most && e.pool.used.Load()+room > e.budget() && tx.reclaimStep(room, &effort) {
	}
	progress := tx.grown < 0
	tx.grown, tx.tookPage = 0, false
	return progress
}

func (tx *Tx) reclaimStep(room int64, effort *effort) bool {
	e := tx.e
	if tx.freeWithoutLoss() || tx.compactNext(evictWaste) {
		return true
	}
	if e.garbage() > e.budget()/8 || e.Policy() != EvictAny && e.live()+room <= e.ceiling.Load() {
		return tx.compactNext(lastResort) || effort.persist()
	}
	return tx.evictNext(effort) || tx.compactNext(lastResort)
}

// freeWithoutLoss frees some memory that holds only flushed or expired items,
// and reports whether there was any.
func (tx *Tx) freeWithoutLoss() bool {
	freed, looked := tx.e.pool.freeFlushed()
	tx.grown -= freed
	return looked || tx.sweepNext()
}

// compactNext looks at the next few pages, and empties the one with the most
// garbage if it has at least minWaste.
func (tx *Tx) compactNext(minWaste int32) bool {
	count := tx.e.pool.reach.Load()
	if count == 0 {
		return false
	}
	var best pageID
	first := pageID((tx.e.hand.Add(handStride) - handStride) % count)
	for id := first; id < first+handStride; id++ {
		if waste := tx.arena.page(id).waste.Load(); waste >= minWaste {
			best, minWaste = id, waste
		}
	}
	if best == 0 {
		return false
	}
	sp := tx.lockLogPage(best)
	if sp == nil {
		return false
	}
	defer tx.release()
	if tx.arena.page(best).waste.Load() > 0 {
		tx.clean(sp, best, func(it Item, _ uint64) (queue, bool) { return it.queue(), true })
	}
	return true
}

// lockLogPage locks the shard that owns a page. It returns nil, with nothing
// locked, if by then that is no longer a log page of a space in use.
func (tx *Tx) lockLogPage(id pageID) *space {
	pg := tx.arena.page(id)
	sp := pg.owner.Load()
	if sp == nil {
		return nil
	}
	tx.LockShards(sp.set)
	if sp.flushed.Load() || pg.owner.Load() != sp || pg.queue == unqueued {
		tx.release()
		return nil
	}
	return sp
}

// resident is a live item found in a log page.
type resident struct {
	at   address
	hash uint64
}

// survey lists the wanted items of a log page, and prefetches their buckets.
func (tx *Tx) survey(sp *space, id pageID, wanted func(Item) bool) []resident {
	tx.residents = tx.residents[:0]
	end := id.start() + address(tx.arena.page(id).used)
	for at, loaded := id.start(), id.start(); at < end; {
		// Each record leads to the next, so their cache misses would not overlap.
		const ahead = 2 << 10
		if loaded < min(at+ahead/2, end) {
			tx.prefetchRange(max(loaded, at), min(at+ahead, end))
			loaded = at + ahead
		}
		it := tx.item(sp, at)
		at += address(it.r.size())
		if it.r.kind() < kindFragment && wanted(it) {
			hash := tx.e.Key(it.Key()).hash
			tx.prefetchBucket(sp, hash)
			tx.residents = append(tx.residents, resident{it.at, hash})
		}
	}
	return tx.residents
}

// clean empties a log page. judge says whether an item is kept, and in which
// queue. Cleaning stops early once it has freed much outside the page itself.
func (tx *Tx) clean(sp *space, id pageID, judge func(it Item, hash uint64) (queue, bool)) {
	const enough = 4 * pageSize
	tx.seal(sp, id)
	if first := tx.arena.record(id.start()); first.kind() == kindFragment && first.fragmentOwner() != 0 {
		owner := tx.item(sp, first.fragmentOwner())
		tx.move(owner, tx.e.Key(owner.Key()).hash, owner.queue())
	}
	before := tx.grown
	for _, r := range tx.survey(sp, id, func(Item) bool { return true }) {
		it := tx.item(sp, r.at)
		if tx.expireIfDue(it, r.hash) {
			continue
		}
		if q, keep := judge(it, r.hash); keep {
			tx.move(it, r.hash, q)
		} else if tx.evict(it, r.hash); tx.grown <= before-enough {
			return
		}
	}
}

// move appends an item to q as it is.
func (tx *Tx) move(it Item, hash uint64, q queue) {
	if size := it.r.size(); !it.r.isLong() && size <= tx.room(it.sp, q) {
		moved := tx.reserve(it.sp, q, size)
		copy(moved.r.span(0, size), it.r.span(0, size))
		tx.entryOf(it.sp, hash, it.at).point(moved.at)
		tx.bury(it)
		tx.sweepBy(moved, moved.Deadline())
		return
	}
	a := it.Attrs()
	tx.relocate(it, hash, q, &a)
}

func (tx *Tx) evict(it Item, hash uint64) {
	counters := &it.sp.shard.counters
	counters.Evicted++
	if !it.Fetched() {
		counters.EvictedUnfetched++
	}
	if it.Deadline() != Never {
		counters.EvictedExpiring++
	}
	tx.remove(it, hash, Evicted)
}
