package collection

import (
	"bytes"
	"encoding/binary"

	"github.com/tandemcache/tandem/store/engine"
)

// A packed collection is an item's value: a flat collection's chunk, then two
// little-endian bytes that hold the number of entries, plus integersBit for a
// set of integers. It is never empty, and its fields have no deadlines.
const (
	footerSize  = 2
	integersBit = 1 << 15
)

// packable reports whether c can be stored as an item's value.
func (c *Collection) packable() bool {
	return c.isFlat() && len(c.flat) <= packedLimit && c.due == 0
}

// pack may use the spare capacity of c's chunk.
func (c *Collection) pack() []byte {
	footer := uint16(c.count)
	if c.integers {
		footer |= integersBit
	}
	return binary.LittleEndian.AppendUint16(c.flat, footer)
}

// unpack returns a collection that aliases value, and so must not be written.
func unpack(kind engine.Kind, value []byte) Collection {
	end := len(value) - footerSize
	footer := binary.LittleEndian.Uint16(value[end:])
	return Collection{kind: kind, integers: footer&integersBit != 0, count: int(footer &^ integersBit), flat: value[:end:end]}
}

// Validate checks a packed collection that came from outside the process.
// Reading trusts items, so this must pass before value is stored.
func Validate(kind engine.Kind, value []byte) error {
	if len(value) <= footerSize || len(value) > packedLimit+footerSize {
		return ErrMalformed
	}
	// Writing its entries afresh gives the same bytes only if they are distinct and in order.
	claimed := unpack(kind, value)
	c := Collection{kind: kind, integers: claimed.integers && kind == engine.KindSet, flat: make(chunk, 0, len(value))}
	for rest := claimed.flat; len(rest) > 0; {
		entry, after, ok := rest.splitFirst()
		if !ok || !c.admits(entry.entry(0)) {
			return ErrMalformed
		}
		if rest = after; kind == engine.KindList {
			c.insert(c.count, entry)
		} else {
			c.put(entry)
		}
	}
	if !c.packable() || !bytes.Equal(c.pack(), value) {
		return ErrMalformed
	}
	return nil
}
