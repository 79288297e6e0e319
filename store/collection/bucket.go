package collection

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
)

const (
	// An entry above inlineLimit bytes is allocated alone, so that writes to
	// its neighbours do not move it.
	inlineLimit = 512
	slotSize    = 4
	// What the allocator spends on each structure.
	bucketSize  = 56
	outlierSize = 32
)

// A bucket holds a few dozen of a table's entries in one allocation, which the
// collector marks as one. Entries fill it from the front and slots from the back:
//
//	entry 0 | entry 1 | ... unused ... | slot 1 | slot 0
//
// A slot is 2 bytes of the key's hash, its tag, then 2 of the entry's offset,
// little-endian. Entries are numbered in that order, and outliers after them.
type bucket struct {
	inline   chunk // the slots are beyond its length
	slots    int
	outliers []outlier
}

// An outlier is an entry that is not inline.
type outlier struct {
	entry chunk
	tag   uint16
}

func (b *bucket) len() int { return b.slots + len(b.outliers) }

// footprint is the memory that b points to, less that of its outliers' entries.
func (b *bucket) footprint() int { return cap(b.inline) + cap(b.outliers)*outlierSize }

// slotBytes returns the last n slots' worth of the allocation.
func (b *bucket) slotBytes(n int) []byte { return b.inline[cap(b.inline)-n*slotSize : cap(b.inline)] }

// at returns encoded entry i and its tag.
func (b *bucket) at(i int) (chunk, uint16) {
	if i >= b.slots {
		o := &b.outliers[i-b.slots]
		return o.entry, o.tag
	}
	slot := binary.LittleEndian.Uint32(b.slotBytes(i + 1))
	at := int(slot >> 16)
	return b.inline[at:b.inline.next(at)], uint16(slot)
}

// tagged returns slots from the first that has tag on, if any does.
func tagged(slots []byte, tag uint16) []byte {
	// Four at a time: a subtraction borrows from the cleared offset only if the tags are equal.
	const tags, ones, borrows = 0x0000ffff_0000ffff, 0x00000001_00000001, 0x80000000_80000000
	for both := uint64(tag) * ones; len(slots) >= 4*slotSize; slots = slots[4*slotSize:] {
		a, b := binary.LittleEndian.Uint64(slots)&tags^both, binary.LittleEndian.Uint64(slots[2*slotSize:])&tags^both
		if ((a-ones)|(b-ones))&borrows != 0 {
			break
		}
	}
	for len(slots) >= slotSize && binary.LittleEndian.Uint16(slots) != tag {
		slots = slots[slotSize:]
	}
	return slots
}

// find returns the number of the entry that has key, and that entry, or nil.
func (b *bucket) find(key []byte, tag uint16) (int, chunk) {
	for slots := tagged(b.slotBytes(b.slots), tag); len(slots) > 0; slots = tagged(slots[slotSize:], tag) {
		if at := int(binary.LittleEndian.Uint16(slots[2:])); bytes.Equal(b.inline.key(at), key) {
			return len(slots)/slotSize - 1, b.inline[at:b.inline.next(at)]
		}
	}
	for i, o := range b.outliers {
		if o.tag == tag && bytes.Equal(o.entry.key(0), key) {
			return b.slots + i, o.entry
		}
	}
	return 0, nil
}

// used is the part of the allocation that entries and slots take.
func (b *bucket) used() int { return len(b.inline) + b.slots*slotSize }

// resize moves the inline entries to an allocation of at least size bytes.
func (b *bucket) resize(size int) {
	slots := b.slotBytes(b.slots)
	b.inline = append(withCapacity[chunk](size), b.inline...)
	copy(b.slotBytes(b.slots), slots)
}

// add copies in an encoded entry, and returns the bytes allocated for it alone.
func (b *bucket) add(entry chunk, tag uint16) int {
	if len(entry) > inlineLimit || len(b.inline) > math.MaxUint16 {
		own := append(chunk(nil), entry...)
		b.outliers = append(b.outliers, outlier{own, tag})
		return cap(own)
	}
	if size := b.used() + len(entry) + slotSize; size > cap(b.inline) {
		b.resize(size + size/8)
	}
	b.slots++
	binary.LittleEndian.PutUint32(b.slotBytes(b.slots), uint32(len(b.inline))<<16|uint32(tag))
	b.inline = append(b.inline, entry...)
	return 0
}

// remove drops entry i, and returns the bytes that were allocated for it alone.
func (b *bucket) remove(i int) int {
	entry, _ := b.at(i)
	if i >= b.slots {
		b.outliers = slices.Delete(b.outliers, i-b.slots, i-b.slots+1)
		return cap(entry)
	}
	at := int(binary.LittleEndian.Uint16(b.slotBytes(i + 1)[2:]))
	b.inline = b.inline.splice(at, at+len(entry), nil)
	for later := b.slotBytes(b.slots)[:(b.slots-i)*slotSize]; len(later) >= 2*slotSize; later = later[:len(later)-slotSize] {
		pair := later[len(later)-2*slotSize:]
		binary.LittleEndian.PutUint32(pair[slotSize:], binary.LittleEndian.Uint32(pair)-uint32(len(entry))<<16)
	}
	b.slots--
	return 0
}

// trim gives up the allocation for a smaller one if half of it is unused.
func (b *bucket) trim() {
	if size := b.used(); cap(b.inline) > 2*size+64 {
		b.resize(size + size/8)
	}
}

// walk reports whether yield took all of the bucket's entries that h does not hide.
func (b *bucket) walk(h horizon, yield func(Entry) bool) bool {
	for at := 0; at < len(b.inline); at = b.inline.next(at) {
		if e := b.inline.entry(at); !h.hides(e.Order) && !yield(e) {
			return false
		}
	}
	for _, o := range b.outliers {
		if e := o.entry.entry(0); !h.hides(e.Order) && !yield(e) {
			return false
		}
	}
	return true
}
