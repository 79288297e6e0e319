// Package pacer keeps the Go heap within the store's memory limit.
//
// Large collections live on the heap, which costs more than their sizes in
// three ways. Garbage is held to a small allowance once the store is full.
// Fragmentation is counted against the limit. Freed memory is given back.
//
// The pacer sets the collector's percentage, not a memory limit, so that what
// the store does not count, such as client buffers, cannot make it run nonstop.
// The settings are the process's, so this is for the binary, not for embedders.
package pacer

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// Garbage may take 1/garbageShare of the limit, plus minGarbage, beyond the limit.
	garbageShare = 12
	minGarbage   = 2 << 20
	// Without this much in collections, a full store leaves the rest of the heap
	// basePercent of garbage.
	negligible  = 1 << 20
	basePercent = 40

	// Clients may leave this much in buffers for the next ones.
	minBuffers = 4 << 20

	minPercent = 5
	maxPercent = 100

	// The store is looked at more often while it fills, or its share of the heap is changing.
	busyInterval = 5 * time.Millisecond
	idleInterval = 50 * time.Millisecond
)

// Store is the memory that the heap has to fit in with, in bytes.
type Store interface {
	Limit() int64
	// ArenaResident is the store's memory outside the heap.
	ArenaResident() int64
	// HeapUsed is the part of the heap that counts against the limit.
	HeapUsed() int64
	// HistoryUsed is the part of HeapUsed that remembers evicted keys. It makes no garbage.
	HistoryUsed() int64
	// ChargeHeap adds to HeapUsed.
	ChargeHeap(bytes int64)
}

// heapState is the runtime's account of the heap, in bytes.
type heapState struct {
	live  int64 // as the last collection found it
	waste int64 // gaps between objects, and the allocator's tables
	free  int64 // wholly unused, but resident
}

func readHeap() heapState {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/heap/unused:bytes"},
		{Name: "/memory/classes/metadata/other:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(samples)
	value := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	return heapState{live: value(0), waste: value(1) + value(2), free: value(3)}
}

type pacer struct {
	store   Store
	percent int
	waste   int64 // what the pacer has charged to the store
	objects int64 // the store's own share of the heap at the last step
	clients int64 // the most that they have held since their buffers were given back
	peak    int64 // the most that has been since memory was last given back
}

// Run paces the collector until ctx is done. clientPeak returns the most that
// clients have held since it was last called.
func Run(ctx context.Context, s Store, clientPeak func() int64) {
	p := pacer{store: s, percent: maxPercent}
	defer debug.SetGCPercent(debug.SetGCPercent(p.percent))
	runtime.GC() // so that clients reuse what start-up has left
	// The first trim comes early, since a burst of large values can outrun it.
	trimAt, trims := [...]float64{0.5, 0.98}, 0
	for used, checked := int64(0), time.Now(); ; {
		if time.Since(checked) >= time.Second {
			if checked = time.Now(); p.clientsReceded(clientPeak()) {
				releaseHeap()
			}
		}
		was := used
		used = s.ArenaResident() + s.HeapUsed()
		switch share := float64(used) / float64(s.Limit()); {
		case trims < len(trimAt) && share > trimAt[trims]:
			trims++
			shrink(s)
		case share < trimAt[0]*2/3:
			trims = 0
		}
		objects, percent := p.objects, p.percent
		if p.step(readHeap()) {
			debug.FreeOSMemory()
		}
		if p.percent != percent {
			debug.SetGCPercent(p.percent)
		}
		interval := idleInterval
		if trims == 0 && used > was || p.objects != objects {
			interval = busyInterval
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
	}
}

// shrink gives back what the process has gathered while there was room for it,
// before the store fills that room.
func shrink(s Store) {
	if s.HeapUsed()-s.HistoryUsed() < negligible { // otherwise step sees to the heap
		releaseHeap()
	}
	unmapProgram()
}

func releaseHeap() {
	runtime.GC() // pooled buffers outlast one collection
	debug.FreeOSMemory()
}

// clientsReceded reports whether clients have left buffers behind that are worth
// a collection. An idle server would otherwise keep them for minutes.
func (p *pacer) clientsReceded(peak int64) bool {
	if p.clients = max(p.clients, peak); p.clients-peak < minBuffers+p.objects/garbageShare {
		return false
	}
	p.clients = peak
	return true
}

// step updates the charge for waste and the percentage, and reports whether to
// collect and give memory back now.
func (p *pacer) step(heap heapState) (release bool) {
	limit := p.store.Limit()
	allowance := limit/garbageShare + minGarbage
	history := p.store.HistoryUsed()
	p.objects = p.store.HeapUsed() - history - p.waste

	var waste int64
	room := max(limit-p.store.ArenaResident()-history, 0) + (heap.live-history)*basePercent/100
	if p.objects >= negligible {
		// Gaps that garbage leaves are soon refilled, and are within its allowance.
		// The cap keeps other users of the heap from evicting much.
		waste = min(max(heap.waste-allowance/2, 0), p.objects/3)
		room = max(limit-p.store.ArenaResident()-waste-heap.live, 0) + allowance
		release = heap.free > room+allowance/2
	}
	percent := int(min(max(100*room/max(heap.live, 1), minPercent), maxPercent))
	p.store.ChargeHeap(waste - p.waste)
	p.waste = waste
	// Each change stops the world, so small ones are not worth making.
	if percent < p.percent*7/8 || percent > p.percent*5/4 || percent == maxPercent {
		p.percent = percent
	}

	// What deleted collections leave would otherwise stay resident until the
	// heap next fills, while the arena grows into the room that they made.
	if p.peak = max(p.peak, p.objects); release || p.peak-p.objects > allowance {
		p.peak = p.objects
		return true
	}
	return false
}
