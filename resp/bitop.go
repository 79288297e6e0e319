package resp

import (
	"encoding/binary"
	"strings"

	"github.com/tandemcache/tandem/store/engine"
)

// bitOperation folds sources into a result, a word at a time. The first source
// is where it starts; seen is a second accumulator that starts at zero.
type bitOperation struct {
	fold       func(result, seen, source uint64) (uint64, uint64)
	finish     func(result, seen uint64) uint64
	minSources int
}

func bitOperationNamed(name []byte) (bitOperation, bool) {
	keep := func(result, _ uint64) uint64 { return result }
	// For these the first source stands apart, and seen is the union of the rest.
	apart := func(finish func(first, rest uint64) uint64) bitOperation {
		return bitOperation{func(r, seen, s uint64) (uint64, uint64) { return r, seen | s }, finish, 2}
	}
	switch {
	case is(name, "and"):
		return bitOperation{func(r, _, s uint64) (uint64, uint64) { return r & s, 0 }, keep, 1}, true
	case is(name, "or"):
		return bitOperation{func(r, _, s uint64) (uint64, uint64) { return r | s, 0 }, keep, 1}, true
	case is(name, "xor"):
		return bitOperation{func(r, _, s uint64) (uint64, uint64) { return r ^ s, 0 }, keep, 1}, true
	case is(name, "not"):
		return bitOperation{nil, func(r, _ uint64) uint64 { return ^r }, 1}, true
	case is(name, "one"):
		twice := func(r, seen, s uint64) (uint64, uint64) { return r | s, seen | r&s }
		return bitOperation{twice, func(r, seen uint64) uint64 { return r &^ seen }, 1}, true
	case is(name, "diff"):
		return apart(func(first, rest uint64) uint64 { return first &^ rest }), true
	case is(name, "diff1"):
		return apart(func(first, rest uint64) uint64 { return rest &^ first }), true
	case is(name, "andor"):
		return apart(func(first, rest uint64) uint64 { return first & rest }), true
	}
	return bitOperation{}, false
}

func (c *conn) bitOp(r *request) error {
	op, known := bitOperationNamed(r.args[1])
	destination, keys := r.keys[0], r.keys[1:]
	switch {
	case !known:
		return errSyntax
	case op.fold == nil && len(keys) != 1:
		return replyError("ERR BITOP NOT must be called with a single source key.")
	case len(keys) < op.minSources:
		return replyError("ERR BITOP " + strings.ToUpper(string(r.args[1])) + " must be called with at least two source keys.")
	}
	sources, length := make([]bitSource, len(keys)), 0
	for i, k := range keys {
		it, ok, err := c.readKind(k, engine.KindString)
		if err != nil {
			return err
		}
		sources[i] = bitSource{it, lengthOf(it, ok)}
		length = max(length, sources[i].length)
	}
	if length == 0 {
		c.remove(destination)
	} else {
		if _, err := c.tx.Set(destination, op.combine(sources, length), engine.Attrs{}); err != nil {
			return err
		}
		c.notify(eventString, "set", destination)
	}
	c.count(length)
	return nil
}

type bitSource struct {
	item   engine.Item
	length int
}

// read fills block from offset on, with zeros past the end.
func (s bitSource) read(block []byte, offset int) {
	n := max(min(len(block), s.length-offset), 0)
	if n > 0 {
		s.item.AppendRange(block[:0], offset, n)
	}
	clear(block[n:])
}

// combine works in blocks, so that it needs memory only for the result.
func (op bitOperation) combine(sources []bitSource, length int) []byte {
	const blockSize = 256 << 10
	le := binary.LittleEndian
	out := make([]byte, (length+7)&^7)
	buffer, seen := make([]byte, min(blockSize, len(out))), make([]uint64, min(blockSize, len(out))/8)
	for offset := 0; offset < len(out); offset += blockSize {
		block := out[offset:min(offset+blockSize, len(out))]
		sources[0].read(block, offset)
		clear(seen)
		for _, source := range sources[1:] {
			source.read(buffer[:len(block)], offset)
			for i := 0; i < len(block); i += 8 {
				var word uint64
				word, seen[i/8] = op.fold(le.Uint64(block[i:]), seen[i/8], le.Uint64(buffer[i:]))
				le.PutUint64(block[i:], word)
			}
		}
		for i := 0; i < len(block); i += 8 {
			le.PutUint64(block[i:], op.finish(le.Uint64(block[i:]), seen[i/8]))
		}
	}
	return out[:length]
}
