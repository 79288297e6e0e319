// Package expiry keeps time for the store: a replaceable clock, a timeline
// that the wall clock cannot move, and a hierarchical timing wheel over integer
// handles. It owns no goroutine and no lock.
package expiry

import (
	"sync/atomic"
	"time"
)

// Clock is a source of time. It must be safe for concurrent use.
type Clock interface {
	// Elapsed is the time since some fixed moment. It never decreases.
	Elapsed() time.Duration
	// Wall is the calendar time, which an operator may set at any moment.
	Wall() time.Time
}

// SystemClock returns the machine's clock.
func SystemClock() Clock { return systemClock{start: time.Now()} }

type systemClock struct{ start time.Time }

func (c systemClock) Elapsed() time.Duration { return time.Since(c.start) }
func (systemClock) Wall() time.Time          { return time.Now() }

// FakeClock is a Clock that moves only when told to.
type FakeClock struct {
	elapsed atomic.Int64
	origin  atomic.Int64 // Unix nanoseconds at which elapsed was zero
}

// NewFakeClock returns a stopped clock that shows wall.
func NewFakeClock(wall time.Time) *FakeClock {
	c := new(FakeClock)
	c.SetWall(wall)
	return c
}

// Elapsed is the sum of all advances.
func (c *FakeClock) Elapsed() time.Duration { return time.Duration(c.elapsed.Load()) }

// Wall is the calendar time that the clock shows.
func (c *FakeClock) Wall() time.Time { return time.Unix(0, c.origin.Load()+c.elapsed.Load()) }

// Advance lets d pass.
func (c *FakeClock) Advance(d time.Duration) { c.elapsed.Add(int64(d)) }

// SetWall changes the calendar time without letting any time pass.
func (c *FakeClock) SetWall(wall time.Time) { c.origin.Store(wall.UnixNano() - c.elapsed.Load()) }
