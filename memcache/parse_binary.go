package memcache

import (
	"encoding/binary"
	"math"
)

// A binary packet is a big-endian header, then extras, key and value.
//
//	offset  size  field
//	0       1     magic
//	1       1     opcode
//	2       2     key length
//	4       1     extras length
//	5       1     data type, always 0
//	6       2     status, in a response
//	8       4     length of extras, key and value together
//	12      4     opaque, copied to the response
//	16      8     CAS token
const (
	headerSize    = 24
	magicRequest  = 0x80
	magicResponse = 0x81
)

// A binaryCommand is the meaning and the shape of an opcode.
type binaryCommand struct {
	known   bool
	op      op
	mode    storeMode
	options options
	extras  uint8
}

var binaryCommands = [256]binaryCommand{
	0x00: {known: true, op: opGet},
	0x09: {known: true, op: opGet, options: quiet},
	0x0c: {known: true, op: opGet, options: withKey},
	0x0d: {known: true, op: opGet, options: withKey | quiet},
	0x1d: {known: true, op: opGet, options: setsTTL, extras: 4},
	0x1e: {known: true, op: opGet, options: setsTTL | quiet, extras: 4},
	0x23: {known: true, op: opGet, options: setsTTL | withKey, extras: 4},
	0x24: {known: true, op: opGet, options: setsTTL | withKey | quiet, extras: 4},
	0x1c: {known: true, op: opTouch, options: setsTTL, extras: 4},
	0x01: {known: true, op: opStore, mode: modeSet, extras: 8},
	0x11: {known: true, op: opStore, mode: modeSet, options: quiet, extras: 8},
	0x02: {known: true, op: opStore, mode: modeAdd, extras: 8},
	0x12: {known: true, op: opStore, mode: modeAdd, options: quiet, extras: 8},
	0x03: {known: true, op: opStore, mode: modeReplace, extras: 8},
	0x13: {known: true, op: opStore, mode: modeReplace, options: quiet, extras: 8},
	0x0e: {known: true, op: opStore, mode: modeAppend},
	0x19: {known: true, op: opStore, mode: modeAppend, options: quiet},
	0x0f: {known: true, op: opStore, mode: modePrepend},
	0x1a: {known: true, op: opStore, mode: modePrepend, options: quiet},
	0x04: {known: true, op: opDelete},
	0x14: {known: true, op: opDelete, options: quiet},
	0x05: {known: true, op: opIncr, extras: 20},
	0x15: {known: true, op: opIncr, options: quiet, extras: 20},
	0x06: {known: true, op: opDecr, extras: 20},
	0x16: {known: true, op: opDecr, options: quiet, extras: 20},
	0x07: {known: true, op: opQuit, options: hangUp},
	0x17: {known: true, op: opQuit, options: hangUp | quiet},
	0x08: {known: true, op: opFlush, extras: 4},
	0x18: {known: true, op: opFlush, options: quiet, extras: 4},
	0x0a: {known: true, op: opNoop},
	0x0b: {known: true, op: opVersion},
	0x10: {known: true, op: opStats},
	0x20: {known: true, op: opListMechanisms},
	0x21: {known: true, op: opLogin},
	0x22: {known: true, op: opLogin}, // a further step, which for PLAIN can only be a fresh try
}

// fits reports whether a packet with parts of these lengths is well formed.
func (c *binaryCommand) fits(extras, key int, value int64) bool {
	needsKey := c.op.hasKey() || c.op == opLogin
	return (extras == int(c.extras) || c.op == opFlush && extras == 0) &&
		(needsKey == (key > 0) || c.op == opStats) &&
		(value == 0 || c.op == opStore || c.op == opLogin)
}

// parseBinary parses a packet and returns its size. A size beyond len(in) is
// the least that the packet can be.
func parseBinary(in []byte, r *request, lim limits) int {
	if len(in) < headerSize {
		return headerSize
	}
	r.dialect = dialectBinary
	if in[0] != magicRequest {
		r.op, r.options = opQuit, quiet|hangUp
		return headerSize
	}
	command := &binaryCommands[in[1]]
	keyLength, extrasLength := int(binary.BigEndian.Uint16(in[2:])), int(in[4])
	bodyLength := int64(binary.BigEndian.Uint32(in[8:]))
	valueLength := bodyLength - int64(keyLength+extrasLength)
	switch {
	case valueLength < 0:
		r.abort(errUnknownCommand)
		return headerSize
	case keyLength > maxKeyLength || command.known && !command.fits(extrasLength, keyLength, valueLength):
		r.abort(errBadFormat)
		return headerSize
	case !command.known:
		r.reject(errUnknownCommand)
		r.discard = bodyLength
		return headerSize
	}

	keyStart := headerSize + extrasLength
	valueStart := keyStart + keyLength
	size := valueStart
	if rest := valueLength - int64(lim.drafted); valueLength > int64(lim.value) {
		r.problem, r.discard = errTooLarge, rest
	} else {
		size += int(rest)
	}
	if valueStart > len(in) {
		return valueStart
	}
	r.op, r.mode, r.options = command.op, command.mode, command.options
	r.key, r.value = in[keyStart:valueStart], in[valueStart:min(size, len(in))]
	if r.op == opStats {
		r.args = r.key
	}
	if r.cas = binary.BigEndian.Uint64(in[16:]); r.cas != 0 && r.op != opGet {
		r.options |= compareCAS
	}
	parseExtras(in[headerSize:keyStart], r)
	return size
}

// parseExtras reads extras, whose length tells which fields they hold.
func parseExtras(extras []byte, r *request) {
	switch len(extras) {
	case 4:
		r.exptime = int64(binary.BigEndian.Uint32(extras))
	case 8:
		r.flags = binary.BigEndian.Uint32(extras)
		r.exptime = int64(binary.BigEndian.Uint32(extras[4:]))
	case 20:
		r.delta = binary.BigEndian.Uint64(extras)
		r.initial = binary.BigEndian.Uint64(extras[8:])
		if r.vivifyTTL = int64(binary.BigEndian.Uint32(extras[16:])); r.vivifyTTL != math.MaxUint32 {
			r.options |= vivify
		}
	}
}
