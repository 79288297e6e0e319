package engine

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/tandemcache/tandem/expiry"
)

// fixture is an engine on a fake clock that is checked when the test ends.
type fixture struct {
	*testing.T
	e     *Engine
	tx    *Tx
	clock *expiry.FakeClock
}

func newFixture(t *testing.T, o Options) *fixture {
	t.Helper()
	clock := expiry.NewFakeClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	o.Clock, o.Manual = clock, true
	e, err := Open(o)
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{T: t, e: e, tx: e.NewTx(), clock: clock}
	t.Cleanup(func() {
		if !t.Failed() {
			f.check()
			e.Close()
		}
	})
	return f
}

func (f *fixture) check() {
	f.Helper()
	if err := f.e.Check(); err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) advance(d time.Duration) {
	f.clock.Advance(d)
	f.tx.Tick()
}

func (f *fixture) with(name string, work func(Key)) {
	k := f.e.Key([]byte(name))
	f.tx.Lock(k)
	defer f.tx.Unlock()
	work(k)
}

func (f *fixture) trySet(name string, value []byte, a Attrs) (err error) {
	if err = f.tx.MakeRoom(len(name) + len(value)); err == nil {
		f.with(name, func(k Key) { _, err = f.tx.Set(k, value, a) })
	}
	return err
}

func (f *fixture) set(name string, value []byte, a Attrs) {
	if err := f.trySet(name, value, a); err != nil {
		f.Fatalf("set %s: %v", name, err)
	}
}

func (f *fixture) has(name string) (found bool) {
	f.with(name, func(k Key) { _, found = f.tx.Get(k) })
	return found
}

func (f *fixture) delete(name string) { f.with(name, func(k Key) { f.tx.Delete(k) }) }

func (f *fixture) fill(prefix string, count, size int, a Attrs) {
	value := make([]byte, size)
	for i := range count {
		f.set(prefix+strconv.Itoa(i), value, a)
	}
}

func (f *fixture) count(prefix string, count int) (found int) {
	for i := range count {
		if f.has(prefix + strconv.Itoa(i)) {
			found++
		}
	}
	return found
}

func TestOpenRejectsBadOptions(t *testing.T) {
	for _, o := range []Options{{}, {Limit: MaxLimit + 1}, {Limit: MinLimit, Shards: 3}, {Limit: MinLimit, Shards: 128}} {
		if _, err := Open(o); err == nil {
			t.Errorf("Open(%+v) succeeded", o)
		}
	}
}

func TestWritesPastTheLimitsFail(t *testing.T) {
	f := newFixture(t, Options{Limit: 8 << 20})
	f.set(string(make([]byte, MaxKeySize)), make([]byte, 2<<20), Attrs{})
	if err := f.trySet(string(make([]byte, MaxKeySize+1)), nil, Attrs{}); !errors.Is(err, ErrKeyTooLong) {
		t.Errorf("long key: %v", err)
	}
	if err := f.trySet("k", make([]byte, 2<<20+1), Attrs{}); !errors.Is(err, ErrValueTooLarge) {
		t.Errorf("large value: %v", err)
	}
	f.e.Close()
	if err := f.trySet("k", nil, Attrs{}); !errors.Is(err, ErrClosed) || f.e.Used() > 1024 {
		t.Errorf("after Close: %v, %d bytes used", err, f.e.Used())
	}
}

func TestMemoryFollowsValueSizes(t *testing.T) {
	const limit = 16 << 20
	f := newFixture(t, Options{Limit: limit})
	for phase, c := range []struct {
		size  int
		share float64
	}{{100, 0.75}, {10_000, 0.94}, {1_500, 0.94}, {17_000, 0.94}, {33_000, 0.93}, {200_000, 0.9}, {100, 0.75}} {
		prefix := fmt.Sprintf("%06d", phase)
		count := min(4*limit/c.size, 400_000)
		f.fill(prefix, count, c.size, Attrs{})
		held := 0
		for cursor := Cursor(0); ; {
			cursor = f.tx.Scan(cursor, 1000, func(it Item) {
				if bytes.HasPrefix(it.Key(), []byte(prefix)) {
					held += len(it.Key()) + it.Len()
				}
			})
			if cursor == 0 {
				break
			}
		}
		if share := float64(held) / limit; share < c.share || f.e.Used() > limit {
			t.Errorf("%d-byte values hold %.3f of the limit, want %.2f; %d used", c.size, share, c.share, f.e.Used())
		}
	}
}

func TestScanOfColdKeysKeepsHotOnes(t *testing.T) {
	f := newFixture(t, Options{Limit: 8 << 20})
	f.fill("hot", 3000, 1000, Attrs{})
	f.count("hot", 3000)
	f.count("hot", 3000)
	f.fill("cold", 40_000, 1000, Attrs{})
	if kept := f.count("hot", 3000); kept < 2700 {
		t.Errorf("%d of 3000 hot keys survived", kept)
	}
}

func TestOverwritesBelowTheLimitEvictNothing(t *testing.T) {
	f := newFixture(t, Options{Limit: 8 << 20})
	value := make([]byte, 1200)
	for i := range 100_000 {
		f.set(strconv.Itoa(i*7919%9973%6300), value[:800+i%401], Attrs{})
	}
	if s := f.tx.Stats(); s.Evicted != 0 || s.Items != 6300 {
		t.Errorf("%d evicted, %d left", s.Evicted, s.Items)
	}
}

func TestGarbageDoesNotGrowTowardsTheLimit(t *testing.T) {
	f := newFixture(t, Options{Limit: 1 << 30})
	value := make([]byte, 1200)
	for i := range 100_000 {
		f.set(strconv.Itoa(i%2000), value[:800+i%401], Attrs{})
		if i%20 == 0 {
			f.set("stays"+strconv.Itoa(i), nil, Attrs{})
		}
	}
	if used := f.e.Used(); used > 10<<20 {
		t.Errorf("2 MB of items use %d bytes", used)
	}
}

func TestPoliciesSpareKeysWithoutDeadlines(t *testing.T) {
	for _, policy := range []Policy{EvictExpiring, EvictSoonest, EvictNothing} {
		f := newFixture(t, Options{Limit: 4 << 20, Policy: policy})
		value := make([]byte, 500)
		kept := 0
		for ; f.trySet("keep"+strconv.Itoa(kept), value, Attrs{}) == nil; kept++ {
			if policy != EvictNothing {
				_ = f.trySet("ttl"+strconv.Itoa(kept), value, Attrs{Deadline: f.tx.Now().Add(1e6)})
			}
		}
		if found := f.count("keep", kept); found != kept || kept < 6800 || f.e.Used() > 4<<20 {
			t.Errorf("policy %d: %d of %d keys left, %d bytes used", policy, found, kept, f.e.Used())
		}
		for i := 0; i < kept; i += 50 {
			f.delete("keep" + strconv.Itoa(i))
		}
		f.fill("again", kept/100, 500, Attrs{})
	}
}

func TestLimitChangesBothWays(t *testing.T) {
	f := newFixture(t, Options{Limit: 32 << 20})
	f.fill("a", 40_000, 1000, Attrs{})
	f.e.SetLimit(4 << 20)
	f.e.Maintain()
	if s := f.tx.Stats(); s.Used > 4<<20 || s.Used < 3<<20 || s.Used+s.Free > 7<<20 {
		t.Errorf("after lowering: %d used, %d free", s.Used, s.Free)
	}
	f.e.SetLimit(64 << 20)
	f.fill("b", 40_000, 1000, Attrs{})
	if found := f.count("b", 40_000); found != 40_000 {
		t.Errorf("after raising: %d found", found)
	}
}

func TestUnreadItemsExpireAndFreeTheirMemory(t *testing.T) {
	f := newFixture(t, Options{Limit: 64 << 20})
	f.fill("short", 60_000, 100, Attrs{Deadline: f.tx.Now().Add(2000)})
	f.fill("long", 100, 100, Attrs{Deadline: f.tx.Now().Add(90_000)})
	f.clock.SetWall(time.Date(2040, 1, 1, 0, 0, 0, 0, time.UTC))
	f.advance(1999 * time.Millisecond)
	f.e.Maintain()
	if n := f.tx.Len(); n != 60_100 {
		t.Fatalf("%d items before the deadline", n)
	}
	f.advance(time.Millisecond)
	f.e.Maintain()
	if s := f.tx.Stats(); s.Items != 100 || s.ExpiredUnfetched != 60_000 || s.Used > 1<<20 {
		t.Errorf("at the deadline: %+v", s)
	}
}

func TestDelayedFlush(t *testing.T) {
	f := newFixture(t, Options{Limit: 8 << 20})
	f.e.FlushAt(f.tx.Now().Add(1000))
	f.set("before", nil, Attrs{})
	f.advance(time.Second)
	f.set("after", nil, Attrs{})
	f.advance(time.Second)
	if f.has("before") || !f.has("after") {
		t.Error("the flush did not fall between the two writes")
	}
}

func TestScanSeesEachLastingKeyOnceThroughResizes(t *testing.T) {
	f := newFixture(t, Options{Limit: 64 << 20, Shards: 2})
	const lasting, passing = 5000, 60_000
	f.fill("lasting", lasting, 0, Attrs{})
	seen := make(map[string]int)
	for cursor, step := Cursor(0), 0; ; step++ {
		if cursor = f.tx.Scan(cursor, 100, func(it Item) { seen[string(it.Key())]++ }); cursor == 0 {
			break
		}
		switch step {
		case 5:
			f.fill("passing", passing, 0, Attrs{})
		case 300:
			for i := range passing {
				f.delete("passing" + strconv.Itoa(i))
			}
		}
	}
	for i := range lasting {
		if n := seen["lasting"+strconv.Itoa(i)]; n != 1 {
			t.Fatalf("key %d was seen %d times", i, n)
		}
	}
}

func TestRandomKeyReachesEveryKey(t *testing.T) {
	for _, count := range []int{1, 10, 65, 200} {
		f := newFixture(t, Options{Limit: 64 << 20, Shards: 2})
		if _, found := f.tx.RandomKey(nil); found {
			t.Fatal("an empty database has a random key")
		}
		f.fill("k", count, 0, Attrs{})
		seen := make(map[string]bool)
		for i := 0; len(seen) < count && i < 50*count; i++ {
			key, _ := f.tx.RandomKey(nil)
			seen[string(key)] = true
		}
		if len(seen) != count {
			t.Errorf("reached %d of %d keys", len(seen), count)
		}
	}
}

func TestCASNeverRepeats(t *testing.T) {
	var last uint64
	next := func(f *fixture, why string) {
		f.set("k", nil, Attrs{})
		f.with("k", func(k Key) {
			it, _ := f.tx.Peek(k)
			if it.CAS() <= last {
				t.Errorf("%s: token %d follows %d", why, it.CAS(), last)
			}
			last = it.CAS()
		})
	}
	f := newFixture(t, Options{Limit: 8 << 20})
	next(f, "first")
	f.delete("k")
	next(f, "after a delete")
	later := newFixture(t, Options{Limit: 8 << 20})
	later.advance(time.Second)
	next(later, "in a later run")
	f.e.RaiseCAS(later.e.CASCeiling())
	next(f, "after taking over")
}

type chargeCounter struct{ bytes int }

func (c *chargeCounter) Charge(bytes int) { c.bytes += bytes }

func TestHoldOutlivesItsItem(t *testing.T) {
	value := bytes.Repeat([]byte("0123456789"), 10_000)
	for name, change := range map[string]func(*fixture){
		"overwrite": func(f *fixture) { f.set("k", make([]byte, len(value)), Attrs{}) },
		"write at":  func(f *fixture) { f.with("k", func(k Key) { _, _ = f.tx.WriteAt(k, 5, []byte("x")) }) },
		"delete":    func(f *fixture) { f.delete("k") },
		"eviction":  func(f *fixture) { f.fill("other", 200, 100_000, Attrs{}) },
		"flush":     func(f *fixture) { f.tx.LockAll(); f.tx.Flush(0); f.tx.Unlock(); f.e.Maintain() },
		"swap":      func(f *fixture) { f.tx.LockAll(); f.tx.Swap(0, 1); f.tx.Unlock() },
	} {
		f := newFixture(t, Options{Limit: 8 << 20})
		f.set("k", value, Attrs{})
		var payers [2]chargeCounter
		var holds []*Hold
		f.with("k", func(k Key) {
			it, _ := f.tx.Peek(k)
			holds = append(holds, f.tx.Hold(it, &payers[0]), f.tx.Hold(it, &payers[0]), f.tx.Hold(it, &payers[1]))
		})
		got := holds[0].AppendRange(f.tx, nil, 0, 3)
		change(f)
		for _, h := range slices.Backward(holds) {
			if charged := payers[0].bytes + payers[1].bytes; charged != len(value) {
				t.Errorf("%s: %d bytes are charged", name, charged)
			}
			if !bytes.Equal(h.AppendRange(f.tx, got, 3, len(value)-3), value) {
				t.Errorf("%s: the held value changed", name)
			}
			h.Release()
		}
		if payers != [2]chargeCounter{} {
			t.Errorf("%s: still charged: %v", name, payers)
		}
	}
}

func TestWatchHearsOfCommittedChangesOnly(t *testing.T) {
	f := newFixture(t, Options{Limit: 8 << 20})
	var got []Event
	var w *Watch
	f.with("k", func(k Key) { w = f.tx.Watch(k, func(e Event) { got = append(got, e) }) })
	f.delete("k")
	f.set("k", nil, Attrs{})
	f.set("other", nil, Attrs{})
	f.with("k", func(k Key) {
		f.tx.Begin()
		f.tx.Delete(k)
		f.tx.Rollback()
	})
	f.with("k", func(k Key) { f.tx.SetDeadline(k, f.tx.Now()+1) })
	f.advance(time.Second)
	f.e.Maintain()
	f.tx.DeletePrefix([]byte("k"), 0)
	w.Cancel()
	f.set("k", nil, Attrs{})
	if want := []Event{DeletedAbsent, Written, Touched, Expired, DeletedAbsent}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestGetAndSetDoNotAllocate(t *testing.T) {
	f := newFixture(t, Options{Limit: 8 << 20})
	value, buffer := make([]byte, 50_000), make([]byte, 0, 50_000)
	keys, i := []Key{f.e.Key([]byte("key"))}, 0
	if allocations := testing.AllocsPerRun(1000, func() {
		i++
		f.tx.Prefetch(keys)
		f.tx.Lock(keys[0])
		_, _ = f.tx.Set(keys[0], value[:[]int{100, 100, 101, 50_000}[i%4]], Attrs{Deadline: f.tx.Now() + 1000})
		it, _ := f.tx.Get(keys[0])
		it.AppendValue(buffer)
		f.tx.Unlock()
	}); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestConcurrentTransfersUnderEviction(t *testing.T) {
	e, err := Open(Options{Limit: 4 << 20, Shards: 4, Policy: EvictExpiring})
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	const accounts = 8
	add := func(tx *Tx, k Key, amount int) int {
		if it, ok := tx.Get(k); ok {
			n, _ := strconv.Atoi(string(it.Value()))
			amount += n
		}
		if _, err := tx.Set(k, []byte(strconv.Itoa(amount)), Attrs{}); err != nil {
			t.Error(err)
		}
		return amount
	}
	var workers sync.WaitGroup
	for w := range 4 {
		workers.Go(func() {
			tx, filler := e.NewTx(), make([]byte, 40_000)
			for i := range 3000 {
				tx.Tick()
				from, to := e.Key([]byte{byte(i % accounts)}), e.Key([]byte{byte((i*3 + w) % accounts)})
				junk := e.Key(fmt.Appendf(nil, "junk%d.%d", w, i))
				tx.Prefetch([]Key{from, to, junk})
				_ = tx.MakeRoom(len(filler))
				tx.LockShards(e.ShardOf(from) | e.ShardOf(to) | e.ShardOf(junk))
				add(tx, from, -i)
				add(tx, to, i)
				_, _ = tx.Set(junk, filler[:i*i%len(filler)], Attrs{Deadline: tx.Now().Add(int64(i))})
				tx.Unlock()
			}
		})
	}
	workers.Wait()
	tx, total := e.NewTx(), 0
	tx.LockAll()
	for i := range accounts {
		total += add(tx, e.Key([]byte{byte(i)}), 0)
	}
	tx.Unlock()
	if err := e.Check(); err != nil || total != 0 {
		t.Errorf("total %d; %v", total, err)
	}
}
