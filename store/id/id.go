// Package id makes unique 12-byte identifiers that sort by time and need no
// coordination. They have the layout of MongoDB's original ObjectId, all
// fields big-endian:
//
//	offset  size  field
//	0       4     Unix time in seconds, unsigned
//	4       3     machine
//	7       2     process
//	9       3     counter
//
// An ID is easy to guess from the one before it. Never use one as a secret.
package id

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"time"
)

// An ID is written as 24 hex digits. Its bytes and its text sort alike.
type ID [12]byte

// Parse reads an ID from 24 hex digits of either case.
func Parse(text string) (ID, error) {
	var id ID
	if len(text) == hex.EncodedLen(len(id)) {
		if _, err := hex.Decode(id[:], []byte(text)); err == nil {
			return id, nil
		}
	}
	return ID{}, fmt.Errorf("%.32q is not an ID: want 24 hex digits", text)
}

// Time returns the second in which the ID was made, in UTC.
func (id ID) Time() time.Time {
	return time.Unix(int64(binary.BigEndian.Uint32(id[:])), 0).UTC()
}

// Machine returns the field that was given to [NewGenerator].
func (id ID) Machine() Machine { return Machine(id[4:7]) }

// Process returns the field that tells apart generators with one [Machine].
// It is random, not an operating system's process ID.
func (id ID) Process() uint16 { return binary.BigEndian.Uint16(id[7:]) }

// Counter returns the field that orders a generator's IDs within a second.
func (id ID) Counter() uint32 { return binary.BigEndian.Uint32(id[8:]) & counterMask }

// Compare returns -1, 0 or +1 as id sorts before, with or after other.
func (id ID) Compare(other ID) int { return bytes.Compare(id[:], other[:]) }

// String returns 24 lower-case hex digits.
func (id ID) String() string { return hex.EncodeToString(id[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (id ID) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, id[:]), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *ID) UnmarshalText(text []byte) error {
	parsed, err := Parse(string(text))
	if err == nil {
		*id = parsed
	}
	return err
}
