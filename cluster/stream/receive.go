// Package stream copies a store, or some of its slots, to another node and then
// keeps the copy in step. Replication and slot moves both rest on it.
//
// Items and changes enter one queue under their shard's lock, so the records of
// any key arrive in the order in which they were true.
package stream

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/tandemcache/tandem/cluster/bus"
	"github.com/tandemcache/tandem/store/snapshot"
)

// A frame is a little-endian header and then records of package snapshot, the last
// of them whole unless the mark is continued. The receiver answers any other mark
// with its 8 bytes. Before that it sends a frame for each key that it needs again:
// 8 zero bytes, the database in one, and the name.
//
//	offset  size  field
//	0       8     mark: a position in the stream that this frame reaches, or 0
//	8       8     Note.Vouched
//	16      8     Note.Sealed
const (
	headerSize = 24
	continued  = math.MaxUint64
	// maxRecords is the most bytes of records in one frame.
	maxRecords = 2 << 20
)

// A Note goes with a mark. Both fields are versions of the cluster's state, or 0.
type Note struct {
	// Vouched: by this version, the sender's slots held no worthless keys.
	Vouched uint64
	// Sealed: the sender has stopped serving, for a move that this version has.
	Sealed uint64
}

var errShortFrame = errors.New("a frame of the stream is too short")

// Receive applies records, each frame's within guard, and calls reached before it
// acknowledges a mark. It returns when the connection or either of them fails.
func Receive(c *bus.Conn, a *snapshot.Applier, guard func(apply func() error) error, reached func(mark uint64, note Note) error) error {
	var pieces [][]byte
	for {
		frame, err := c.Receive()
		if err != nil {
			return err
		}
		if len(frame) < headerSize {
			return errShortFrame
		}
		mark, records := binary.LittleEndian.Uint64(frame), frame[headerSize:]
		if mark == continued {
			pieces = append(pieces, slices.Clone(records))
			continue
		} else if pieces != nil {
			records, pieces = slices.Concat(append(pieces, records)...), nil
		}
		if err := guard(func() error { return a.Apply(records) }); err != nil {
			return err
		}
		if mark == 0 {
			continue
		}
		if err := reached(mark, Note{binary.LittleEndian.Uint64(frame[8:]), binary.LittleEndian.Uint64(frame[16:])}); err != nil {
			return err
		}
		for name := range a.Lapsed() {
			if err := c.Send(append(make([]byte, 8), byte(name.DB)), []byte(name.Key)); err != nil {
				return err
			}
		}
		if err := c.Send(frame[:8]); err != nil {
			return err
		}
	}
}
