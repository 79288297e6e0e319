package engine

import (
	"encoding/binary"
	"unsafe"

	"github.com/tandemcache/tandem/internal/eviction"
)

// A log page is a run of records with no padding. All fields are little-endian.
//
// Most items take the short form:
//
//	offset  bits  field
//	0       8     state: used 1, reused 1, fetched 1, long 1, has flags 1, kind 3
//	1       8     key length
//	2       53    CAS
//	        11    value length
//	10      37    deadline, ms after the engine's epoch; 0 means never
//	        6     standing with the eviction policy
//	        21    last use, seconds after the epoch, modulo 2^21
//	18            client flags (4 bytes, if not zero), key, value
//
// An item that does not fit those widths, or its page, takes the long form:
//
//	0       8     state
//	1       8     marks, and objectMark
//	2       64    CAS
//	10      37    the page that its fragment begins; 0 means none
//	        27    standing and last use
//	18      64    deadline
//	26      32    value length
//	30      32    first page of its chain, or its object's handle
//	34      16    pages in the chain
//	36      16    key length
//	38      16    bytes of value inline
//	40            client flags (4 bytes, if not zero), key, inline value
//
// A fragment holds the end of a value that ran past its item's page:
//
//	0       8     state, with kindFragment
//	2       64    address of its item; 0 once dead
//	10      64    length
//	18            bytes
type record [shortHeader]byte

const (
	shortHeader = 18
	longHeader  = 40

	usedBit     = 1 << 0 // since it was last judged
	reusedBit   = 1 << 1 // more than once in one lap
	fetchedBit  = 1 << 2
	longBit     = 1 << 3
	flagsBit    = 1 << 4
	kindShift   = 5
	historyMask = usedBit | reusedBit | fetchedBit

	kindFragment Kind = 6
	kindDead     Kind = 7

	objectMark = 1 << 7

	casBits       = 53
	maxShortKey   = 1<<8 - 1
	maxShortValue = 1<<(64-casBits) - 1
	lowBits       = 37
	lowMask       = 1<<lowBits - 1
	standingMask  = 1<<eviction.StandingBits - 1
	lastUseShift  = lowBits + eviction.StandingBits
	lastUseMask   = 1<<(64-lastUseShift) - 1
)

var le = binary.LittleEndian

// span returns n bytes that begin offset bytes into the record.
func (r *record) span(offset, n int) []byte { return unsafe.Slice(&r[0], offset+n)[offset:] }

func (r *record) long() *[longHeader]byte { return (*[longHeader]byte)(unsafe.Pointer(r)) }

func (r *record) isLong() bool       { return r[0]&longBit != 0 }
func (r *record) kind() Kind         { return Kind(r[0] >> kindShift) }
func (r *record) setKind(k Kind)     { r[0] = r[0]&(1<<kindShift-1) | byte(k)<<kindShift }
func (r *record) first() uint64      { return le.Uint64(r[2:]) }
func (r *record) second() uint64     { return le.Uint64(r[10:]) }
func (r *record) setFirst(v uint64)  { le.PutUint64(r[2:], v) }
func (r *record) setSecond(v uint64) { le.PutUint64(r[10:], v) }
func (r *record) lastUse() uint64    { return r.second() >> lastUseShift }
func (r *record) setLow(v uint64)    { r.setSecond(r.second()&^lowMask | v) }

func (r *record) setLastUse(second uint64) {
	r.setSecond(r.second()&(1<<lastUseShift-1) | second<<lastUseShift)
}

// markUsed sets usedBit, or reusedBit if that is set already.
func (r *record) markUsed() { r[0] |= r[0]&usedBit<<1 | usedBit }

// overwritten records a write to a key that had a value.
func (r *record) overwritten() {
	r.markUsed()
	r[0] &^= fetchedBit
}

// use records a read at a second in the units of lastUse.
func (r *record) use(second uint64) {
	if r[0]&historyMask != historyMask {
		r.markUsed()
		r[0] |= fetchedBit
	}
	if r.lastUse() != second {
		r.setLastUse(second)
	}
}

func (r *record) standing() eviction.Standing {
	return eviction.Standing(r.second() >> lowBits & standingMask)
}

func (r *record) setStanding(s eviction.Standing) {
	r.setSecond(r.second()&^(standingMask<<lowBits) | uint64(s)<<lowBits)
}

// inherit copies what is known of how a key has been used.
func (r *record) inherit(old *record) {
	r[0] |= old[0] & historyMask
	r.setSecond(r.second()&lowMask | old.second()&^lowMask)
}

// keyOffset is the size of the header with its optional parts.
func (r *record) keyOffset() int {
	if r.isLong() {
		return longHeader + int(r[0]&flagsBit)>>2
	}
	return shortHeader + int(r[0]&flagsBit)>>2
}

func (r *record) keyLength() int {
	if r.isLong() {
		return int(le.Uint16(r.long()[36:]))
	}
	return int(r[1])
}

func (r *record) key() []byte { return r.span(r.keyOffset(), r.keyLength()) }

func (r *record) inlineLength() int {
	if r.isLong() {
		return int(le.Uint16(r.long()[38:]))
	}
	return int(r.first() >> casBits)
}

func (r *record) inline() []byte { return r.span(r.keyOffset()+r.keyLength(), r.inlineLength()) }

// shortKey and shortValue are key and inline for a record known to be short.

func (r *record) shortKey() []byte { return r.span(shortHeader+int(r[0]&flagsBit)>>2, int(r[1])) }

func (r *record) shortValue() []byte {
	return r.span(shortHeader+int(r[0]&flagsBit)>>2+int(r[1]), int(r.first()>>casBits))
}

// size is the record's length in its page, alive or dead.
func (r *record) size() int {
	if r.kind() == kindFragment {
		return shortHeader + int(r.second())
	}
	return r.keyOffset() + r.keyLength() + r.inlineLength()
}

func (r *record) isObject() bool { return r.isLong() && r[1]&objectMark != 0 }

// These apply to the long form only.

func (r *record) fragment() address { return pageID(r.second() & lowMask).start() }
func (r *record) length() int       { return int(le.Uint32(r.long()[26:])) }
func (r *record) setLength(n int)   { le.PutUint32(r.long()[26:], uint32(n)) }
func (r *record) handle() uint32    { return le.Uint32(r.long()[30:]) }
func (r *record) chain() chain {
	return chain{first: pageID(r.handle()), pages: int(le.Uint16(r.long()[34:]))}
}

// These apply to fragments only.

func (r *record) fragmentOwner() address { return address(r.first()) }
func (r *record) fragmentBytes() []byte  { return r.span(shortHeader, int(r.second())) }

func (r *record) initFragment(owner address, length int) {
	r[0] = byte(kindFragment) << kindShift
	r.setFirst(uint64(owner))
	r.setSecond(uint64(length))
}

// initShort lays out a short record. Its attributes are still to be set.
func (r *record) initShort(key []byte, length int, hasFlags bool) {
	r[0], r[1] = flagsState(hasFlags), byte(len(key))
	r.setFirst(uint64(length) << casBits)
	r.setSecond(0)
	copy(r.key(), key)
}

// initLong lays out a long record. Its attributes are still to be set.
func (r *record) initLong(key []byte, b body, inline int, hasFlags bool) {
	r[0], r[1] = flagsState(hasFlags)|longBit, 0
	r.setSecond(0)
	h := r.long()
	r.setLength(b.length)
	le.PutUint32(h[30:], uint32(b.chain.first))
	if b.isObject {
		r[1] = objectMark
		le.PutUint32(h[30:], b.handle)
	}
	le.PutUint16(h[34:], uint16(b.chain.pages))
	le.PutUint16(h[36:], uint16(len(key)))
	le.PutUint16(h[38:], uint16(inline))
	copy(r.key(), key)
}

func flagsState(hasFlags bool) byte {
	if hasFlags {
		return flagsBit
	}
	return 0
}

// fitsShort reports whether the short form is wide enough for a.
func (a *Attrs) fitsShort(epoch Time) bool {
	return a.Marks == 0 && a.CAS>>casBits == 0 &&
		(a.Deadline == Never || a.Deadline > epoch && a.Deadline-epoch <= lowMask)
}

// canHold reports whether setAttrs has room for a.
func (r *record) canHold(a *Attrs, epoch Time) bool {
	return (a.Flags == 0 || r[0]&flagsBit != 0) && (r.isLong() || a.fitsShort(epoch))
}

func (r *record) setAttrs(a *Attrs, epoch Time) {
	r.setKind(a.Kind)
	if r[0]&flagsBit != 0 {
		le.PutUint32(r.span(r.keyOffset()-4, 4), a.Flags)
	}
	if r.isLong() {
		r[1] = r[1]&objectMark | byte(a.Marks)
		r.setFirst(a.CAS)
		le.PutUint64(r.long()[18:], uint64(a.Deadline))
		return
	}
	r.setFirst(r.first()>>casBits<<casBits | a.CAS)
	if a.Deadline == Never {
		r.setLow(0)
	} else {
		r.setLow(uint64(a.Deadline - epoch))
	}
}

func (r *record) deadline(epoch Time) Time {
	if r.isLong() {
		return Time(le.Uint64(r.long()[18:]))
	}
	if after := r.second() & lowMask; after != 0 {
		return epoch + Time(after)
	}
	return Never
}
