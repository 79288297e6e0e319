package collection

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/tandemcache/tandem/store/engine"
)

// A patch is a run of writes, each a letter and its operands. Indexes are uvarints.
const (
	opPut    = 'p' // entry
	opRemove = 'r' // entry, of which only the key counts
	opInsert = 'i' // index, entry
	opCut    = 'c' // first index, number of entries

	// exportBatch is the size at which Export ends a patch.
	exportBatch = 32 << 10
)

// ErrMalformed reports a patch or packed value that is damaged, or that does
// not fit the collection that it is meant for.
var ErrMalformed = errors.New("malformed collection data")

func appendPut(patch []byte, e Entry) []byte {
	return appendEntry(append(patch, opPut), e)
}

func appendRemove(patch, key []byte) []byte {
	return appendEntry(append(patch, opRemove), Entry{Key: key})
}

func appendInsert(patch []byte, index int, element []byte) []byte {
	return appendEntry(binary.AppendUvarint(append(patch, opInsert), uint64(index)), Entry{Key: element})
}

func appendCut(patch []byte, from, to int) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(append(patch, opCut), uint64(from)), uint64(to-from))
}

// appendRestore appends the write that brings back e, which had the given index.
func appendRestore(patch []byte, kind engine.Kind, index int, e Entry) []byte {
	if kind == engine.KindList {
		return appendInsert(patch, index, e.Key)
	}
	return appendPut(patch, e)
}

// Export yields patches that rebuild the collection from an empty one. Each is
// valid until yield returns, and exceeds 32 KiB by at most one entry.
func (c *Collection) Export(yield func(patch []byte) bool) {
	entries := c.Freeze()
	defer entries.Release()
	entries.Export(yield)
}

// Apply makes the writes in a patch, which may come from anywhere. It stops at
// the first that is malformed, leaving the collection sound but part-written.
func (c *Collection) Apply(patch []byte) error {
	for len(patch) > 0 {
		var ok bool
		if patch, ok = c.applyOne(patch[0], patch[1:]); !ok {
			return ErrMalformed
		}
	}
	c.flat = c.flat.trimmed()
	return nil
}

func (c *Collection) applyOne(op byte, operands chunk) (rest chunk, ok bool) {
	var index int
	if op == opInsert || op == opCut {
		if index, operands, ok = splitIndex(operands, c.count); !ok {
			return nil, false
		}
	}
	if op == opCut {
		n, rest, ok := splitIndex(operands, c.count-index)
		if !ok || n == 0 || !c.indexed() {
			return nil, false
		}
		c.cut(index, index+n)
		return rest, true
	}
	entry, rest, ok := operands.splitFirst()
	switch {
	case !ok || (op == opInsert) != (c.kind == engine.KindList):
		return nil, false
	case op == opRemove:
		c.remove(entry.key(0))
	case op == opPut && c.admits(entry.entry(0)):
		c.put(entry)
	case op == opInsert && c.admits(entry.entry(0)):
		c.insert(index, entry)
	default:
		return nil, false
	}
	return rest, true
}

func splitIndex(b chunk, most int) (index int, rest chunk, ok bool) {
	v, n := binary.Uvarint(b)
	if n <= 0 || v > uint64(most) {
		return 0, nil, false
	}
	return int(v), b[n:], true
}

// admits reports whether e has the parts that the collection's kind calls for.
func (c *Collection) admits(e Entry) bool {
	switch c.kind {
	case engine.KindHash:
		return e.Order <= math.MaxInt64
	case engine.KindSortedSet:
		return len(e.Value) == 0 && !math.IsNaN(e.Score()) && ScoreOrder(e.Score()) == e.Order
	case engine.KindList, engine.KindSet:
		return len(e.Value) == 0 && e.Order == 0
	}
	return false
}
