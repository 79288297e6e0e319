package collection

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/tandemcache/tandem/store/engine"
)

// numbered returns entry i of a collection whose keys are padded with zero bytes.
func numbered(kind engine.Kind, i, padding int) Entry {
	e := Entry{Key: append(strconv.AppendInt([]byte("member:"), int64(i), 10), make([]byte, padding)...)}
	switch kind {
	case engine.KindHash:
		e.Value = []byte("value")
	case engine.KindSortedSet:
		e.Order = ScoreOrder(float64(i * 7919 % 10007))
	}
	return e
}

func filled(kind engine.Kind, n, padding int) *Collection {
	c := New(kind)
	for i := range n {
		if entry := appendEntry(nil, numbered(kind, i, padding)); kind == engine.KindList {
			c.insert(i, entry)
		} else {
			c.put(entry)
		}
	}
	return c
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestSizeIsWhatTheHeapHolds(t *testing.T) {
	eachKind(t, func(t *testing.T, kind engine.Kind) {
		for _, shape := range []struct{ collections, entries, padding int }{{1, 50_000, 0}, {200, 200, 10}, {2, 2000, 600}, {2000, 1, 3000}} {
			all := make([]*Collection, shape.collections)
			before, charged := liveHeap(), int64(0)
			for i := range all {
				all[i] = filled(kind, shape.entries, shape.padding)
				charged += all[i].Size()
			}
			if ratio := float64(liveHeap()-before) / float64(charged); ratio < 0.95 || ratio > 1.03 {
				t.Errorf("%+v: the heap grew by %.3f times what Size says", shape, ratio)
			}
			runtime.KeepAlive(all)
		}
	})
}

func TestMemoryShrinksWithTheEntries(t *testing.T) {
	eachKind(t, func(t *testing.T, kind engine.Kind) {
		const n = 50_000
		c := filled(kind, n, 0)
		full := c.Size()
		for i := n - 1; i >= 0; i-- {
			switch {
			case i%100 == 0:
			case kind == engine.KindList:
				c.cut(i, i+1)
			default:
				c.remove(numbered(kind, i, 0).Key)
			}
		}
		if err := checkStructure(c); err != nil || c.Size() > full/25 {
			t.Errorf("a hundredth of the entries take %d of %d bytes (%v)", c.Size(), full, err)
		}
	})
}

func TestScanMissesNothingWhileTheTableResizes(t *testing.T) {
	const stable = 2000
	c, seen := filled(engine.KindSet, stable, 0), map[string]bool{}
	cursor, extra := uint64(0), 0
	for step := 0; step == 0 || cursor != 0; step++ {
		cursor = c.Scan(cursor, 20, func(e Entry) { seen[string(e.Key)] = true })
		for range 700 {
			if step/15%2 == 0 {
				c.put(appendEntry(nil, numbered(engine.KindSet, stable+extra, 0)))
				extra++
			} else {
				extra--
				c.remove(numbered(engine.KindSet, stable+extra, 0).Key)
			}
		}
	}
	for i := range stable {
		if !seen[string(numbered(engine.KindSet, i, 0).Key)] {
			t.Fatalf("the scan missed member %d", i)
		}
	}
}

func TestRandomEntriesAreFair(t *testing.T) {
	const each = 400
	for _, shape := range []struct{ entries, padding, sample int }{{20, 0, 0}, {300, 0, 0}, {300, 600, 0}, {20, 0, 5}, {300, 0, 10}, {300, 0, 100}} {
		c, hits := filled(engine.KindSet, shape.entries, shape.padding), map[string]int{}
		for range each * shape.entries / max(shape.sample, 1) {
			if shape.sample == 0 {
				hits[string(c.Random().Key)]++
				continue
			}
			distinct := map[string]bool{}
			for e := range c.Sample(shape.sample) {
				hits[string(e.Key)]++
				distinct[string(e.Key)] = true
			}
			if len(distinct) != shape.sample {
				t.Fatalf("%+v: the sample has %d distinct members", shape, len(distinct))
			}
		}
		for i := range shape.entries {
			// Seven standard deviations either way.
			if n := hits[string(numbered(engine.KindSet, i, shape.padding).Key)]; n < each-140 || n > each+140 {
				t.Errorf("%+v: member %d was drawn %d times, want about %d", shape, i, n, each)
			}
		}
	}
}

func TestScoreOrder(t *testing.T) {
	scores := []float64{math.Inf(-1), -math.MaxFloat64, -1, -5e-324, 0, 5e-324, 0.1, 1, math.MaxFloat64, math.Inf(1)}
	for i, score := range scores {
		order := ScoreOrder(score)
		if (Entry{Order: order}).Score() != score || order == 0 || i > 0 && order <= ScoreOrder(scores[i-1]) {
			t.Errorf("ScoreOrder(%v) = %#x", score, order)
		}
	}
	if ScoreOrder(math.Copysign(0, -1)) != ScoreOrder(0) {
		t.Error("-0 and 0 are different scores")
	}
}

func TestValidateRefusesWhatNoWriteProduces(t *testing.T) {
	a, b := Entry{Key: []byte("a")}, Entry{Key: []byte("b")}
	for name, test := range map[string]struct {
		kind    engine.Kind
		footer  uint16
		entries []Entry
	}{
		"empty":            {engine.KindList, 0, nil},
		"wrong count":      {engine.KindList, 2, []Entry{a}},
		"string":           {engine.KindString, 1, []Entry{a}},
		"repeated member":  {engine.KindSet, 2, []Entry{a, a}},
		"false integers":   {engine.KindSet, 1 | integersBit, []Entry{a}},
		"integers in list": {engine.KindList, 1 | integersBit, []Entry{{Key: []byte("1")}}},
		"unsorted":         {engine.KindSortedSet, 2, []Entry{{Key: b.Key, Order: ScoreOrder(1)}, {Key: a.Key, Order: ScoreOrder(1)}}},
		"no score":         {engine.KindSortedSet, 1, []Entry{a}},
		"NaN":              {engine.KindSortedSet, 1, []Entry{{Order: math.MaxUint64}}},
		"deadline":         {engine.KindHash, 1, []Entry{{Order: 1}}},
		"value in set":     {engine.KindSet, 1, []Entry{{Value: a.Key}}},
	} {
		var value chunk
		for _, e := range test.entries {
			value = appendEntry(value, e)
		}
		if Validate(test.kind, append(value, byte(test.footer), byte(test.footer>>8))) == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func TestDamagedInputLeavesCollectionsSound(t *testing.T) {
	eachKind(t, func(t *testing.T, kind engine.Kind) {
		w := workload{Rand: rand.New(rand.NewPCG(1, 2)), spread: 20}
		var ed Editor
		ed.begin(*filled(kind, 5, 0), false, true, false)
		for m := (&model{kind, slices.Collect(filled(kind, 5, 0).All())}); len(ed.patch) < 600; {
			w.write(t, &ed, m, true)
		}
		damage := func(b []byte) []byte {
			b = slices.Clone(b[:len(b)-w.IntN(2)*w.IntN(len(b))])
			b[w.IntN(len(b))] = []byte{0, 1, 255, byte(w.Uint32())}[w.IntN(4)]
			return b
		}
		refused := 0
		for range 5000 {
			c := filled(kind, 5, 0)
			if value := damage(filled(kind, 3, 130).pack()); Validate(kind, value) == nil {
				*c = unpack(kind, value)
			}
			if c.Apply(damage(ed.patch)) != nil {
				refused++
			}
			if err := checkStructure(c); err != nil {
				t.Fatal(err)
			}
		}
		if refused == 0 {
			t.Error("no damaged patch was refused")
		}
	})
}
