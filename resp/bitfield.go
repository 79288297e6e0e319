package resp

import (
	"bytes"
	"math"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/store/engine"
)

type fieldAction uint8

const (
	getField fieldAction = iota
	setField
	addToField
)

type overflowPolicy uint8

const (
	wrapAround overflowPolicy = iota
	saturate
	failOnOverflow
)

// bitField is one operation of BITFIELD on an integer within a string.
type bitField struct {
	action        fieldAction
	overflow      overflowPolicy
	signed        bool
	offset, width int // in bits
	operand       int64
}

func bitFieldAccess(args [][]byte) auth.Access {
	if fields, err := parseBitFields(args[2:]); err != nil || writtenLength(fields) > 0 {
		return writeKey
	}
	return 0
}

func parseBitFields(args [][]byte) (fields []bitField, err error) {
	var f bitField
	for len(args) > 0 {
		used := 4
		switch {
		case is(args[0], "get") && len(args) >= 3:
			f.action, used = getField, 3
		case is(args[0], "set") && len(args) >= 4:
			f.action = setField
		case is(args[0], "incrby") && len(args) >= 4:
			f.action = addToField
		case is(args[0], "overflow") && len(args) >= 2:
			if f.overflow, err = overflowArg(args[1]); err != nil {
				return nil, err
			}
			args = args[2:]
			continue
		default:
			return nil, errSyntax
		}
		if err = f.parse(args[1:used]); err != nil {
			return nil, err
		}
		fields, args = append(fields, f), args[used:]
	}
	return fields, nil
}

func overflowArg(arg []byte) (overflowPolicy, error) {
	for policy, name := range [...]string{"wrap", "sat", "fail"} {
		if is(arg, name) {
			return overflowPolicy(policy), nil
		}
	}
	return 0, replyError("ERR Invalid OVERFLOW type specified")
}

// parse reads an encoding, an offset and perhaps an operand.
func (f *bitField) parse(args [][]byte) (err error) {
	encoding := args[0]
	width, _ := parseInt(encoding[min(1, len(encoding)):])
	f.signed = width > 0 && encoding[0] == 'i'
	if width < 1 || width > 64 || !f.signed && (encoding[0] != 'u' || width == 64) {
		return replyError("ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.")
	}
	f.width = int(width)
	offset, inFields := bytes.CutPrefix(args[1], []byte("#"))
	if !inFields {
		width = 1
	}
	if f.offset, err = bitOffsetArg(offset, width); err == nil && len(args) > 2 {
		f.operand, err = intArg(args[2])
	}
	return err
}

// writtenLength is how long the string must be for the writes among fields.
func writtenLength(fields []bitField) (length int) {
	for _, f := range fields {
		if f.action != getField {
			length = max(length, (f.offset+f.width+7)/8)
		}
	}
	return length
}

// truncate keeps the low bits of n that the field has room for.
func (f *bitField) truncate(n int64) int64 {
	spare := 64 - f.width
	if f.signed {
		return n << spare >> spare
	}
	return int64(uint64(n) << spare >> spare)
}

// next returns the field's new value, or false if the policy refuses it.
func (f *bitField) next(old int64) (int64, bool) {
	highest := int64(math.MaxInt64) >> (63 - min(f.width, 63))
	lowest := int64(0)
	if f.signed {
		highest = math.MaxInt64 >> (64 - f.width)
		lowest = -highest - 1
	}
	if f.action == setField {
		old = 0
	}
	sum, err := addInts(old, f.operand)
	switch {
	case err == nil && lowest <= sum && sum <= highest:
		return sum, true
	case f.overflow == wrapAround:
		return f.truncate(old + f.operand), true
	case f.operand < 0 && (f.signed || f.action == addToField): // SET takes an unsigned operand as huge
		return lowest, f.overflow == saturate
	}
	return highest, f.overflow == saturate
}

// load returns the field's value, and the bytes that it lies in.
func (f *bitField) load(it engine.Item, exists bool, buffer []byte) (value int64, window []byte) {
	window = buffer[:(f.offset%8+f.width+7)/8]
	bitSource{it, lengthOf(it, exists)}.read(window, f.offset/8)
	for bit := f.offset % 8; bit < f.offset%8+f.width; bit++ {
		value = value<<1 | int64(window[bit/8]>>(7-bit%8)&1)
	}
	return f.truncate(value), window
}

func (f *bitField) store(window []byte, value int64) {
	for bit := f.offset%8 + f.width - 1; bit >= f.offset%8; bit-- {
		window[bit/8] = window[bit/8]&^bitMask(bit) | bitMask(bit)*byte(value&1)
		value >>= 1
	}
}

func (c *conn) bitField(r *request) error {
	fields, err := parseBitFields(r.args[2:])
	if err != nil {
		return err
	}
	k, length, look := r.keys[0], writtenLength(fields), c.peekKind
	if length == 0 {
		look = c.readKind
	} else if r.command.flags&writes == 0 {
		return replyError("ERR BITFIELD_RO only supports the GET subcommand")
	}
	it, exists, err := look(k, engine.KindString)
	changed := err == nil && length > lengthOf(it, exists)
	if changed {
		it, err = c.tx.WriteAt(k, length, nil)
		exists = true
	}
	if err != nil {
		return err
	}
	mark, buffer := len(c.w.Out), make([]byte, 9)
	c.array(len(fields))
	for _, f := range fields {
		old, window := f.load(it, exists, buffer)
		next, ok := old, true
		if f.action != getField {
			next, ok = f.next(old)
		}
		switch {
		case !ok:
			c.null()
			continue
		case f.action == addToField:
			c.integer(next)
		default:
			c.integer(old)
		}
		if next != old {
			f.store(window, next)
			if it, err = c.tx.WriteAt(k, f.offset/8, window); err != nil {
				c.w.Rewind(mark)
				return err
			}
			changed = true
		}
	}
	if changed {
		c.notify(eventString, "setbit", k)
	}
	return nil
}
