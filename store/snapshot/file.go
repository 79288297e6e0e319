package snapshot

import (
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/tandemcache/tandem/store/collection"
	"github.com/tandemcache/tandem/store/engine"
	"github.com/tandemcache/tandem/store/id"
)

// WriteOptions configures Write.
type WriteOptions struct {
	// ID names the snapshot. By default it gets a new one.
	ID id.ID
}

// Written describes a snapshot that Write finished.
type Written struct {
	ID           id.ID
	Items, Bytes int64
}

// Write saves every database of e, in short steps between which others carry on.
// Each item is saved as it was at some moment, and none that keeps its key and
// database throughout is missed.
func Write(w io.Writer, e *engine.Engine, o WriteOptions) (Written, error) {
	if o.ID == (id.ID{}) {
		o.ID = id.NewGenerator(id.RandomMachine()).Next()
	}
	s := saver{tx: e.NewTx(), out: blockWriter{w: w}, block: make([]byte, blockHeaderSize, blockTarget*3/2)}
	s.err = s.out.writeHeader(o.ID)
	for db := range engine.Databases {
		s.tx.Select(db)
		if (Walker{Tx: s.tx, Visit: s.save}).Walk(s.afterStep) != nil {
			break
		}
	}
	if s.err == nil && e.Closed() {
		s.err = engine.ErrClosed // it was emptied under the scan
	}
	s.write(AppendState(s.block, e))
	s.write(s.block[:blockHeaderSize])
	return Written{ID: o.ID, Items: s.items, Bytes: s.out.written}, s.err
}

type saver struct {
	tx    *engine.Tx
	out   blockWriter
	err   error // the first; nothing is written after it
	items int64
	block []byte // being filled, after room for its header

	// A large collection is frozen under its lock, and written after it.
	frozen *collection.Frozen
	owner  record
}

func (s *saver) save(it engine.Item) {
	r := describe(s.tx, it)
	if c, ok := it.Object().(*collection.Collection); ok {
		r.key = slices.Clone(r.key)
		s.frozen, s.owner = c.Freeze(), r
	} else {
		s.block = r.appendValue(s.block, it, skewOf(s.tx.Engine()))
	}
	s.items++
}

func (s *saver) afterStep() error {
	if s.frozen != nil {
		s.block = s.owner.appendObject(s.block, s.frozen.Export, skewOf(s.tx.Engine()), s.writeIfFull)
		s.frozen.Release()
		s.frozen = nil
	}
	s.block = s.writeIfFull(s.block)
	return s.err
}

func (s *saver) writeIfFull(block []byte) []byte {
	if len(block) < blockTarget {
		return block
	}
	s.write(block)
	runtime.Gosched() // on one processor, requests would otherwise wait out a time slice
	return block[:blockHeaderSize]
}

func (s *saver) write(block []byte) {
	if s.err == nil {
		s.err = s.out.writeBlock(block)
	}
}

// Loaded describes what Read did, whether or not it finished.
type Loaded struct {
	ID id.ID
	Counts
}

// Read adds the items of a snapshot to e. It verifies each block before using
// it, so what it has stored by the time of any error is whole and as it was
// saved. It reads nothing past the snapshot's end.
func Read(r io.Reader, e *engine.Engine, tokens Tokens) (Loaded, error) {
	in := blockReader{r: r}
	name, err := in.readHeader()
	if err != nil {
		return Loaded{}, err
	}
	a := NewApplier(e, tokens)
	err = applyBlocks(&in, a)
	if err == nil && e.Closed() {
		err = engine.ErrClosed
	}
	return Loaded{ID: name, Counts: a.Counts}, err
}

func applyBlocks(in *blockReader, a *Applier) error {
	for {
		start := in.offset
		payload, err := in.readBlock()
		switch {
		case err != nil:
			return err
		case len(payload) == 0 && a.parts.building():
			return fmt.Errorf("%w: its last collection is unfinished", ErrCorrupt)
		case len(payload) == 0:
			return nil
		}
		if err := a.Apply(payload); err != nil {
			return fmt.Errorf("%w in the block at byte %d", err, start)
		}
	}
}
