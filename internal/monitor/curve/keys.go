package curve

import "github.com/tandemcache/tandem/store/engine"

const (
	// maxKeys bounds the sample. The largest model's items and ghosts share it,
	// which leaves the smallest several hundred items: enough for an error of
	// about a point.
	maxKeys = 10_000
	buckets = 1 << 13
)

// handle is an index into table.keys. Zero is no key.
type handle uint16

// key is a sampled key, and where it stands in each model.
type key struct {
	rank     uint64
	deadline engine.Time
	size     uint32
	chain    handle // the next in its bucket, or on the free list
	db       uint8
	missed   bool // its last real read missed, so the next write is a refill
	in       [Sizes]standing
}

func (k *key) inUse() bool { return k.size != 0 }

// table holds the sampled keys. Its memory is fixed and has no pointers, so the
// pages that a small sample does not reach are never resident.
type table struct {
	buckets [buckets]handle
	keys    [maxKeys + 1]key
	free    handle
	highest handle // ever handed out
	count   int
}

// bucket uses the middle of a rank: sampling zeroes its top, and its bottom follows the shard.
func (t *table) bucket(rank uint64) *handle { return &t.buckets[rank>>16%buckets] }

func (t *table) find(rank uint64, db uint8) handle {
	h := *t.bucket(rank)
	for h != 0 && (t.keys[h].rank != rank || t.keys[h].db != db) {
		h = t.keys[h].chain
	}
	return h
}

// add takes a key into a table that is not full.
func (t *table) add(k key) handle {
	h := t.free
	if h == 0 {
		t.highest++
		h = t.highest
	} else {
		t.free = t.keys[h].chain
	}
	first := t.bucket(k.rank)
	k.chain, *first = *first, h
	t.keys[h] = k
	t.count++
	return h
}

func (t *table) remove(h handle) {
	link := t.bucket(t.keys[h].rank)
	for *link != h {
		link = &t.keys[*link].chain
	}
	*link = t.keys[h].chain
	t.keys[h] = key{chain: t.free}
	t.free = h
	t.count--
}

// dropIfForgotten removes a key that no model holds or remembers.
func (t *table) dropIfForgotten(h handle) {
	for _, s := range t.keys[h].in {
		if s.queue != absent {
			return
		}
	}
	t.remove(h)
}
