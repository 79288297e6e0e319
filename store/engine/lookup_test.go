package engine

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"
)

// describe gives all that can be told of an item, but for its CAS.
func (f *fixture) describe(name string) (text string, cas uint64) {
	f.with(name, func(k Key) {
		if it, found := f.tx.Peek(k); found {
			a := it.Attrs()
			cas, a.CAS = a.CAS, 0
			text = fmt.Sprintf("%q %+v, history %b, last use %d", it.Value(), a, it.r[0]&historyMask, it.r.lastUse())
		}
	})
	return text, cas
}

func TestShortCutsDoWhatATransactionDoes(t *testing.T) {
	quick, plain := newFixture(t, Options{Limit: 16 << 20}), newFixture(t, Options{Limit: 16 << 20})
	random, overwrites := rand.New(rand.NewPCG(1, 2)), 0
	for step := range 20_000 {
		name, now := strconv.Itoa(random.IntN(50)), plain.tx.Now()
		value := bytes.Repeat([]byte{byte(step)}, [...]int{0, 8, 8, 8, 8, 3000}[random.IntN(6)])
		a := Attrs{Deadline: [...]Time{Never, now, now + 50, now + 9000, now + 9000, 1 << 60}[random.IntN(6)]}
		_, casBefore := quick.describe(name)
		lookup := quick.e.Look(name)
		switch random.IntN(8) {
		case 0:
			pause := time.Duration(random.IntN(100)) * time.Millisecond
			quick.advance(pause)
			plain.advance(pause)
		case 1:
			a.Flags, a.Kind = 7, [...]Kind{KindString, KindHash}[random.IntN(2)]
			quick.set(name, value, a)
			plain.set(name, value, a)
		case 2, 3:
			got, done := quick.e.TryAppend(&lookup, name, nil)
			plain.with(name, func(k Key) {
				if it, found := plain.tx.Get(k); done && (!found || it.Kind() != KindString || !bytes.Equal(got, it.Value())) {
					t.Fatalf("step %d: read %q", step, got)
				}
			})
			if !done {
				quick.has(name)
			}
		default:
			plain.set(name, value, a)
			if !quick.e.TryOverwrite(&lookup, name, value, a.Deadline) {
				quick.set(name, value, a)
			} else if overwrites++; a.Deadline != now {
				if _, cas := quick.describe(name); cas <= casBefore {
					t.Fatalf("step %d: CAS went from %d to %d", step, casBefore, cas)
				}
			}
		}
		got, _ := quick.describe(name)
		if want, _ := plain.describe(name); got != want {
			t.Fatalf("step %d: got %.200s\nwant %.200s", step, got, want)
		}
	}
	if got, want := quick.tx.Stats().Stored, plain.tx.Stats().Stored; got != want || offHeap && overwrites < 500 {
		t.Errorf("%d writes were counted, want %d; %d took the short cut", got, want, overwrites)
	}
}

func TestShortCutsHeedWhatHappensAfterTheLook(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*fixture)
		readable  bool
	}{
		"deleted":       {meanwhile: func(f *fixture) { f.delete("k") }},
		"slot reused":   {meanwhile: func(f *fixture) { f.delete("k"); f.fill("x", 4000, 3, Attrs{}) }},
		"index regrown": {meanwhile: func(f *fixture) { f.fill("x", 30_000, 3, Attrs{}); f.delete("k") }},
		"flush pending": {meanwhile: func(f *fixture) { f.e.FlushAt(f.tx.Now()) }},
		"closed":        {meanwhile: func(f *fixture) { f.e.Close() }},
		"swapped": {meanwhile: func(f *fixture) {
			f.tx.LockAll()
			f.tx.Swap(0, 1)
			f.tx.Unlock()
			f.fill("x", 1, 3, Attrs{})
		}},
		"watched":    {func(f *fixture) { f.with("k", func(k Key) { f.tx.Watch(k, func(Event) {}) }) }, true},
		"observed":   {func(f *fixture) { f.e.Observe(new(model)) }, true},
		"over limit": {func(f *fixture) { f.e.SetLimit(1) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, Options{Limit: 4 << 20})
			f.set("k", []byte("old"), Attrs{})
			lookup := f.e.Look("k")
			c.meanwhile(f)
			if f.e.TryOverwrite(&lookup, "k", []byte("new"), Never) {
				t.Error("it was overwritten")
			}
			if got, done := f.e.TryAppend(&lookup, "k", nil); done != (c.readable && offHeap) || done && string(got) != "old" {
				t.Errorf("read %q, %v", got, done)
			}
		})
	}
}
