package wire

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"time"

	"github.com/tandemcache/tandem/store/engine"
)

const (
	latencyUnit    = 256 * time.Nanosecond
	latencyBuckets = 100 // four to each doubling, up to 17 s
	// timedTurns is how many turns of a busy worker one timed turn stands for.
	timedTurns = 16
)

// Latencies counts requests by the length of the turn that ran them, from
// before their bytes were read until their replies were written.
type Latencies struct {
	Counts [latencyBuckets]uint64
	Sum    time.Duration
}

func latencyBucket(d time.Duration) int {
	units := uint64(d / latencyUnit)
	shift := max(bits.Len64(units)-3, 0)
	return min(4*shift+int(units>>shift), latencyBuckets-1)
}

// LatencyBound returns the time that the requests in a bucket stayed under.
func LatencyBound(bucket int) time.Duration {
	shift := max(bucket/4-1, 0)
	return latencyUnit * time.Duration(bucket-4*shift+1) << shift
}

// Quantile returns a time that a share q of the requests stayed under, too high
// by at most a bucket's width, or zero if there were none.
func (l *Latencies) Quantile(q float64) time.Duration {
	var total uint64
	for _, n := range l.Counts {
		total += n
	}
	wanted := uint64(math.Ceil(q * float64(total)))
	for bucket, n := range l.Counts {
		if n > 0 && n >= wanted {
			return LatencyBound(bucket)
		}
		wanted -= n
	}
	return 0
}

// Latencies sums the workers' counts since the start.
func (h *Hub) Latencies() Latencies {
	var l Latencies
	for _, w := range h.Workers() {
		for i := range l.Counts {
			l.Counts[i] += w.stopwatch.counts[i].Load()
		}
		l.Sum += time.Duration(w.stopwatch.sum.Load())
	}
	return l
}

// stopwatch times the first turn of each millisecond, so that light traffic is
// measured whole, and a random sample of the rest.
type stopwatch struct {
	millisecond engine.Time
	weight      uint64 // of the turn in progress; 0 if it is not timed
	started     time.Time
	commands    uint64 // that its connection had run by then

	counts [latencyBuckets]Counter
	sum    Counter
}

func (s *stopwatch) start(c *Conn) {
	switch now := c.Worker.Tx.Now(); {
	case now != s.millisecond:
		s.millisecond, s.weight = now, 1
	case rand.Uint32()%timedTurns == 0:
		s.weight = timedTurns
	default:
		s.weight = 0
		return
	}
	s.started, s.commands = time.Now(), c.Commands.total
}

func (s *stopwatch) stop(c *Conn) {
	if s.weight != 0 {
		took, requests := time.Since(s.started), s.weight*(c.Commands.total-s.commands)
		s.counts[latencyBucket(took)].Add(requests)
		s.sum.Add(requests * uint64(took))
	}
}
