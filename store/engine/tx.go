package engine

import "math/bits"

// Tx is one goroutine's access to the engine. It is reused from one operation
// to the next and allocates nothing in steady use.
//
// Operations on a key need its shard to be locked. A Tx holds one set of locks
// at a time: it must unlock before it locks again.
type Tx struct {
	e      *Engine
	arena  *arena
	epoch  Time
	now    Time
	second uint64 // now, in the units of an item's last use
	db     uint
	held   ShardSet

	// Origin tells observers who made the changes. The caller owns it.
	Origin Origin

	pending   bool  // Unlock has more to do than unlock
	grown     int64 // net bytes taken from the pool since the last reclaim
	tookPage  bool
	countdown int64  // accesses until the next one sampled by count
	scratch   []byte // backs the values that Range had to assemble
	emptied   []pageID
	flushed   []*space
	residents []resident
	changes   changeLog
	journal   journal
	ahead     lookahead
}

// NewTx returns a transaction on database 0 that holds no locks.
func (e *Engine) NewTx() *Tx {
	tx := &Tx{e: e, arena: e.arena, epoch: e.epoch}
	tx.setTime(e.timeline.Now())
	return tx
}

// Engine returns the engine that tx works on.
func (tx *Tx) Engine() *Engine { return tx.e }

// Tick reads the clock. Time stands still for tx between ticks, so call it
// before each operation or batch of operations, with no lock held.
func (tx *Tx) Tick() { tx.tickAt(tx.e.timeline.Now()) }

func (tx *Tx) tickAt(now Time) {
	tx.setTime(now)
	if Time(tx.e.flushAt.Load()).Passed(tx.now) {
		tx.runDelayedFlush()
	}
}

func (tx *Tx) setTime(now Time) { tx.now, tx.second = now, tx.e.secondOf(now) }

// secondOf returns a time in the units of an item's last use.
func (e *Engine) secondOf(now Time) uint64 { return uint64(now-e.epoch) / 1000 & lastUseMask }

// Now returns the time of the last Tick.
func (tx *Tx) Now() Time { return tx.now }

// Select chooses the database that later operations use. Locks cover all
// databases, so it may be called at any time.
func (tx *Tx) Select(db int) { tx.db = uint(db) }

// DB returns the selected database.
func (tx *Tx) DB() int { return int(tx.db) }

// Lock locks the shard of k.
func (tx *Tx) Lock(k Key) {
	tx.shardOf(k).mu.Lock()
	tx.held = tx.e.ShardOf(k)
}

// LockShards locks a set of shards, which may be empty.
func (tx *Tx) LockShards(set ShardSet) {
	for rest := set; rest != 0; rest &= rest - 1 {
		tx.e.shards[rest.first()].mu.Lock()
	}
	tx.held = set
}

// LockAll locks every shard.
func (tx *Tx) LockAll() { tx.LockShards(tx.e.AllShards()) }

// Held returns the shards that are locked.
func (tx *Tx) Held() ShardSet { return tx.held }

// Covers reports whether the shard of k is locked.
func (tx *Tx) Covers(k Key) bool { return tx.held&tx.e.ShardOf(k) != 0 }

func (s ShardSet) first() int { return bits.TrailingZeros64(uint64(s)) }

// Unlock commits, tells watchers and observers what changed, and releases the
// locks. It then evicts as much as the transaction took beyond the limit.
// With nothing locked it does nothing.
func (tx *Tx) Unlock() {
	tx.release()
	if tx.tookPage || tx.grown >= pageSize/8 {
		tx.repay()
	}
	tx.grown = max(tx.grown, 0)
}

func (tx *Tx) release() {
	if tx.pending {
		tx.commit()
	}
	if len(tx.scratch) > 0 {
		tx.scratch = recycled(tx.scratch)
	}
	for rest := tx.held; rest != 0; rest &= rest - 1 {
		tx.e.shards[rest.first()].mu.Unlock()
	}
	tx.held = 0
}

func (tx *Tx) commit() {
	tx.journal.reset()
	tx.publish()
	for _, id := range tx.emptied {
		tx.freeEmptied(id)
	}
	tx.emptied = tx.emptied[:0]
	tx.retireFlushed()
	tx.pending = false
}

// keptLength is the most elements that an idle transaction keeps room for in a buffer.
const keptLength = 1 << 16

// recycled empties a buffer, and drops it if one large use has inflated it.
func recycled[T byte | Change | undo | alert](s []T) []T {
	if cap(s) > keptLength {
		return nil
	}
	return s[:0]
}

// withShard runs work with one shard locked: under the locks that tx holds,
// which must include it, or else under a lock taken for the call.
func (tx *Tx) withShard(i int, work func(*shard)) {
	if tx.held == 0 {
		tx.LockShards(1 << i)
		defer tx.Unlock()
	}
	tx.mustHold(1 << i)
	work(&tx.e.shards[i])
}

func (tx *Tx) mustHold(set ShardSet) {
	if tx.held&set != set {
		panic("engine: shard is not locked")
	}
}

// Get returns the item at k and counts that as a use of it.
func (tx *Tx) Get(k Key) (Item, bool) {
	it, ok := tx.Peek(k)
	if ok {
		it.Use()
	}
	if s := tx.shardOf(k).sampler; s != nil && tx.picks(s, k) {
		tx.sample(s, k, AccessRead, it)
	}
	return it, ok
}

// Peek returns the item at k and leaves no trace on it. Like every operation
// on a key, it removes the item if it has expired.
func (tx *Tx) Peek(k Key) (Item, bool) {
	sp := tx.space(k)
	if sp == nil {
		return Item{}, false
	}
	r, at := tx.find(sp, k)
	if r == nil {
		return Item{}, false
	}
	it := Item{r: r, at: at, sp: sp, tx: tx}
	if after := Time(r.second() & lowMask); (r.isLong() || after != 0 && after <= tx.now-tx.epoch) && tx.expireIfDue(it, k.hash) {
		sp.shard.counters.ExpiredOnAccess++
		return Item{}, false
	}
	return it, true
}

// Grown returns roughly how many bytes the transaction has added to the store.
func (tx *Tx) Grown() int64 { return tx.grown }

func (tx *Tx) takePage(sp *space, q queue) pageID {
	tx.grown += pageSize
	tx.tookPage = true
	return tx.e.pool.take(sp, q)
}

func (tx *Tx) freePages(first pageID, count int) {
	tx.grown -= int64(count) * pageSize
	tx.e.pool.free(first, count)
}

// keep copies b to memory that lasts until the transaction unlocks.
func (tx *Tx) keep(b []byte) []byte {
	return append(tx.scratchRoom(len(b)), b...)
}

// scratchRoom returns an empty slice with room for just n bytes. A full block is
// left to those who use it, since a larger copy would have it alive twice.
func (tx *Tx) scratchRoom(n int) []byte {
	if n > cap(tx.scratch)-len(tx.scratch) {
		tx.scratch = make([]byte, 0, max(n, min(2*(cap(tx.scratch)+n), keptLength)))
	}
	start := len(tx.scratch)
	tx.scratch = tx.scratch[:start+n]
	return tx.scratch[start : start : start+n]
}
