package wire

import (
	"sync"
	"sync/atomic"
	"time"
)

// PauseLevel is which requests a pause holds back.
type PauseLevel int32

// Each level holds back what the ones before it do.
const (
	NotPaused PauseLevel = iota
	PauseWrites
	PauseAll
)

// pause holds back the requests of every port for a time.
type pause struct {
	level atomic.Int32

	mu    sync.Mutex
	until time.Time
	timer *time.Timer
}

// Paused returns the level in force.
func (h *Hub) Paused() PauseLevel { return PauseLevel(h.pause.level.Load()) }

// Pause starts a pause. It can make one that is in force stricter or longer,
// never the reverse.
func (h *Hub) Pause(level PauseLevel, length time.Duration) {
	p := &h.pause
	p.mu.Lock()
	defer p.mu.Unlock()
	p.level.Store(int32(max(level, h.Paused())))
	until := time.Now().Add(length)
	if !until.After(p.until) {
		return
	}
	if p.until = until; p.timer != nil {
		p.timer.Stop()
	}
	p.timer = time.AfterFunc(length, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.until.Equal(until) {
			h.endPause()
		}
	})
}

// Unpause ends any pause.
func (h *Hub) Unpause() {
	h.pause.mu.Lock()
	defer h.pause.mu.Unlock()
	h.endPause()
}

func (h *Hub) endPause() {
	p := &h.pause
	if p.timer == nil {
		return
	}
	p.timer.Stop()
	p.timer, p.until = nil, time.Time{}
	p.level.Store(int32(NotPaused))
	for _, c := range h.Conns() {
		if c.atPause.Swap(false) {
			c.Resume(nil)
		}
	}
}

// AwaitPause suspends c if a pause holds back its next request, which the handler
// must then leave unconsumed.
func (c *Conn) AwaitPause(writes bool) (suspended bool) {
	h := c.Worker.Hub
	h.pause.mu.Lock()
	defer h.pause.mu.Unlock()
	if level := h.Paused(); level == NotPaused || level == PauseWrites && !writes {
		return false
	}
	c.atPause.Store(true)
	c.Suspend()
	return true
}

// HeldByPause counts the connections that wait for a pause to end.
func (h *Hub) HeldByPause() (count int) {
	if h.Paused() == NotPaused {
		return 0
	}
	for _, c := range h.Conns() {
		if c.atPause.Load() {
			count++
		}
	}
	return count
}
