package engine

import (
	"errors"
	"fmt"
	"hash/maphash"
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/tandemcache/tandem/expiry"
)

const (
	// Databases is the number of separate keyspaces, numbered from zero.
	Databases = 16
	// MaxKeySize is the longest key, in bytes. A key never spans pages.
	MaxKeySize = 32000
	// MinLimit and MaxLimit bound the memory limit of a new engine. The index
	// addresses 256 GiB, and the rest of that is room for overdrafts.
	MinLimit = 1 << 20
	MaxLimit = 224 << 30

	maxValueSize = 64 << 20
	maxShards    = 64 // a ShardSet is one word
)

// Errors of write operations. A write that fails changes nothing.
var (
	ErrClosed        = errors.New("store is closed")
	ErrOutOfMemory   = errors.New("out of memory")
	ErrKeyTooLong    = fmt.Errorf("key is longer than %d bytes", MaxKeySize)
	ErrValueTooLarge = errors.New("value is too large")
)

// Time is a moment in milliseconds on the engine's timeline.
type Time = expiry.Time

// Never is the deadline of an item that does not expire.
const Never = expiry.Never

// Options configures an Engine.
type Options struct {
	// Limit bounds items, index and objects together, in bytes.
	Limit int64
	// Policy says what may be evicted.
	Policy Policy
	// Clock defaults to the system's.
	Clock expiry.Clock
	// Shards is a power of two up to 64. Zero suits the limit and the machine.
	Shards int
	// Manual starts no goroutine. The caller calls Maintain.
	Manual bool
}

// Engine is a sharded in-memory keyspace. It is safe for concurrent use.
type Engine struct {
	// Read on every operation, and rarely written.
	seed      maphash.Seed
	shards    []shard
	shardMask uint64
	timeline  *expiry.Timeline
	epoch     Time // short items store their times relative to this
	limit     atomic.Int64
	ceiling   atomic.Int64 // MakeRoom has nothing to do below this
	policy    atomic.Int32
	closed    atomic.Bool
	flushAt   atomic.Int64
	casFloor  atomic.Uint64
	observers atomic.Pointer[[]Observer]
	arena     *arena

	_       [cacheLine]byte
	pool    pool
	casNext atomic.Uint64
	hand    atomic.Uint32 // the next page that the compactor looks at
	buffers sync.Pool

	settings sync.Mutex // serialises changes of limit, policy and observers
	wake     chan struct{}
	stop     chan struct{}
	stopped  sync.WaitGroup
	unswept  atomic.Bool // see SetSweeping
}

// Open returns an empty engine. It takes memory only as it fills.
func Open(o Options) (*Engine, error) {
	if o.Limit < MinLimit || o.Limit > MaxLimit {
		return nil, fmt.Errorf("memory limit of %d bytes is not between 1 MiB and %d GiB", o.Limit, MaxLimit>>30)
	}
	if o.Shards == 0 {
		o.Shards = defaultShards(o.Limit)
	}
	if o.Shards < 0 || o.Shards > maxShards || bits.OnesCount(uint(o.Shards)) != 1 {
		return nil, fmt.Errorf("shard count %d is not a power of two up to %d", o.Shards, maxShards)
	}
	if o.Clock == nil {
		o.Clock = expiry.SystemClock()
	}
	e := &Engine{
		seed:      maphash.MakeSeed(),
		shards:    make([]shard, o.Shards),
		shardMask: uint64(o.Shards - 1),
		timeline:  expiry.NewTimeline(o.Clock),
		arena:     new(arena),
		wake:      make(chan struct{}, 1),
		stop:      make(chan struct{}),
	}
	e.epoch = e.timeline.Now() - 1
	e.pool.arena, e.pool.ceiling, e.pool.runningLow = e.arena, &e.ceiling, make(chan struct{}, 1)
	e.limit.Store(o.Limit)
	e.SetPolicy(o.Policy)
	// Close empties the mappings but leaves them in place, so that a caller
	// racing with it reads zeros and cannot fault.
	runtime.AddCleanup(e, (*mappings).unmap, e.arena.mappings())
	if !o.Manual {
		e.stopped.Go(e.maintainUntilClosed)
		e.stopped.Go(e.prefaultUntilClosed)
	}
	return e, nil
}

// defaultShards weighs contention against the half-filled pages of each shard.
func defaultShards(limit int64) int {
	n := min(maxShards, max(16, 4*runtime.GOMAXPROCS(0)), max(1, int(limit>>23)))
	return 1 << (bits.Len(uint(n)) - 1)
}

// Close drops every item and returns the memory. Later reads miss, and later
// writes fail with ErrClosed. It waits for transactions in progress.
func (e *Engine) Close() {
	if e.closed.Swap(true) {
		return
	}
	close(e.stop)
	e.stopped.Wait()

	tx := e.NewTx()
	tx.LockAll()
	for db := range Databases {
		tx.Flush(db)
	}
	tx.Unlock()
	e.Maintain()
	e.pool.releaseIdle(0)
}

// Closed reports whether Close has been called.
func (e *Engine) Closed() bool { return e.closed.Load() }

// Timeline converts between the engine's times and calendar time.
func (e *Engine) Timeline() *expiry.Timeline { return e.timeline }

// Limit returns the memory limit in bytes.
func (e *Engine) Limit() int64 { return e.limit.Load() }

// SetLimit changes the memory limit. If the engine is now over it, items are
// evicted in the background as far as the policy allows.
func (e *Engine) SetLimit(bytes int64) {
	e.settings.Lock()
	defer e.settings.Unlock()
	e.limit.Store(min(max(bytes, 1), MaxLimit))
	e.updateCeiling()
	signal(e.wake)
}

// Policy returns the eviction policy.
func (e *Engine) Policy() Policy { return Policy(e.policy.Load()) }

// SetPolicy changes the eviction policy.
func (e *Engine) SetPolicy(p Policy) {
	e.settings.Lock()
	defer e.settings.Unlock()
	e.policy.Store(int32(p))
	e.updateCeiling()
}

// MaxValueSize is the largest value: 64 MiB, or a quarter of the limit.
func (e *Engine) MaxValueSize() int {
	return int(min(maxValueSize, max(e.Limit(), MinLimit)/4))
}

// Key is a key's name and its hash. It borrows the name.
type Key struct {
	Name []byte
	hash uint64
}

// Key hashes name. The seed is secret, so colliding keys cannot be crafted.
func (e *Engine) Key(name []byte) Key {
	return Key{Name: name, hash: maphash.Bytes(e.seed, name)}
}

// Hash is the key's hash, which is the same only within one engine.
func (k Key) Hash() uint64 { return k.hash }

// ShardSet is a set of shards. Combine sets with |.
type ShardSet uint64

// ShardOf returns the set that holds only the shard of k.
func (e *Engine) ShardOf(k Key) ShardSet { return 1 << (k.hash & e.shardMask) }

// AllShards returns the set of every shard.
func (e *Engine) AllShards() ShardSet { return ^ShardSet(0) >> (maxShards - len(e.shards)) }
