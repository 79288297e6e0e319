package engine

import "sync"

// Watch is an interest in one key, whether or not it exists.
type Watch struct {
	shard      *shard
	id         watchID
	name       string
	notify     func(Event) // nil for a Hold
	hold       *Hold
	prev, next *Watch
	linked     bool
}

type watchID struct {
	db   int
	hash uint64
}

// watchTable has its own lock so that a watch can be cancelled from anywhere.
type watchTable struct {
	mu    sync.Mutex
	heads map[watchID]*Watch
	peak  int
}

type alert struct {
	watch *Watch
	event Event
}

// Watch calls notify for each later change to k, when the change commits and
// while its locks are held. notify must not block or use the engine, and may
// still be called just after Cancel. A flush, swap or prefix delete arrives as
// Deleted, DeletedAbsent or Written, whichever it amounts to for the key.
func (tx *Tx) Watch(k Key, notify func(Event)) *Watch {
	w := &Watch{notify: notify}
	tx.addWatch(k, w)
	return w
}

func (tx *Tx) addWatch(k Key, w *Watch) {
	w.shard, w.id, w.name = tx.shardOf(k), watchID{tx.DB(), k.hash}, string(k.Name)
	t := &w.shard.watches
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.heads == nil {
		t.heads = make(map[watchID]*Watch)
	}
	if w.next = t.heads[w.id]; w.next != nil {
		w.next.prev = w
	}
	t.heads[w.id] = w
	w.linked = true
	w.shard.watched.Add(1)
}

// Cancel ends the watch. It needs no lock, and may be called more than once.
func (w *Watch) Cancel() {
	w.shard.watches.mu.Lock()
	defer w.shard.watches.mu.Unlock()
	w.unlink()
}

func (w *Watch) unlink() {
	if !w.linked {
		return
	}
	t := &w.shard.watches
	if w.next != nil {
		w.next.prev = w.prev
	}
	switch {
	case w.prev != nil:
		w.prev.next = w.next
	case w.next != nil:
		t.heads[w.id] = w.next
	default:
		delete(t.heads, w.id)
	}
	w.linked, w.prev, w.next = false, nil, nil
	const smallMap = 64 // a map never shrinks, so a large one is dropped when it empties
	if t.peak = max(t.peak, len(t.heads)); w.shard.watched.Add(-1) == 0 && t.peak > smallMap {
		t.heads, t.peak = nil, 0
	}
}

// eachWatch visits the watches on one key with the table locked.
func (sh *shard) eachWatch(db int, k Key, visit func(*Watch)) {
	if sh.watched.Load() == 0 {
		return
	}
	sh.watches.mu.Lock()
	defer sh.watches.mu.Unlock()
	for w := sh.watches.heads[watchID{db, k.hash}]; w != nil; {
		next := w.next
		if w.name == string(k.Name) {
			visit(w)
		}
		w = next
	}
}

// watchedKeys returns the keys of a database that have a watch or a hold.
func (sh *shard) watchedKeys(db int) []Key {
	sh.watches.mu.Lock()
	defer sh.watches.mu.Unlock()
	var keys []Key
	for id, w := range sh.watches.heads {
		for name := ""; id.db == db && w != nil; w = w.next {
			if w.prev == nil || w.name != name {
				name = w.name
				keys = append(keys, Key{Name: []byte(name), hash: id.hash})
			}
		}
	}
	return keys
}

func (tx *Tx) alertWatchers(c Change) {
	tx.shardOf(c.Key).eachWatch(c.DB, c.Key, func(w *Watch) {
		if w.notify != nil {
			tx.changes.alerts = append(tx.changes.alerts, alert{w, c.Event})
			tx.pending = true
		}
	})
}
