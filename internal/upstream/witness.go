package upstream

import (
	"math"
	"sync/atomic"

	"github.com/tandemcache/tandem/store/engine"
)

// ImportOrigin marks the writes of "tandem import", which are no client's.
func ImportOrigin() engine.Origin {
	return engine.Origin{Source: engine.SourceCopy, Client: math.MaxUint64 - 1}
}

// ClientsWrote reports whether the store has had a write or a delete, even of
// a missing key, apart from imports and fetches. A snapshot or a replication
// stream counts, since it stands for clients' writes.
func (b *Bridge) ClientsWrote() bool { return b.witness.saw.Load() }

// A witness observes the store until the first such write, and then costs nothing.
type witness struct {
	saw   atomic.Bool
	leave atomic.Pointer[func()]
}

func (w *witness) watch(store *engine.Engine) {
	leave := store.Observe(w)
	w.leave.Store(&leave)
}

func (w *witness) Committed(tx *engine.Tx, changes []engine.Change) {
	if tx.Origin == ImportOrigin() || tx.Origin == fillOrigin() {
		return
	}
	for i := range changes {
		if event := changes[i].Event; event != engine.Expired && event != engine.PartsExpired && event != engine.Evicted {
			w.saw.Store(true)
			if leave := w.leave.Load(); leave != nil {
				(*leave)()
			}
			return
		}
	}
}
