package collection

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tandemcache/tandem/expiry"
	"github.com/tandemcache/tandem/store/engine"
)

// openTx returns a transaction that holds every lock of a new engine, whose time is 1.
func openTx(t testing.TB) (*engine.Tx, engine.Key) {
	e, err := engine.Open(engine.Options{Limit: 1 << 30, Manual: true, Clock: expiry.NewFakeClock(time.UnixMilli(1))})
	if err != nil {
		t.Fatal(err)
	}
	tx := e.NewTx()
	tx.LockAll()
	t.Cleanup(func() {
		tx.Unlock()
		e.Close()
	})
	return tx, e.Key([]byte("key"))
}

func edit(t testing.TB, ed *Editor, tx *engine.Tx, k engine.Key, kind engine.Kind, write func()) {
	if err := ed.Open(tx, k, kind); err != nil {
		t.Fatal(err)
	}
	write()
	if err := ed.Commit(); err != nil {
		t.Fatal(err)
	}
}

// TestEditsThroughEveryForm takes a key from nothing to an object and back,
// keeping some runs of edits and rolling others back.
func TestEditsThroughEveryForm(t *testing.T) {
	eachKind(t, func(t *testing.T, kind engine.Kind) {
		tx, k := openTx(t)
		w, m := workload{Rand: rand.New(rand.NewPCG(3, 4)), spread: 400}, &model{kind: kind}
		var ed Editor
		var packed, objects int
		for round := range 600 {
			before := slices.Clone(m.entries)
			tx.Begin()
			for range 3 {
				edit(t, &ed, tx, k, kind, func() {
					for range 1 + w.IntN(3) {
						w.write(t, &ed, m, round%150 < 60)
					}
				})
			}
			if w.IntN(4) == 0 {
				tx.Rollback()
				m.entries = before
			}
			tx.Commit()
			it, exists := tx.Peek(k)
			if exists != (len(m.entries) > 0) {
				t.Fatalf("round %d: key exists = %v with %d entries", round, exists, len(m.entries))
			}
			if !exists {
				continue
			}
			c := Of(it)
			compare(t, "stored", &c, m)
			if it.Object() != nil {
				objects++
			} else if packed++; Validate(kind, it.Value()) != nil {
				t.Fatalf("round %d: the stored value is not valid", round)
			}
		}
		if packed == 0 || objects == 0 {
			t.Errorf("saw %d packed values and %d objects, want both", packed, objects)
		}
	})
}

func TestEditsKeepTheDeadlineAndRefuseOtherKinds(t *testing.T) {
	tx, k := openTx(t)
	var ed Editor
	for i := range 1000 {
		edit(t, &ed, tx, k, engine.KindSet, func() { ed.Put(numbered(engine.KindSet, i, 0)) })
		if i == 0 {
			tx.SetDeadline(k, 5000)
		}
	}
	if it, _ := tx.Peek(k); it.Deadline() != 5000 {
		t.Errorf("deadline = %d, want 5000", it.Deadline())
	}
	if err := ed.Open(tx, k, engine.KindHash); !errors.Is(err, ErrWrongKind) {
		t.Errorf("opening a set as a hash: %v", err)
	}
}

func TestFieldsExpire(t *testing.T) {
	for _, shape := range []struct{ fields, lasting int }{{10, 0}, {10, 2}, {3000, 0}, {3000, 500}} {
		c, m := New(engine.KindHash), &model{kind: engine.KindHash}
		for i := range shape.fields {
			e := numbered(engine.KindHash, i, 0)
			if i >= shape.lasting {
				e.Order = uint64(1 + i%7)
			}
			c.put(appendEntry(nil, e))
			m.entries = append(m.entries, e)
		}
		slices.SortFunc(m.entries, byOrder)
		for now := range engine.Time(9) {
			before := len(m.entries)
			m.entries = slices.DeleteFunc(m.entries, func(e Entry) bool { return e.Deadline().Passed(now) })
			if n, none := c.Expire(now); none != (len(m.entries) == 0) || n != before-len(m.entries) {
				t.Fatalf("%+v: Expire(%d) = %d, %v with %d fields left of %d", shape, now, n, none, len(m.entries), before)
			}
			compare(t, "expired", c, m)
			compare(t, "exported", rebuild(t, c), m)
		}
	}
}

func TestExpiredFieldsAreGoneBeforeTheyAreFreed(t *testing.T) {
	const fields, lasting = 2000, 10
	c := New(engine.KindHash)
	field := func(i int) Entry { return Entry{Key: numbered(engine.KindHash, i, 0).Key} }
	for i := range fields {
		e := field(i)
		if i >= lasting {
			e.Order = uint64(i)
		}
		c.put(appendEntry(nil, e))
	}
	full := c.Size()
	c.Expire(fields)
	scanned := 0
	c.Scan(0, fields, func(Entry) { scanned++ })
	last := field(fields - 1)
	if c.table.hidden != fields-lasting-purgeStep || scanned != lasting || c.Random().Order != 0 || c.Has(last.Key) || c.remove(last.Key) {
		t.Fatalf("%d fields are hidden, %d were scanned, or one can be reached", c.table.hidden, scanned)
	}
	if !c.put(appendEntry(nil, last)) {
		t.Error("an expired field was not added anew")
	}
	for c.Due().Passed(fields) {
		if n, _ := c.Expire(fields); n != 0 {
			t.Fatalf("%d fields expired twice", n)
		}
	}
	if err := checkStructure(c); err != nil || c.Len() != lasting+1 || c.Size() > full/10 {
		t.Errorf("%d fields in %d bytes, down from %d: %v", c.Len(), c.Size(), full, err)
	}
}

// churn removes one entry and adds it again.
func churn(t testing.TB, ed *Editor, tx *engine.Tx, k engine.Key, kind engine.Kind, e Entry) {
	edit(t, ed, tx, k, kind, func() {
		if kind == engine.KindList {
			ed.Cut(ed.Len()-1, ed.Len())
		} else {
			ed.Remove(e.Key)
		}
	})
	edit(t, ed, tx, k, kind, func() { add(ed, e) })
}

func add(ed *Editor, e Entry) {
	if ed.kind == engine.KindList {
		ed.Insert(ed.Len(), e.Key)
	} else {
		ed.Put(e)
	}
}

func TestSteadyWritesDoNotAllocate(t *testing.T) {
	eachKind(t, func(t *testing.T, kind engine.Kind) {
		for _, n := range []int{10, 5000} {
			tx, k := openTx(t)
			var ed Editor
			edit(t, &ed, tx, k, kind, func() {
				for i := range n {
					add(&ed, numbered(kind, i, 0))
				}
			})
			e := numbered(kind, 5, 0)
			if allocations := testing.AllocsPerRun(100, func() { churn(t, &ed, tx, k, kind, e) }); allocations > 0 {
				t.Errorf("%d entries: %v allocations for a removal and an addition", n, allocations)
			}
		}
	})
}
