package engine

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

// Each of these defeats either LRU or LFU. About 4,000 items fit.
func TestThePolicyFollowsTheTraffic(t *testing.T) {
	const requests = 120_000
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		name      string
		key       func(i int) int
		maxMisses float64 // beyond each key's first
	}{
		{"a loop over more keys than fit", func(i int) int { return i % 5000 }, 0.55},
		{"the latest keys", func(i int) int { return i/2 - int(random.ExpFloat64()*1500) }, 0.07},
		{"a working set that moves", func(i int) int { return i/30_000<<20 + int(random.ExpFloat64()*1200) }, 0.06},
	} {
		f := newFixture(t, Options{Limit: 4 << 20})
		value, seen, misses := make([]byte, 1000), map[int]bool{}, 0
		for i := range requests {
			key := c.key(i)
			if name := strconv.Itoa(key); !f.has(name) {
				f.set(name, value, Attrs{})
				misses++
			}
			seen[key] = true
		}
		if ratio := float64(misses-len(seen)) / requests; ratio > c.maxMisses {
			t.Errorf("%s: %.3f of the requests miss, want at most %.2f", c.name, ratio, c.maxMisses)
		} else {
			t.Logf("%s: %.3f", c.name, ratio)
		}
	}
}
