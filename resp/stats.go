package resp

import (
	"strings"
	"sync"
	"time"

	"github.com/tandemcache/tandem/internal/wire"
)

// commandStats counts one worker's calls of one command.
type commandStats struct {
	calls, failed, rejected, nanoseconds wire.Counter
	untimed                              int // calls since the last timed one
}

// Reading the clock twice costs a third of a GET, so a small, fast command is
// timed only once in timingStride calls, unless even those could count as slow.
const (
	timingStride = 64
	smallRequest = 16 << 10
	fastMicros   = 1000
)

// timingWeight returns how many calls the timing of this one is to stand for.
func (c *conn) timingWeight(r *request, stats *commandStats) int {
	if r.command.flags&(fast|quick) == 0 || r.size > smallRequest || uint64(c.server.slowMicros.Load()) < fastMicros {
		return 1
	}
	if stats.untimed++; stats.untimed < timingStride {
		return 0
	}
	stats.untimed = 0
	return timingStride
}

func (c *conn) timed(r *request, took time.Duration, weight int) {
	c.loop.stats[r.command.index].nanoseconds.Add(uint64(took) * uint64(weight))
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
