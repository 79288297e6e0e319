package latency

import (
	"math/bits"
	"sync/atomic"
	"time"
)

// Each doubling of the duration has four buckets, up to about nine minutes.
const (
	fineBits = 2
	buckets  = 38 << fineBits
)

// Histogram counts durations, to within a quarter of their value.
type Histogram struct{ counts [buckets]atomic.Uint64 }

// Add counts a duration so many times.
func (h *Histogram) Add(took time.Duration, times uint64) {
	n := uint64(max(took, 0))
	shift := max(bits.Len64(n)-fineBits-1, 0)
	h.counts[min(shift<<fineBits+int(n>>shift), buckets-1)].Add(times)
}

// ceiling is the longest duration in a bucket.
func ceiling(bucket int) time.Duration {
	shift := max(bucket>>fineBits-1, 0)
	return time.Duration(bucket-shift<<fineBits+1)<<shift - 1
}

// Merge adds the counts of other.
func (h *Histogram) Merge(other *Histogram) {
	for i := range h.counts {
		h.counts[i].Add(other.counts[i].Load())
	}
}

// Within counts the durations that are known to be no longer than limit.
func (h *Histogram) Within(limit time.Duration) (count uint64) {
	for i := 0; i < buckets && ceiling(i) <= limit; i++ {
		count += h.counts[i].Load()
	}
	return count
}

// Total counts all durations.
func (h *Histogram) Total() uint64 { return h.Within(ceiling(buckets - 1)) }

// Percentile returns a duration that so many percent did not exceed.
func (h *Histogram) Percentile(percent float64) time.Duration {
	wanted := float64(h.Total()) * percent / 100
	var seen uint64
	for i := range h.counts {
		if seen += h.counts[i].Load(); seen > 0 && float64(seen) >= wanted {
			return ceiling(i)
		}
	}
	return 0
}
