package upstream

import (
	"math"

	"github.com/tandemcache/tandem/internal/mcclient"
	"github.com/tandemcache/tandem/store/engine"
)

// fillOrigin tells the bridge's own writes from other copies, which invalidate
// like any write.
func fillOrigin() engine.Origin {
	return engine.Origin{Source: engine.SourceCopy, Client: math.MaxUint64}
}

// Committed turns the store's changes into invalidations.
func (f *fleet) Committed(tx *engine.Tx, changes []engine.Change) {
	filling := tx.Origin == fillOrigin()
	for i := range changes {
		switch c := &changes[i]; {
		case c.Event == engine.Swapped && (c.DB == 0 || c.OtherDB == 0):
			f.stop("database 0 was swapped")
		case c.DB != 0:
		case c.Event == engine.Flushed:
			f.stop("database 0 was flushed")
		case c.Event == engine.PrefixDeleting:
			f.stop("keys were deleted by prefix")
		case c.Event == engine.Written && filling:
		case travels(c.Key.Name):
			f.invalidate(c.Key.Name)
		}
	}
}

func (b *Bridge) borrowTx() *engine.Tx {
	tx := b.txs.Get().(*engine.Tx)
	tx.Origin = fillOrigin()
	tx.Tick()
	return tx
}

// has also makes the store notice that the key has expired, so that its
// invalidation is queued before any fetch.
func (b *Bridge) has(name []byte) bool {
	tx, key := b.borrowTx(), b.store.Key(name)
	defer b.txs.Put(tx)
	tx.Lock(key)
	defer tx.Unlock()
	_, found := tx.Peek(key)
	return found
}

func (b *Bridge) holds(name, value string) bool {
	tx, key := b.borrowTx(), b.store.Key([]byte(name))
	defer b.txs.Put(tx)
	tx.Lock(key)
	defer tx.Unlock()
	it, found := tx.Peek(key)
	return found && it.Kind() == engine.KindString && string(it.Value()) == value
}

// load stores a node's answer, unless the fetch has been called off. A change
// to the key calls it off under the shard's lock, so none can slip in between.
func (f *fleet) load(fl *flight, item *mcclient.Item) {
	b, outcome := f.bridge, Missing
	if item == nil {
		b.misses.Add(1)
	} else {
		if b.hits.Add(1); f.landIfFull(fl, len(item.Value)) {
			return
		}
		tx, key := b.borrowTx(), b.store.Key([]byte(fl.key))
		defer b.txs.Put(tx)
		roomErr := tx.MakeRoom(len(fl.key) + len(item.Value))
		tx.Lock(key)
		defer tx.Unlock()
		if _, found := tx.Peek(key); found {
			outcome = Present
		} else if outcome = Unknown; roomErr == nil && !fl.landed() && store(tx, key, item) == nil {
			outcome = Outcome(item.Flags)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.land(fl, outcome)
}

// landIfFull keeps Warm from evicting, since what is evicted here is deleted on the nodes.
func (f *fleet) landIfFull(fl *flight, size int) bool {
	const spareShare, fewestSpare = 64, 256 << 10
	e := f.bridge.store
	if e.Used()+int64(size)+max(e.Limit()/spareShare, fewestSpare) <= e.Limit() {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if !fl.urgent {
		f.land(fl, Full)
	}
	return !fl.urgent
}

func store(tx *engine.Tx, key engine.Key, item *mcclient.Item) error {
	attrs := engine.Attrs{Flags: item.Flags}
	if item.TTL > 0 {
		attrs.Deadline = tx.Now().Add(item.TTL.Milliseconds())
	}
	_, err := tx.Set(key, item.Value, attrs)
	return err
}
