package forward

import (
	"encoding/binary"
	"errors"
)

// A frame of the memcache and publish services is a run of records:
//
//	offset  size  field
//	0       4     tag, little-endian: a batch's number, or what a message is
//	4       4     length of the body, little-endian
//	8             body
const recordHeader = 8

const (
	// fullFrame is the size at which a frame is sent without waiting for more.
	fullFrame = 256 << 10
	// keptFrame is the largest buffer that outlives its frame.
	keptFrame = 4 * fullFrame
)

var errBadFrame = errors.New("a record runs past its frame")

func appendRecord(frame []byte, tag uint32, parts ...[]byte) []byte {
	start := len(frame)
	frame = binary.LittleEndian.AppendUint64(frame, uint64(tag))
	for _, part := range parts {
		frame = append(frame, part...)
	}
	binary.LittleEndian.PutUint32(frame[start+4:], uint32(len(frame)-start-recordHeader))
	return frame
}

func eachRecord(frame []byte, visit func(tag uint32, body []byte)) error {
	for len(frame) > 0 {
		if len(frame) < recordHeader {
			return errBadFrame
		}
		end := recordHeader + int(binary.LittleEndian.Uint32(frame[4:]))
		if end > len(frame) {
			return errBadFrame
		}
		visit(binary.LittleEndian.Uint32(frame), frame[recordHeader:end])
		frame = frame[end:]
	}
	return nil
}

func emptied(frame []byte) []byte {
	if cap(frame) > keptFrame {
		return nil
	}
	return frame[:0]
}
