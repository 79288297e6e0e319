package snapshot

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/tandemcache/tandem/store/collection"
	"github.com/tandemcache/tandem/store/engine"
)

// A Value is a checked value that is ready to be stored, once. It may borrow
// the bytes that it was read from.
type Value struct {
	attrs  engine.Attrs
	bytes  []byte
	object *collection.Collection
}

// Store puts the value at k, which must be locked.
func (v *Value) Store(tx *engine.Tx, k engine.Key, deadline engine.Time) (err error) {
	v.attrs.Deadline = deadline
	if v.object != nil {
		_, err = tx.SetObject(k, v.object, v.attrs)
	} else {
		_, err = tx.Set(k, v.bytes, v.attrs)
	}
	return err
}

func (v *Value) size() int64 {
	if v.object != nil {
		return v.object.Size()
	}
	return int64(len(v.bytes))
}

// An assembler makes values from records. A collection stays outside the store
// until it is whole.
type assembler struct {
	limit     int64 // a collection larger than this is given up
	skew      skew  // from Unix time to the engine's
	kind      engine.Kind
	parts     *collection.Collection
	oversized bool
}

func (a *assembler) building() bool { return a.kind != engine.KindString }

func (a *assembler) addPart(r *record) error {
	if !a.building() && r.attrs.Kind != engine.KindString {
		a.kind, a.parts = r.attrs.Kind, collection.New(r.attrs.Kind)
	}
	switch {
	case !a.building() || r.attrs.Kind != a.kind:
		return errMalformed
	case a.oversized:
		return nil
	}
	if err := a.parts.Apply(a.skew.shift(a.kind, r.value)); err != nil {
		return fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	if a.parts.Size() > a.limit {
		a.parts, a.oversized = nil, true
	}
	return nil
}

// finish sets v to the value of an opItem or opObject. It returns
// [engine.ErrOutOfMemory] for a collection that was given up.
func (a *assembler) finish(r *record, v *Value) error {
	*v = Value{attrs: r.attrs, bytes: r.value}
	if r.op == opItem && !a.building() {
		if r.attrs.Kind != engine.KindString && collection.Validate(r.attrs.Kind, r.value) != nil {
			return errMalformed
		}
		return nil
	}
	built := *a
	a.kind, a.parts, a.oversized = engine.KindString, nil, false
	switch {
	case r.op != opObject || !built.building() || r.attrs.Kind != built.kind:
		return errMalformed
	case built.oversized:
		return engine.ErrOutOfMemory
	case built.parts.Len() == 0:
		return errMalformed
	}
	v.object = built.parts
	return nil
}

// A dump is the records of one value, with no key, deadline or token, and then
// the format's version in 2 bytes and the XXH64 of all that in 8.
const dumpTrailerSize = 10

// ErrDumpChecksum reports bytes that are not a dump of this version.
var ErrDumpChecksum = errors.New("wrong version or checksum")

// AppendDump appends an item's value, kind and flags in a form that stands alone.
func AppendDump(dst []byte, e *engine.Engine, it engine.Item) []byte {
	r := record{attrs: engine.Attrs{Kind: it.Kind(), Flags: it.Flags()}}
	return sealDump(r.appendValue(dst, it, skewOf(e)), len(dst))
}

// sealDump appends the trailer for the records from dst[start] on.
func sealDump(dst []byte, start int) []byte {
	dst = binary.LittleEndian.AppendUint16(dst, version)
	return binary.LittleEndian.AppendUint64(dst, xxhash.Sum64(dst[start:]))
}

// ParseDump is the reverse of AppendDump, for bytes from anywhere. It fails with
// [engine.ErrOutOfMemory] on a collection that is too large for one write to e.
func ParseDump(dump []byte, e *engine.Engine) (*Value, error) {
	end := len(dump) - dumpTrailerSize
	if end < 0 || binary.LittleEndian.Uint16(dump[end:]) != version ||
		binary.LittleEndian.Uint64(dump[end+2:]) != xxhash.Sum64(dump[:end+2]) {
		return nil, ErrDumpChecksum
	}
	parts := assembler{limit: e.MaxGrowth(), skew: -skewOf(e)}
	for rest := dump[:end]; ; {
		var r record
		var err error
		if rest, err = r.parse(rest); err != nil {
			return nil, err
		}
		if r.op != opPart {
			if len(rest) > 0 {
				return nil, errMalformed
			}
			r.attrs = engine.Attrs{Kind: r.attrs.Kind, Flags: r.attrs.Flags}
			v := new(Value)
			return v, parts.finish(&r, v)
		}
		if err := parts.addPart(&r); err != nil {
			return nil, err
		}
	}
}
