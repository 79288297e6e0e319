package engine

// ghost remembers keys that were evicted lately, in a byte each. A word is a
// FIFO of four fingerprints, so about one stranger in 64 is mistaken for one.
type ghost struct{ words []uint32 }

func (g *ghost) slot(hash uint64) (word *uint32, fingerprint uint8) {
	return &g.words[positionOf(hash)*uint64(len(g.words))>>32], tagOf(hash)
}

func (g *ghost) add(hash uint64) {
	word, fingerprint := g.slot(hash)
	*word = *word<<8 | uint32(fingerprint)
}

func (g *ghost) has(hash uint64) bool {
	if len(g.words) == 0 {
		return false
	}
	word, fingerprint := g.slot(hash)
	return zeroBytes(uint64(*word)^uint64(fingerprint)*eachByte) != 0
}

// fitGhost sizes a shard's ghost to remember about as many keys as the shard
// holds. Resizing forgets them, so it waits for a large difference.
func (tx *Tx) fitGhost(sh *shard) {
	var items int64
	for db := range sh.spaces {
		if sp := sh.spaces[db].Load(); sp != nil {
			items += sp.items
		}
	}
	want, have := int(items/4+1), len(sh.ghost.words)
	if have == 0 || want > have*3/2+8 || want < have/2-8 {
		tx.e.pool.chargeHeap(4 * int64(want-have))
		sh.ghost.words = make([]uint32, want)
	}
}
