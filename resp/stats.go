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
	"github.com/tandemcache/tandem/internal/settings"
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

// chooseTiming must follow a change to the monitors or to slowMicros, under the
// monitors' lock. MONITOR shows the commands that are timed, and so costs the
// others nothing.
func (s *Server) chooseTiming() {
	s.timeAll.Store(s.monitors.conns.Load() != nil || uint64(s.slowMicros.Load()) < fastMicros)
}

func (s *Server) setSlowMicros(micros int64) {
	s.monitors.mu.Lock()
	defer s.monitors.mu.Unlock()
	s.slowMicros.Store(micros)
	s.chooseTiming()
}

// timingWeight returns how many calls the timing of this one is to stand for.
func (c *conn) timingWeight(r *request, stats *commandStats) int {
	calls := stats.calls.Load()
	switch {
	case r.command.flags&(fast|quick) == 0 || r.size+r.draft.Len() > smallRequest || calls < firstCalls || c.server.timeAll.Load():
		return 1
	case calls%timingStride == timingStride-1:
		return timingStride
	}
	return 0
}

func (c *conn) timed(r *request, took time.Duration, weight int) {
	if c.handedOver(r) {
		return
	}
	stats := &c.loop.stats[r.command.index]
	stats.nanoseconds.Add(uint64(took) * uint64(weight))
	if !c.server.noHistograms.Load() {
		histogram := stats.histogram.Load()
		if histogram == nil {
			histogram = new(latency.Histogram)
			stats.histogram.Store(histogram)
		}
		histogram.Add(took, uint64(weight))
	}
	c.showMonitors(r)
	if !c.wire.Waiting() || r.command.flags&blocks == 0 { // a blocked command is noted when it is served
		c.noteIfSlow(r, took)
	}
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
	percentiles := *s.percentiles.Load()
	if len(percentiles) == 0 || s.noHistograms.Load() {
		return
	}
	for _, cmd := range s.commands.all {
		if h := s.histogramOf(cmd); h != nil {
			var fields []string
			for _, percent := range percentiles {
				fields = append(fields, fmt.Sprintf("p%v=%.3f", percent, float64(h.Percentile(percent))/1000))
			}
			i.text("latency_percentiles_usec_"+cmd.name, strings.Join(fields, ","))
		}
	}
}

func (s *Server) percentilesSetting() settings.Setting {
	const most = 100
	s.percentiles.Store(&[]float64{50, 99, 99.9})
	return settings.Setting{
		Name: "latency-tracking-info-percentiles",
		Get:  func() string { return strings.Trim(fmt.Sprint(*s.percentiles.Load()), "[]") },
		Prepare: func(text string) (func(), error) {
			var list []float64
			for word := range strings.FieldsSeq(text) {
				switch percent, ok := parseScore([]byte(word)); {
				case !ok:
					return nil, replyError("Invalid latency-tracking-info-percentiles parameters")
				case percent < 0 || percent > 100:
					return nil, replyError("latency-tracking-info-percentiles parameters should sit between [0.0,100.0]")
				case len(list) == most:
					return nil, fmt.Errorf("there can be at most %d percentiles", most)
				default:
					list = append(list, percent)
				}
			}
			return func() { s.percentiles.Store(&list) }, nil
		},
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
