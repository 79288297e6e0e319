package engine

// Counters count events since the engine opened or they were last reset.
type Counters struct {
	Stored           uint64 // values written
	QuickHits        uint64 // reads by TryAppend
	Expired          uint64
	ExpiredOnAccess  uint64 // of Expired, those that a request found first
	ExpiredUnfetched uint64
	PartsExpired     uint64 // fields of hashes
	Evicted          uint64
	EvictedExpiring  uint64 // of Evicted, those that had a deadline
	EvictedUnfetched uint64
}

func (c *Counters) add(d *Counters) {
	c.Stored += d.Stored
	c.QuickHits += d.QuickHits
	c.Expired += d.Expired
	c.PartsExpired += d.PartsExpired
	c.ExpiredOnAccess += d.ExpiredOnAccess
	c.ExpiredUnfetched += d.ExpiredUnfetched
	c.Evicted += d.Evicted
	c.EvictedExpiring += d.EvictedExpiring
	c.EvictedUnfetched += d.EvictedUnfetched
}

// DatabaseStats describes one database.
type DatabaseStats struct {
	Items      int64
	Expiring   int64 // items with a deadline
	AverageTTL int64 // of those, in ms, to the nearest second
	Bytes      int64 // of live items, with their headers
}

// Stats describes the engine. Sizes are in bytes.
type Stats struct {
	Counters
	Databases [Databases]DatabaseStats
	Items     int64
	Bytes     int64 // of live items, with their headers
	Used      int64 // what counts against the limit: Bytes, Index, Garbage and unfilled page space
	Index     int64
	Garbage   int64 // dead records that are yet to be compacted
	Heap      int64 // the part of Used that is on the Go heap
	Free      int64 // free pages that are still resident
	Limit     int64
	PageSize  int64
	Shards    int
}

// Stats gathers statistics. tx must hold no lock, or all.
func (tx *Tx) Stats() Stats {
	e := tx.e
	s := Stats{Limit: e.Limit(), PageSize: pageSize, Shards: len(e.shards)}
	var deadlineSums [Databases]int64
	for i := range e.shards {
		tx.withShard(i, func(sh *shard) {
			s.add(&sh.counters)
			for db := range s.Databases {
				if sp, d := sh.spaces[db].Load(), &s.Databases[db]; sp != nil {
					d.Items += sp.items
					d.Expiring += sp.expiring
					d.Bytes += sp.bytes
					deadlineSums[db] += sp.deadlineSum
					s.Index += int64(sp.indexPages) * pageSize
					s.Garbage += sp.garbage
				}
			}
		})
	}
	for db := range s.Databases {
		d := &s.Databases[db]
		s.Items += d.Items
		s.Bytes += d.Bytes
		if d.Expiring > 0 {
			d.AverageTTL = max(deadlineSums[db]/d.Expiring*1000+500-int64(tx.now-tx.epoch), 0)
		}
	}
	s.Used, s.Heap = e.Used(), e.pool.heap.Load()
	s.Free = int64(e.pool.warmPages()) * pageSize
	return s
}

// Used returns the bytes that count against the limit. It needs no lock.
func (e *Engine) Used() int64 { return e.pool.used.Load() }

// PeakUsed returns the most that Used has been. It needs no lock.
func (e *Engine) PeakUsed() int64 { return e.pool.peak.Load() }

// HeapUsed returns the part of Used that is on the Go heap. It needs no lock.
func (e *Engine) HeapUsed() int64 { return e.pool.heap.Load() }

// HistoryUsed returns the part of HeapUsed that remembers evicted keys. It needs no lock.
func (e *Engine) HistoryUsed() int64 { return e.pool.history.Load() }

// ResetCounters sets the counters to zero, but for QuickHits, which is part of an
// embedder's own count. tx must hold no lock, or all.
func (tx *Tx) ResetCounters() {
	for i := range tx.e.shards {
		tx.withShard(i, func(sh *shard) { sh.counters = Counters{QuickHits: sh.counters.QuickHits} })
	}
}

// Len returns the number of items in the selected database, which includes any
// that expired within the last second. tx must hold no lock, or all.
func (tx *Tx) Len() int64 {
	var items int64
	for i := range tx.e.shards {
		tx.withShard(i, func(sh *shard) {
			if sp := sh.spaces[tx.db].Load(); sp != nil {
				items += sp.items
			}
		})
	}
	return items
}

// ChargeHeap counts so many more bytes, or fewer, as part of HeapUsed. It is
// for what objects cost beyond their own sizes, such as fragmentation.
func (e *Engine) ChargeHeap(bytes int64) { e.pool.chargeHeap(bytes) }

// ArenaResident returns the bytes of the arena's pages that are in memory, used or free.
func (e *Engine) ArenaResident() int64 {
	return e.Used() - e.HeapUsed() + int64(e.pool.warmPages())*pageSize
}
