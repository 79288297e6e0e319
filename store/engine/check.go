package engine

import (
	"errors"
	"fmt"

	"github.com/tandemcache/tandem/expiry"
)

// Check verifies that index, log, chains, queues, wheel and every total agree.
// It is for tests: it locks the whole engine for time in proportion to its size.
func (e *Engine) Check() error {
	tx := e.NewTx()
	tx.LockAll()
	defer tx.Unlock()
	e.pool.mu.Lock()
	defer e.pool.mu.Unlock()

	c := checker{tx: tx, reached: make(map[pageID]bool), found: make(map[*space]*space)}
	for q := range queues {
		c.checkQueue(q)
	}
	var heap int64
	for i := range e.shards {
		heap += c.checkShard(&e.shards[i])
	}
	c.checkPool(heap)
	return errors.Join(c.problems...)
}

type checker struct {
	tx       *Tx
	reached  map[pageID]bool
	found    map[*space]*space // each space's totals, as counted afresh
	queued   [queues]int64
	problems []error
}

func (c *checker) require(ok bool, problem string, figures ...int64) {
	if ok || len(c.problems) >= 10 {
		return
	}
	c.problems = append(c.problems, fmt.Errorf("%s %v", problem, figures))
}

func (c *checker) equal(what string, recorded, counted int64) {
	c.require(recorded == counted, what+": recorded and counted differ", recorded, counted)
}

func (c *checker) reach(id pageID, sp *space) *page {
	pg := c.tx.arena.page(id)
	c.require(!c.reached[id], "page is used twice", int64(id))
	c.require(pg.owner.Load() == sp && sp != nil, "page has the wrong owner", int64(id))
	c.reached[id] = true
	return pg
}

func (c *checker) totals(sp *space) *space {
	if c.found[sp] == nil {
		c.found[sp] = new(space)
	}
	return c.found[sp]
}

func (c *checker) checkQueue(q queue) {
	var prev pageID
	for id := c.tx.e.pool.queues[q].head; id != 0; id = c.tx.arena.page(id).next {
		sp := c.tx.arena.page(id).owner.Load()
		pg := c.reach(id, sp)
		c.require(pg.prev == prev && pg.queue == q, "queue is badly linked at page", int64(id))
		c.queued[q] += pageSize
		if prev = id; !sp.flushed.Load() {
			c.checkLogPage(sp, id, pg)
		}
	}
	c.equal("queue tail", int64(c.tx.e.pool.queues[q].tail), int64(prev))
}

func (c *checker) checkLogPage(sp *space, id pageID, pg *page) {
	var garbage int64
	at, end := id.start(), id.start()+address(pg.used)
	for ; at < end; at += address(c.tx.arena.record(at).size()) {
		switch r := c.tx.arena.record(at); {
		case r.kind() == kindDead, r.kind() == kindFragment && r.fragmentOwner() == 0:
			garbage += int64(r.size())
		case r.kind() == kindFragment:
			owner := c.tx.arena.record(r.fragmentOwner())
			c.require(at == id.start() && owner.kind() < kindFragment && owner.fragment() == at, "fragment is an orphan", int64(at))
		default:
			c.checkItem(c.tx.item(sp, at), pg)
		}
	}
	c.require(at == end && pg.used <= pageSize, "records overrun page", int64(id))
	c.require(garbage < int64(pg.used) || sp.open[pg.queue] == id, "empty page was not freed", int64(id))
	c.equal("page garbage", int64(pg.garbage), garbage)
	c.totals(sp).garbage += garbage

	// A page that is due may have left the wheel and be waiting for our locks.
	scheduled := c.tx.e.pool.wheel.Due(expiry.Handle(id))
	c.require(scheduled == pg.due || pg.due.Passed(c.tx.e.timeline.Now()), "page is not in the wheel", int64(id))
}

func (c *checker) checkItem(it Item, pg *page) {
	tx, totals := c.tx, c.totals(it.sp)
	k := tx.e.Key(it.Key())
	_, at := tx.find(it.sp, k)
	c.require(at == it.at && tx.shardOf(k) == it.sp.shard, "item is not indexed", int64(it.at))
	if due := it.due(); due != Never {
		c.require(pg.due != Never && pg.due <= due.Add(sweepInterval), "item would be swept late", int64(it.at))
	}
	totals.items++
	totals.bytes += it.Size()
	totals.countDeadline(it.Deadline(), 1, tx.epoch)
	if !it.r.isLong() {
		return
	}
	totals.carried[pg.queue] += it.carried()
	c.queued[pg.queue] += it.carried()
	if it.r.isObject() {
		c.equal("object size", it.carried(), it.Object().Size()+objectSlotSize)
		totals.objects.charged += it.carried()
		return
	}
	c.require(it.Len() <= it.body().capacity(), "value exceeds its room", int64(it.at))
	for id, n := it.r.chain().first, it.r.chain().pages; n > 0; n-- {
		id = c.reach(id, it.sp).next
	}
}

// checkShard returns the Go heap memory that the shard should be charged.
func (c *checker) checkShard(sh *shard) int64 {
	heap, garbage := ghostWordSize*int64(len(sh.ghost.words)), int64(0)
	for db := range Databases {
		sp := sh.spaces[db].Load()
		if sp == nil {
			continue
		}
		totals := c.totals(sp)
		c.equal("database", int64(sp.db), int64(db))
		c.equal("items", sp.items, totals.items)
		c.equal("index entries", sp.items, c.checkIndex(sp))
		c.equal("expiring items", sp.expiring, totals.expiring)
		c.equal("sum of deadlines", sp.deadlineSum, totals.deadlineSum)
		c.equal("bytes", sp.bytes, totals.bytes)
		c.equal("garbage", sp.garbage, totals.garbage)
		c.equal("object bytes", sp.objects.charged, totals.objects.charged)
		c.require(sp.carried == totals.carried, "carried bytes differ in database", int64(db))
		heap += sp.objects.charged
		garbage += sp.garbage
	}
	c.equal("shard garbage", sh.garbage, garbage)
	return heap
}

// checkIndex returns the number of entries.
func (c *checker) checkIndex(sp *space) (entries int64) {
	var pages int64
	var position uint64
	c.tx.eachIndexPage(sp, 0, positions, func(id pageID) {
		pg := c.reach(id, sp)
		c.equal("start of index page", int64(pg.lo), int64(position))
		c.equal("index page entries", int64(pg.used), int64(len(c.tx.arena.table(id).appendTagged(nil, 1, lastTag))))
		position = pg.hi
		entries += int64(pg.used)
		pages++
	})
	c.equal("index pages", int64(sp.indexPages), pages)
	return entries
}

func (c *checker) checkPool(heap int64) {
	p := &c.tx.e.pool
	var inUse, drafted int64
	for id := pageID(1); id < pageID(p.arena.pageCount.Load()); id++ {
		sp := p.arena.page(id).owner.Load()
		warm, cold := p.warm.has(id), p.cold.has(id)
		c.require(!warm && !cold || warm != cold && sp == nil, "page is free twice, or free and in use", int64(id))
		if sp == nil && !warm && !cold {
			drafted++
		}
		if sp != nil {
			c.require(c.reached[id] || sp.flushed.Load() && uint32(id) < p.flushedUpTo.Load(), "page has leaked", int64(id))
			inUse += pageSize
		}
	}
	c.equal("pages of drafts", int64(p.drafted), drafted)
	c.equal("heap", p.heap.Load(), heap)
	c.equal("used memory", p.used.Load(), inUse+heap)
	for q := range queues {
		c.equal("queued bytes", p.queued[q].Load(), c.queued[q])
	}
}
