package engine

import "slices"

// Event is a kind of change to the keyspace.
type Event uint8

// Events about one key.
const (
	Written       Event = iota // its value was stored, whole or in part
	Patched                    // its Object changed
	Touched                    // its deadline, flags, marks or CAS changed
	Deleted                    // it was removed on request
	DeletedAbsent              // its removal was requested, but it did not exist
	Expired                    // it reached its deadline
	PartsExpired               // parts of its Object reached theirs
	Evicted                    // it was removed to make room
)

// Events about a database, which only observers get.
const (
	Flushed        Event = iota + Evicted + 1 // all its keys were removed
	Swapped                                   // it changed places with OtherDB
	PrefixDeleting                            // DeletePrefix began; Key.Name is the prefix
)

// Change is one event. Its slices are valid only during the call that gets it.
type Change struct {
	Event   Event
	Created bool // for Written: the key did not exist before
	Retyped bool // for Written: it held another kind of value
	Retimed bool // for Touched: its deadline is among what changed
	Emptied bool // for PartsExpired: none is left, so Deleted follows
	// Announced and Invalidated are for the publisher of keyspace events and for
	// client tracking, which also read Pending.
	Announced, Invalidated bool

	DB      int
	OtherDB int
	Key     Key
	Patch   []byte // for Patched
	Was     Time   // for Touched: its deadline before
}

// Source is the sort of caller behind a transaction.
type Source uint8

// The sources of changes.
const (
	SourceEmbedded Source = iota // the embedding program
	SourceEngine                 // background expiry, eviction and delayed flushes
	SourceMemcache
	SourceRESP
	SourceCopy // a snapshot, a replication stream or an upstream fill
)

// Origin identifies who is behind a transaction.
type Origin struct {
	Source Source
	Client uint64
}

// Observer receives every change to the keyspace.
type Observer interface {
	// Committed gets a transaction's changes in order, while its locks are
	// still held, so the changes to any one key arrive in order too. It may be
	// called from many goroutines at once. It must not block or write, but may
	// Select a database and Peek at the changed keys for their final state.
	Committed(tx *Tx, changes []Change)
}

// Observe adds an observer, and returns a function that removes it. It hears of
// every transaction that locks after Observe returns.
func (e *Engine) Observe(o Observer) (stop func()) {
	e.editObservers(func(all []Observer) []Observer { return append(all, o) })
	return func() {
		e.editObservers(func(all []Observer) []Observer {
			return slices.DeleteFunc(all, func(other Observer) bool { return other == o })
		})
	}
}

// editObservers takes no lock, so that an observer may remove itself.
func (e *Engine) editObservers(edit func([]Observer) []Observer) {
	for {
		var all []Observer
		current := e.observers.Load()
		if current != nil {
			all = slices.Clone(*current)
		}
		next := &all
		if all = edit(all); len(all) == 0 {
			next = nil
		}
		if e.observers.CompareAndSwap(current, next) {
			return
		}
	}
}

// Observed reports whether the engine has an observer.
func (tx *Tx) Observed() bool { return tx.e.observers.Load() != nil }

// Pending returns the changes that observers will get when tx unlocks.
func (tx *Tx) Pending() []Change { return tx.changes.observed }

// changeLog holds what is to be published when a transaction commits.
type changeLog struct {
	observed []Change
	alerts   []alert
}

type changeMark struct{ observed, alerts int }

func (l *changeLog) mark() changeMark { return changeMark{len(l.observed), len(l.alerts)} }

func (l *changeLog) truncate(m changeMark) {
	l.observed = slices.Delete(l.observed, m.observed, len(l.observed)) // which lets go of their bytes
	l.alerts = slices.Delete(l.alerts, m.alerts, len(l.alerts))
}

// hooked reports whether a change in sh is anyone's business.
func (tx *Tx) hooked(sh *shard) bool {
	return tx.journal.active || tx.e.followed(sh)
}

// followed reports whether a change to a shard may concern a watch, a hold or an observer.
func (e *Engine) followed(sh *shard) bool {
	return sh.watched.Load() != 0 || e.observers.Load() != nil
}

// beforeChange saves what others still need of it, the item at k if any.
func (tx *Tx) beforeChange(db int, k Key, it Item) {
	if it.r != nil {
		tx.detachHolds(db, k, it)
	}
	tx.journal.saveItem(tx, db, k, it)
}

func (tx *Tx) changed(c Change) {
	if c.Event <= Evicted {
		tx.alertWatchers(c)
	}
	if tx.Observed() {
		c.Key.Name, c.Patch = tx.keep(c.Key.Name), tx.keep(c.Patch)
		tx.changes.observed = append(tx.changes.observed, c)
		tx.pending = true
	}
}

func (tx *Tx) publish() {
	l := &tx.changes
	observers, selected := tx.e.observers.Load(), tx.DB()
	// An observer that looks at a key may expire it, which is one more change.
	for done := 0; observers != nil && done < len(l.observed); {
		changes := l.observed[done:]
		done = len(l.observed)
		for _, o := range *observers {
			o.Committed(tx, changes)
			tx.Select(selected)
		}
	}
	for _, a := range l.alerts {
		a.watch.notify(a.event)
	}
	clear(l.alerts)
	clear(l.observed)
	l.alerts, l.observed = recycled(l.alerts), recycled(l.observed)
}
