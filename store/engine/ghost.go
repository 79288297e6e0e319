package engine

import (
	"math/bits"

	"github.com/tandemcache/tandem/internal/eviction"
)

// ghost remembers the merit of keys that were evicted lately, in 16 bits each:
// a fingerprint, then the merit. A word is a FIFO of four.
//
// Where that is a noticeable share of the items themselves, it starts sparse,
// with only a sample of the keys, and fills out once keys are seen to return.
type ghost struct {
	words           []uint64
	sparse          bool
	cheap           bool // it is full because items are large, not because keys return
	added, returned int  // since the last decision
}

const (
	ghostsPerWord = 4
	ghostWordSize = 8
	sparseShare   = 16
	eachGhost     = 0x0001000100010001
	// chanceReturns is how many fingerprints may match by chance in a small sample.
	chanceReturns = 8
	// cheapGhostItem is the item size from which a full ghost costs under 0.5%.
	cheapGhostItem = 1 << 10
)

// slot returns the word for a hash, or nil if the ghost does not keep that key.
func (g *ghost) slot(hash uint64) (word *uint64, fingerprint uint64) {
	if len(g.words) == 0 || g.sparse && hash>>25%sparseShare != 0 {
		return nil, 0
	}
	return &g.words[positionOf(hash)*uint64(len(g.words))>>32], max(hash>>8&0xffff>>eviction.MeritBits, 1) << eviction.MeritBits
}

// add reports whether the key is one that the ghost keeps.
func (g *ghost) add(hash uint64, merit uint8) bool {
	word, fingerprint := g.slot(hash)
	if word != nil {
		*word = *word<<16 | fingerprint | uint64(merit)
		g.added++
	}
	return word != nil
}

// take returns the standing that a new item starts with, and forgets its key.
// It tells j if the key was the last of its word to go.
func (g *ghost) take(hash uint64, j *eviction.Judge) eviction.Standing {
	word, fingerprint := g.slot(hash)
	if word == nil {
		return 0
	}
	differences := *word&^(eviction.MaxMerit*eachGhost) ^ fingerprint*eachGhost
	matches := (differences - eachGhost) &^ differences & (0x8000 * eachGhost)
	if matches == 0 {
		return 0
	}
	shift := bits.TrailingZeros64(matches) - 15
	merit := uint8(*word>>shift) & eviction.MaxMerit
	*word = *word&(1<<shift-1) | *word>>shift>>16<<shift
	if g.returned++; shift == 0 {
		j.Returned(merit)
	}
	return eviction.Returning(merit)
}

// fitGhost sizes a shard's ghost. Resizing forgets everything, so it waits for
// a large difference.
func (tx *Tx) fitGhost(sh *shard, items, bytes int64) {
	g := &sh.ghost
	sparse := g.sparse || len(g.words) == 0
	cheap := bytes >= items*cheapGhostItem || g.cheap && bytes >= items*cheapGhostItem/2
	switch enough := 4 * ghostsPerWord * len(g.words); {
	case cheap, g.sparse && g.returned > chanceReturns+g.added/50:
		sparse = false
	case g.cheap, g.added > enough:
		sparse = g.returned <= chanceReturns+g.added/200
		g.added, g.returned = 0, 0
	}
	want, have := int(items*eviction.GhostsPerKey/ghostsPerWord), len(g.words)
	if sparse {
		want /= sparseShare
	}
	if want++; sparse != g.sparse || have == 0 || want > have*3/2+8 || want < have/2-8 {
		tx.e.pool.chargeHeap(ghostWordSize * int64(want-have))
		tx.e.pool.history.Add(ghostWordSize * int64(want-have))
		*g = ghost{words: make([]uint64, want), sparse: sparse}
	}
	g.cheap = cheap
}
