package engine

// CAS tokens come from one counter that never falls behind the clock, so a
// later run starts above every token of an earlier one even after a crash.
// Tokens stay below 2^53, which JavaScript clients need, until the year 2043.
const (
	casEpoch     Time = 1767225600000 // the start of 2026
	casPerMillis      = 1 << 14
	casLease          = 1 << 10
)

func (e *Engine) nextCAS(sh *shard, now Time) uint64 {
	if sh.cas == sh.casEnd || sh.cas < e.casFloor.Load() {
		sh.cas = e.leaseCAS(now)
		sh.casEnd = sh.cas + casLease
	}
	sh.cas++
	return sh.cas
}

func (e *Engine) leaseCAS(now Time) uint64 {
	floor := max(uint64(max(now-casEpoch, 0))*casPerMillis, e.casFloor.Load())
	for {
		next := e.casNext.Load()
		start := max(next, floor)
		if e.casNext.CompareAndSwap(next, start+casLease) {
			return start
		}
	}
}

// CASCeiling is at least as large as every token issued so far.
func (e *Engine) CASCeiling() uint64 { return max(e.casNext.Load(), e.casFloor.Load()) }

// RaiseCAS makes every later token larger than floor. Call it with the
// CASCeiling of an engine whose items this one takes over.
func (e *Engine) RaiseCAS(floor uint64) {
	for {
		old := e.casFloor.Load()
		if floor <= old || e.casFloor.CompareAndSwap(old, floor) {
			return
		}
	}
}
