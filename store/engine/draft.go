package engine

import "slices"

// DraftUnit is how much memory a Draft takes at a time.
const DraftUnit = pageSize

// A Draft receives the start of a large value, as much as fills whole pages, so
// that SetDrafted need not copy it. Until then its pages belong to no shard and
// do not count against the limit. It is for one goroutine, and must be closed.
//
// A nil Draft is an empty one to Len, Missing and Size.
type Draft struct {
	pool           *pool
	pages          []pageID
	length, filled int
	stored         bool
}

// NewDraft returns a Draft for a value of so many bytes. It has no pages yet.
func (e *Engine) NewDraft(valueLength int) *Draft {
	return &Draft{pool: &e.pool, length: valueLength &^ (pageSize - 1)}
}

// Len is how much of the value the draft is for.
func (d *Draft) Len() int {
	if d == nil {
		return 0
	}
	return d.length
}

// Missing is how much of that it has yet to get.
func (d *Draft) Missing() int {
	if d == nil {
		return 0
	}
	return d.length - d.filled
}

// Size is the memory that it holds.
func (d *Draft) Size() int {
	if d == nil {
		return 0
	}
	return len(d.pages) * pageSize
}

// Room appends to pieces the places for the next n bytes, or for all that are
// missing. Advance must follow.
func (d *Draft) Room(pieces [][]byte, n int) [][]byte {
	end := min(d.filled+n, d.length)
	d.resize(end)
	for at := d.filled; at < end; at += pageSize - at%pageSize {
		page := d.pool.arena.bytes(d.pages[at/pageSize])
		pieces = append(pieces, page[at%pageSize:min(pageSize, at%pageSize+end-at)])
	}
	return pieces
}

// Advance takes in the first n bytes of the room, and gives back the rest.
func (d *Draft) Advance(n int) {
	d.filled += n
	d.resize(d.filled)
}

func (d *Draft) resize(bytes int) {
	p, want := d.pool, (bytes+pageSize-1)/pageSize
	if want == len(d.pages) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drafted += want - len(d.pages)
	for d.pages = slices.Grow(d.pages, max(want-len(d.pages), 0)); len(d.pages) < want; {
		d.pages = append(d.pages, p.takeFree(unqueued))
	}
	for _, id := range d.pages[want:] {
		p.warm.add(id)
	}
	d.pages = d.pages[:want]
}

// Join returns a copy of the whole value, given the rest of it. After SetDrafted,
// it may be called until the key is next written or unlocked.
func (d *Draft) Join(rest []byte) []byte {
	value := make([]byte, 0, d.length+len(rest))
	for _, id := range d.pages {
		value = append(value, d.pool.arena.bytes(id)...)
	}
	return append(value, rest...)
}

// Close gives back the pages, unless an item has them.
func (d *Draft) Close() {
	if !d.stored {
		d.resize(0)
	}
}

// adopt turns the pages of a full draft into a chain of sp.
func (tx *Tx) adopt(sp *space, d *Draft) chain {
	if d.stored || d.filled != d.length {
		panic("engine: draft is incomplete or already stored")
	}
	d.stored = true
	c, p := chain{pages: len(d.pages)}, d.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	link := &c.first
	for _, id := range d.pages {
		pg := tx.arena.page(id)
		pg.owner.Store(sp)
		*link, link = id, &pg.next
	}
	p.drafted -= c.pages
	p.grow(c.bytes())
	tx.grown += c.bytes()
	tx.tookPage = true
	return c
}
