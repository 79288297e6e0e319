package snapshot

import (
	"fmt"
	"io"

	"github.com/tandemcache/tandem/internal/background"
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
	s := saver{tx: e.NewTx(), out: blockWriter{w: w}}
	defer s.queue.Reset()
	err := s.run(o.ID)
	return Written{ID: o.ID, Items: s.items, Bytes: s.out.written}, err
}

type saver struct {
	tx    *engine.Tx
	out   blockWriter
	queue Queue
	items int64
}

func (s *saver) run(name id.ID) error {
	if err := s.out.writeHeader(name); err != nil {
		return err
	}
	walker := Walker{Tx: s.tx, Visit: func(it engine.Item) {
		s.queue.AddItem(s.tx, it)
		s.items++
	}}
	for db := range engine.Databases {
		s.tx.Select(db)
		if err := walker.Walk(s.writeIfFull); err != nil {
			return err
		}
	}
	if s.tx.Engine().Closed() {
		return engine.ErrClosed // it was emptied under the scan
	}
	s.queue.AddState(s.tx.Engine())
	if err := s.queue.Drain(s.write); err != nil {
		return err
	}
	return s.out.writeBlock(nil)
}

func (s *saver) writeIfFull() error {
	if s.queue.Len() < blockTarget {
		return nil
	}
	defer background.Yield()
	return s.queue.Drain(s.write)
}

func (s *saver) write(records []byte, _ bool) error {
	if len(records) == 0 {
		return nil // an empty block ends the file
	}
	return s.out.writeBlock(records)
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
