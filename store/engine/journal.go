package engine

// journal holds what is needed to undo a transaction's writes.
type journal struct {
	active  bool
	entries []undo
	bytes   int64
	changes changeMark // the changes made before the journal began
}

type undoKind uint8

const (
	undoCreate undoKind = iota // the key did not exist
	undoValue                  // the whole item was replaced or removed
	undoRange                  // its attributes, length and some bytes changed
	undoObject                 // its object changed
	undoOther                  // revert does everything
)

type undo struct {
	kind           undoKind
	db             int
	key            Key
	attrs          Attrs
	value          []byte
	offset, length int
	object         Object
	revert         func()
}

const undoSize = 160

// Begin starts a journal, so that the writes from here on can be rolled back.
// It lasts until Commit, Rollback or Unlock.
func (tx *Tx) Begin() {
	tx.journal.active = true
	tx.journal.changes = tx.changes.mark()
	tx.pending = true
}

// Journaling reports whether a journal is being kept.
func (tx *Tx) Journaling() bool { return tx.journal.active }

// JournalSize returns roughly how many bytes the journal holds.
func (tx *Tx) JournalSize() int64 { return tx.journal.bytes }

// Commit ends the journal and keeps the writes. The locks stay held.
func (tx *Tx) Commit() { tx.journal.reset() }

// Rollback undoes the writes since Begin, CAS tokens included. Watchers and
// observers never hear of them. The locks stay held.
func (tx *Tx) Rollback() {
	j := &tx.journal
	if !j.active {
		return
	}
	j.active = false
	selected := tx.DB()
	tx.grown -= 2 * MaxLimit // putting values back is never refused as growth
	for i := len(j.entries) - 1; i >= 0; i-- {
		tx.undo(&j.entries[i])
	}
	tx.grown += 2 * MaxLimit
	tx.Select(selected)
	tx.changes.truncate(j.changes)
	j.reset()
}

func (tx *Tx) undo(u *undo) {
	tx.Select(u.db)
	switch u.kind {
	case undoCreate:
		tx.Delete(u.key)
	case undoValue:
		// These fail only if the engine has closed or its limit has shrunk
		// below the value. Then the key is lost, but does not keep a wrong value.
		var err error
		if u.object != nil {
			_, err = tx.SetObject(u.key, u.object, u.attrs)
		} else {
			_, err = tx.Set(u.key, u.value, u.attrs)
		}
		if err != nil {
			tx.Delete(u.key)
		}
	case undoRange:
		if it, ok := tx.stored(tx.space(u.key), u.key); ok {
			tx.restoreRange(it, u)
		}
	case undoObject:
		u.revert()
		if it, ok := tx.stored(tx.space(u.key), u.key); ok {
			tx.remeasure(tx.setAttrs(it, u.key.hash, &u.attrs))
		}
	case undoOther:
		u.revert()
	}
}

func (tx *Tx) restoreRange(it Item, u *undo) {
	tx.detachHolds(u.db, u.key, it)
	it.writeAt(u.offset, u.value)
	switch {
	case it.Len() == u.length:
	case it.r.isLong():
		it.r.setLength(u.length)
	default:
		tx.undo(&undo{kind: undoValue, db: u.db, key: u.key, attrs: u.attrs, value: it.Value()[:u.length]})
		return
	}
	tx.setAttrs(it, u.key.hash, &u.attrs)
}

func (j *journal) reset() {
	clear(j.entries)
	j.active, j.entries, j.bytes = false, recycled(j.entries), 0
}

func (j *journal) add(tx *Tx, u undo) {
	u.key.Name = tx.keep(u.key.Name)
	j.entries = append(j.entries, u)
	j.bytes += int64(undoSize + len(u.key.Name) + len(u.value))
}

// saveItem records what is at k, which may be nothing, before it is replaced.
func (j *journal) saveItem(tx *Tx, db int, k Key, it Item) {
	switch {
	case !j.active:
	case it.r == nil:
		j.add(tx, undo{kind: undoCreate, db: db, key: k})
	default:
		j.add(tx, undo{kind: undoValue, db: db, key: k, attrs: it.Attrs(), object: it.Object(), value: it.keepRange(0, it.Len())})
	}
}

// saveRange records an item's attributes, its length and n bytes from offset.
func (j *journal) saveRange(k Key, it Item, offset, n int) {
	if j.active {
		offset = min(offset, it.Len())
		value := it.keepRange(offset, min(n, it.Len()-offset))
		j.add(it.tx, undo{kind: undoRange, db: it.sp.db, key: k, attrs: it.Attrs(), value: value, offset: offset, length: it.Len()})
	}
}

func (j *journal) saveObject(k Key, it Item, revert func()) {
	if j.active {
		j.add(it.tx, undo{kind: undoObject, db: it.sp.db, key: k, attrs: it.Attrs(), revert: revert})
	}
}

// OnRollback has revert called, in its turn, if the journal is rolled back.
func (tx *Tx) OnRollback(revert func()) {
	if tx.journal.active {
		tx.journal.add(tx, undo{kind: undoOther, revert: revert})
	}
}
