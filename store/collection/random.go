package collection

import (
	"iter"
	"math/rand/v2"
)

// Random returns an entry of a hash, set or sorted set that is not empty. All
// are equally likely.
func (c *Collection) Random() Entry {
	if c.table != nil {
		e, _ := c.table.random()
		return e
	}
	return c.At(rand.IntN(c.count))
}

// Sample yields n different entries, chosen at random, of a hash, set or sorted
// set that has at least as many.
func (c *Collection) Sample(n int) iter.Seq[Entry] {
	return func(yield func(Entry) bool) { c.sample(n, yield) }
}

func (c *Collection) sample(n int, yield func(Entry) bool) {
	if n <= 1 {
		if n == 1 {
			yield(c.Random())
		}
		return
	}
	// A draw costs about as much as walking past 16 entries.
	if c.table != nil && n < c.count/16 {
		for seen := make(map[int]bool, n); len(seen) < n; {
			e, place := c.table.random()
			if !seen[place] && !yield(e) {
				return
			}
			seen[place] = true
		}
		return
	}
	left := c.count
	for e := range c.All() {
		if rand.IntN(left) < n {
			if n--; !yield(e) || n == 0 {
				return
			}
		}
		left--
	}
}
