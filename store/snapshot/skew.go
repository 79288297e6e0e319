package snapshot

import (
	"github.com/tandemcache/tandem/store/collection"
	"github.com/tandemcache/tandem/store/engine"
)

// A skew is the milliseconds to add to turn one sort of time into another.
// Records hold Unix time, from which an engine's differs once the wall clock
// has been set.
type skew int64

// skewOf turns e's times into Unix time. Its negative turns them back.
func skewOf(e *engine.Engine) skew {
	const anyTime = 1 << 50
	return skew(e.Timeline().UnixMilli(anyTime) - anyTime)
}

func (s skew) move(deadline engine.Time) engine.Time {
	if deadline == engine.Never {
		return deadline
	}
	return deadline.Add(int64(s))
}

// shift moves the deadlines of the fields in a patch.
func (s skew) shift(kind engine.Kind, patch []byte) []byte {
	if s == 0 || kind != engine.KindHash {
		return patch
	}
	return collection.ShiftDeadlines(patch, int64(s))
}
