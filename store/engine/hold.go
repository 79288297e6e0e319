package engine

import (
	"slices"
	"sync"
)

// Holder is told how much memory its holds keep alive. Charge may be called
// from any goroutine, and must not block or use the engine.
type Holder interface {
	Charge(bytes int)
}

// Hold keeps a value readable, as it was, after its transaction has unlocked.
// It costs nothing while the item stays as it is. Just before the item changes
// or goes, the value is copied once for all its holds, at one holder's expense.
type Hold struct {
	watch  Watch
	key    Key
	holder Holder
	lent   sync.Mutex // held while the item's own pages are read with no other lock
	// The shard's watch table lock guards these.
	references int
	detached   *detachedValue
}

type detachedValue struct {
	bytes []byte
	holds []*Hold // the first one pays
}

// Hold returns a hold on the bytes of it, an item of the selected database.
// Every Hold must be released.
func (tx *Tx) Hold(it Item, holder Holder) *Hold {
	k := tx.e.Key(it.Key())
	if h := tx.shardOf(k).reuseHold(tx.DB(), k, holder); h != nil {
		return h
	}
	k.Name = slices.Clone(k.Name)
	h := &Hold{key: k, holder: holder, references: 1}
	h.watch.hold = h
	tx.addWatch(k, &h.watch)
	return h
}

// reuseHold serves a request that names one key many times with a single hold.
func (sh *shard) reuseHold(db int, k Key, holder Holder) *Hold {
	sh.watches.mu.Lock()
	defer sh.watches.mu.Unlock()
	w := sh.watches.heads[watchID{db, k.hash}]
	if w == nil || w.hold == nil || w.hold.holder != holder || w.name != string(k.Name) {
		return nil
	}
	w.hold.references++
	return w.hold
}

// AppendRange appends n bytes of the held value, from offset on, to dst.
// tx must hold no lock.
func (h *Hold) AppendRange(tx *Tx, dst []byte, offset, n int) []byte {
	tx.Lock(h.key)
	defer tx.Unlock()
	if h.detached != nil { // set only under the shard's lock as well
		return append(dst, h.detached.bytes[offset:offset+n]...)
	}
	return h.item(tx).AppendRange(dst, offset, n)
}

func (h *Hold) item(tx *Tx) Item {
	sp := h.watch.shard.spaces[h.watch.id.db].Load()
	_, at := tx.find(sp, h.key)
	return tx.item(sp, at)
}

// Lend is AppendRange without the copy, as far as the value lies in pages of its
// own, which never move. It adds those to pieces, and appends only the rest to
// dst. Until Return, a change of the item waits, so the caller must neither
// block nor lock.
func (h *Hold) Lend(tx *Tx, pieces [][]byte, dst []byte, offset, n int) ([][]byte, []byte) {
	tx.Lock(h.key)
	defer tx.release()
	h.lent.Lock()
	if h.detached != nil {
		return append(pieces, h.detached.bytes[offset:offset+n]), dst
	}
	it := h.item(tx)
	paged := min(max(int(it.body().chain.bytes())-offset, 0), n)
	if paged > 0 {
		it.Pieces(offset, paged, func(piece []byte) { pieces = append(pieces, piece) })
	}
	return pieces, it.AppendRange(dst, offset+paged, n-paged)
}

// Return ends a loan.
func (h *Hold) Return() { h.lent.Unlock() }

// Release ends the hold. It needs no lock.
func (h *Hold) Release() {
	t := &h.watch.shard.watches
	t.mu.Lock()
	defer t.mu.Unlock()
	if h.references--; h.references > 0 {
		return
	}
	h.watch.unlink()
	d := h.detached
	if d == nil {
		return
	}
	i := slices.Index(d.holds, h)
	d.holds = slices.Delete(d.holds, i, i+1)
	if i == 0 {
		h.holder.Charge(-len(d.bytes))
		if len(d.holds) > 0 {
			d.holds[0].holder.Charge(len(d.bytes))
		}
	}
}

// detachHolds gives the holds on it, the item at k, a copy of its value.
func (tx *Tx) detachHolds(db int, k Key, it Item) {
	var d *detachedValue
	it.sp.shard.eachWatch(db, k, func(w *Watch) {
		if w.hold == nil {
			return
		}
		if d == nil {
			d = &detachedValue{bytes: it.AppendValue(nil)}
			w.hold.holder.Charge(len(d.bytes))
		}
		d.holds = append(d.holds, w.hold)
		w.hold.lent.Lock()
		w.hold.detached = d
		w.hold.lent.Unlock()
		w.unlink()
	})
}
