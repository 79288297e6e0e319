// Package pacer keeps the Go heap close to the store's memory limit.
//
// Large collections live on the heap, which by default doubles between
// collections. The pacer allows that only while the store has room to spare.
// It sets the collector's percentage, not a memory limit, so that memory which
// the store does not count, such as client buffers, cannot make it run nonstop.
//
// The settings are the process's, so this is for the binary, not for embedders.
package pacer

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// Garbage may take 1/garbageShare of the limit, plus minGarbage, beyond the limit.
	garbageShare = 16
	minGarbage   = 4 << 20

	minPercent = 5
	maxPercent = 100

	// The store is looked at more often while its share of the heap is changing.
	busyInterval = 5 * time.Millisecond
	idleInterval = 50 * time.Millisecond
)

// Store is the memory that the heap has to fit in with, in bytes.
type Store interface {
	Limit() int64
	Used() int64
	// HeapUsed is the part of Used that is on the heap.
	HeapUsed() int64
}

// Run paces the collector until ctx is done.
func Run(ctx context.Context, s Store) {
	current := maxPercent
	defer debug.SetGCPercent(debug.SetGCPercent(current))
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	var last, peak int64
	for {
		limit, charged := s.Limit(), s.HeapUsed()
		// What a deleted collection leaves would otherwise stay resident until
		// the heap next fills, while the arena grows into the same allowance.
		if peak = max(peak, charged); peak-charged > garbageAllowance(limit) {
			debug.FreeOSMemory()
			peak = charged
		}
		metrics.Read(live)
		// Each change stops the world, so small ones are not worth making.
		if want := percent(limit, s.Used()-charged, charged, int64(live[0].Value.Uint64())); want < current*7/8 || want > current*5/4 {
			current = want
			debug.SetGCPercent(current)
		}
		interval := idleInterval
		if charged != last {
			interval, last = busyInterval, charged
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
	}
}

func garbageAllowance(limit int64) int64 { return limit/garbageShare + minGarbage }

// percent returns how far the heap may grow beyond the live bytes that the last
// collection found, given the store's bytes in the arena and on the heap.
func percent(limit, arena, charged, live int64) int {
	if charged < minGarbage/4 {
		return maxPercent
	}
	room := max(limit-arena-live, 0) + garbageAllowance(limit)
	return int(min(max(100*room/max(live, 1), minPercent), maxPercent))
}
