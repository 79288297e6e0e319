package resp

import (
	"math"
	"sync"
	"time"

	"github.com/tandemcache/tandem/internal/settings"
)

// idleReaper closes RESP connections that have been silent for the timeout
// setting. It has no timer while that is 0.
type idleReaper struct {
	mu      sync.Mutex
	seconds int64
	timer   *time.Timer
}

func (s *Server) timeoutSetting() settings.Setting {
	return settings.Int("timeout", 0, math.MaxInt32, func() int64 {
		s.idle.mu.Lock()
		defer s.idle.mu.Unlock()
		return s.idle.seconds
	}, s.setIdleTimeout)
}

func (s *Server) setIdleTimeout(seconds int64) {
	s.idle.mu.Lock()
	defer s.idle.mu.Unlock()
	if s.idle.seconds = seconds; s.idle.timer != nil {
		s.idle.timer.Stop()
	}
	if seconds > 0 {
		s.idle.timer = time.AfterFunc(time.Second, s.closeIdle)
	}
}

// closeIdle spares clients whose silence is their job: subscribers, monitors and waiters.
func (s *Server) closeIdle() {
	s.idle.mu.Lock()
	defer s.idle.mu.Unlock()
	if s.idle.seconds == 0 {
		return
	}
	now := s.engine.Timeline().Now()
	for _, v := range s.visitors() {
		// Activity is noted only once a second.
		if int64(now-v.conn.wire.Active())/1000 > s.idle.seconds && !v.waiting && !v.monitoring && !v.isSubscriber() {
			v.conn.wire.Kill()
		}
	}
	s.idle.timer.Reset(time.Second)
}
