package snapshot

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/tandemcache/tandem/store/engine"
)

type feed struct{ Queue }

func (f *feed) Committed(tx *engine.Tx, changes []engine.Change) { f.AddChanges(tx, changes) }

func (f *feed) applyTo(t *testing.T, a *Applier) (longest int) {
	t.Helper()
	if err := f.Drain(func(records []byte, _ bool) error {
		longest = max(longest, len(records))
		return a.Apply(records)
	}); err != nil {
		t.Fatal(err)
	}
	return longest
}

func TestAHugeCollectionIsEncodedOffItsLockAndInOrder(t *testing.T) {
	source, replica := open(t, 64<<20), open(t, 64<<20)
	source.in(0, func() { source.add("old", engine.KindList, 0, 200_000, engine.Never) })
	var changes feed
	defer source.Observe(&changes)()
	source.in(0, func() { _, _ = source.tx.Move(source.key("old"), 0, source.key("new")) })
	source.in(0, func() { source.add("new", engine.KindList, 200_000, 200_010, engine.Never) })
	if encoded := len(changes.bytes); encoded > 1000 || changes.Len() < 1<<20 {
		t.Errorf("%d bytes of %d were encoded under the lock", encoded, changes.Len())
	}
	if longest := changes.applyTo(t, NewApplier(replica.Engine, KeepTokens)); longest > 2*blockTarget {
		t.Errorf("%d bytes were written at once", longest)
	}
	requireSame(t, replica.contents(), source.contents())
}

func TestQueueingAnItemAllocatesNothing(t *testing.T) {
	f := open(t, 8<<20)
	var q Queue
	f.in(0, func() {
		f.set("k", "value", engine.Attrs{})
		it, _ := f.tx.Peek(f.key("k"))
		if allocations := testing.AllocsPerRun(100, func() { q.Reset(); q.AddItem(f.tx, it) }); allocations > 0 {
			t.Errorf("%v allocations for each item", allocations)
		}
	})
}

func TestChangesKeepACopyInStep(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			source, replica := open(t, 8<<20), open(t, 8<<20)
			var changes feed
			defer source.Observe(&changes)()
			applier := NewApplier(replica.Engine, KeepTokens)
			for range 60 {
				source.in(0, func() {
					for range 1 + random.IntN(2)*random.IntN(8) {
						source.changeAtRandom(random)
					}
				})
				changes.applyTo(t, applier)
				source.clock.Advance(time.Second)
				replica.clock.Advance(time.Second)
				requireSame(t, replica.contents(), source.contents())
			}
			if replica.CASCeiling() == 0 {
				t.Error("the copy would issue the same tokens again")
			}
		})
	}
}

func (f *fixture) changeAtRandom(random *rand.Rand) {
	f.tx.Select(random.IntN(3))
	name, deadline := fmt.Sprint(random.IntN(2)), f.tx.Now().Add(1+random.Int64N(8000))
	switch n := random.IntN(16); n {
	case 0:
		f.set(name, strings.Repeat("v", random.IntN(50)), engine.Attrs{Flags: random.Uint32()})
	case 1:
		f.tx.Delete(f.key(name))
	case 2, 3:
		f.tx.SetDeadline(f.key(name), deadline)
	case 4:
		f.tx.Flush(f.tx.DB())
	case 5, 6:
		f.tx.Swap(f.tx.DB(), random.IntN(3))
	default:
		kind := map[string]engine.Kind{"0": engine.KindList, "1": engine.KindHash}[name]
		f.add(name, kind, n, n+1+random.IntN(300), deadline)
	}
}

func TestDumpsRoundTripAndAreChecked(t *testing.T) {
	source, f := sample(t), open(t, 8<<20)
	for db := range 9 {
		var dump []byte
		var want string
		source.in(db, func() {
			it, _ := source.tx.Peek(source.key("k"))
			dump, want = AppendDump([]byte("x"), source.Engine, it)[1:], fmt.Sprint(it.Kind(), it.Flags(), valueOf(it))
		})
		v, err := ParseDump(dump, f.Engine)
		if err != nil {
			t.Fatal(err)
		}
		f.in(0, func() {
			err := v.Store(f.tx, f.key("copy"), engine.Never)
			if it, _ := f.tx.Peek(f.key("copy")); err != nil || fmt.Sprint(it.Kind(), it.Flags(), valueOf(it)) != want {
				t.Errorf("database %d's item differs: %v", db, err)
			}
		})
		dump[1] ^= 1
		if _, err := ParseDump(dump, f.Engine); !errors.Is(err, ErrDumpChecksum) {
			t.Errorf("a damaged dump: %v", err)
		}
	}
}

func TestAFailedDrainStopsAtOnceAndReleasesItsViews(t *testing.T) {
	f := open(t, 64<<20)
	var q Queue
	f.in(0, func() {
		f.add("k", engine.KindSet, 0, 100_000, engine.Never)
		it, _ := f.tx.Peek(f.key("k"))
		q.AddItem(f.tx, it)
	})
	if q.Backlog() > 0 {
		t.Errorf("one collection makes a backlog of %d bytes", q.Backlog())
	}
	entries, failure, calls := q.frozen[0].entries, errors.New("gone"), 0
	err := q.Drain(func(records []byte, _ bool) error {
		if len(records) == 0 {
			return nil
		}
		calls++
		return failure
	})
	if !errors.Is(err, failure) || calls != 1 || entries.Size() != 0 || q.Len() != 0 {
		t.Errorf("%v after %d writes, with %d bytes still frozen", err, calls, entries.Size())
	}
}
