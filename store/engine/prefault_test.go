package engine

import (
	"fmt"
	"testing"
)

func TestPrefaultingKeepsAheadOfWritersAndWithinTheLimit(t *testing.T) {
	const limit = 24 << 20
	f := newFixture(t, Options{Limit: limit, Shards: 2})
	value := make([]byte, 50_000)
	for i := range 2 * limit / len(value) {
		f.set(fmt.Sprint(i), value, Attrs{})
		for f.e.pool.prefaultNext() {
		}
		used, spare := f.e.Used(), f.e.pool.warmPages()
		switch {
		case used < prefaultFrom && spare > 0:
			t.Fatalf("a store of %d bytes keeps %d pages spare", used, spare)
		case used >= prefaultFrom && used < limit-4*regionSize && spare < pagesPerRegion:
			t.Fatalf("at %d bytes only %d pages are ready", used, spare)
		case f.e.ArenaResident() > limit+4*pageSize:
			t.Fatalf("%d bytes are resident", f.e.ArenaResident())
		}
	}
}
