package engine

import "github.com/tandemcache/tandem/expiry"

// The wheel schedules log pages, not items, so expiry costs no memory for each
// item. A page is swept when its earliest deadline comes.

// sweepInterval, in ms, bounds how often one page is swept, and so how long an
// expired item can keep its memory.
const sweepInterval = 500

// sweepBy makes sure that the page of it is swept no later than due.
func (tx *Tx) sweepBy(it Item, due Time) {
	if due == Never {
		return
	}
	if id := it.at.page(); tx.arena.page(id).due == Never || due < tx.arena.page(id).due {
		tx.e.pool.schedule(id, due)
	}
}

// needsEarlierSweep reports whether a change of deadline calls for sweepBy.
func needsEarlierSweep(was, deadline Time) bool {
	return deadline != Never && (was == Never || deadline < was)
}

// expireIfDue removes an item, or parts of its object, if their time has come.
// It reports whether the item is gone.
func (tx *Tx) expireIfDue(it Item, hash uint64) bool {
	if !it.due().Passed(tx.now) {
		return false
	}
	counters := &it.sp.shard.counters
	if !it.Deadline().Passed(tx.now) {
		expired, empty := it.Object().(Expirer).Expire(tx.now)
		tx.remeasure(it)
		if counters.PartsExpired += uint64(expired); expired > 0 && tx.hooked(it.sp.shard) {
			tx.changed(Change{Event: PartsExpired, Emptied: empty, DB: it.sp.db, Key: Key{Name: it.Key(), hash: hash}})
		}
		if empty {
			// An empty object cannot be put back, nor does a rollback want it.
			journaling := tx.journal.active
			tx.journal.active = false
			tx.remove(it, hash, Deleted)
			tx.journal.active = journaling
		}
		return empty
	}
	counters.Expired++
	if !it.Fetched() {
		counters.ExpiredUnfetched++
	}
	tx.remove(it, hash, Expired)
	return true
}

// sweepNext sweeps one page that is due, and reports whether there was one.
func (tx *Tx) sweepNext() bool {
	id := tx.e.pool.popDue(tx.now)
	if id == 0 {
		return false
	}
	sp := tx.lockLogPage(id)
	if sp == nil {
		return true
	}
	defer tx.release()
	next := Never
	residents := tx.survey(sp, id, func(it Item) bool {
		due := it.due()
		if !due.Passed(tx.now) {
			next = expiry.Sooner(next, due)
		}
		return due.Passed(tx.now)
	})
	for _, r := range residents {
		if it := tx.item(sp, r.at); !tx.expireIfDue(it, r.hash) {
			next = expiry.Sooner(next, it.due())
		}
	}
	if next != Never && !next.Passed(tx.now) { // an object with more to free goes on at once
		next = max(next, tx.now+sweepInterval)
	}
	tx.e.pool.schedule(id, next)
	return true
}
