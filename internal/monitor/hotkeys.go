package monitor

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tandemcache/tandem/store/engine"
)

const (
	// Light traffic is counted whole. Past busySamples in a second, one sample
	// stands for busyInterval accesses, and then for fewer as traffic ebbs.
	busySamples  = 2000
	busyInterval = 256
	// hotKeyFade is what is left of a count after a second: it halves in 14.
	hotKeyFade = 0.95

	hotKeySets = 64
	hotKeyWays = 4
)

// hotKeys finds the most used keys in fixed memory. Each key competes for a
// place in one small set, where a newcomer wears down the weakest count and
// takes the place when that reaches zero (Misra and Gries). A key's count is
// therefore never overstated, and a sample of a cold key touches one cache line.
type hotKeys struct {
	interval atomic.Uint32 // that the sampler should have

	mu      sync.Mutex
	samples int // in this second
	sets    [hotKeySets][hotKeyWays]candidate
	names   [hotKeySets][hotKeyWays]keyName
	// seconds fades as the counts do, so that their quotient is a rate.
	seconds float32
}

type candidate struct {
	hash   uint64
	count  float32
	weight uint16 // of its last sample
	db     uint8
}

type keyName struct {
	length int
	start  [maxNameLen + 1]byte // one more, to tell that it was cut
}

// record takes a sample that stands for weight accesses.
func (h *hotKeys) record(a engine.Access, weight uint16) {
	hash, db := a.Key.Hash(), uint8(a.DB)
	index := hash >> 32 % hotKeySets
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.samples++; h.samples == busySamples {
		h.interval.Store(busyInterval)
	}
	set, weakest := &h.sets[index], 0
	for i := range set {
		if set[i].hash == hash && set[i].db == db {
			set[i].count, set[i].weight = set[i].count+float32(weight), weight
			return
		}
		if set[i].count < set[weakest].count {
			weakest = i
		}
	}
	if set[weakest].count -= float32(weight); set[weakest].count <= 0 {
		set[weakest] = candidate{hash: hash, count: float32(weight), weight: weight, db: db}
		name := &h.names[index][weakest]
		name.length = copy(name.start[:], a.Key.Name)
	}
}

// tick is called once a second.
func (h *hotKeys) tick() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.samples < busySamples/4 {
		h.interval.Store(max(h.interval.Load()/2, 1))
	}
	h.samples = 0
	h.seconds = (h.seconds + 1) * hotKeyFade
	for i := range h.sets {
		for j := range h.sets[i] {
			h.sets[i][j].count *= hotKeyFade
		}
	}
}

func (h *hotKeys) top() []HotKey {
	const chance = 2.5 // so few samples say nothing
	h.mu.Lock()
	defer h.mu.Unlock()
	var keys []HotKey
	for i := range h.sets {
		for j, c := range h.sets[i] {
			if name := &h.names[i][j]; c.count > chance*float32(c.weight) {
				rate := float64(c.count / max(h.seconds, 1))
				keys = append(keys, HotKey{Name: Printable(shorten(string(name.start[:name.length]))), DB: int(c.db), PerSecond: rate})
			}
		}
	}
	slices.SortFunc(keys, func(a, b HotKey) int { return cmp.Compare(b.PerSecond, a.PerSecond) })
	return keys[:min(len(keys), listLen)]
}
