package resp

import (
	"encoding/binary"
	"math/bits"

	"github.com/tandemcache/tandem/store/engine"
)

func bitmapCommands() []command {
	const field = "GET encoding offset"
	return []command{
		{
			name: "getbit", arity: 3, flags: reads | fast, keys: oneKey(readKey), run: (*conn).getBit,
			syntax: "key offset", summary: "Returns one bit of a string.",
		},
		{
			name: "setbit", arity: 4, flags: writes | grows | quick, keys: oneKey(readWriteKey), run: (*conn).setBit,
			syntax: "key offset value", summary: "Sets one bit of a string, and returns what it was.",
		},
		{
			name: "bitcount", arity: -2, flags: reads, keys: oneKey(readKey), run: (*conn).bitCount,
			syntax: "key [start end [BYTE|BIT]]", summary: "Counts the bits that are set.",
		},
		{
			name: "bitpos", arity: -3, flags: reads, keys: oneKey(readKey), run: (*conn).bitPos,
			syntax: "key bit [start [end [BYTE|BIT]]]", summary: "Finds the first bit that is set, or clear.",
		},
		{
			name: "bitop", arity: -4, flags: writes | grows, run: (*conn).bitOp,
			keys:   []keyRange{keyAt(2, writeKey), {first: 3, last: -1, step: 1, access: readKey}},
			syntax: "AND|OR|XOR|NOT|DIFF|DIFF1|ANDOR|ONE destkey key [key ...]", summary: "Combines strings bit by bit, and stores the result.",
		},
		{
			name: "bitfield", arity: -2, flags: writes | grows, keys: oneKey(readKey), access: bitFieldAccess, run: (*conn).bitField,
			syntax:  "key [" + field + "|SET encoding offset value|INCRBY encoding offset increment|OVERFLOW policy ...]",
			summary: "Reads, sets and adds to integers of any width within a string.",
		},
		{
			name: "bitfield_ro", arity: -2, flags: reads | fast, keys: oneKey(readKey), run: (*conn).bitField,
			syntax: "key [" + field + " ...]", summary: "Reads integers of any width within a string.",
		},
	}
}

const errBitOffset = replyError("ERR bit offset is not an integer or out of range")

// bitOffsetArg reads an offset that counts in units of so many bits.
func bitOffsetArg(arg []byte, unit int64) (int, error) {
	n, ok := parseInt(arg)
	if !ok || n < 0 || n >= maxBulk*8 || n*unit >= maxBulk*8 {
		return 0, errBitOffset
	}
	return int(n * unit), nil
}

// byteAt returns a byte of a string, which is zero past its end.
func byteAt(it engine.Item, exists bool, offset int) byte {
	if offset >= lengthOf(it, exists) {
		return 0
	}
	return it.Range(offset, 1)[0]
}

// bitMask selects a bit in its byte. Bit zero is the most significant.
func bitMask(offset int) byte { return 0x80 >> (offset % 8) }

func (c *conn) getBit(r *request) error {
	offset, err := bitOffsetArg(r.args[2], 1)
	if err != nil {
		return err
	}
	it, ok, err := c.readKind(r.keys[0], engine.KindString)
	if err == nil {
		c.flag(byteAt(it, ok, offset/8)&bitMask(offset) != 0)
	}
	return err
}

func (c *conn) setBit(r *request) error {
	offset, err := bitOffsetArg(r.args[2], 1)
	if err != nil {
		return err
	}
	bit, valid := parseInt(r.args[3])
	if !valid || bit&^1 != 0 {
		return replyError("ERR bit is not an integer or out of range")
	}
	it, ok, err := c.peekKind(r.keys[0], engine.KindString)
	if err != nil {
		return err
	}
	old, mask := byteAt(it, ok, offset/8), bitMask(offset)
	if next := old&^mask | mask*byte(bit); next != old || offset/8 >= lengthOf(it, ok) {
		if _, err := c.tx.WriteAt(r.keys[0], offset/8, append(c.loop.scratch[:0], next)); err != nil {
			return err
		}
		c.notify(eventString, "setbit", r.keys[0])
	}
	c.flag(old&mask != 0)
	return nil
}

// bitRange is the optional range of BITCOUNT and BITPOS.
type bitRange struct {
	start, end int64
	inBits     bool
}

func parseBitRange(args [][]byte) (b bitRange, err error) {
	b.end = -1
	if len(args) > 3 {
		return b, errSyntax
	}
	if len(args) > 0 {
		b.start, err = intArg(args[0])
	}
	if len(args) > 1 && err == nil {
		b.end, err = intArg(args[1])
	}
	if len(args) > 2 && err == nil {
		if b.inBits = is(args[2], "bit"); !b.inBits && !is(args[2], "byte") {
			err = errSyntax
		}
	}
	return b, err
}

// resolve returns the first and last bit of the range in a string.
func (b bitRange) resolve(length int) (first, last int) {
	if b.inBits {
		from, to := clampRange(b.start, b.end, int64(length)*8)
		return int(from), int(to)
	}
	from, to := clampRange(b.start, b.end, int64(length))
	return int(min(from, int64(length))) * 8, int(to)*8 + 7
}

// outside returns the bits of the range's first and last byte that are not in it.
func outside(first, last int) (before, after byte) {
	return ^(byte(0xff) >> (first % 8)), bitMask(last) - 1
}

func (c *conn) bitCount(r *request) error {
	if len(r.args) == 3 {
		return errSyntax
	}
	span, err := parseBitRange(r.args[2:])
	if err != nil {
		return err
	}
	it, ok, err := c.readKind(r.keys[0], engine.KindString)
	if err != nil {
		return err
	}
	count := 0
	if first, last := span.resolve(lengthOf(it, ok)); first <= last && (span.start >= 0 || span.start <= span.end) {
		it.Pieces(first/8, last/8-first/8+1, func(piece []byte) { count += countBits(piece) })
		before, after := outside(first, last)
		count -= bits.OnesCount8(byteAt(it, ok, first/8)&before) + bits.OnesCount8(byteAt(it, ok, last/8)&after)
	}
	c.count(count)
	return nil
}

func countBits(b []byte) (count int) {
	for ; len(b) >= 8; b = b[8:] {
		count += bits.OnesCount64(binary.LittleEndian.Uint64(b))
	}
	for _, rest := range b {
		count += bits.OnesCount8(rest)
	}
	return count
}

func (c *conn) bitPos(r *request) error {
	bit, err := intArg(r.args[2])
	if err != nil {
		return err
	}
	if bit&^1 != 0 {
		return replyError("ERR The bit argument must be 1 or 0.")
	}
	span, err := parseBitRange(r.args[3:])
	if len(r.args) == 6 && !is(r.args[5], "bit") && !is(r.args[5], "byte") {
		// Unlike BITCOUNT, this complains of the unit before it reads the end.
		_, err = parseBitRange([][]byte{r.args[3], r.args[3], r.args[5]})
	}
	if err != nil {
		return err
	}
	it, ok, err := c.readKind(r.keys[0], engine.KindString)
	if err != nil {
		return err
	}
	position := -1
	switch first, last := span.resolve(lengthOf(it, ok)); {
	case !ok:
		position = -int(bit)
	case first <= last:
		// With no end given, the string counts as followed by zeros.
		if position = findBit(it, first, last, byte(bit)-1); position < 0 && bit == 0 && len(r.args) < 5 {
			position = last + 1
		}
	}
	c.count(position)
	return nil
}

// findBit returns the first bit from first to last that differs from those of
// the byte skip, or -1.
func findBit(it engine.Item, first, last int, skip byte) int {
	before, _ := outside(first, last)
	found, at := -1, first/8
	it.Pieces(at, last/8-at+1, func(piece []byte) {
		for i := 0; i < len(piece) && found < 0; i++ {
			if before == 0 {
				for i+8 < len(piece) && binary.LittleEndian.Uint64(piece[i:]) == uint64(int8(skip)) {
					i += 8
				}
			}
			if differing := (piece[i] ^ skip) &^ before; differing != 0 {
				found = (at+i)*8 + bits.LeadingZeros8(differing)
			}
			before = 0
		}
		at += len(piece)
	})
	if found > last {
		return -1
	}
	return found
}
