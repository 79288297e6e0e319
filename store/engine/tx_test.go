package engine

import (
	"bytes"
	"runtime"
	"testing"
)

func TestALongTransactionKeepsEachByteOnce(t *testing.T) {
	f := newFixture(t, Options{Limit: 1 << 20})
	piece, kept := make([]byte, 1000), make([][]byte, 5000)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for i := range kept {
		piece[0] = byte(i)
		kept[i] = f.tx.keep(piece)
	}
	runtime.ReadMemStats(&after)
	if spent, size := after.TotalAlloc-before.TotalAlloc, uint64(len(kept)*len(piece)); spent > size*5/4 {
		t.Errorf("keeping %d bytes took %d", size, spent)
	}
	for i, got := range kept {
		if piece[0] = byte(i); !bytes.Equal(got, piece) || cap(got) != len(got) {
			t.Fatalf("piece %d has changed, or reaches into the next", i)
		}
	}
}

func TestRollbackLetsGoOfItsChanges(t *testing.T) {
	f := newFixture(t, Options{Limit: 1 << 20})
	f.e.Observe(new(model))
	f.with("k", func(k Key) {
		f.tx.Begin()
		if _, err := f.tx.Set(k, nil, Attrs{}); err != nil {
			t.Fatal(err)
		}
		f.tx.Rollback()
		if room := f.tx.Pending(); room[:1][0].Key.Name != nil {
			t.Error("it still refers to the key")
		}
	})
}
