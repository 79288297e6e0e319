package engine

import (
	"sync"
	"sync/atomic"

	"github.com/tandemcache/tandem/internal/eviction"
)

const cacheLine = 64

// A shard is one lock's worth of the keyspace. Its lock's cache line moves from
// core to core, so what operations write shares that line, and what they read
// before locking does not.
type shard struct {
	// spaces changes under mu. It is atomic so that Prefetch may look without.
	spaces [Databases]atomic.Pointer[space]

	mu          sync.Mutex
	watched     atomic.Int32 // entries in watches, readable without its lock
	sampler     *Sampler
	cas, casEnd uint64 // the tokens that this shard has leased
	counters    Counters

	ghost        ghost
	judge        eviction.Judge
	garbage      int64        // dead bytes in log pages
	roughGarbage atomic.Int64 // the same, rounded down, for readers without the lock
	watches      watchTable

	_ [cacheLine]byte // to a whole number of lines
}

// holdings sums the shard's items, and their bytes, over all databases.
func (sh *shard) holdings() (items, bytes int64) {
	for db := range sh.spaces {
		if sp := sh.spaces[db].Load(); sp != nil {
			items, bytes = items+sp.items, bytes+sp.bytes
		}
	}
	return items, bytes
}

// A space is one database's share of one shard. The shard's lock guards it.
type space struct {
	directory atomic.Pointer[directory]
	shard     *shard
	set       ShardSet
	db        int
	// flushed is set once the space has left its shard for good. Whoever then
	// comes across its pages may free them without the shard's lock.
	flushed    atomic.Bool
	indexPages int
	_          [16]byte // writes keep to the next cache line

	open        [queues]pageID // the log pages being filled
	items       int64
	expiring    int64 // items with a deadline
	deadlineSum int64 // seconds after the epoch, over those items
	bytes       int64 // live records, chains and objects
	garbage     int64
	carried     [queues]int64 // chains and objects, by their item's queue

	objects objectTable
}

// space returns the selected database's space for k, or nil if it has none.
func (tx *Tx) space(k Key) *space {
	return tx.shardOf(k).spaces[tx.db%Databases].Load()
}

func (tx *Tx) shardOf(k Key) *shard { return &tx.e.shards[k.hash&tx.e.shardMask] }

func (tx *Tx) newSpace(k Key) *space {
	sp := &space{shard: tx.shardOf(k), set: tx.e.ShardOf(k), db: int(tx.db)}
	tx.initIndex(sp)
	sp.shard.spaces[tx.db].Store(sp)
	return sp
}
