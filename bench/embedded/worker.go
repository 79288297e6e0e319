package embedded

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"

	"github.com/tandemcache/tandem/store"
)

const (
	keyLen    = 20
	valueLen  = 100
	batchSize = 32
)

// A worker is one goroutine's traffic. A value begins with its key's number,
// which every read checks.
type worker struct {
	cache
	draw func() uint32

	numbers [batchSize]uint32
	keys    [batchSize][keyLen]byte
	values  [batchSize][valueLen]byte
	names   [batchSize]string     // alias keys
	items   [batchSize]store.Item // alias keys and values
	buffer  [valueLen]byte

	operations, reads, hits int
	err                     error
	_                       [64]byte // keeps workers off each other's cache lines
}

func newWorker(c cache, draw func() uint32) *worker {
	w := &worker{cache: c, draw: draw}
	for i := range batchSize {
		copy(w.keys[i][:], "session:key:")
		w.names[i] = borrow(w.keys[i][:])
		w.items[i] = store.Item{Key: w.names[i], Value: w.values[i][:], TTL: ttl}
	}
	return w
}

func uniform(keys int) func() uint32 { return func() uint32 { return rand.Uint32N(uint32(keys)) } }

// zipf draws ahead of time, since a draw costs more than a read.
func zipf(keys int) func() uint32 {
	source := rand.NewZipf(rand.New(rand.NewPCG(rand.Uint64(), 0)), 1.01, 1, uint64(keys-1))
	var drawn [1 << 16]uint32
	for i := range drawn {
		drawn[i] = uint32(source.Uint64())
	}
	var next uint16
	return func() uint32 { next++; return drawn[next] }
}

// step does one batch, of which the first so many are writes.
func (w *worker) step(writes int, batched bool) {
	for i := range batchSize {
		n := w.draw()
		w.numbers[i] = n
		binary.LittleEndian.PutUint64(w.keys[i][keyLen-8:], uint64(n))
		binary.LittleEndian.PutUint32(w.values[i][:], n)
	}
	w.operations, w.reads = w.operations+batchSize, w.reads+batchSize-writes
	if batched && w.store != nil {
		w.note(w.store.SetMany(w.items[:writes]...))
		w.note(w.store.GetMany(w.names[writes:], func(i int, value []byte) { w.check(writes+i, value) }))
		return
	}
	for i := range writes {
		w.note(w.set(w.keys[i][:], w.values[i][:]))
	}
	for i := writes; i < batchSize; i++ {
		if value, found := w.get(w.buffer[:0], w.keys[i][:]); found {
			w.check(i, value)
		}
	}
}

func (w *worker) check(i int, value []byte) {
	if w.hits++; len(value) != valueLen || binary.LittleEndian.Uint32(value) != w.numbers[i] {
		w.note(errors.New("a read returned the wrong value"))
	}
}

func (w *worker) note(err error) {
	if err != nil {
		w.err = err
	}
}
