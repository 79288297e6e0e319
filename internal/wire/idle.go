package wire

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tandemcache/tandem/internal/settings"
)

// A Reaper closes connections that have been silent for its timeout. It has no
// timer while that is 0, as it is at first and must be again before the server stops.
type Reaper struct {
	Hub *Hub
	// Candidates returns the connections whose silence means that they are idle.
	Candidates func() []*Conn
	// Closed counts the connections that it has closed.
	Closed atomic.Uint64

	mu      sync.Mutex
	seconds int64
	timer   *time.Timer
}

// Setting returns the timeout as a setting.
func (r *Reaper) Setting(name string) settings.Setting {
	return settings.Int(name, 0, math.MaxInt32, r.Timeout, r.SetTimeout)
}

// Timeout returns the timeout in seconds.
func (r *Reaper) Timeout() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.seconds
}

// SetTimeout changes the timeout.
func (r *Reaper) SetTimeout(seconds int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Hub.reapers.Add(min(seconds, 1) - min(r.seconds, 1))
	if r.seconds = seconds; r.timer != nil {
		r.timer.Stop()
	}
	if seconds > 0 {
		r.timer = time.AfterFunc(time.Second, r.Sweep)
	}
}

// Sweep closes the idle connections. The timer calls it every second.
func (r *Reaper) Sweep() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seconds == 0 {
		return
	}
	for _, c := range r.Candidates() {
		// Activity is noted only once a second.
		if silence := r.Hub.Engine.Timeline().Now() - c.Active(); int64(silence)/1000 > r.seconds && c.Kill() {
			r.Closed.Add(1)
		}
	}
	r.timer.Reset(time.Second)
}
