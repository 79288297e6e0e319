package engine

import (
	"github.com/tandemcache/tandem/expiry"
	"github.com/tandemcache/tandem/internal/eviction"
)

// queue names a store-wide FIFO of log pages.
type queue uint8

const (
	probation queue = iota // new items, until they prove useful
	protected              // items that were used again
	queues

	unqueued = queues // index and chain pages
)

func (p *pool) enqueue(id pageID) {
	pg := p.arena.page(id)
	q := &p.queues[pg.queue]
	pg.prev, pg.next, pg.queuedAt = q.tail, 0, p.turnover.Load()
	if q.tail == 0 {
		q.head = id
	} else {
		p.arena.page(q.tail).next = id
	}
	q.tail = id
}

func (p *pool) dequeue(id pageID) {
	pg := p.arena.page(id)
	q := &p.queues[pg.queue]
	if pg.prev == 0 {
		q.head = pg.next
	} else {
		p.arena.page(pg.prev).next = pg.next
	}
	if pg.next == 0 {
		q.tail = pg.prev
	} else {
		p.arena.page(pg.next).prev = pg.prev
	}
}

// requeue moves a log page to the tail of its queue.
func (p *pool) requeue(id pageID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dequeue(id)
	p.enqueue(id)
}

// heads returns the oldest page of each queue, or zero, the turnover since the
// protected one joined, and whether probation has more than its share.
func (p *pool) heads() (young, old pageID, age int64, fromProbation bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if old = p.queues[protected].head; old != 0 {
		age = p.turnover.Load() - p.arena.page(old).queuedAt
	}
	return p.queues[probation].head, old, age, p.balance.FromProbation(p.queued[probation].Load(), p.queued[protected].Load())
}

// brief exchanges news with the judge of a shard, which the caller holds.
func (p *pool) brief(j *eviction.Judge, items int64, shards int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.balance.Brief(j, items, shards)
}

// schedule sets when a log page is swept. The caller holds its shard.
func (p *pool) schedule(id pageID, due Time) {
	p.arena.page(id).due = due
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wheel.Schedule(expiry.Handle(id), due)
}

// popDue takes a page that is due off the wheel, or returns zero.
func (p *pool) popDue(now Time) pageID {
	p.mu.Lock()
	defer p.mu.Unlock()
	return pageID(p.wheel.PopDue(now))
}

// soonest returns a page that is among the next to be swept, or zero.
func (p *pool) soonest() pageID {
	p.mu.Lock()
	defer p.mu.Unlock()
	return pageID(p.wheel.Soonest())
}
