package tracking

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/tandemcache/tandem/store/engine"
)

// Invalidation as clients see it is tested in package resp.

// bareEngine has no server around it, whose own observers would hide the table's.
func bareEngine(t *testing.T) *engine.Engine {
	t.Helper()
	e, err := engine.Open(engine.Options{Limit: engine.MinLimit, Manual: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	return e
}

func TestTheTableStaysWithinItsBounds(t *testing.T) {
	for name, c := range map[string]struct{ maxKeys, keySize, reads int }{
		"keys":  {maxKeys: 10, keySize: 1, reads: 100},
		"bytes": {maxKeys: 0, keySize: 1 << 20, reads: 70},
	} {
		table, invalidated := New(bareEngine(t)), 0
		table.SetMaxKeys(int64(c.maxKeys))
		client := &Client{ID: 1, Invalidate: func(keys [][]byte) { invalidated += len(keys) }}
		table.Enable(client)
		for i := range c.reads {
			table.Remember(client, fmt.Append(bytes.Repeat([]byte("k"), c.keySize), i))
			table.Trim()
		}
		if kept := int(table.Stats().Keys); invalidated == 0 || kept+invalidated != c.reads || table.overfull() {
			t.Errorf("%s: %d kept and %d invalidated of %d", name, kept, invalidated, c.reads)
		}
	}
}

func TestATableWithNoClientsCostsNothing(t *testing.T) {
	e := bareEngine(t)
	table, tx := New(e), e.NewTx()
	first, second := &Client{ID: 1}, &Client{ID: 2, Prefixes: []string{"a"}}
	table.Enable(first)
	table.Enable(second)
	table.Remember(first, []byte("k"))
	if table.Disable(first); !tx.Observed() {
		t.Error("the table stopped observing while it had a client")
	}
	if table.Disable(second); tx.Observed() || table.Stats() != (Stats{}) {
		t.Errorf("observed: %v, holding %+v", tx.Observed(), table.Stats())
	}
}
