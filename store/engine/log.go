package engine

const (
	// minSplit is the least room that is worth the two extra headers of a
	// value split between pages. Less is left unused.
	minSplit = 256
	// maxCarried bounds the chains and objects that hang from one log page.
	// Pages are evicted in order, so items far apart in age must not share one.
	maxCarried = 1 << 20
)

// reserve appends size bytes to the open page of q, which has room for them.
func (tx *Tx) reserve(sp *space, q queue, size int) Item {
	id := sp.open[q]
	pg := tx.arena.page(id)
	at := id.start() + address(pg.used)
	pg.used += int32(size)
	pg.fresh = true
	// The unlock would wait for writes to cold memory, so warm it for the next item.
	next := at + address(size)
	tx.prefetchRange(next+cacheLine, next+cacheLine+address(min(size, maxShortValue)))
	return tx.item(sp, at)
}

// room returns the free bytes in the open page of q.
func (tx *Tx) room(sp *space, q queue) int {
	if sp.open[q] == 0 {
		return 0
	}
	return pageSize - int(tx.arena.page(sp.open[q]).used)
}

// turnPage seals the open page of q and opens another.
func (tx *Tx) turnPage(sp *space, q queue) {
	if id := sp.open[q]; id != 0 {
		tx.seal(sp, id)
		tx.e.pool.requeue(id) // a page is as young as its last item
	}
	sp.open[q] = tx.takePage(sp, q)
}

// seal stops appends to a log page, if it is open.
func (tx *Tx) seal(sp *space, id pageID) {
	if pg := tx.arena.page(id); sp.open[pg.queue] == id {
		sp.open[pg.queue] = 0
		tx.rate(id, pg)
	}
}

// rate publishes how much compacting a sealed page would gain.
func (tx *Tx) rate(id pageID, pg *page) {
	if pg.garbage < pg.used {
		if waste := pg.garbage * pageSize / pg.used &^ (wasteUnit - 1); waste != pg.waste.Load() {
			pg.waste.Store(waste)
		}
		return
	}
	pg.waste.Store(pageSize)
	tx.emptied = append(tx.emptied, id)
	tx.pending = true
}

// freeEmptied frees a sealed log page that has nothing alive in it. That waits
// until the transaction ends, because callers may still have views into it.
func (tx *Tx) freeEmptied(id pageID) {
	pg := tx.arena.page(id)
	sp := pg.owner.Load()
	sp.addGarbage(-int64(pg.garbage))
	tx.freePages(id, 1)
}

func (sp *space) addGarbage(bytes int64) {
	sp.garbage += bytes
	sh := sp.shard
	// Publishing is a locked instruction, so it waits for a change that matters.
	if sh.garbage += bytes; sh.garbage&^(wasteUnit-1) != sh.roughGarbage.Load() {
		sh.roughGarbage.Store(sh.garbage &^ (wasteUnit - 1))
	}
}

// place appends a record for key to q. The value is still to be written, and
// the item is neither indexed nor counted.
func (tx *Tx) place(sp *space, q queue, key []byte, b body, a *Attrs) Item {
	hasFlags := a.Flags != 0
	head := len(key) + int(flagsState(hasFlags))>>2
	short := len(key) <= maxShortKey && b.length <= maxShortValue && b.capacity() == b.length &&
		!b.isObject && a.fitsShort(tx.epoch)
	carried := b.chain.bytes()
	if b.isObject {
		carried = sp.objects.slots[b.handle].charged
	}
	if carried > 0 && sp.open[q] != 0 && tx.arena.page(sp.open[q]).carried >= int32(min(maxCarried, tx.e.Limit()/8+1)) {
		tx.turnPage(sp, q)
	}
	for {
		room := tx.room(sp, q)
		if size := shortHeader + head + b.length; short && size <= room {
			it := tx.reserve(sp, q, size)
			it.r.initShort(key, b.length, hasFlags)
			it.r.setAttrs(a, tx.epoch)
			return it
		}
		if inline := min(b.tail, room-longHeader-head); inline == b.tail || inline >= minSplit {
			it := tx.reserve(sp, q, longHeader+head+inline)
			it.r.initLong(key, b, inline, hasFlags)
			it.r.setAttrs(a, tx.epoch)
			tx.arena.page(sp.open[q]).carried += int32(min(carried, maxCarried))
			if rest := b.tail - inline; rest > 0 {
				tx.turnPage(sp, q)
				fragment := tx.reserve(sp, q, shortHeader+rest)
				fragment.r.initFragment(it.at, rest)
				it.r.setLow(uint64(fragment.at.page()))
			}
			return it
		}
		tx.turnPage(sp, q)
	}
}

// bury marks an item's record and fragment dead. Their bytes stay readable
// until the transaction ends.
func (tx *Tx) bury(it Item) {
	it.r.setKind(kindDead)
	tx.discard(it.sp, it.at, it.r.size())
	if it.r.isLong() && it.r.fragment() != 0 {
		fragment := tx.arena.record(it.r.fragment())
		fragment.setFirst(0)
		tx.discard(it.sp, it.r.fragment(), fragment.size())
	}
}

func (tx *Tx) discard(sp *space, at address, size int) {
	id := at.page()
	pg := tx.arena.page(id)
	pg.garbage += int32(size)
	sp.addGarbage(int64(size))
	if sp.open[pg.queue] != id {
		tx.rate(id, pg)
	}
}

func (it Item) queue() queue { return it.tx.arena.page(it.at.page()).queue }

// account adds an item to its space's totals, or with a sign of -1 removes it.
func (tx *Tx) account(it Item, sign int64) {
	sp := it.sp
	sp.items += sign
	sp.bytes += sign * it.Size()
	sp.countDeadline(it.Deadline(), sign, tx.epoch)
	if it.r.isLong() {
		tx.accountCarried(it, sign*it.carried())
	}
}

func (sp *space) countDeadline(deadline Time, sign int64, epoch Time) {
	if deadline != Never {
		sp.expiring += sign
		sp.deadlineSum += sign * int64(min(deadline-epoch, lowMask)/1000)
	}
}

// retime follows a change in the deadline of one item.
func (sp *space) retime(was, deadline, epoch Time) {
	if deadline != was {
		sp.countDeadline(was, -1, epoch)
		sp.countDeadline(deadline, 1, epoch)
	}
}

func (tx *Tx) accountCarried(it Item, bytes int64) {
	if bytes != 0 {
		q := it.queue()
		it.sp.carried[q] += bytes
		tx.e.pool.queued[q].Add(bytes)
	}
}

// succeed makes a newly placed item take over from old, which has the same key.
func (tx *Tx) succeed(old, it Item, hash uint64) {
	it.r.inherit(old.r)
	tx.entryOf(it.sp, hash, old.at).point(it.at)
	tx.account(old, -1)
	tx.bury(old)
	tx.account(it, 1)
	tx.sweepBy(it, it.due())
}

// relocate appends an item to q afresh, with the attributes a. Its chain or
// object stays where it is.
func (tx *Tx) relocate(old Item, hash uint64, q queue, a *Attrs) Item {
	b := old.body()
	it := tx.place(old.sp, q, old.Key(), b, a)
	copyValue(it, old, b.chain.pages*pageSize)
	tx.succeed(old, it, hash)
	return it
}

// copyValue copies the value of old, from offset on, to the same place in it.
func copyValue(it, old Item, offset int) {
	old.Pieces(offset, max(old.Len()-offset, 0), func(piece []byte) {
		it.writeAt(offset, piece)
		offset += len(piece)
	})
}

// remove takes an item out of the keyspace and reports why.
func (tx *Tx) remove(it Item, hash uint64, why Event) {
	k := Key{Name: it.Key(), hash: hash}
	hooked := tx.hooked(it.sp.shard)
	if hooked {
		tx.beforeChange(it.sp.db, k, it)
	}
	tx.indexRemove(it.sp, hash, it.at)
	tx.account(it, -1)
	tx.bury(it)
	tx.freeCarried(it)
	if hooked {
		tx.changed(Change{Event: why, DB: it.sp.db, Key: k})
	}
}

// freeCarried frees the chain or object of a buried item.
func (tx *Tx) freeCarried(it Item) {
	switch {
	case !it.r.isLong():
	case it.r.isObject():
		tx.chargeHeap(-it.sp.objects.remove(it.r.handle()))
	case it.r.chain().pages > 0:
		tx.freePages(it.r.chain().first, it.r.chain().pages)
	}
}

func (tx *Tx) chargeHeap(bytes int64) {
	tx.grown += bytes
	tx.e.pool.chargeHeap(bytes)
}
