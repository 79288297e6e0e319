package engine

import (
	"sync"
	"sync/atomic"

	"github.com/tandemcache/tandem/expiry"
	"github.com/tandemcache/tandem/internal/eviction"
)

// pool hands out the arena's pages, and keeps log pages in their eviction
// queue and in the timing wheel. Its lock is taken about once for every page
// written, never for a read.
type pool struct {
	// used is what counts against the limit: pages in use, and heap.
	used atomic.Int64
	// heap is the part of used that lives on the Go heap.
	heap atomic.Int64
	// history is the part of heap that the ghosts take.
	history atomic.Int64
	// peak is the most that used has been.
	peak atomic.Int64
	// queued is the bytes waiting in each queue, chains and objects included.
	queued [queues]atomic.Int64
	// turnover is the bytes evicted from probation so far: the clock by which
	// protected pages age.
	turnover atomic.Int64
	// reach is a multiple of handStride that is above every page used so far.
	reach atomic.Uint32
	// flushedUpTo is how many pages are yet to be searched for flushed spaces.
	flushedUpTo atomic.Uint32

	ceiling    *atomic.Int64 // the engine's
	runningLow chan struct{} // asks for a prefault

	mu      sync.Mutex
	arena   *arena
	warm    pageSet // free, and resident
	cold    pageSet // free, and not backed by memory
	drafted int     // neither free nor owned: see Draft
	split   []bool  // by chunk: huge pages are off because single pages were released
	queues  [queues]struct{ head, tail pageID }
	wheel   expiry.Wheel
	balance eviction.Balance
}

// take returns a page for sp, at the tail of q unless that is unqueued.
// It does not look at the limit.
func (p *pool) take(sp *space, q queue) pageID {
	p.mu.Lock()
	defer p.mu.Unlock()
	id := p.takeFree(q)
	p.arena.page(id).owner.Store(sp)
	p.grow(pageSize)
	if q != unqueued {
		p.enqueue(id)
		p.queued[q].Add(pageSize)
	}
	return id
}

func (p *pool) takeFree(q queue) (id pageID) {
	if p.warm.count > 0 {
		id = p.warm.takeLowest()
	} else {
		id = p.takeCold()
	}
	if p.wantsPrefault() {
		signal(p.runningLow)
	}
	pg := p.arena.page(id)
	pg.next, pg.queue = 0, q
	pg.fresh, pg.used, pg.garbage, pg.carried, pg.due = false, 0, 0, 0, Never
	return id
}

func (p *pool) takeCold() pageID {
	if p.cold.count == 0 {
		first := p.arena.grow()
		p.warm.growByChunk()
		p.cold.growByChunk()
		p.split = append(p.split, false)
		for id := max(first, 1); id < first+pagesPerChunk; id++ {
			p.cold.add(id)
		}
	}
	id := p.cold.takeLowest()
	p.reach.Store(max(p.reach.Load(), uint32(id/handStride+1)*handStride))
	if chunk := int(id / pagesPerChunk); p.split[chunk] &&
		[regionsPerChunk]uint64(p.cold.regions[chunk*regionsPerChunk:]) == [regionsPerChunk]uint64{} {
		p.setSplit(chunk, false)
	}
	return id
}

func (p *pool) setSplit(chunk int, split bool) {
	if p.split[chunk] != split {
		p.split[chunk] = split
		allowHugePages(p.arena.mapped.chunks[chunk], !split)
	}
}

// free returns count pages, linked by next from id.
func (p *pool) free(id pageID, count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for range count {
		next := p.arena.page(id).next
		p.freeLocked(id)
		id = next
	}
}

func (p *pool) freeLocked(id pageID) {
	pg := p.arena.page(id)
	if pg.queue != unqueued {
		p.dequeue(id)
		p.queued[pg.queue].Add(-pageSize)
		p.wheel.Schedule(expiry.Handle(id), Never)
	}
	pg.owner.Store(nil)
	pg.waste.Store(0)
	p.warm.add(id)
	p.used.Add(-pageSize)
}

// freeFlushed frees the pages of flushed spaces in one stretch of the arena.
// It returns the bytes freed, and whether there was anywhere left to look.
func (p *pool) freeFlushed() (freed int64, looked bool) {
	if p.flushedUpTo.Load() == 0 {
		return 0, false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	end := pageID(p.flushedUpTo.Load())
	start := end - min(end, pagesPerChunk)
	for id := start; id < end; id++ {
		if sp := p.arena.page(id).owner.Load(); sp != nil && sp.flushed.Load() {
			p.freeLocked(id)
			freed += pageSize
		}
	}
	p.flushedUpTo.Store(uint32(start))
	return freed, true
}

// noteFlush makes freeFlushed search the whole arena again.
func (p *pool) noteFlush() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.flushedUpTo.Store(p.reach.Load())
}

// chargeHeap counts Go heap memory against the limit.
func (p *pool) chargeHeap(bytes int64) {
	p.heap.Add(bytes)
	p.grow(bytes)
}

// grow adds to used, and keeps its peak.
func (p *pool) grow(bytes int64) {
	used := p.used.Add(bytes)
	for peak := p.peak.Load(); used > peak && !p.peak.CompareAndSwap(peak, used); {
		peak = p.peak.Load()
	}
}

// releaseOver gives a few free pages back to the system if they would keep the
// process above limit, and reports whether there are more to give.
func (p *pool) releaseOver(limit int64) bool {
	const slack, batch = 2 << 20, 16
	p.mu.Lock()
	defer p.mu.Unlock()
	for range batch {
		if resident := int64(p.warm.count) * pageSize; resident <= slack || p.used.Load()+resident <= limit+slack {
			return false
		}
		id := p.warm.takeLowest()
		// The kernel would otherwise fill the hole again to make a huge page.
		p.setSplit(int(id/pagesPerChunk), true)
		release(p.arena.bytes(id))
		p.cold.add(id)
	}
	return true
}

// releaseIdle gives wholly free regions back to the system, from the top down,
// until only keep free pages are resident.
func (p *pool) releaseIdle(keep int) {
	for r := int(p.arena.pageCount.Load()/pagesPerRegion) - 1; r >= 0 && p.releaseRegion(r, keep); r-- {
	}
}

func (p *pool) releaseRegion(r, keep int) (more bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	free := p.warm.regions[r] | p.cold.regions[r]
	if p.warm.regions[r] != 0 && (free == wholeRegion || r == 0 && free|1 == wholeRegion) {
		release(p.arena.region(r))
		p.warm.setRegion(r, 0)
		p.cold.setRegion(r, free)
	}
	return p.warm.count > keep
}

func (p *pool) warmPages() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.warm.count
}
