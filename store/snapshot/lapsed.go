package snapshot

import (
	"encoding/binary"
	"iter"
	"maps"

	"github.com/tandemcache/tandem/store/engine"
)

// A copy runs behind its source, so a key can expire there while the record that
// gives it longer is on its way. Such a record has the earlier deadline as its value.

// A Name is a key and its database.
type Name struct {
	DB  int
	Key string
}

// noteIfLapsed follows an opAttrs that found no item.
func (a *Applier) noteIfLapsed(r *record) {
	if len(r.value) != 8 || !a.parts.skew.move(engine.Time(binary.LittleEndian.Uint64(r.value))).Passed(a.tx.Now()) {
		return
	}
	if a.lapsed == nil {
		a.lapsed = map[Name]struct{}{}
	}
	a.lapsed[Name{r.db, string(r.key)}] = struct{}{}
}

// Lapsed returns, and forgets, the keys that the source must send again, because
// they may have expired here too soon.
func (a *Applier) Lapsed() iter.Seq[Name] {
	lapsed := a.lapsed
	a.lapsed = nil
	return maps.Keys(lapsed)
}
