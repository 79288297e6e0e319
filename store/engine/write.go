package engine

// Set stores value at k, replacing any item there, and returns the new item.
// The value may be a view of any item, that one included.
//
// Set does not refuse a write for lack of memory, so that a command cannot fail
// half way. Call MakeRoom before locking.
func (tx *Tx) Set(k Key, value []byte, a Attrs) (Item, error) { return tx.SetDrafted(k, nil, value, a) }

// SetDrafted is Set for a value whose start is in a full draft, unless d is nil.
func (tx *Tx) SetDrafted(k Key, d *Draft, value []byte, a Attrs) (Item, error) {
	if err := tx.CheckWrite(k, d.Len()+len(value)); err != nil {
		return Item{}, err
	}
	prefetchTotals(tx.space(k))
	old, exists := tx.Peek(k)
	sh := tx.shardOf(k)
	hooked := tx.hooked(sh)
	retyped := false
	if hooked {
		tx.beforeChange(tx.DB(), k, old)
		retyped = exists && old.Kind() != a.Kind
	}
	if a.CAS == 0 {
		a.CAS = tx.e.nextCAS(sh, tx.now)
	}
	it := old
	switch {
	case d != nil:
		sp := tx.spaceFor(k)
		it = tx.place(sp, queueFor(old), k.Name, body{length: d.length + len(value), tail: len(value), chain: tx.adopt(sp, d)}, &a)
		it.writeAt(d.length, value)
		tx.install(k, old, it)
	case exists && !old.r.isLong() && old.Len() == len(value) && old.r.canHold(&a, tx.epoch):
		copy(it.Value(), value)
		tx.overwriteAttrs(it, &a)
	case exists && old.r.isLong() && old.r.canHold(&a, tx.epoch) && old.suits(len(value)):
		it.r.setLength(len(value))
		it.writeAt(0, value)
		tx.overwriteAttrs(it, &a)
	default:
		sp := tx.spaceFor(k)
		b := body{length: len(value), tail: len(value) % pageSize}
		if len(value) >= pageSize {
			b.chain = tx.extendChain(sp, chain{}, len(value)/pageSize)
		}
		it = tx.place(sp, queueFor(old), k.Name, b, &a)
		it.writeAt(0, value)
		tx.install(k, old, it)
	}
	tx.wrote(k, it, exists, retyped, hooked)
	return it, nil
}

// suits reports whether a long item's memory is about right for a new value.
func (it Item) suits(length int) bool {
	spare := it.body().capacity() - length
	return !it.r.isObject() && spare >= 0 && spare <= length/16
}

// CheckWrite returns the error that storing a value of this length at k would
// meet, so that several writes can be checked before any is made.
func (tx *Tx) CheckWrite(k Key, length int) error {
	switch {
	case tx.e.closed.Load():
		return ErrClosed
	case len(k.Name) > MaxKeySize:
		return ErrKeyTooLong
	case length < pageSize:
		return nil
	case length > tx.e.MaxValueSize():
		return ErrValueTooLarge
	case tx.grown > tx.e.MaxGrowth()*9/8:
		return ErrOutOfMemory
	}
	return nil
}

func (tx *Tx) spaceFor(k Key) *space {
	if sp := tx.space(k); sp != nil {
		return sp
	}
	return tx.newSpace(k)
}

// install indexes a newly placed item, in place of old if that is an item.
func (tx *Tx) install(k Key, old, it Item) {
	if old.r != nil {
		tx.succeed(old, it, k.hash)
		tx.freeCarried(old)
		return
	}
	it.r.setStanding(it.sp.shard.ghost.take(k.hash, &it.sp.shard.judge))
	tx.indexInsert(it.sp, k.hash, it.at)
	tx.account(it, 1)
	tx.sweepBy(it, it.due())
}

// wrote does what follows every write of a value.
func (tx *Tx) wrote(k Key, it Item, existed, retyped, hooked bool) {
	if existed {
		it.r.overwritten()
	}
	it.r.setLastUse(tx.second)
	sh := it.sp.shard
	sh.counters.Stored++
	if hooked {
		tx.changed(Change{Event: Written, DB: tx.DB(), Key: k, Created: !existed, Retyped: retyped})
	}
	if s := sh.sampler; s != nil && tx.picks(s, k) {
		tx.sample(s, k, AccessWrite, it)
	}
}

// overwriteAttrs sets attributes that the record can hold.
func (tx *Tx) overwriteAttrs(it Item, a *Attrs) {
	was := it.Deadline()
	it.r.setAttrs(a, tx.epoch)
	it.sp.retime(was, a.Deadline, tx.epoch)
	if needsEarlierSweep(was, a.Deadline) {
		tx.sweepBy(it, a.Deadline)
	}
}

// setAttrs sets any attributes, moving the item if it needs a wider form.
func (tx *Tx) setAttrs(it Item, hash uint64, a *Attrs) Item {
	if a.CAS == 0 {
		a.CAS = tx.e.nextCAS(it.sp.shard, tx.now)
	}
	if !it.r.canHold(a, tx.epoch) {
		return tx.relocate(it, hash, it.queue(), a)
	}
	tx.overwriteAttrs(it, a)
	return it
}

// SetAttrs changes the deadline, flags, marks and CAS of the item at k, but not
// its value or kind. It returns the item, if there is one. To keep the CAS,
// start from the item's Attrs.
func (tx *Tx) SetAttrs(k Key, a Attrs) (Item, bool) {
	it, ok := tx.Peek(k)
	if !ok {
		return it, false
	}
	a.Kind = it.Kind()
	if tx.hooked(it.sp.shard) {
		tx.journal.saveRange(k, it, 0, 0)
		tx.changed(Change{Event: Touched, DB: tx.DB(), Key: k, Retimed: a.Deadline != it.Deadline(), Was: it.Deadline()})
	}
	it = tx.setAttrs(it, k.hash, &a)
	if s := it.sp.shard.sampler; s != nil && tx.picks(s, k) {
		tx.sample(s, k, AccessTouch, it)
	}
	return it, true
}

// SetDeadline changes when the item at k expires and keeps its CAS. It returns
// the item, if there is one. The view is usable even if the deadline has passed.
// For a missing key, such a deadline counts as a Delete.
func (tx *Tx) SetDeadline(k Key, deadline Time) (Item, bool) {
	it, ok := tx.Peek(k)
	if !ok {
		if deadline.Passed(tx.now) {
			tx.Delete(k)
		}
		return it, false
	}
	a := it.Attrs()
	a.Deadline = deadline
	return tx.SetAttrs(k, a)
}

// Delete removes the item at k and reports whether there was one.
func (tx *Tx) Delete(k Key) bool {
	it, ok := tx.Peek(k)
	sh := tx.shardOf(k)
	if ok {
		tx.remove(it, k.hash, Deleted)
	} else if tx.hooked(sh) {
		tx.changed(Change{Event: DeletedAbsent, DB: tx.DB(), Key: k})
	}
	if s := sh.sampler; s != nil && tx.picks(s, k) {
		tx.sample(s, k, AccessDelete, Item{})
	}
	return ok
}

// WriteAt overwrites part of the bytes at k, and returns the item. It extends
// the value as needed, fills any gap with zeros, and keeps flags and deadline.
// A missing key counts as an empty string; the item must not hold an Object.
// Repeated appends take amortised constant time for each byte.
func (tx *Tx) WriteAt(k Key, offset int, data []byte) (Item, error) {
	it, exists := tx.Peek(k)
	was := 0
	if exists {
		was = it.Len()
	}
	length := max(was, offset+len(data))
	if err := tx.CheckWrite(k, length); err != nil {
		return Item{}, err
	}
	hooked := tx.hooked(tx.shardOf(k))
	a := Attrs{}
	if exists {
		a = it.Retained()
	}
	a.CAS = tx.e.nextCAS(tx.shardOf(k), tx.now)
	if hooked && exists {
		tx.detachHolds(tx.DB(), k, it)
		tx.journal.saveRange(k, it, offset, len(data))
	} else if hooked {
		tx.beforeChange(tx.DB(), k, it)
	}
	if exists && (length == was || it.r.isLong() && length <= it.body().capacity()) {
		if length > was {
			it.r.setLength(length)
		}
		it = tx.setAttrs(it, k.hash, &a)
	} else {
		it = tx.enlarge(k, it, length, &a)
	}
	if offset > was {
		it.Pieces(was, offset-was, func(gap []byte) { clear(gap) })
	}
	it.writeAt(offset, data)
	tx.wrote(k, it, exists, false, hooked)
	return it, nil
}

// enlarge moves old, if it is an item, to one with room for length bytes.
func (tx *Tx) enlarge(k Key, old Item, length int, a *Attrs) Item {
	const exactBelow = 256 // copying so little is cheaper than the long form
	sp := tx.spaceFor(k)
	capacity, b := length, body{length: length}
	if old.r != nil {
		b.chain = old.body().chain
		if length >= exactBelow {
			capacity += min(length/4, pageSize)
		}
	}
	kept := b.chain.pages
	b.chain = tx.extendChain(sp, b.chain, capacity/pageSize-kept)
	b.tail = capacity % pageSize
	it := tx.place(sp, queueFor(old), k.Name, b, a)
	if old.r == nil {
		tx.install(k, old, it)
		return it
	}
	copyValue(it, old, kept*pageSize)
	tx.succeed(old, it, k.hash)
	return it
}

// Move gives the item at from, in the selected database, the key to in database
// db, replacing any item there. It reports whether there was an item to move.
func (tx *Tx) Move(from Key, db int, to Key) (bool, error) {
	it, ok := tx.Peek(from)
	if !ok || db == tx.DB() && string(from.Name) == string(to.Name) {
		return ok, nil
	}
	source := tx.DB()
	tx.Select(db)
	var err error
	if object := it.Object(); object != nil {
		_, err = tx.SetObject(to, object, it.Retained())
	} else {
		_, err = tx.Set(to, it.Value(), it.Retained())
	}
	tx.Select(source)
	return err == nil && tx.Delete(from), err
}
