package engine

import (
	"bytes"
	"math/rand/v2"
)

// Cursor is a place in a scan. Zero is both the start and the end.
//
// It names a shard, a range of hash positions and a tag, none of which changes
// for a key when the index is repacked. The range was one index page when the
// scan reached it. Any value is safe to use, and all stay below 2^53.
//
//	bits 0-7    the last tag done in the range, or 0 if the range is yet to be fixed
//	bits 8-26   the range's width less one, in units
//	bits 27-45  the range's start, in units
//	bits 46-51  shard
type Cursor uint64

const (
	unitBits  = 19
	unitShift = 32 - unitBits
	unitMask  = 1<<unitBits - 1
	lastTag   = 255

	cursorStartShift = 8 + unitBits
	cursorShardShift = 8 + 2*unitBits
)

// Scan visits about count items of the selected database, and returns where to
// go on from. A scan from zero until zero comes back visits, exactly once, every
// item that is there throughout.
//
// If tx holds no lock, Scan locks one shard at a time, for at most one index
// page; otherwise it must hold them all. visit may read, write or delete the
// item's own key.
func (tx *Tx) Scan(cursor Cursor, count int, visit func(Item)) Cursor {
	b := tx.e.borrowBuffers()
	defer tx.e.returnBuffers(b)
	for count = max(count, 1); count > 0; {
		i := int(cursor >> cursorShardShift)
		if i >= len(tx.e.shards) {
			break
		}
		tx.withShard(i, func(sh *shard) {
			sp := sh.spaces[tx.db].Load()
			if sp == nil || sp.items == 0 {
				cursor = Cursor(i+1) << cursorShardShift
				return
			}
			cursor = tx.scanRange(sp, cursor, count, b, visit)
			count -= len(b.addresses)
		})
	}
	if int(cursor>>cursorShardShift) >= len(tx.e.shards) {
		return 0
	}
	return cursor
}

func (tx *Tx) scanRange(sp *space, cursor Cursor, count int, b *buffers, visit func(Item)) Cursor {
	done, start := int(uint8(cursor)), uint64(cursor>>cursorStartShift&unitMask)
	width := uint64(cursor>>8&unitMask) + 1
	first := tx.arena.page(sp.directory.Load().pageAt(start << unitShift))
	if done == 0 {
		width = (first.hi+1<<unitShift-1)>>unitShift - start
	}
	// A made-up cursor could otherwise ask for a whole shard in one step.
	lo, hi := start<<unitShift, min((start+width)<<unitShift, positions)
	upTo := min(done+1+min(count, slotsPerPage)*lastTag/(int(first.used)+1), lastTag)
	if (hi-lo)/(first.hi-first.lo) > repackWindow {
		upTo = min(done+1, lastTag)
	}

	b.addresses = b.addresses[:0]
	exact := true
	tx.eachIndexPage(sp, lo, hi, func(id pageID) {
		pg := tx.arena.page(id)
		exact = exact && pg.lo >= lo && pg.hi <= hi
		b.addresses = tx.arena.table(id).appendTagged(b.addresses, uint8(min(done+1, lastTag)), uint8(upTo))
	})
	tx.eachRecord(b.addresses, 2, func(at address, r *record) {
		it := Item{r: r, at: at, sp: sp, tx: tx}
		if r.kind() == kindDead {
			return
		}
		if !exact || it.due().Passed(tx.now) {
			hash := tx.e.Key(r.key()).hash
			if position := positionOf(hash); position < lo || position >= hi || tx.expireIfDue(it, hash) {
				return
			}
		}
		visit(it)
	})

	shard := cursor >> cursorShardShift << cursorShardShift
	if upTo == lastTag {
		return shard + Cursor(hi>>unitShift)<<cursorStartShift // carries into the next shard
	}
	return shard | Cursor(start)<<cursorStartShift | Cursor(width-1)<<8 | Cursor(upTo)
}

// DeletePrefix is one step of deleting the selected database's keys that begin
// with prefix. It locks as Scan does, and returns the next cursor and how many
// keys it deleted.
func (tx *Tx) DeletePrefix(prefix []byte, cursor Cursor) (next Cursor, deleted int) {
	return tx.DeletePrefixAmong(prefix, cursor, func([]byte) bool { return true })
}

// DeletePrefixAmong is DeletePrefix for only the keys that are wanted.
func (tx *Tx) DeletePrefixAmong(prefix []byte, cursor Cursor, wanted func(key []byte) bool) (next Cursor, deleted int) {
	const step = 2048
	if cursor == 0 {
		tx.announcePrefix(prefix)
	}
	next = tx.Scan(cursor, step, func(it Item) {
		if bytes.HasPrefix(it.Key(), prefix) && wanted(it.Key()) {
			tx.remove(it, tx.e.Key(it.Key()).hash, Deleted)
			deleted++
		}
	})
	return next, deleted
}

// announcePrefix tells those who may be about to fill a missing key.
func (tx *Tx) announcePrefix(prefix []byte) {
	for i := range tx.e.shards {
		tx.withShard(i, func(sh *shard) {
			if i == 0 {
				tx.changed(Change{Event: PrefixDeleting, DB: tx.DB(), Key: Key{Name: prefix}})
			}
			for _, k := range sh.watchedKeys(tx.DB()) {
				if bytes.HasPrefix(k.Name, prefix) {
					tx.alertWatchers(Change{Event: DeletedAbsent, DB: tx.DB(), Key: k})
				}
			}
		})
	}
}

// RandomKey appends the key of a random item of the selected database to dst,
// and reports whether it has any. It locks as Scan does.
func (tx *Tx) RandomKey(dst []byte) (key []byte, found bool) {
	seen, start := 0, len(dst)
	pick := func(it Item) {
		if seen++; rand.IntN(seen) == 0 {
			dst = append(dst[:start], it.Key()...)
		}
	}
	// A small database is sampled whole, since starting at a random place
	// would favour keys that come after a gap.
	const sample = 64
	cursor, laps := Cursor(0), 1
	if tx.Len() > sample {
		cursor, laps = tx.randomCursor(), 2
	}
	// A sample that meets the end goes on from the start.
	for laps > 0 {
		if cursor = tx.Scan(cursor, sample+1-seen, pick); cursor == 0 {
			laps--
		} else if seen > 0 {
			break
		}
	}
	return dst, seen > 0
}

// randomCursor returns a place that a scan from zero could pass: a tag in the
// whole range of an index page.
func (tx *Tx) randomCursor() Cursor {
	i := rand.IntN(len(tx.e.shards))
	cursor := Cursor(i) << cursorShardShift
	tx.withShard(i, func(sh *shard) {
		if sp := sh.spaces[tx.db].Load(); sp != nil {
			pg := tx.arena.page(sp.indexPage(rand.Uint64()))
			first, last := Cursor(pg.lo>>unitShift), Cursor((pg.hi-1)>>unitShift)
			cursor |= first<<cursorStartShift | (last-first)<<8 | rand.N[Cursor](lastTag)
		}
	})
	return cursor
}
