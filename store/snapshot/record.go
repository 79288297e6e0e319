// Package snapshot turns a store's contents into bytes and back.
//
// The unit is the record: an item, or a change to the keyspace. A [Queue]
// makes records and an [Applier] carries them out, which is all
// that replication needs. [Write] and [Read] put them in a checksummed file, and
// [AppendDump] and [ParseDump] in the payload of DUMP and RESTORE.
// docs/snapshot-format.md specifies the bytes.
package snapshot

import (
	"encoding/binary"
	"fmt"

	"github.com/tandemcache/tandem/store/engine"
)

// Every record has one layout. Fixed-size numbers are little-endian.
//
//	size     field
//	1        op
//	1        kind<<4 | database
//	1        marks<<4 | the bits below
//	uvarint  key length
//	uvarint  value length
//	4        flags, if hasFlags
//	8        deadline in Unix ms, if hasDeadline
//	8        CAS token, if hasCAS
//	         key, then value
const (
	hasFlags = 1 << iota
	hasDeadline
	hasCAS
	chosenCAS // a client picked the token, so it says nothing of the store's counter

	allMarks = engine.MarkStale | engine.MarkWon
)

type op byte

const (
	opItem    op = iota + 1 // stores the value
	opPart                  // the value is the next patch of a collection being built
	opObject                // stores the collection that the parts before it built
	opPatch                 // the value is a patch to a stored collection
	opAttrs                 // sets a stored item's flags, deadline, marks and token; see Applier.Lapsed
	opDelete                // removes the key
	opFlush                 // empties the database
	opSwap                  // exchanges the database with the one in flags
	opFlushAt               // database 0 is to be emptied at the deadline, if there is one
	opCeiling               // no token that was issued is above this one
)

// A record borrows its key and value. Its deadline is in Unix ms.
type record struct {
	op         op
	db         int
	attrs      engine.Attrs
	chosenCAS  bool
	key, value []byte
}

func (r *record) append(dst []byte) []byte {
	return append(r.appendHead(dst, len(r.value)), r.value...)
}

// appendHead appends all but the value, which has the given length.
func (r *record) appendHead(dst []byte, length int) []byte {
	a := &r.attrs
	dst = append(dst, byte(r.op), byte(a.Kind)<<4|byte(r.db), 0)
	bitsAt, bits := len(dst)-1, byte(a.Marks)<<4
	dst = binary.AppendUvarint(dst, uint64(len(r.key)))
	dst = binary.AppendUvarint(dst, uint64(length))
	if a.Flags != 0 {
		dst, bits = binary.LittleEndian.AppendUint32(dst, a.Flags), bits|hasFlags
	}
	if a.Deadline != engine.Never {
		dst, bits = binary.LittleEndian.AppendUint64(dst, uint64(a.Deadline)), bits|hasDeadline
	}
	if a.CAS != 0 {
		dst, bits = binary.LittleEndian.AppendUint64(dst, a.CAS), bits|hasCAS
	}
	if r.chosenCAS {
		bits |= chosenCAS
	}
	dst[bitsAt] = bits
	return append(dst, r.key...)
}

var errMalformed = fmt.Errorf("%w: malformed record", ErrCorrupt)

// parse reads the first record of b, which may come from anywhere.
func (r *record) parse(b []byte) (rest []byte, err error) {
	if len(b) < 3 {
		return nil, errMalformed
	}
	bits := b[2]
	r.op, r.db, r.chosenCAS = op(b[0]), int(b[1]&15), bits&chosenCAS != 0
	r.attrs = engine.Attrs{Kind: engine.Kind(b[1] >> 4), Marks: engine.Marks(bits >> 4)}
	if r.op < opItem || r.op > opCeiling || r.attrs.Kind > engine.KindSortedSet || r.attrs.Marks > allMarks {
		return nil, errMalformed
	}
	keyLength, n := binary.Uvarint(b[3:])
	if n <= 0 || keyLength > engine.MaxKeySize {
		return nil, errMalformed
	}
	b = b[3+n:]
	valueLength, n := binary.Uvarint(b)
	optional := int(bits&hasFlags)*4 + int(bits&hasDeadline)*4 + int(bits&hasCAS)*2
	if n <= 0 || valueLength > uint64(len(b)) || n+optional+int(keyLength)+int(valueLength) > len(b) {
		return nil, errMalformed
	}
	b = b[n:]
	if bits&hasFlags != 0 {
		r.attrs.Flags, b = binary.LittleEndian.Uint32(b), b[4:]
	}
	if bits&hasDeadline != 0 {
		r.attrs.Deadline, b = engine.Time(binary.LittleEndian.Uint64(b)), b[8:]
	}
	if bits&hasCAS != 0 {
		r.attrs.CAS, b = binary.LittleEndian.Uint64(b), b[8:]
	}
	r.key, b = b[:keyLength], b[keyLength:]
	r.value = b[:valueLength]
	return b[valueLength:], nil
}
