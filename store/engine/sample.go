package engine

import (
	"math"
	"math/rand/v2"
)

// AccessKind is what was done to a sampled key.
type AccessKind uint8

// The kinds of access.
const (
	AccessRead AccessKind = iota
	AccessWrite
	AccessDelete
	AccessTouch // a change of deadline or other attributes
	AccessFlush // of a whole database, which is always reported
)

// Access is one sampled Get, write of a value, SetAttrs or Delete.
type Access struct {
	Kind     AccessKind
	DB       int
	Key      Key   // its name is valid only during the call
	Size     int64 // of the item read or written; 0 for a miss or a delete
	Deadline Time
	Now      Time
	// ByHash and ByCount say which rule picked it. Both may be set.
	ByHash, ByCount bool
}

// Sampler receives a sample of accesses, for monitoring.
type Sampler struct {
	// Threshold picks every access to keys whose SampleRank is below it.
	Threshold uint64
	// Interval, unless zero, picks on average one access in so many, to any key.
	Interval uint32
	// Record is called with the key's shard locked, from many goroutines.
	Record func(Access)
}

// SampleRank is spread evenly over all of uint64, whatever the key's shard.
func (k Key) SampleRank() uint64 { return k.hash * 0x9e3779b97f4a7c15 }

// SetSampler installs s, which must not change afterwards, or with nil removes
// it. The caller must hold no lock.
func (e *Engine) SetSampler(s *Sampler) {
	for i := range e.shards {
		sh := &e.shards[i]
		sh.mu.Lock()
		sh.sampler = s
		sh.mu.Unlock()
	}
}

func (tx *Tx) picks(s *Sampler, k Key) bool {
	tx.countdown--
	return tx.countdown <= 0 || k.SampleRank() < s.Threshold
}

func (tx *Tx) sample(s *Sampler, k Key, kind AccessKind, it Item) {
	a := Access{Kind: kind, DB: tx.DB(), Key: k, Now: tx.now, ByHash: k.SampleRank() < s.Threshold}
	if tx.countdown <= 0 {
		a.ByCount = s.Interval != 0
		tx.countdown = math.MaxInt32
		if a.ByCount {
			// A fixed stride would keep hitting the same step of a client's loop.
			tx.countdown = 1 + rand.Int64N(2*int64(s.Interval)-1)
		}
	}
	if it.r != nil {
		a.Size, a.Deadline = it.Size(), it.Deadline()
	}
	if a.ByHash || a.ByCount {
		s.Record(a)
	}
}
