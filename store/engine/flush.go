package engine

// Flush removes every key of a database, in time that does not depend on their
// number. The pages go back to the pool in the background. All shards must be
// locked.
func (tx *Tx) Flush(db int) {
	tx.mustHold(tx.e.AllShards())
	for i := range tx.e.shards {
		sh := &tx.e.shards[i]
		tx.alertReplaced(sh, db, nil)
		sp := sh.spaces[db].Swap(nil)
		if sp == nil {
			continue
		}
		tx.flushed = append(tx.flushed, sp)
		tx.OnRollback(func() {
			// Whatever was written since the flush has been undone, but may
			// have left an empty space behind.
			last := len(tx.flushed) - 1
			for tx.flushed[last] != sp {
				last--
			}
			tx.flushed[last] = sh.spaces[db].Swap(sp)
		})
	}
	tx.pending = true
	tx.changed(Change{Event: Flushed, DB: db})
	if s := tx.e.shards[0].sampler; s != nil {
		s.Record(Access{Kind: AccessFlush, DB: db, Now: tx.now, ByHash: true})
	}
}

// retireFlushed writes off the spaces that the transaction flushed.
func (tx *Tx) retireFlushed() {
	if len(tx.flushed) == 0 {
		return
	}
	for _, sp := range tx.flushed {
		if sp == nil {
			continue
		}
		sp.addGarbage(-sp.garbage)
		for q, bytes := range sp.carried {
			tx.e.pool.queued[q].Add(-bytes)
		}
		tx.chargeHeap(-sp.objects.charged)
		sp.objects = objectTable{}
		sp.flushed.Store(true)
	}
	tx.flushed = nil
	tx.e.pool.noteFlush()
	signal(tx.e.wake)
}

// Swap exchanges the contents of two databases. All shards must be locked.
func (tx *Tx) Swap(a, b int) {
	tx.mustHold(tx.e.AllShards())
	if a == b {
		return
	}
	for i := range tx.e.shards {
		sh := &tx.e.shards[i]
		first, second := sh.spaces[a].Load(), sh.spaces[b].Load()
		tx.alertReplaced(sh, a, second)
		tx.alertReplaced(sh, b, first)
		sh.assign(a, second)
		sh.assign(b, first)
	}
	tx.OnRollback(func() { tx.Swap(a, b) })
	tx.changed(Change{Event: Swapped, DB: a, OtherDB: b})
}

func (sh *shard) assign(db int, sp *space) {
	if sp != nil {
		sp.db = db
	}
	sh.spaces[db].Store(sp)
}

// alertReplaced tells the watchers of a database in sh what it means for their
// keys that its space is about to be replaced by next.
func (tx *Tx) alertReplaced(sh *shard, db int, next *space) {
	for _, k := range sh.watchedKeys(db) {
		event := DeletedAbsent
		if it, ok := tx.stored(sh.spaces[db].Load(), k); ok {
			tx.detachHolds(db, k, it)
			if !it.Deadline().Passed(tx.now) {
				event = Deleted
			}
		}
		if it, ok := tx.stored(next, k); ok && !it.Deadline().Passed(tx.now) {
			event = Written
		}
		tx.alertWatchers(Change{Event: event, DB: db, Key: k})
	}
}

// stored returns the item at k in sp, which may be nil, even if it has expired.
func (tx *Tx) stored(sp *space, k Key) (Item, bool) {
	if sp == nil {
		return Item{}, false
	}
	r, at := tx.find(sp, k)
	return Item{r: r, at: at, sp: sp, tx: tx}, r != nil
}

// FlushAt has database 0 flushed when the time comes, as memcached's delayed
// flush_all does. It replaces an earlier request; Never cancels one.
func (e *Engine) FlushAt(when Time) { e.flushAt.Store(int64(when)) }

// PendingFlush returns the time given to FlushAt, or Never.
func (e *Engine) PendingFlush() Time { return Time(e.flushAt.Load()) }

func (tx *Tx) runDelayedFlush() {
	defer tx.actAs(tx.actAs(Origin{Source: SourceEngine}))
	tx.LockAll()
	defer tx.Unlock()
	if when := tx.e.flushAt.Load(); Time(when).Passed(tx.now) && tx.e.flushAt.CompareAndSwap(when, int64(Never)) {
		tx.Flush(0)
	}
}

// actAs changes the transaction's origin and returns the one before.
func (tx *Tx) actAs(o Origin) Origin {
	o, tx.Origin = tx.Origin, o
	return o
}
