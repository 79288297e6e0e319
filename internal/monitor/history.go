package monitor

import (
	"slices"

	"github.com/tandemcache/tandem/internal/wire"
)

const (
	finePoints   = 300 // of a second
	coarsePoints = 360
	coarseTicks  = 10
)

// history holds five minutes by the second and an hour by tens of seconds.
type history struct {
	last, lastCoarse reading
	fine, coarse     []Point
	ticks            int
}

func (h *history) begin(r reading) {
	h.last, h.lastCoarse, h.fine = r, r, []Point{r.since(&r)}
}

func (h *history) add(r reading) {
	h.fine, h.last = slide(h.fine, r.since(&h.last), finePoints), r
	if h.ticks++; h.ticks%coarseTicks == 0 {
		h.coarse, h.lastCoarse = slide(h.coarse, r.since(&h.lastCoarse), coarsePoints), r
	}
}

func slide(points []Point, next Point, most int) []Point {
	if len(points) == most {
		points = slices.Delete(points, 0, 1)
	}
	return append(points, next)
}

func (h *history) latest() Point { return h.fine[len(h.fine)-1] }

// span returns the points of the last "hour" or few "minutes", and none for any other name.
func (h *history) span(name string) []Point {
	switch {
	case name == "hour" && h.ticks >= finePoints:
		return slices.Clone(h.coarse)
	case name == "hour" || name == "minutes":
		return slices.Clone(h.fine)
	}
	return nil
}

// growth is how far a counter has risen, allowing for a reset in between.
func growth(before, after uint64) uint64 {
	if after < before {
		return after
	}
	return after - before
}

func (r *reading) readsSince(before *reading) (hits, misses uint64) {
	for p, t := range r.traffic {
		hits += growth(before.traffic[p].Hits, t.Hits)
		misses += growth(before.traffic[p].Misses, t.Misses)
	}
	return hits, misses
}

// since describes the interval between two readings.
func (r *reading) since(before *reading) Point {
	seconds := float32(max(r.now-before.now, 1)) / 1000
	rate := func(before, after uint64) float32 { return float32(growth(before, after)) / seconds }
	latencies := r.latencies
	for i, n := range before.latencies.Counts {
		latencies.Counts[i] -= n
	}
	micros := func(q float64) float32 { return float32(latencies.Quantile(q).Seconds() * 1e6) }
	hits, misses := r.readsSince(before)
	point := Point{
		Time: r.unixMilli / 1000, Used: r.store.Used, Limit: r.store.Limit,
		Hits: rate(0, hits), Misses: rate(0, misses),
		Evicted: rate(before.store.Evicted, r.store.Evicted), Expired: rate(before.store.Expired, r.store.Expired),
		RESP:         rate(before.traffic[wire.RESP].Commands, r.traffic[wire.RESP].Commands),
		Memcache:     rate(before.traffic[wire.Memcache].Commands, r.traffic[wire.Memcache].Commands),
		UpstreamHits: rate(before.upstream.Hits, r.upstream.Hits), UpstreamMisses: rate(before.upstream.Misses, r.upstream.Misses),
		P50: micros(0.5), P99: micros(0.99), P999: micros(0.999),
	}
	for p, t := range r.traffic {
		point.Read += rate(before.traffic[p].BytesRead, t.BytesRead)
		point.Written += rate(before.traffic[p].BytesWritten, t.BytesWritten)
	}
	return point
}
