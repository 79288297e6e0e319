package resp

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tandemcache/tandem/internal/latency"
	"github.com/tandemcache/tandem/internal/wire"
)

// commandStats counts one worker's calls of one command.
type commandStats struct {
	calls, failed, rejected, nanoseconds wire.Counter
	histogram                            atomic.Pointer[latency.Histogram] // nil until the first call
}

// Reading the clock twice costs a third of a GET, so after its first calls a
// small, fast command is timed only once in timingStride, unless even those
// could count as slow.
const (
	timingStride = 64
	firstCalls   = 4 * timingStride
	smallRequest = 16 << 10
	fastMicros   = 1000
)

// timingWeight returns how many calls the timing of this one is to stand for.
func (c *conn) timingWeight(r *request, stats *commandStats) int {
	calls := stats.calls.Load()
	switch {
	case r.command.flags&(fast|quick) == 0 || r.size > smallRequest || calls < firstCalls || uint64(c.server.slowMicros.Load()) < fastMicros:
		return 1
	case calls%timingStride == timingStride-1:
		return timingStride
	}
	return 0
}

func (c *conn) timed(r *request, took time.Duration, weight int) {
	stats := &c.loop.stats[r.command.index]
	stats.nanoseconds.Add(uint64(took) * uint64(weight))
	histogram := stats.histogram.Load()
	if histogram == nil {
		histogram = new(latency.Histogram)
		stats.histogram.Store(histogram)
	}
	histogram.Add(took, uint64(weight))
	c.noteIfSlow(r, took)
}

func (l *loop) resetStats() {
	for i := range l.stats {
		stats := &l.stats[i]
		for _, counter := range []*wire.Counter{&stats.calls, &stats.failed, &stats.rejected, &stats.nanoseconds} {
			counter.Reset()
		}
		stats.histogram.Store(nil)
	}
	l.errors.mu.Lock()
	defer l.errors.mu.Unlock()
	l.errors.total, l.errors.byCode = 0, nil
}

func (s *Server) commandStatsInfo(i *info) {
	for _, cmd := range s.commands.all {
		var calls, failed, rejected, nanoseconds uint64
		s.eachLoop(func(l *loop) {
			stats := &l.stats[cmd.index]
			calls += stats.calls.Load()
			failed += stats.failed.Load()
			rejected += stats.rejected.Load()
			nanoseconds += stats.nanoseconds.Load()
		})
		if calls+rejected > 0 {
			i.text("cmdstat_"+cmd.name, fmt.Sprintf("calls=%d,usec=%d,usec_per_call=%.2f,rejected_calls=%d,failed_calls=%d",
				calls, nanoseconds/1000, float64(nanoseconds)/1000/float64(max(calls, 1)), rejected, failed))
		}
	}
}

// histogramOf sums a command's timings over the workers. It is nil if there are none.
func (s *Server) histogramOf(cmd *command) (sum *latency.Histogram) {
	s.eachLoop(func(l *loop) {
		if part := l.stats[cmd.index].histogram.Load(); part != nil {
			if sum == nil {
				sum = new(latency.Histogram)
			}
			sum.Merge(part)
		}
	})
	return sum
}

func (s *Server) latencyStatsInfo(i *info) {
	for _, cmd := range s.commands.all {
		if h := s.histogramOf(cmd); h != nil {
			micros := func(percent float64) float64 { return float64(h.Percentile(percent)) / 1000 }
			i.text("latency_percentiles_usec_"+cmd.name, fmt.Sprintf("p50=%.3f,p99=%.3f,p99.9=%.3f", micros(50), micros(99), micros(99.9)))
		}
	}
}

// errorCounts counts one worker's error replies by their first word.
type errorCounts struct {
	mu     sync.Mutex
	total  uint64
	byCode map[string]uint64
}

// Scripts can make up codes, so only so many are told apart.
const (
	maxErrorCodes      = 128
	maxErrorCodeLength = 32
)

func (e *errorCounts) add(message string) {
	code, _, _ := strings.Cut(message, " ")
	if len(code) > maxErrorCodeLength {
		code = "ERR"
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.total++
	if e.byCode == nil {
		e.byCode = make(map[string]uint64)
	}
	if _, known := e.byCode[code]; known || len(e.byCode) < maxErrorCodes {
		e.byCode[strings.Clone(code)]++
	}
}

func (s *Server) errorTotals() (total uint64, byCode map[string]uint64) {
	byCode = map[string]uint64{}
	s.eachLoop(func(l *loop) {
		l.errors.mu.Lock()
		defer l.errors.mu.Unlock()
		total += l.errors.total
		for code, count := range l.errors.byCode {
			byCode[code] += count
		}
	})
	return total, byCode
}

func (s *Server) errorStatsInfo(i *info) {
	_, byCode := s.errorTotals()
	for _, code := range slices.Sorted(maps.Keys(byCode)) {
		// A script's code must not be able to end the field's name or line.
		name := strings.Map(func(r rune) rune {
			if r <= ' ' || r > '~' || r == ':' || r == '#' {
				return '_'
			}
			return r
		}, code)
		i.text("errorstat_"+name, fmt.Sprintf("count=%d", byCode[code]))
	}
}
