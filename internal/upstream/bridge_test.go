package upstream_test

import (
	"cmp"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tandemcache/tandem/expiry"
	"github.com/tandemcache/tandem/internal/settings"
	"github.com/tandemcache/tandem/internal/upstream"
	"github.com/tandemcache/tandem/store/engine"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type rig struct {
	*upstream.Bridge
	t     *testing.T
	store *engine.Engine
	clock *expiry.FakeClock
}

func newRig(t *testing.T, options upstream.Options, nodes ...*node) *rig {
	r := &rig{t: t, clock: expiry.NewFakeClock(time.Unix(1_800_000_000, 0))}
	var err error
	if r.store, err = engine.Open(engine.Options{Limit: 2 << 20, Clock: r.clock, Manual: true}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.store.Close)
	var addrs []string
	for _, n := range nodes {
		addrs = append(addrs, n.addr)
	}
	options.Timeout, options.Dir = cmp.Or(options.Timeout, time.Minute), cmp.Or(options.Dir, t.TempDir())
	r.Bridge = upstream.New(r.store, slog.New(slog.DiscardHandler))
	r.Configure(options)
	if err := r.Attach(addrs, "ketama"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

// begin admits a request up to its first wait, and returns the rest.
func (r *rig) begin(key string, use upstream.Use) (finish func() upstream.Verdict) {
	var ticket upstream.Ticket
	resumed := make(chan struct{}, 1)
	admit := func() upstream.Verdict {
		return r.Admit(&ticket, []upstream.Need{{Key: []byte(key), Use: use}}, func() func() { return func() { resumed <- struct{}{} } })
	}
	verdict := admit()
	return func() upstream.Verdict {
		for ; verdict == upstream.Wait; verdict = admit() {
			<-resumed
		}
		return verdict
	}
}

func (r *rig) locked(work func(*engine.Tx)) {
	tx := r.store.NewTx()
	tx.Tick()
	tx.LockAll()
	defer tx.Unlock()
	work(tx)
}

func (r *rig) key(name string) engine.Key { return r.store.Key([]byte(name)) }

func (r *rig) local(key string) (value string) {
	r.locked(func(tx *engine.Tx) {
		if it, found := tx.Get(r.key(key)); found {
			value = string(it.Value())
		}
	})
	return value
}

func (r *rig) get(key string) string {
	r.begin(key, upstream.Read)()
	return r.local(key)
}

func (r *rig) set(key, value string) {
	r.locked(func(tx *engine.Tx) {
		if _, err := tx.Set(r.key(key), []byte(value), engine.Attrs{}); err != nil {
			r.t.Error(err)
		}
	})
}

func (r *rig) delete(key string) { r.locked(func(tx *engine.Tx) { tx.Delete(r.key(key)) }) }

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

func (r *rig) expectStopped(reason string) {
	r.t.Helper()
	eventually(r.t, "the stop", func() bool { return r.Status().State == upstream.Stopped })
	expect(r.t, r.Status().Reason, strings.Contains(r.Status().Reason, reason), true)
}

func TestFetchesOnceWithFlagsAndTTL(t *testing.T) {
	n := newNode(t, "a")
	r := newRig(t, upstream.Options{}, n)
	n.hold("mg")
	first, second := r.begin("a", upstream.Read), r.begin("a", upstream.Update)
	n.hold("")
	expect(t, "verdicts", [2]upstream.Verdict{first(), second()}, [2]upstream.Verdict{})
	expect(t, "value", r.get("a"), "old")
	r.locked(func(tx *engine.Tx) {
		it, _ := tx.Peek(r.key("a"))
		expect(t, "flags", it.Flags(), 7)
		expect(t, "deadline", it.Deadline(), tx.Now().Add(100_000))
	})
	expect(t, "a miss", r.get("b"), "")
	expect(t, "fetches", n.count("mg a"), 1)
	expect(t, "still on the node", n.has("a"), true)
	expect(t, "hits and misses", [2]uint64{r.Status().Hits, r.Status().Misses}, [2]uint64{1, 1})
}

func TestNothingComesBack(t *testing.T) {
	for name, lose := range map[string]func(*rig){
		"deleted unseen": func(r *rig) { r.delete("a") },
		"deleted":        func(r *rig) { r.get("a"); r.delete("a") },
		"expired":        func(r *rig) { r.get("a"); r.clock.Advance(101 * time.Second) },
		"swept":          func(r *rig) { r.get("a"); r.clock.Advance(200 * time.Second); r.store.Maintain() },
		"evicted": func(r *rig) {
			r.begin("a", upstream.Read)()
			for i := range 1000 {
				r.set(fmt.Sprint(i), strings.Repeat("x", 10_000))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			nodes := []*node{newNode(t, "a"), newNode(t, "a")}
			r := newRig(t, upstream.Options{}, nodes...)
			lose(r)
			expect(t, "value", r.get("a"), "")
			eventually(t, "every node's delete", func() bool { return !nodes[0].has("a") && !nodes[1].has("a") })
			expect(t, "state", r.Status().State, upstream.On)
		})
	}
}

func TestChangeOvertakesFetch(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"delete": func(r *rig) { r.delete("a") },
		"flush":  func(r *rig) { r.locked(func(tx *engine.Tx) { tx.Flush(0) }) },
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, "a")
			r := newRig(t, upstream.Options{}, n)
			n.hold("mg")
			finish := r.begin("a", upstream.Read)
			eventually(t, "the fetch", func() bool { return n.count("mg a") == 1 })
			change(r)
			finish()
			n.hold("")
			r.Close()
			expect(t, "answers", r.Status().Hits, 1)
			expect(t, "value", r.local("a"), "")
		})
	}
}

func TestSlowNode(t *testing.T) {
	n := newNode(t, "a", "b", "c")
	r := newRig(t, upstream.Options{Timeout: 20 * time.Millisecond}, n)
	n.hold("md")
	r.set("a", "new")
	eventually(t, "the delete", func() bool { return n.count("md a") == 1 })
	expect(t, "a read", r.get("b"), "")
	expect(t, "a lock", r.begin("b", upstream.Update)(), upstream.Refuse)
	expect(t, "a lock held here", r.begin("a", upstream.Update)(), upstream.Proceed)
	expect(t, "a delete", r.begin("c", upstream.Remove)(), upstream.Proceed)
	expect(t, "reads before the acknowledgement", n.count("mg b"), 0)
	expect(t, "failures", r.Status().Failures, 3)
	n.hold("")
	eventually(t, "recovery", func() bool { return r.get("b") == "old" && !n.has("c") })
}

func TestDeletesOutlastAnOutage(t *testing.T) {
	n := newNode(t, "a", "b", "c")
	r := newRig(t, upstream.Options{}, n)
	expect(t, "before", r.get("c"), "old")
	n.setDown(true)
	r.delete("a")
	expect(t, "a lock", r.begin("b", upstream.Update)(), upstream.Refuse)
	expect(t, "pending", r.Status().Pending, 1)
	n.setDown(false)
	eventually(t, "recovery", func() bool { return r.get("b") == "old" })
	expect(t, "the deleted key", r.get("a"), "")
}

func TestStopsUntilSwitchedOn(t *testing.T) {
	for reason, cause := range map[string]func(*rig, *node){
		"flushed": func(r *rig, _ *node) { r.locked(func(tx *engine.Tx) { tx.Flush(0) }) },
		"swapped": func(r *rig, _ *node) { r.locked(func(tx *engine.Tx) { tx.Swap(3, 0) }) },
		"prefix":  func(r *rig, _ *node) { r.store.NewTx().DeletePrefix([]byte("z"), 0) },
		"overflowed": func(r *rig, n *node) {
			n.hold("md")
			for i := range 100 {
				r.delete(fmt.Sprint(i))
			}
			n.hold("")
		},
	} {
		t.Run(reason, func(t *testing.T) {
			n := newNode(t, "a")
			r := newRig(t, upstream.Options{QueueLimit: 1000}, n)
			cause(r, n)
			r.expectStopped(reason)
			r.SetReading(false)
			r.expectStopped(reason)
			expect(t, "while stopped", r.get("a"), "")
			r.SetReading(true)
			expect(t, "afterwards", r.get("a"), "old")
		})
	}
}

func TestOnlyLegalKeysOfDatabaseZero(t *testing.T) {
	n := newNode(t, "a", "b")
	r := newRig(t, upstream.Options{}, n)
	r.locked(func(tx *engine.Tx) { tx.Select(1); tx.Delete(r.key("a")); tx.Flush(1) })
	for _, key := range []string{"", "a b", "x\r\nmd a", strings.Repeat("k", 251)} {
		r.get(key)
		r.delete(key)
	}
	expect(t, "value", r.get("a"), "old")
	s := r.Status()
	expect(t, "other traffic", s.Misses+s.Invalidations+s.Pending, 0)
}

func TestRestart(t *testing.T) {
	t.Run("clean", func(t *testing.T) {
		n := newNode(t, "a", "b")
		r := newRig(t, upstream.Options{}, n)
		r.delete("a")
		r.Close()
		expect(t, "the marker", n.has(upstream.MarkerKey), false)
		r = newRig(t, upstream.Options{}, n)
		expect(t, "values", r.get("a")+"|"+r.get("b"), "|old")
	})
	for name, end := range map[string]func(*rig, *node){
		"crash":   func(*rig, *node) {},
		"stopped": func(r *rig, _ *node) { r.locked(func(tx *engine.Tx) { tx.Flush(0) }); r.Close() },
		"stopped, with its marker evicted": func(r *rig, n *node) {
			n.answer("md", upstream.MarkerKey, "")
			r.locked(func(tx *engine.Tx) { tx.Flush(0) })
			r.Close()
		},
		"about to flush": func(r *rig, _ *node) { r.store.FlushAt(r.store.Timeline().Now().Add(2000)); r.Close() },
		"detached":       func(r *rig, _ *node) { expect(r.t, "error", r.Attach(nil, ""), nil); r.Close() },
		"owing":          func(r *rig, n *node) { n.setDown(true); r.delete("a"); r.Close(); n.setDown(false) },
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, "a")
			first := newRig(t, upstream.Options{}, n)
			first.get("b")
			end(first, n)
			r := newRig(t, upstream.Options{}, n)
			expect(t, "value", r.get("a"), "")
			r.expectStopped("may have missed invalidations")
		})
	}
	t.Run("never reached", func(t *testing.T) {
		n, options := newNode(t, "a"), upstream.Options{Dir: t.TempDir()}
		n.setDown(true)
		r := newRig(t, options, n)
		r.delete("a")
		r.Close()
		n.setDown(false)
		newRig(t, options, n).expectStopped("may have missed invalidations")
	})
}

func TestSettings(t *testing.T) {
	n := newNode(t, "a", "b", "c")
	r := newRig(t, upstream.Options{})
	var table settings.Table
	table.Add(r.Settings()...)
	accepts := func(name, value string) bool { return table.Set(settings.Pair{Name: name, Value: value}) == nil }
	expect(t, "reading with no fleet", accepts("upstream-read-through", "yes"), false)
	expect(t, "several nodes, no hash", accepts("upstream-hash", "") && accepts("upstream", n.addr+","+n.addr), false)
	expect(t, "attach", accepts("upstream-hash", "gomemcache") && accepts("upstream", n.addr+","+n.addr), true)
	expect(t, "attached", r.get("a"), "old")
	expect(t, "pause", accepts("upstream-read-through", "no"), true)
	r.delete("b")
	expect(t, "paused", r.get("c"), "")
	expect(t, "resume", accepts("upstream-read-through", "yes"), true)
	expect(t, "resumed", r.get("b")+"|"+r.get("c"), "|old")
	expect(t, "detach", accepts("upstream", "") && !r.Active(), true)
}

func TestWarm(t *testing.T) {
	r := newRig(t, upstream.Options{}, newNode(t, "a", "b"))
	r.set("b", "new")
	got := r.Warm([][]byte{[]byte("a"), []byte("b"), []byte("c")})
	expect(t, "outcomes", [3]upstream.Outcome(got), [3]upstream.Outcome{7, upstream.Present, upstream.Missing})
}

// Readers race a writer over the same keys: once a key's delete has returned,
// its old value must not be seen again.
func TestRequestsGoBeforeWarming(t *testing.T) {
	var keys [][]byte
	for i := range 100 {
		keys = append(keys, fmt.Append(nil, i))
	}
	n := newNode(t, "a")
	r := newRig(t, upstream.Options{}, n)
	n.hold("mg")
	var warming sync.WaitGroup
	warming.Go(func() { r.Warm(keys) })
	eventually(t, "the first fetch", func() bool { return n.count("mg 0") == 1 })
	request := r.begin("a", upstream.Read)
	n.hold("")
	request()
	warming.Wait()
	n.mu.Lock()
	defer n.mu.Unlock()
	expect(t, "the request came early", slices.Index(n.log, "mg a") < slices.Index(n.log, "mg 1"), true)
}

func TestDeletesRaceFetches(t *testing.T) {
	keys := make([]string, 2000)
	for i := range keys {
		keys[i] = fmt.Sprint(i)
	}
	r := newRig(t, upstream.Options{}, newNode(t, keys...))
	random := rand.New(rand.NewPCG(1, 2))
	var readers sync.WaitGroup
	for _, key := range keys {
		readers.Go(func() { r.get(key) })
		if random.IntN(4) == 0 {
			r.get("pause")
		}
		r.delete(key)
	}
	readers.Wait()
	for _, key := range keys {
		expect(t, key, r.get(key), "")
	}
}
