package expiry

import (
	"math"
	"sync/atomic"
	"time"
)

// Time is a moment on a Timeline, in milliseconds. It equals Unix time until
// the wall clock is set. As a deadline, zero means never.
type Time int64

// Never is the deadline of something that does not expire.
const Never Time = 0

// Add returns the moment ms after t. It saturates, and is never Never.
func (t Time) Add(ms int64) Time {
	sum := t + Time(ms)
	if ms > 0 && sum < t {
		return math.MaxInt64
	}
	return max(sum, 1)
}

// Passed reports whether the deadline t has been reached at now.
func (t Time) Passed(now Time) bool { return t != Never && t <= now }

// Sooner returns the deadline that comes first.
func Sooner(a, b Time) Time {
	if a == Never || b != Never && b < a {
		return b
	}
	return a
}

// skewTolerance is the smallest step of the wall clock that a Timeline follows.
// The two clocks are not read at one instant, and following that jitter would
// make an absolute deadline read back a millisecond off.
const skewTolerance = 100

// Timeline measures deadlines by elapsed time, so that setting the wall clock
// leaves relative lifetimes alone. It is safe for concurrent use.
type Timeline struct {
	clock  Clock
	origin time.Duration // Unix time at which the clock's Elapsed was zero
	skew   atomic.Int64  // wall time less timeline time, in milliseconds
}

// NewTimeline starts a timeline at the clock's wall time.
func NewTimeline(clock Clock) *Timeline {
	return &Timeline{clock: clock, origin: time.Duration(clock.Wall().UnixNano()) - clock.Elapsed()}
}

// Now returns the present moment.
func (l *Timeline) Now() Time {
	return Time((l.origin + l.clock.Elapsed()) / time.Millisecond)
}

// Wall reads the calendar clock.
func (l *Timeline) Wall() time.Time { return l.clock.Wall() }

// Sync notices a change of the wall clock. Conversions use what it last saw.
func (l *Timeline) Sync() {
	before, wall, after := l.Now(), l.clock.Wall().UnixMilli(), l.Now()
	if after-before > skewTolerance/2 {
		return // descheduled between the readings
	}
	skew := wall - int64(after)
	if step := skew - l.skew.Load(); step > skewTolerance || step < -skewTolerance {
		l.skew.Store(skew)
	}
}

// FromUnixMilli converts a calendar time. The result is never Never.
func (l *Timeline) FromUnixMilli(ms int64) Time { return Time(max(ms, 1)).Add(-l.skew.Load()) }

// UnixMilli converts t to calendar time.
func (l *Timeline) UnixMilli(t Time) int64 { return int64(t.Add(l.skew.Load())) }
