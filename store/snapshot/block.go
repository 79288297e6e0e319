package snapshot

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/tandemcache/tandem/store/id"
)

// A file is a header and then blocks, the last of them empty. Numbers are
// little-endian.
//
//	header                         block
//	offset  size  field            offset  size  field
//	0       8     magic            0       4     payload length
//	8       4     version          4       4     length, every bit inverted
//	12      12    ID               8       8     checksum of the payload
//	24      8     checksum         16            payload: whole records
//
// Each checksum is XXH64 seeded with the one before it, so a block that was
// dropped, repeated or taken from another file fails too.
const (
	magic           = "TANDEM\r\n" // the line end shows a transfer in text mode
	version         = 1
	headerSize      = 32
	blockHeaderSize = 16

	// blockTarget keeps a block in the processor's cache between its checksum
	// and its system call.
	blockTarget = 256 << 10
)

// Errors that say why a snapshot could not be read.
var (
	ErrNotSnapshot = errors.New("not a Tandem snapshot")
	ErrVersion     = errors.New("unsupported snapshot version")
	ErrTruncated   = errors.New("snapshot is truncated")
	ErrCorrupt     = errors.New("snapshot is corrupt")
)

// A chain computes the checksums of one file in order.
type chain struct{ last uint64 }

func (c *chain) next(data []byte) uint64 {
	var digest xxhash.Digest
	digest.ResetWithSeed(c.last)
	_, _ = digest.Write(data) // never fails
	c.last = digest.Sum64()
	return c.last
}

type blockWriter struct {
	w       io.Writer
	sums    chain
	written int64
}

func (b *blockWriter) writeHeader(name id.ID) error {
	header := binary.LittleEndian.AppendUint32([]byte(magic), version)
	header = append(header, name[:]...)
	return b.write(binary.LittleEndian.AppendUint64(header, b.sums.next(header)))
}

func (b *blockWriter) writeBlock(payload []byte) error {
	header := binary.LittleEndian.AppendUint32(make([]byte, 0, blockHeaderSize), uint32(len(payload)))
	header = binary.LittleEndian.AppendUint32(header, ^uint32(len(payload)))
	if err := b.write(binary.LittleEndian.AppendUint64(header, b.sums.next(payload))); err != nil || len(payload) == 0 {
		return err
	}
	return b.write(payload)
}

func (b *blockWriter) write(p []byte) error {
	n, err := b.w.Write(p)
	b.written += int64(n)
	return err
}

// A blockReader never reads past the end of its snapshot.
type blockReader struct {
	r       io.Reader
	sums    chain
	offset  int64
	payload []byte
}

func (b *blockReader) readHeader() (id.ID, error) {
	header, err := b.read(headerSize)
	start := header[:min(len(header), len(magic))]
	switch {
	case bytes.HasPrefix(header, []byte("REDIS")), bytes.HasPrefix(header, []byte("VALKEY")):
		return id.ID{}, fmt.Errorf("%w: this is an RDB file; load it in its own server and copy the keys with \"tandem import\"", ErrNotSnapshot)
	case bytes.HasPrefix(header, []byte("\x1f\x8b")):
		return id.ID{}, fmt.Errorf("%w: this is a gzip file; decompress it first", ErrNotSnapshot)
	case !bytes.HasPrefix([]byte(magic), start):
		return id.ID{}, ErrNotSnapshot
	case err != nil:
		return id.ID{}, err
	}
	if found := binary.LittleEndian.Uint32(header[8:]); found != version {
		return id.ID{}, fmt.Errorf("%w %d: this build reads version %d", ErrVersion, found, version)
	}
	if b.sums.next(header[:24]) != binary.LittleEndian.Uint64(header[24:]) {
		return id.ID{}, fmt.Errorf("%w: bad checksum in the header", ErrCorrupt)
	}
	return id.ID(header[12:24]), nil
}

// readBlock returns a verified payload, valid until the next call.
func (b *blockReader) readBlock() ([]byte, error) {
	start := b.offset
	header, err := b.read(blockHeaderSize)
	if err != nil {
		return nil, err
	}
	length, sum := binary.LittleEndian.Uint32(header), binary.LittleEndian.Uint64(header[8:])
	if ^length != binary.LittleEndian.Uint32(header[4:]) {
		return nil, fmt.Errorf("%w: bad length in the block at byte %d", ErrCorrupt, start)
	}
	payload, err := b.read(int(length))
	if err != nil {
		return nil, err
	}
	if b.sums.next(payload) != sum {
		return nil, fmt.Errorf("%w: bad checksum in the block at byte %d", ErrCorrupt, start)
	}
	return payload, nil
}

// read grows its buffer only as bytes arrive, so a false length reserves
// nothing. On error it returns what it did get.
func (b *blockReader) read(n int) ([]byte, error) {
	b.payload = b.payload[:0]
	for len(b.payload) < n {
		have := len(b.payload)
		step := min(n-have, max(have, 2*blockTarget))
		b.payload = slices.Grow(b.payload, step)
		got, err := io.ReadFull(b.r, b.payload[have:have+step])
		b.payload = b.payload[:have+got]
		b.offset += int64(got)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return b.payload, fmt.Errorf("%w: it ends at byte %d", ErrTruncated, b.offset)
		} else if err != nil {
			return b.payload, err
		}
	}
	return b.payload, nil
}
