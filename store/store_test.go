package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tandemcache/tandem/expiry"
	"github.com/tandemcache/tandem/store"
	"github.com/tandemcache/tandem/store/collection"
	"github.com/tandemcache/tandem/store/engine"
	"github.com/tandemcache/tandem/store/snapshot"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t testing.TB, o store.Options) (*store.Store, *expiry.FakeClock) {
	t.Helper()
	clock := expiry.NewFakeClock(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))
	o.Clock = clock
	s, err := store.Open(o)
	is(t, err, nil)
	t.Cleanup(func() { is(t, s.Close(), nil) })
	return s, clock
}

func is(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("error is %v, want %v", err, want)
	}
}

func holds(t testing.TB, s *store.Store, key, want string) {
	t.Helper()
	if got, err := s.Get(key); err != nil || string(got) != want {
		t.Fatalf("%q holds %.40q, %v; want %.40q", key, got, err, want)
	}
}

func lacks(t testing.TB, s *store.Store, key string) {
	t.Helper()
	_, err := s.Get(key)
	is(t, err, store.ErrNotFound)
}

func second[T any](_ T, err error) error { return err }

func TestEveryReadSeesAWriteOfAnySize(t *testing.T) {
	s, _ := open(t, store.Options{})
	for _, size := range []int{0, 1, 100, 32 << 10, 1<<20 + 1} {
		want := strings.Repeat("v", size)
		value := []byte(want)
		is(t, s.Set("k", value, 0), nil)
		clear(value)
		holds(t, s, "k", want)
		appended, err := s.AppendValue([]byte(">"), "k")
		got := []string{string(appended[1:])}
		is(t, err, nil)
		is(t, s.View("k", func(v []byte) error { got = append(got, string(v)); return nil }), nil)
		is(t, s.GetMany([]string{"k"}, func(_ int, v []byte) { got = append(got, string(v)) }), nil)
		if !slices.Equal(got, []string{want, want, want}) {
			t.Fatalf("a value of %d bytes came back different", size)
		}
	}
}

func TestTTLs(t *testing.T) {
	s, clock := open(t, store.Options{})
	for key, ttl := range map[string]time.Duration{"never": 0, "past": -1, "tiny": 1, "minute": time.Minute, "longest": math.MaxInt64} {
		is(t, s.Set(key, []byte("v"), ttl), nil)
	}
	lacks(t, s, "past")
	holds(t, s, "tiny", "v")
	clock.Advance(time.Minute - time.Millisecond)
	lacks(t, s, "tiny")
	for key, want := range map[string]time.Duration{"never": 0, "minute": time.Millisecond} {
		if item, err := s.GetItem(key); err != nil || item.TTL != want {
			t.Errorf("%s: %+v, %v", key, item, err)
		}
	}
	is(t, s.Expire("never", time.Millisecond), nil)
	is(t, s.Expire("tiny", time.Hour), store.ErrNotFound)
	clock.Advance(time.Millisecond)
	lacks(t, s, "minute")
	lacks(t, s, "never")
	holds(t, s, "longest", "v")
}

func TestConditions(t *testing.T) {
	s, _ := open(t, store.Options{})
	is(t, s.Replace("k", []byte("a"), 0), store.ErrNotFound)
	is(t, s.Add("k", []byte("b"), 0), nil)
	is(t, s.Add("k", []byte("c"), 0), store.ErrExists)
	stale, err := s.GetItem("k")
	is(t, err, nil)
	is(t, s.Replace("k", []byte("b"), time.Hour), nil)
	is(t, s.CompareAndSwap(stale), store.ErrChanged)
	is(t, s.CompareAndDelete(stale), store.ErrChanged)

	item, err := s.GetItem("k")
	is(t, err, nil)
	item.Value, item.Flags = []byte("d"), 7
	is(t, s.CompareAndSwap(item), nil)
	if item, err = s.GetItem("k"); err != nil || string(item.Value) != "d" || item.Flags != 7 || item.TTL != time.Hour {
		t.Fatalf("%+v, %v", item, err)
	}
	is(t, s.CompareAndDelete(item), nil)
	is(t, s.CompareAndSwap(item), store.ErrNotFound)
	if found, err := s.Delete("k"); found || err != nil {
		t.Fatal(found, err)
	}
}

func TestCounters(t *testing.T) {
	s, clock := open(t, store.Options{})
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 1000 {
				if _, err := s.Increment("n", -2, time.Minute); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	is(t, second(s.Increment("n", math.MinInt64, 0)), store.ErrOverflow)
	if n, err := s.Increment("n", 0, time.Hour); n != -8000 || err != nil {
		t.Fatal(n, err)
	}
	clock.Advance(time.Minute)
	lacks(t, s, "n")
	is(t, second(s.Increment("n", math.MaxInt64, 0)), nil)
	is(t, second(s.Increment("n", 1, 0)), store.ErrOverflow)
	is(t, s.Set("text", []byte("1.5"), 0), nil)
	is(t, second(s.Increment("text", 1, 0)), store.ErrNotInteger)
	holds(t, s, "text", "1.5")
}

func TestAFailedOrPanickingCallbackChangesNothing(t *testing.T) {
	s, _ := open(t, store.Options{})
	is(t, s.Set("k", []byte("kept"), 0), nil)
	refusal := errors.New("refused")
	is(t, s.Update("k", 0, func(v []byte, _ bool) ([]byte, error) { clear(v); return v, refusal }), refusal)
	for name, call := range map[string]func() error{
		"View":    func() error { return s.View("k", func([]byte) error { panic(refusal) }) },
		"GetMany": func() error { return s.GetMany([]string{"k"}, func(int, []byte) { panic(refusal) }) },
		"Update":  func() error { return s.Update("k", 0, func([]byte, bool) ([]byte, error) { panic(refusal) }) },
	} {
		func() {
			defer func() {
				if cause, _ := recover().(error); !errors.Is(cause, refusal) {
					t.Errorf("%s panicked with %v", name, cause)
				}
			}()
			t.Errorf("%s returned %v", name, call())
		}()
		holds(t, s, "k", "kept")
	}
}

func TestOpenRefusesBadOptions(t *testing.T) {
	for _, options := range []store.Options{{MaxMemory: 256}, {MaxMemory: -1}, {Policy: store.EvictNothing + 1}} {
		if _, err := store.Open(options); err == nil {
			t.Errorf("Open(%+v) succeeded", options)
		}
	}
}

func TestLimits(t *testing.T) {
	if _, err := store.Open(store.Options{MaxMemory: 512}); err == nil {
		t.Error("a limit of 512 bytes was accepted")
	}
	for _, policy := range []store.Policy{store.EvictAny, store.EvictNothing} {
		s, _ := open(t, store.Options{MaxMemory: 1 << 20, Policy: policy})
		is(t, s.Set("first", []byte("v"), 0), nil)
		is(t, s.Set("first", make([]byte, 1<<20), 0), store.ErrValueTooLarge)
		is(t, s.Set(strings.Repeat("k", 1<<20), nil, 0), store.ErrKeyTooLong)
		holds(t, s, "first", "v")
		var err error
		for i := 0; i < 5000 && err == nil; i++ {
			if err = s.Set(fmt.Sprint(i), make([]byte, 1000), 0); err == nil {
				is(t, second(s.Get(fmt.Sprint(i))), nil)
			}
		}
		stats := s.Stats()
		if evicts := policy == store.EvictAny; (stats.Evicted > 0) != evicts || errors.Is(err, store.ErrOutOfMemory) == evicts || stats.Memory > stats.MaxMemory {
			t.Errorf("policy %d: %v with %+v", policy, err, stats)
		}
	}
}

func fill(t testing.TB, s *store.Store, prefix string, n int) (keys []string) {
	items := make([]store.Item, n)
	for i := range items {
		keys = append(keys, fmt.Sprint(prefix, i))
		items[i] = store.Item{Key: keys[i], Value: []byte(keys[i])}
	}
	is(t, s.SetMany(items...), nil)
	return keys
}

func TestBatches(t *testing.T) {
	s, _ := open(t, store.Options{})
	keys := slices.Insert(fill(t, s, "k", 100), 40, "missing")
	is(t, s.GetMany(keys, func(i int, value []byte) {
		if found, err := s.Delete(keys[i]); !found || err != nil || string(value) != keys[i] {
			t.Errorf("%s: %q, %v, %v", keys[i], value, found, err)
		}
	}), nil)
	if stats := s.Stats(); stats.Hits != 100 || stats.Misses != 1 || stats.Writes != 100 || stats.Items != 0 {
		t.Errorf("%+v", stats)
	}
	err := s.SetMany(store.Item{Key: "a"}, store.Item{Key: strings.Repeat("k", 40_000)}, store.Item{Key: "c"})
	if is(t, err, store.ErrKeyTooLong); !strings.HasPrefix(err.Error(), "item 1:") {
		t.Error(err)
	}
	holds(t, s, "a", "")
	lacks(t, s, "c")
}

func TestPrefixes(t *testing.T) {
	s, _ := open(t, store.Options{})
	users := slices.Sorted(slices.Values(fill(t, s, "user:", 3000)))
	fill(t, s, "page:", 3000)
	var seen []string
	for key, value := range s.All("user:") {
		is(t, s.Set("copy:"+key, value, 0), nil) // grows the index under the loop
		seen = append(seen, string(value))
	}
	if slices.Sort(seen); !slices.Equal(seen, users) {
		t.Fatalf("saw %d values of %d", len(seen), len(users))
	}
	for range s.All("") {
		break
	}
	if n, err := s.DeletePrefix("user:"); n != 3000 || err != nil || len(slices.Collect(s.Keys(""))) != 6000 {
		t.Fatal(n, err)
	}
	is(t, s.Clear(), nil)
	lacks(t, s, "page:1")
}

func TestCollectionsAreNotReadAsBytes(t *testing.T) {
	s, _ := open(t, store.Options{})
	tx, k := s.Engine().NewTx(), s.Engine().Key([]byte("list"))
	var ed collection.Editor
	tx.Lock(k)
	ed.Replace(tx, k, engine.KindList)
	ed.Insert(0, []byte("element"))
	is(t, ed.Commit(), nil)
	tx.Unlock()

	is(t, second(s.Get("list")), store.ErrWrongType)
	is(t, second(s.Increment("list", 1, 0)), store.ErrWrongType)
	is(t, s.GetMany([]string{"list"}, func(int, []byte) { t.Error("GetMany found a list") }), nil)
	if all := maps.Collect(s.All("")); len(all) != 0 {
		t.Errorf("All = %q", all)
	}
}

func TestSnapshots(t *testing.T) {
	s, _ := open(t, store.Options{})
	fill(t, s, "k", 100)
	var file bytes.Buffer
	is(t, s.WriteSnapshot(&file), nil)
	other, _ := open(t, store.Options{})
	is(t, other.ReadSnapshot(bytes.NewReader(file.Bytes()[:100])), snapshot.ErrTruncated)
	is(t, other.ReadSnapshot(&file), nil)
	if !maps.EqualFunc(maps.Collect(other.All("")), maps.Collect(s.All("")), bytes.Equal) {
		t.Error("the stores differ")
	}
}

func TestUseDuringAndAfterClose(t *testing.T) {
	s, _ := open(t, store.Options{})
	var file bytes.Buffer
	is(t, s.WriteSnapshot(&file), nil)
	keys := fill(t, s, "k", 1000)
	ignore := func(int, []byte) {}
	calls := []func() error{
		func() error { return second(s.Get("k1")) },
		func() error { return second(s.GetItem("k1")) },
		func() error { return s.View("k1", func([]byte) error { return nil }) },
		func() error { return s.GetMany(keys, ignore) },
		func() error { return second(s.GetOrLoad(t.Context(), "k1", 0, constant("v"))) },
		func() error { return s.Set("k2", nil, 0) },
		func() error { return s.Add("k2", nil, 0) },
		func() error { return s.Replace("k2", nil, 0) },
		func() error { return s.SetMany(store.Item{Key: "k2"}) },
		func() error { return s.CompareAndSwap(store.Item{Key: "k2"}) },
		func() error { return s.CompareAndDelete(store.Item{Key: "k2"}) },
		func() error { return second(s.Increment("n", 1, 0)) },
		func() error { return s.Expire("k3", time.Hour) },
		func() error { return second(s.Delete("k4")) },
		func() error { return second(s.DeletePrefix("k5")) },
		func() error { return s.WriteSnapshot(new(bytes.Buffer)) },
		func() error { return s.ReadSnapshot(bytes.NewReader(file.Bytes())) },
		s.Clear,
	}
	var started, ended sync.WaitGroup
	for _, call := range calls {
		started.Add(1)
		ended.Go(func() {
			_ = call()
			started.Done()
			for !errors.Is(call(), store.ErrClosed) {
				runtime.Gosched()
			}
		})
	}
	started.Wait()
	is(t, s.Close(), nil)
	ended.Wait()
	for _, call := range calls {
		is(t, call(), store.ErrClosed)
	}
	if left := slices.Collect(s.Keys("")); len(left) > 0 || s.Stats().Memory != 0 {
		t.Errorf("%d keys and %d bytes are left", len(left), s.Stats().Memory)
	}
}
