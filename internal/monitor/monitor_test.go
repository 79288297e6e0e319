package monitor

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/cluster/topology"
	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/monitor/curve"
	"github.com/tandemcache/tandem/internal/wire"
)

func numbered(prefix string, n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprintf("%s%06d", prefix, i)
	}
	return keys
}

func near[N int64 | float64](got, want N, tolerance float64) bool {
	return math.Abs(float64(got)/float64(want)-1) <= tolerance
}

func TestASecondIsReportedExactly(t *testing.T) {
	r := newRig(t, auth.Config{})
	r.send(wire.RESP, "127.0.0.1", "a", "a", "b")
	r.send(wire.Memcache, "127.0.0.1", "a")
	r.pass(1)
	o := r.look("", "")
	got := o.Now
	if got.P50 <= 0 || got.P999 < got.P50 {
		t.Errorf("latencies in %+v", got)
	}
	got.Time, got.P50, got.P99, got.P999 = 0, 0, 0, 0
	want := Point{Used: r.Engine.Used(), Limit: r.Engine.Limit(), Hits: 2, Misses: 2, Read: 8, Written: 4, RESP: 3, Memcache: 1}
	if got != want || o.Items != 2 || o.Connections != 2 {
		t.Errorf("got %+v", o)
	}

	r.Hub.ResetTotals(wire.RESP)
	r.send(wire.RESP, "127.0.0.1", "c")
	r.pass(1)
	if got := r.look("", "").Now; got.RESP != 1 || got.Misses != 1 {
		t.Errorf("after a reset of the counters: %+v", got)
	}
}

func TestSampledLatenciesStandForEveryRequest(t *testing.T) {
	r := newRig(t, auth.Config{})
	r.send(wire.RESP, "127.0.0.1", slices.Repeat([]string{"a"}, 20_000)...)
	var total int64
	for _, n := range r.Hub.Latencies().Counts {
		total += int64(n)
	}
	if !near(total, 20_000, 0.2) {
		t.Errorf("%d requests", total)
	}
}

func TestHistoryKeepsAnHour(t *testing.T) {
	r := newRig(t, auth.Config{})
	r.pass(4000)
	for query, want := range map[string]int64{"?history=hour": 3590, "?history=minutes": 299} {
		o := r.look(query, "")
		if got := o.Now.Time - o.History[0].Time; got != want {
			t.Errorf("%s covers %d s", query, got)
		}
	}
}

func TestHotKeysStandOutFromACrowd(t *testing.T) {
	r := newRig(t, auth.Config{})
	hot := "<b>\x1b[2J\xff" + strings.Repeat("x", 200)
	r.send(wire.RESP, "127.0.0.1", "few", "few", "few", "once")
	if got := r.look("", "").HotKeys; !slices.Equal(got, []HotKey{{Name: "few", PerSecond: 4}}) { // three reads and a write
		t.Errorf("in light traffic: %+v", got)
	}
	r.send(wire.RESP, "127.0.0.1", numbered("surge", busySamples)...)
	if len(r.narrowed) == 0 || r.hotKeys.interval.Load() != busyInterval {
		t.Fatal("a surge did not thin the sample")
	}
	r.installSampler()

	var batch strings.Builder
	for _, cold := range numbered("cold", 40_000) {
		batch.WriteString(cold + "\n" + hot + "\nwarm\n" + hot + "\n" + hot + "\n")
	}
	r.send(wire.RESP, "127.0.0.1", batch.String())
	r.pass(1)
	got := r.look("", "").HotKeys
	if len(got) < 2 || got[0].Name != `<b>\x1b[2J\xff`+strings.Repeat("x", 112)+"…" || got[1].Name != "warm" || !near(got[0].PerSecond, 120_000, 0.3) {
		t.Errorf("got %+v", got)
	}
}

func TestMemoryByPrefix(t *testing.T) {
	for _, c := range []struct {
		items     int
		tolerance float64
	}{{100, 0}, {15_000, 0.1}} {
		r := newRig(t, auth.Config{})
		r.send(wire.RESP, "127.0.0.1", slices.Concat(numbered("user:", 3*c.items), numbered("cart:", c.items))...)
		got, total := r.look("", "").Prefixes, r.Engine.NewTx().Stats().Bytes
		if len(got) != 2 || got[0].Name != "user:" || !near(got[1].Items, int64(c.items), c.tolerance) || !near(got[1].Bytes, total/4, c.tolerance) {
			t.Errorf("%d items: %+v", c.items, got)
		}
	}
}

func TestKeysThatShareNoPrefixAreOneLine(t *testing.T) {
	r := newRig(t, auth.Config{})
	keys := numbered("", 3*surveyPrefixes)
	for i := range keys {
		keys[i] += ":x"
	}
	r.send(wire.RESP, "127.0.0.1", keys...)
	got := r.look("", "").Prefixes
	if len(got) != listLen+1 || got[listLen].Name != otherPrefixes || got[listLen].Items != int64(len(keys)-listLen) {
		t.Errorf("got %+v", got)
	}
}

func TestMemcacheClientsAreRememberedForAnHour(t *testing.T) {
	r := newRig(t, auth.Config{})
	r.send(wire.Memcache, "192.0.2.1", "a", "b").CloseWrite()
	r.send(wire.Memcache, "::ffff:192.0.2.1", "a")
	r.send(wire.Memcache, "192.0.2.2", "a").CloseWrite()
	r.send(wire.Memcache, "192.0.2.3").CloseWrite()
	r.send(wire.RESP, "192.0.2.4", "a")
	r.pass(5)
	if got := r.look("", "").MemcacheClients; !slices.Equal(got, []Client{{"192.0.2.1", 1, 3, 5}, {"192.0.2.2", 0, 1, 5}}) {
		t.Errorf("got %+v", got)
	}
	r.Clock.Advance(time.Hour)
	if got := r.look("", "").MemcacheClients; len(got) != 1 || got[0].Connections != 1 {
		t.Errorf("an hour later: %+v", got)
	}
	for i := range 2 * maxDeparted {
		r.send(wire.Memcache, fmt.Sprintf("2001:db8::%x", i), "a").CloseWrite()
	}
	if o := r.look("", ""); len(o.MemcacheClients) != maxClients || o.MemcacheAddresses != maxDeparted+1 {
		t.Errorf("%d listed of %d", len(o.MemcacheClients), o.MemcacheAddresses)
	}
}

func TestAdvice(t *testing.T) {
	for want, ratios := range map[string][]float64{
		"Too few reads": nil,
		"It would help: with 2× the memory, 50% of":  {0.5, 0.8, 0.9, 0.95},
		"It would help: with 4× the memory, 100% of": {0, 0, 0, 1},
		"No: more would change little, though ":      {0.5, 1, 1, 1},
		"No: even half":                              {0.9, 0.9, 0.901, 0.901},
	} {
		var predictions []curve.Prediction
		for i, ratio := range ratios {
			predictions = append(predictions, curve.Prediction{Factor: math.Exp2(float64(i - 1)), HitRatio: ratio})
		}
		if got := advise(predictions); !strings.HasPrefix(got, want) {
			t.Errorf("%v: %q", ratios, got)
		}
	}
}

func TestDescribeCluster(t *testing.T) {
	at := func(port int) topology.Address { return topology.Address{Host: "h", Port: port} }
	got := DescribeCluster(topology.Status{Self: "b", Leased: true, State: &topology.State{
		Nodes: []topology.Node{
			{ID: "a", Address: at(2), Health: topology.Down, Primary: "b"},
			{ID: "b", Address: at(1), Health: topology.Up, Slots: slot.Every()},
			{ID: "c", Removed: true},
		},
		Moves: []topology.Move{{From: "b", To: "a", Slots: slot.Every()}},
	}})
	const want = "&{true [{h:1 primary up true 16384 [[0 16383]]} {h:2 replica of h:1, catching up down false 0 []}] [{h:1 h:2 16384}]}"
	if fmt.Sprint(got) != want {
		t.Errorf("got %v", got)
	}
}
