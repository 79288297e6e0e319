// Package curve predicts the hit ratio that a cache would have with another
// memory limit.
//
// It follows every access to a share of the keys, chosen by hash, through models
// of the eviction policy that are scaled down by the same share. Reuse distances
// would describe only LRU. The share falls as needed to bound memory and time.
//
// A prediction is the real number of misses, plus the difference between the
// model of that size and the model of the real size. Whatever a model gets wrong
// at every size, such as a very hot key that is not in the sample, cancels out.
package curve

import (
	"math"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/tandemcache/tandem/store/engine"
)

// Sizes is the number of limits modelled: half the real one, then each twice the last.
const Sizes = 4

const (
	realSize = 1 // the index of the model that has the real limit

	// A sampled access takes about 100 ns, so these allow 0.4% of the cores, after a first burst.
	accessesPerCoreSecond = 40_000
	burst                 = 400_000

	// Predictions cover the last hour, in steps of a minute.
	ticksPerPeriod = 60
	periods        = 60
)

func factor(size int) float64 { return math.Exp2(float64(size - realSize)) }

// Curve is safe for concurrent use.
type Curve struct {
	threshold atomic.Uint64

	mu        sync.Mutex
	table     *table
	models    [Sizes]model
	limit     int64
	itemBytes float64 // how much of the limit items can have
	allowance int     // accesses left before the share must fall
	ticks     int
	tallies   [periods]tally
}

// tally counts one period's reads, scaled up to all keys.
type tally struct {
	reads, misses float64
	modelMisses   [Sizes]float64
}

// New returns a curve for a cache with the given limit, in bytes.
func New(limit int64) *Curve {
	c := &Curve{table: new(table), allowance: burst}
	for i := range c.models {
		c.models[i] = model{index: i, table: c.table}
	}
	c.threshold.Store(math.MaxUint64)
	c.Tick(Second{Limit: limit})
	return c
}

// Threshold is the sample rank below which Record wants every access.
func (c *Curve) Threshold() uint64 { return c.threshold.Load() }

func (c *Curve) share() float64 { return float64(c.Threshold()) / math.MaxUint64 }

func (c *Curve) tally() *tally { return &c.tallies[c.ticks/ticksPerPeriod%periods] }

// Record takes one access.
func (c *Curve) Record(a engine.Access) {
	rank := a.Key.SampleRank()
	if rank >= c.Threshold() && a.Kind != engine.AccessFlush {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if a.Kind == engine.AccessFlush {
		c.dropAll(func(k *key) bool { return int(k.db) == a.DB })
		return
	}
	if c.allowance--; c.allowance < 0 {
		c.allowance = accessesPerCoreSecond / 10
		c.narrow()
	}
	for c.table.count == maxKeys {
		c.narrow()
	}
	if rank >= c.Threshold() {
		return
	}

	h := c.table.find(rank, uint8(a.DB))
	if h != 0 && (a.Kind == engine.AccessDelete || a.Size == 0 && c.table.keys[h].deadline.Passed(a.Now)) {
		c.drop(h)
		h = 0
	}
	switch {
	case a.Size != 0:
		c.present(h, a)
	case a.Kind == engine.AccessRead:
		c.missing(h)
	}
}

// missing follows a read that really missed. A model that also lacks the key
// gets it when the client stores it.
func (c *Curve) missing(h handle) {
	for i := range c.models {
		if m := &c.models[i]; h != 0 && m.holds(h) {
			m.use(h)
		} else {
			c.tally().modelMisses[i] += 1 / c.share()
		}
	}
	if h != 0 {
		c.table.keys[h].missed = true
	}
}

// present follows an access that found or left an item.
func (c *Curve) present(h handle, a engine.Access) {
	size := uint32(min(a.Size, math.MaxUint32))
	stranger := h == 0
	if stranger {
		h = c.table.add(key{rank: a.Key.SampleRank(), db: uint8(a.DB), size: size})
	}
	k := &c.table.keys[h]
	// A cache that still had the key would not have been sent its refill.
	counts := a.Kind == engine.AccessRead || a.Kind == engine.AccessWrite && !k.missed
	growth := int64(size) - int64(k.size)
	k.size, k.deadline, k.missed = size, a.Deadline, false
	for i := range c.models {
		m := &c.models[i]
		m.queues[k.in[i].queue].bytes += growth
		if m.holds(h) {
			if counts {
				m.use(h)
			}
			continue
		}
		// Its client would miss and store the key. But a stranger that the real
		// cache has is from before the sample, and a larger one would have it too.
		if a.Kind == engine.AccessRead && (!stranger || i < realSize) {
			c.tally().modelMisses[i] += 1 / c.share()
		}
		m.admit(h)
	}
	for i := range c.models {
		c.models[i].evict()
	}
}

func (c *Curve) drop(h handle) {
	for i := range c.models {
		c.models[i].move(h, absent, 0)
	}
	c.table.remove(h)
}

func (c *Curve) dropAll(unwanted func(*key) bool) {
	for h := handle(1); h <= c.table.highest; h++ {
		if k := &c.table.keys[h]; k.inUse() && unwanted(k) {
			c.drop(h)
		}
	}
}

// narrow takes an eighth of the keys out of the sample.
func (c *Curve) narrow() {
	threshold := c.Threshold() - c.Threshold()/8
	c.threshold.Store(threshold)
	c.dropAll(func(k *key) bool { return k.rank >= threshold })
	c.resize()
}

func (c *Curve) resize() {
	for i := range c.models {
		c.models[i].capacity = int64(c.itemBytes * factor(i) * c.share())
		c.models[i].evict()
	}
}

// Second is what the real cache did since the last Tick, and how it stands.
type Second struct {
	Now                    engine.Time
	Hits, Misses           uint64
	Limit, Used, ItemBytes int64
}

// Tick is to be called once a second.
func (c *Curve) Tick(s Second) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tally().reads += float64(s.Hits + s.Misses)
	c.tally().misses += float64(s.Misses)
	if s.Limit != c.limit {
		c.limit, c.tallies = s.Limit, [periods]tally{}
	}
	if c.ticks++; c.ticks%ticksPerPeriod == 0 {
		*c.tally() = tally{}
		// The traffic or the keys that narrowed the sample may be long gone.
		if c.table.count < maxKeys/4 && c.allowance > burst/2 {
			c.threshold.Add(min(c.Threshold()/2, math.MaxUint64-c.Threshold()))
		}
	}
	c.allowance = min(c.allowance+accessesPerCoreSecond*runtime.GOMAXPROCS(0), burst)
	c.dropAll(func(k *key) bool { return k.deadline.Passed(s.Now) })

	usable := 0.9 // until the cache is full enough to show what index and garbage take
	if s.Used > s.Limit*3/4 {
		usable = float64(s.ItemBytes) / float64(s.Used)
	}
	c.itemBytes = usable * float64(s.Limit)
	c.resize()
}

// Prediction is the hit ratio to expect with one limit.
type Prediction struct {
	Factor   float64 // of the real limit
	Limit    int64
	HitRatio float64
}

// Predict returns what the last hour's reads would have met at each size,
// smallest first, or nothing if there were too few of them to tell.
func (c *Curve) Predict() []Prediction {
	const fewestReads = 1000
	c.mu.Lock()
	defer c.mu.Unlock()
	var reads float64
	var misses [Sizes]float64
	for _, t := range c.tallies {
		reads += t.reads
		for i := range misses {
			misses[i] += t.misses + t.modelMisses[i] - t.modelMisses[realSize]
		}
	}
	if reads < fewestReads {
		return nil
	}
	// Sampling noise must not suggest that less memory would be better.
	misses[0] = max(misses[0], misses[realSize])
	predictions := make([]Prediction, Sizes)
	for i := range predictions {
		misses[i] = min(misses[i], misses[max(i-1, 0)])
		predictions[i] = Prediction{factor(i), int64(factor(i) * float64(c.limit)), min(max(1-misses[i]/reads, 0), 1)}
	}
	return predictions
}
