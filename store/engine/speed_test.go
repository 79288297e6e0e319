package engine

import (
	"math/rand/v2"
	"testing"
	"time"
	"unsafe"
)

func TestWritesKeepToTheirOwnCacheLines(t *testing.T) {
	if size, writes := unsafe.Sizeof(shard{}), unsafe.Offsetof(space{}.open); unsafe.Sizeof(size) == 8 && (size%cacheLine != 0 || writes != cacheLine) {
		t.Errorf("a shard takes %d bytes, and a space's totals start at %d", size, writes)
	}
}

// batches runs work as a frontend does: on prefetched batches of random 20-byte keys.
type batches struct {
	tx     *Tx
	random *rand.Rand
	names  [BatchSize][20]byte
	value  [2000]byte
}

func (b *batches) run(count int, number func() uint64, work func(Key)) {
	var keys [BatchSize]Key
	for ; count > 0; count -= BatchSize {
		for i := range keys {
			le.PutUint64(b.names[i][:], number())
			keys[i] = b.tx.e.Key(b.names[i][:])
		}
		b.tx.Tick()
		b.tx.Prefetch(keys[:])
		for _, k := range keys {
			work(k)
		}
	}
}

func (b *batches) set(k Key, size int, ttl time.Duration) {
	_ = b.tx.MakeRoom(size)
	b.tx.Lock(k)
	_, _ = b.tx.Set(k, b.value[:size], Attrs{Deadline: b.tx.Now().Add(ttl.Milliseconds())})
	b.tx.Unlock()
}

func BenchmarkBatches(b *testing.B) {
	overwrite := func(s *batches, k Key) { s.set(k, 100, time.Hour) }
	for _, c := range []struct {
		name         string
		limit        int64
		loaded, keys uint64
		work         func(*batches, Key)
	}{
		{"get", 1 << 30, 2e6, 2e6, func(s *batches, k Key) {
			s.tx.Lock(k)
			it, _ := s.tx.Get(k)
			it.AppendValue(s.value[:0])
			s.tx.Unlock()
		}},
		{"overwrite", 1 << 30, 2e6, 2e6, overwrite},
		{"insert", 4 << 30, 0, 1 << 60, overwrite},
		{"evict", 128 << 20, 1e6, 1 << 60, overwrite},
		{"resize", 1 << 30, 3e5, 3e5, func(s *batches, k Key) { s.set(k, 20+s.random.IntN(400), time.Hour) }},
		{"expire", 1 << 30, 0, 1 << 60, func(s *batches, k Key) { s.set(k, 100, time.Second/10) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			e, err := Open(Options{Limit: c.limit, Manual: true})
			if err != nil {
				b.Fatal(err)
			}
			defer e.Close()
			s, next := &batches{tx: e.NewTx(), random: rand.New(rand.NewPCG(1, 2))}, uint64(0)
			s.run(int(c.loaded), func() uint64 { next++; return next - 1 }, func(k Key) { overwrite(s, k) })
			b.ResetTimer()
			s.run(b.N, func() uint64 { return s.random.Uint64N(c.keys) }, func(k Key) { c.work(s, k) })
		})
	}
}
