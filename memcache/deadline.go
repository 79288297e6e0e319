package memcache

import (
	"math"

	"github.com/tandemcache/tandem/store/engine"
)

const (
	// longestTTL is the largest exptime that is a duration, not a Unix time.
	longestTTL = 30 * 24 * 60 * 60
	// latestDate, the end of 9999, keeps arithmetic on deadlines in range.
	latestDate = 253402300799
	// longAgo has passed whichever worker's clock it is compared with.
	longAgo engine.Time = 1
)

// deadline converts an exptime as a client sends it.
func (s *session) deadline(exptime int64) engine.Time {
	switch {
	case exptime == 0:
		return engine.Never
	case exptime < 0 || exptime == math.MaxUint32: // -1 from a client that sends it unsigned
		return longAgo
	case exptime <= longestTTL:
		return s.tx.Now() + engine.Time(exptime*1000)
	}
	return s.tx.Engine().Timeline().FromUnixMilli(min(exptime, latestDate) * 1000)
}

// secondsLeft rounds up, so that a live item never shows 0. It is -1 for Never.
func (s *session) secondsLeft(deadline engine.Time) int64 {
	if deadline == engine.Never {
		return -1
	}
	if deadline <= s.tx.Now() {
		return 0
	}
	return int64(deadline-s.tx.Now()-1)/1000 + 1
}

func (s *session) unixSeconds(t engine.Time) int64 {
	return s.tx.Engine().Timeline().UnixMilli(t) / 1000
}
