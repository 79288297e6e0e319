package pacer

import (
	"context"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const mib = 1 << 20

func TestPercent(t *testing.T) {
	for name, test := range map[string]struct {
		limit, arena, charged, live int64
		want                        int
	}{
		"no collections":      {256 * mib, 256 * mib, 0, 200 * mib, 100},
		"room to spare":       {256 * mib, 0, 50 * mib, 50 * mib, 100},
		"nearly full":         {256 * mib, 0, 200 * mib, 200 * mib, 38},
		"full":                {256 * mib, 56 * mib, 200 * mib, 200 * mib, 10},
		"mostly not counted":  {16 * mib, 8 * mib, 8 * mib, 250 * mib, 5},
		"before a collection": {256 * mib, 0, 2 * mib, 0, 100},
	} {
		if got := percent(test.limit, test.arena, test.charged, test.live); got != test.want {
			t.Errorf("%s: %d, want %d", name, got, test.want)
		}
	}
}

// shrinkingStore loses its collections after the first look at it.
type shrinkingStore struct{ looks atomic.Int64 }

func (*shrinkingStore) Limit() int64 { return 64 * mib }
func (*shrinkingStore) Used() int64  { return 64 * mib }

func (s *shrinkingStore) HeapUsed() int64 {
	if s.looks.Add(1) == 1 {
		return 32 * mib
	}
	return 0
}

func TestDeletedCollectionsAreCollectedOnce(t *testing.T) {
	forced := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/cycles/forced:gc-cycles"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	before, store := forced(), new(shrinkingStore)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { Run(ctx, store) })
	for store.looks.Load() < 4 {
		time.Sleep(busyInterval)
	}
	cancel()
	running.Wait()
	if got := forced() - before; got != 1 {
		t.Errorf("%d collections were forced, want 1", got)
	}
}
