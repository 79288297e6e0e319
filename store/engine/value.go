package engine

import "slices"

// A value is stored in up to three parts, in this order: a chain of whole
// pages, bytes inline in the item's record, and a fragment in the next log
// page. The last two are its tail, which is shorter than a page. Reclaiming a
// log page copies only tails, and no part of any page is lost to rounding.

type chain struct {
	first pageID
	pages int
}

func (c chain) bytes() int64 { return int64(c.pages) * pageSize }

// body describes where a value is to be kept.
type body struct {
	length   int
	tail     int // room after the chain; more than is needed if the value may grow
	chain    chain
	isObject bool
	handle   uint32
}

// body describes an existing item, so that it can be placed again.
func (it Item) body() body {
	r := it.r
	switch {
	case !r.isLong():
		return body{length: r.inlineLength(), tail: r.inlineLength()}
	case r.isObject():
		return body{isObject: true, handle: r.handle()}
	}
	return body{length: r.length(), tail: r.inlineLength() + len(it.fragmentBytes()), chain: r.chain()}
}

func (b body) capacity() int { return b.chain.pages*pageSize + b.tail }

func (it Item) fragmentBytes() []byte {
	if at := it.r.fragment(); at != 0 {
		return it.tx.arena.record(at).fragmentBytes()
	}
	return nil
}

// extendChain returns c with more pages at its end.
func (tx *Tx) extendChain(sp *space, c chain, more int) chain {
	link := &c.first
	for range c.pages {
		link = &tx.arena.page(*link).next
	}
	for range more {
		*link = tx.takePage(sp, unqueued)
		link = &tx.arena.page(*link).next
	}
	c.pages += more
	return c
}

// Pieces calls visit with each stretch of memory that holds the n bytes of the
// value from offset on. Nothing is copied.
func (it Item) Pieces(offset, n int, visit func([]byte)) {
	offer := func(piece []byte) {
		if offset >= len(piece) {
			offset -= len(piece)
			return
		}
		piece = piece[offset:min(len(piece), offset+n)]
		offset, n = 0, n-len(piece)
		visit(piece)
	}
	if !it.r.isLong() {
		offer(it.r.inline())
		return
	}
	c := it.r.chain()
	for id := c.first; c.pages > 0 && n > 0; c.pages-- {
		offer(it.tx.arena.bytes(id))
		id = it.tx.arena.page(id).next
	}
	if n > 0 {
		offer(it.r.inline())
	}
	if n > 0 {
		offer(it.fragmentBytes())
	}
}

func (it Item) writeAt(offset int, data []byte) {
	it.Pieces(offset, len(data), func(piece []byte) { data = data[copy(piece, data):] })
}

// Value returns the value in one piece. A value that spans pages is first
// copied to a buffer of the transaction, so prefer AppendValue for a copy.
func (it Item) Value() []byte {
	r := it.r
	if !r.isLong() {
		return r.shortValue()
	}
	return it.Range(0, r.length())
}

// Range returns n bytes of the value from offset on, as Value does.
func (it Item) Range(offset, n int) []byte {
	if !it.r.isLong() || it.r.chain().pages == 0 && offset+n <= it.r.inlineLength() {
		return it.r.inline()[offset : offset+n : offset+n]
	}
	return it.keepRange(offset, n)
}

// keepRange copies part of the value to memory that lasts until Unlock.
func (it Item) keepRange(offset, n int) []byte {
	return it.AppendRange(it.tx.scratchRoom(n), offset, n)
}

// AppendValue appends the value to dst.
func (it Item) AppendValue(dst []byte) []byte {
	if !it.r.isLong() {
		return append(dst, it.Value()...)
	}
	return it.AppendRange(dst, 0, it.r.length())
}

// AppendRange appends n bytes of the value, from offset on, to dst.
func (it Item) AppendRange(dst []byte, offset, n int) []byte {
	dst = slices.Grow(dst, n)
	it.Pieces(offset, n, func(piece []byte) { dst = append(dst, piece...) })
	return dst
}
