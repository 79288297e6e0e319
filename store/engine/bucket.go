package engine

import "math/bits"

// A bucket is one cache line of the index, with eleven slots.
//
//	bytes 0-52   eleven 38-bit addresses, packed little-endian
//	bytes 53-63  eleven tags: a byte of the key's hash, or 0 if the slot is free
type bucket [cacheLine]byte

const (
	bucketSlots    = 11
	tagsOffset     = cacheLine - bucketSlots
	bucketsPerPage = pageSize / cacheLine
	slotsPerPage   = bucketsPerPage * bucketSlots

	eachByte = 0x0101010101010101
	low7     = 0x7f * eachByte
)

// The parts of a hash, from its low end: shard (6 bits), tag (bits 8-15), home
// bucket (bits 16-24) and position (the top 32 bits), which picks the page.

func tagOf(hash uint64) uint8       { return max(uint8(hash>>8), 1) }
func homeOf(hash uint64) uint       { return uint(hash>>16) % bucketsPerPage }
func positionOf(hash uint64) uint64 { return hash >> 32 }

// otherBucket returns the second choice of an entry that is in bucket b. It
// needs only the tag, so entries can move without their keys being read.
func otherBucket(b uint, tag uint8) uint { return b ^ (uint(tag)*0x9e5>>3%bucketsPerPage | 1) }

// slotSet has a bit for each slot of a bucket.
type slotSet uint32

func (s slotSet) first() uint   { return uint(bits.TrailingZeros32(uint32(s))) }
func (s slotSet) rest() slotSet { return s & (s - 1) }

// match returns the slots that hold tag, comparing eight at a time.
func (b *bucket) match(tag uint8) slotSet {
	pattern := uint64(tag) * eachByte
	return zeroBytes(le.Uint64(b[tagsOffset:])^pattern) | zeroBytes(le.Uint64(b[cacheLine-8:])^pattern)<<(bucketSlots-8)
}

// zeroBytes returns a bit for each byte of x that is zero.
func zeroBytes(x uint64) slotSet {
	return slotSet(^(x&low7 + low7 | x | low7) * 0x0002040810204081 >> 56)
}

func (b *bucket) tag(slot uint) uint8 { return b[(tagsOffset+slot)%cacheLine] }
func (b *bucket) clear(slot uint)     { b[(tagsOffset+slot)%cacheLine] = 0 }

func (b *bucket) address(slot uint) address {
	bit := slot * addressBits
	return address(le.Uint64(b[bit/8:]) >> (bit % 8) & (1<<addressBits - 1))
}

func (b *bucket) setAddress(slot uint, at address) {
	bit := slot * addressBits
	word := b[bit/8:]
	le.PutUint64(word, le.Uint64(word)&^((1<<addressBits-1)<<(bit%8))|uint64(at)<<(bit%8))
}

// put stores an entry if the bucket has a free slot.
func (b *bucket) put(tag uint8, at address) bool {
	free := b.match(0)
	if free == 0 {
		return false
	}
	b.set(free.first(), tag, at)
	return true
}

func (b *bucket) set(slot uint, tag uint8, at address) {
	b.setAddress(slot, at)
	b[(tagsOffset+slot)%cacheLine] = tag
}

// table is an index page: a cuckoo hash table in which each entry has two
// possible buckets.
type table [bucketsPerPage]bucket

// insert adds an entry, moving at most one other to make room. It fails only
// when the table is nearly full.
func (t *table) insert(hash uint64, at address) bool {
	tag, home := tagOf(hash), homeOf(hash)
	other := otherBucket(home, tag)
	if t.bucket(home).put(tag, at) || t.bucket(other).put(tag, at) {
		return true
	}
	for _, b := range [...]uint{home, other} {
		full := t.bucket(b)
		t.prefetchAlternatives(b)
		for slot := range uint(bucketSlots) {
			if movedTag := full.tag(slot); t.bucket(otherBucket(b, movedTag)).put(movedTag, full.address(slot)) {
				full.set(slot, tag, at)
				return true
			}
		}
	}
	return false
}

// appendTagged appends the addresses whose tag is from first to last.
func (t *table) appendTagged(dst []address, first, last uint8) []address {
	for i := range t {
		b := &t[i]
		if first == last {
			for slots := b.match(first); slots != 0; slots = slots.rest() {
				dst = append(dst, b.address(slots.first()))
			}
			continue
		}
		for slot := range uint(bucketSlots) {
			if b.tag(slot)-first <= last-first {
				dst = append(dst, b.address(slot))
			}
		}
	}
	return dst
}
