package collection

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
)

// An Entry is one element of a collection. Those that a collection returns
// alias its memory and are valid until its next write.
type Entry struct {
	// Key is a hash's field, a set's or sorted set's member, or a list's element.
	Key []byte
	// Value is a hash field's value.
	Value []byte
	// Order is a hash field's deadline (0 for none) or a member's [ScoreOrder].
	Order uint64
}

// ScoreOrder maps a score, which must not be NaN, to an integer that sorts as the score does.
func ScoreOrder(score float64) uint64 {
	if score < 0 {
		return ^math.Float64bits(score)
	}
	return math.Float64bits(score) | 1<<63 // which also makes -0 and 0 one score
}

// Score returns the score of a sorted set's entry.
func (e Entry) Score() float64 {
	if e.Order>>63 == 0 {
		return math.Float64frombits(^e.Order)
	}
	return math.Float64frombits(e.Order &^ (1 << 63))
}

// A chunk is a run of encoded entries. Each begins and ends with its size, so
// that a chunk can be walked both ways. Integers are little-endian.
//
//	short  size | key length<<1 + ordered |                          key | value | order | size
//	long   255  | ordered | size (4 bytes) | key length (4 bytes) |  key | value | order | 255
//
// The 8-byte order is present if the ordered bit is set. An entry is short
// whenever its size and key length fit.
type chunk []byte

const (
	shortHeader = 2
	longHeader  = 10
	longMark    = 255
	maxShortKey = 127
	orderSize   = 8
)

// encodedSize returns the bytes that e takes in a chunk, and which form it has.
func (e Entry) encodedSize() (size int, short bool) {
	size = len(e.Key) + len(e.Value) + 1
	if e.Order != 0 {
		size += orderSize
	}
	if size+shortHeader < longMark && len(e.Key) <= maxShortKey {
		return size + shortHeader, true
	}
	return size + longHeader, false
}

func appendEntry(c chunk, e Entry) chunk {
	var ordered byte
	if e.Order != 0 {
		ordered = 1
	}
	size, short := e.encodedSize()
	mark := byte(longMark)
	if short {
		mark = byte(size)
		c = append(c, mark, byte(len(e.Key))<<1|ordered)
	} else {
		c = append(slices.Grow(c, size), mark, ordered)
		c = binary.LittleEndian.AppendUint32(c, uint32(size))
		c = binary.LittleEndian.AppendUint32(c, uint32(len(e.Key)))
	}
	c = append(append(c, e.Key...), e.Value...)
	if e.Order != 0 {
		c = binary.LittleEndian.AppendUint64(c, e.Order)
	}
	return append(c, mark)
}

// next returns the offset that follows the entry at offset at.
func (c chunk) next(at int) int {
	if size := c[at]; size != longMark {
		return at + int(size)
	}
	return at + int(binary.LittleEndian.Uint32(c[at+2:]))
}

// previous returns the offset of the entry that ends at offset end.
func (c chunk) previous(end int) int {
	if size := c[end-1]; size != longMark {
		return end - int(size)
	}
	at := 0
	for c.next(at) != end {
		at = c.next(at)
	}
	return at
}

// keySpan returns where the key of the entry at offset at begins and ends.
func (c chunk) keySpan(at int) (start, end int) {
	if c[at] != longMark {
		return at + shortHeader, at + shortHeader + int(c[at+1]>>1)
	}
	return at + longHeader, at + longHeader + int(binary.LittleEndian.Uint32(c[at+6:]))
}

func (c chunk) key(at int) []byte {
	start, end := c.keySpan(at)
	return c[start:end:end]
}

func (c chunk) order(at int) uint64 {
	if c[at+1]&1 == 0 {
		return 0
	}
	return binary.LittleEndian.Uint64(c[c.next(at)-1-orderSize:])
}

func (c chunk) entry(at int) Entry {
	start, middle := c.keySpan(at)
	end := c.next(at) - 1
	var order uint64
	if c[at+1]&1 != 0 {
		end -= orderSize
		order = binary.LittleEndian.Uint64(c[end:])
	}
	return Entry{Key: c[start:middle:middle], Value: c[middle:end:end], Order: order}
}

// find returns the offset and index of the entry that has key, or an offset of -1.
func (c chunk) find(key []byte) (at, index int) {
	if len(c) > packedLimit {
		touch(c) // or each step would wait for memory before the next is known
	}
	for ; at < len(c); at, index = c.next(at), index+1 {
		start, end := c.keySpan(at)
		// Keys tend to share a prefix, so the last byte settles most comparisons.
		if end-start == len(key) && (start == end || c[end-1] == key[len(key)-1] && bytes.Equal(c[start:end], key)) {
			return at, index
		}
	}
	return -1, 0
}

// skip returns the offset n entries after offset at.
func (c chunk) skip(at, n int) int {
	for range n {
		at = c.next(at)
	}
	return at
}

// seek returns the offset of entry index, of count in all, walking from the nearer end.
func (c chunk) seek(index, count int) int {
	if index <= count/2 {
		return c.skip(0, index)
	}
	at := len(c)
	for range count - index {
		at = c.previous(at)
	}
	return at
}

// splice replaces c[from:to] with other, which must not alias c.
func (c chunk) splice(from, to int, other chunk) chunk {
	size := len(c) - (to - from) + len(other)
	if size > cap(c) {
		grown := withCapacity[chunk](size + size/8)
		return append(append(append(grown, c[:from]...), other...), c[to:]...)
	}
	if size != len(c) {
		copy(c[from+len(other):size], c[to:])
		c = c[:size]
	}
	copy(c[from:], other)
	return c
}

// trimmed returns c, moved to a smaller allocation if half of its own is unused.
func (c chunk) trimmed() chunk {
	if cap(c) <= 2*len(c)+32 {
		return c
	}
	return append(chunk(nil), c...)
}

// withCapacity returns an empty slice with room for at least n. Unlike make's,
// its capacity includes the allocator's rounding, which sizes must count.
func withCapacity[S ~[]E, E any](n int) S {
	return slices.Grow(S(nil), n)
}

// A Bound is a place between two entries of a sorted set.
type Bound struct {
	Order uint64
	Key   []byte
	// KeyOnly leaves orders out of the comparison.
	KeyOnly bool
	// After puts the place after an entry equal to the bound, not before it.
	After bool
}

// follows reports whether b lies after the entry at offset at.
func (b *Bound) follows(c chunk, at int) bool {
	if order := c.order(at); order != b.Order && !b.KeyOnly {
		return order < b.Order
	}
	sign := bytes.Compare(c.key(at), b.Key)
	return sign < 0 || sign == 0 && b.After
}

// search returns the offset of b in a sorted chunk and the number of entries before it.
func (c chunk) search(b *Bound) (at, index int) {
	for !b.KeyOnly && at < len(c) { // every entry has an order, which settles most comparisons
		next := c.next(at)
		if binary.LittleEndian.Uint64(c[next-1-orderSize:]) >= b.Order {
			break
		}
		at, index = next, index+1
	}
	for at < len(c) && b.follows(c, at) {
		at, index = c.next(at), index+1
	}
	return at, index
}

// walk yields entries from to to-1, of count in all, and reports whether yield took them all.
func (c chunk) walk(from, to, count int, reverse bool, yield func(Entry) bool) bool {
	if reverse {
		for at := c.seek(to, count); from < to; to-- {
			if at = c.previous(at); !yield(c.entry(at)) {
				return false
			}
		}
		return true
	}
	for at := c.seek(from, count); from < to; from, at = from+1, c.next(at) {
		if !yield(c.entry(at)) {
			return false
		}
	}
	return true
}

// slice returns entries from to to-1, of count in all.
func (c chunk) slice(from, to, count int) chunk { return c[c.seek(from, count):c.seek(to, count)] }

// cut removes entries from to to-1, of count in all.
func (c chunk) cut(from, to, count int) chunk {
	at := c.seek(from, count)
	return c.splice(at, c.skip(at, to-from), nil)
}

// splitFirst separates the first entry from bytes that came from outside. It
// accepts only what appendEntry writes.
func (c chunk) splitFirst() (first, rest chunk, ok bool) {
	if len(c) <= shortHeader || c[0] == longMark && (len(c) <= longHeader || c[1] > 1) {
		return nil, nil, false
	}
	end := c.next(0)
	start, keyEnd := c.keySpan(0)
	if end > len(c) || keyEnd < start || end <= keyEnd+int(c[1]&1)*orderSize || c[end-1] != c[0] {
		return nil, nil, false
	}
	size, short := c.entry(0).encodedSize()
	return c[:end], c[end:], size == end && short == (c[0] != longMark)
}
