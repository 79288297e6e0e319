package engine

import "bytes"

// A space's index divides the range of hash positions among index pages. It
// grows and shrinks a few neighbouring pages at a time, so it stays about four
// fifths full at every size and no step depends on the size of the keyspace.

const (
	positions = 1 << 32

	fullEntries   = slotsPerPage * 94 / 100 // a page with this many is split
	packedEntries = slotsPerPage * 80 / 100 // the most that repacking leaves in one
	sparseEntries = slotsPerPage * 35 / 100 // a page with fewer tries to merge
	repackWindow  = 4
	// minCellsPerPage bounds how unevenly pages can share a range.
	minCellsPerPage = 16
)

// directory maps a position to its index page. Each page has a run of cells.
type directory struct {
	shift uint
	cells []pageID
}

func (d *directory) pageAt(position uint64) pageID { return d.cells[position>>(d.shift%64)] }

func (d *directory) doubled() *directory {
	cells := make([]pageID, 2*len(d.cells))
	for i := range cells {
		cells[i] = d.cells[i/2]
	}
	return &directory{shift: d.shift - 1, cells: cells}
}

func (sp *space) indexPage(hash uint64) pageID { return sp.directory.Load().pageAt(positionOf(hash)) }

func (tx *Tx) initIndex(sp *space) {
	id := tx.newIndexPage(sp, 0, positions)
	sp.directory.Store(&directory{shift: 32, cells: []pageID{id}})
}

func (tx *Tx) newIndexPage(sp *space, lo, hi uint64) pageID {
	id := tx.takePage(sp, unqueued)
	clear(tx.arena.bytes(id))
	pg := tx.arena.page(id)
	pg.lo, pg.hi = lo, hi
	sp.indexPages++
	return id
}

// entry is a slot of the index. It is valid until the next insert or remove.
type entry struct {
	b    *bucket
	slot uint
}

func (e entry) point(at address) { e.b.setAddress(e.slot, at) }

// find returns the record of k and its address, or nil.
func (tx *Tx) find(sp *space, k Key) (*record, address) {
	tx.ahead.advance()
	t := tx.arena.table(sp.indexPage(k.hash))
	tag, home := tagOf(k.hash), homeOf(k.hash)
	for b := home; ; {
		bucket := t.bucket(b)
		for slots := bucket.match(tag); slots != 0; slots = slots.rest() {
			at := bucket.address(slots.first())
			if r := tx.arena.record(at); bytes.Equal(r.key(), k.Name) {
				return r, at
			}
		}
		if b = otherBucket(b, tag); b == home {
			return nil, 0
		}
	}
}

// entryOf returns the slot that points to a live record, without reading it.
func (tx *Tx) entryOf(sp *space, hash uint64, at address) entry {
	t := tx.arena.table(sp.indexPage(hash))
	tag, home := tagOf(hash), homeOf(hash)
	for _, b := range [...]uint{home, otherBucket(home, tag)} {
		bucket := t.bucket(b)
		for slots := bucket.match(tag); slots != 0; slots = slots.rest() {
			if bucket.address(slots.first()) == at {
				return entry{bucket, slots.first()}
			}
		}
	}
	panic("engine: live item is missing from the index")
}

func (tx *Tx) indexInsert(sp *space, hash uint64, at address) {
	for {
		id := sp.indexPage(hash)
		if pg := tx.arena.page(id); pg.used < fullEntries && tx.arena.table(id).insert(hash, at) {
			pg.used++
			return
		}
		window := tx.windowAround(sp, id)
		pages := pagesFor(window.entries)
		if window.entries > window.pages*packedEntries*9/10 || window.pages == 1 {
			pages = max(pages, window.pages+1)
		}
		tx.repack(sp, window, pages)
	}
}

func (tx *Tx) indexRemove(sp *space, hash uint64, at address) {
	e := tx.entryOf(sp, hash, at)
	e.b.clear(e.slot)
	id := sp.indexPage(hash)
	pg := tx.arena.page(id)
	pg.used--
	if pg.used < sparseEntries && pg.used%64 == 0 && sp.indexPages > 1 {
		if window := tx.windowAround(sp, id); pagesFor(window.entries) < window.pages {
			tx.repack(sp, window, pagesFor(window.entries))
		}
	}
}

func pagesFor(entries int) int { return max(1, (entries+packedEntries-1)/packedEntries) }

// window is a run of neighbouring index pages.
type window struct {
	lo, hi         uint64
	pages, entries int
}

// windowAround widens from one page towards the fuller side, since the pages
// there will need the room soonest.
func (tx *Tx) windowAround(sp *space, id pageID) window {
	d := sp.directory.Load()
	pg := tx.arena.page(id)
	w := window{lo: pg.lo, hi: pg.hi, pages: 1, entries: int(pg.used)}
	for w.pages < min(repackWindow, sp.indexPages) {
		var next *page
		if w.lo > 0 {
			next = tx.arena.page(d.pageAt(w.lo - 1))
		}
		if w.hi < positions {
			if right := tx.arena.page(d.pageAt(w.hi)); next == nil || right.used > next.used {
				next = right
			}
		}
		w = window{lo: min(w.lo, next.lo), hi: max(w.hi, next.hi), pages: w.pages + 1, entries: w.entries + int(next.used)}
	}
	return w
}

// repack spreads the entries of a window evenly over the given number of pages.
func (tx *Tx) repack(sp *space, w window, pages int) {
	b := tx.e.borrowBuffers()
	defer tx.e.returnBuffers(b)
	b.addresses = b.addresses[:0]
	tx.eachIndexPage(sp, w.lo, w.hi, func(id pageID) {
		b.addresses = tx.arena.table(id).appendTagged(b.addresses, 1, 255)
	})
	b.hashes = b.hashes[:0]
	tx.eachRecord(b.addresses, 1, func(_ address, r *record) {
		b.hashes = append(b.hashes, tx.e.Key(r.key()).hash)
	})
	for !tx.refill(sp, w, pages, b) {
		pages++
	}
}

// refill replaces a window's pages with new ones that hold the entries in b.
func (tx *Tx) refill(sp *space, w window, pages int, b *buffers) bool {
	tx.eachIndexPage(sp, w.lo, w.hi, func(id pageID) {
		tx.freePages(id, 1)
		sp.indexPages--
	})
	d := sp.directory.Load()
	for (w.hi-w.lo)>>d.shift < uint64(pages*minCellsPerPage) {
		d = d.doubled()
	}
	first, cells := w.lo>>d.shift, (w.hi-w.lo)>>d.shift
	for i := range uint64(pages) {
		from, to := first+cells*i/uint64(pages), first+cells*(i+1)/uint64(pages)
		id := tx.newIndexPage(sp, from<<d.shift, to<<d.shift)
		for cell := from; cell < to; cell++ {
			d.cells[cell] = id
		}
	}
	sp.directory.Store(d)
	for i, hash := range b.hashes {
		id := d.pageAt(positionOf(hash))
		if !tx.arena.table(id).insert(hash, b.addresses[i]) {
			return false
		}
		tx.arena.page(id).used++
	}
	return true
}

// eachIndexPage visits the pages that cover the positions from lo up to hi.
func (tx *Tx) eachIndexPage(sp *space, lo, hi uint64, visit func(pageID)) {
	for d := sp.directory.Load(); lo < hi; {
		id := d.pageAt(lo)
		lo = tx.arena.page(id).hi
		visit(id)
	}
}

// buffers is working memory for repacking and scanning. The engine lends it
// out, so that it is not multiplied by the number of transactions.
type buffers struct {
	addresses []address
	hashes    []uint64
}

func (e *Engine) borrowBuffers() *buffers {
	if b, ok := e.buffers.Get().(*buffers); ok {
		return b
	}
	return new(buffers)
}

func (e *Engine) returnBuffers(b *buffers) { e.buffers.Put(b) }
