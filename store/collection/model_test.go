package collection

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/tandemcache/tandem/store/engine"
)

func eachKind(t *testing.T, test func(*testing.T, engine.Kind)) {
	for _, kind := range []engine.Kind{engine.KindHash, engine.KindList, engine.KindSet, engine.KindSortedSet} {
		t.Run(kind.String(), func(t *testing.T) { test(t, kind) })
	}
}

// A model is a collection as a plain slice, sorted by byOrder unless it is a list.
type model struct {
	kind    engine.Kind
	entries []Entry
}

func byOrder(a, b Entry) int {
	return cmp.Or(cmp.Compare(a.Order, b.Order), bytes.Compare(a.Key, b.Key))
}

func sameEntry(a, b Entry) bool { return byOrder(a, b) == 0 && bytes.Equal(a.Value, b.Value) }

func (m *model) remove(key []byte) bool {
	i := slices.IndexFunc(m.entries, func(e Entry) bool { return bytes.Equal(e.Key, key) })
	if i >= 0 {
		m.entries = slices.Delete(m.entries, i, i+1)
	}
	return i >= 0
}

func (m *model) put(e Entry) bool {
	found := m.remove(e.Key)
	i, _ := slices.BinarySearchFunc(m.entries, e, byOrder)
	m.entries = slices.Insert(m.entries, i, e)
	return !found
}

// A workload draws writes. Its keys come from a range of the given spread.
type workload struct {
	*rand.Rand
	spread   int
	integers bool
}

// padding is mostly short, and sometimes crosses each size at which the encoding changes.
func (w workload) padding(n int) []byte {
	sizes := [...]int{110 + n%30, 230 + n%40, 600, 1500, 3000}
	if n%16 != 0 {
		return make([]byte, n%24)
	}
	return make([]byte, sizes[n/16%len(sizes)])
}

func (w workload) entry(kind engine.Kind) Entry {
	n := w.IntN(w.spread)
	e := Entry{Key: []byte(strconv.Itoa(n - w.spread/2))}
	if !w.integers {
		e.Key = append(e.Key, w.padding(n)...)
	}
	switch kind {
	case engine.KindHash:
		e.Value = w.padding(w.IntN(1000))
		e.Order = 2 * uint64(max(0, w.IntN(100)-85))
	case engine.KindSortedSet:
		e.Order = ScoreOrder(float64(w.IntN(100)-50) / 4)
	}
	return e
}

// write makes one random write to both ed and m, growing them or not on the whole.
func (w workload) write(t *testing.T, ed *Editor, m *model, grow bool) {
	e, n := w.entry(m.kind), len(m.entries)
	adding := n == 0 || w.IntN(8) > 0 == grow
	index := []int{0, n, w.IntN(n + 1)}[w.IntN(3)]
	switch {
	case adding && m.kind == engine.KindList:
		ed.Insert(index, e.Key)
		m.entries = slices.Insert(m.entries, index, e)
	case adding:
		if got, want := ed.Put(e), m.put(e); got != want {
			t.Fatalf("Put = %v, want %v", got, want)
		}
	case m.kind == engine.KindList || m.kind == engine.KindSortedSet && w.IntN(2) == 0:
		from := min(index, n-1)
		to := from + 1
		if !grow && w.IntN(50) == 0 {
			to += w.IntN(n - from)
		}
		ed.Cut(from, to)
		m.entries = slices.Delete(m.entries, from, to)
	default:
		if w.IntN(4) > 0 {
			e = ed.Random() // aliases the collection
		}
		if want, got := m.remove(e.Key), ed.Remove(e.Key); got != want {
			t.Fatalf("Remove = %v, want %v", got, want)
		}
	}
}

// compare checks every way of reading c against m.
func compare(t *testing.T, what string, c *Collection, m *model) {
	t.Helper()
	if err := checkStructure(c); err != nil {
		t.Fatalf("%s: %v", what, err)
	}
	all, n := slices.Collect(c.All()), len(m.entries)
	if !c.indexed() {
		slices.SortFunc(all, byOrder)
	}
	if c.Len() != n || !slices.EqualFunc(all, m.entries, sameEntry) {
		t.Fatalf("%s: the %d entries (Len %d) differ from the model's %d", what, len(all), c.Len(), n)
	}
	for i := 0; i < n; i += 1 + n/20 {
		want := m.entries[i]
		if c.kind != engine.KindList {
			if got, ok := c.Get(want.Key); !ok || !sameEntry(got, want) {
				t.Fatalf("%s: Get(%q) = %v, %v", what, want.Key, got, ok)
			}
		}
		if c.kind == engine.KindSortedSet {
			if got := c.Rank(Bound{Order: want.Order, Key: want.Key, After: true}); got != i+1 {
				t.Fatalf("%s: Rank = %d, want %d", what, got, i+1)
			}
		}
		if c.indexed() {
			to := min(n, i+100)
			backward := slices.Collect(c.Range(i, to, true))
			slices.Reverse(backward)
			if !sameEntry(c.At(i), want) || !slices.EqualFunc(backward, m.entries[i:to], sameEntry) ||
				!slices.EqualFunc(slices.Collect(c.Range(i, to, false)), backward, sameEntry) {
				t.Fatalf("%s: entries %d to %d differ from the model's", what, i, to)
			}
		}
	}
}

// TestAgainstModel grows each kind and empties it again. Along the way a replica
// follows by patches, some edits are undone, and copies are made by Export.
func TestAgainstModel(t *testing.T) {
	for seed, spread := range []int{12, 200, 900, 6000} {
		for _, integers := range []bool{false, true} {
			t.Run(fmt.Sprintf("spread=%d,integers=%v", spread, integers), func(t *testing.T) {
				eachKind(t, func(t *testing.T, kind engine.Kind) {
					runModel(t, kind, workload{rand.New(rand.NewPCG(uint64(seed), 1)), spread, integers})
				})
			})
		}
	}
}

func runModel(t *testing.T, kind engine.Kind, w workload) {
	const edits = 40
	c, replica, m := New(kind), New(kind), &model{kind: kind}
	var ed Editor
	for edit := range edits {
		before := slices.Clone(m.entries)
		expectFrozen := func() {}
		if edit%2 == 1 {
			expectFrozen = w.freeze(t, c)
		}
		ed.begin(*c, false, true, true)
		for range 1 + w.spread/12 {
			w.write(t, &ed, m, edit < edits/2)
		}
		expectFrozen()
		*c = ed.Collection
		compare(t, "edited", c, m)
		if w.IntN(5) == 0 {
			ed.undoer(c)()
			m.entries = before
			compare(t, "undone", c, m)
			continue
		}
		if err := replica.Apply(ed.patch); err != nil {
			t.Fatal(err)
		}
		compare(t, "replica", replica, m)
		if edit%8 == 0 {
			compare(t, "exported", rebuild(t, c), m)
		}
		if c.packable() && c.Len() > 0 {
			value := c.pack()
			if err := Validate(kind, value); err != nil {
				t.Fatal(err)
			}
			packed := unpack(kind, value)
			compare(t, "packed", &packed, m)
		}
	}
}

// freeze returns a function that checks that later writes did not reach what it froze.
func (w workload) freeze(t *testing.T, c *Collection) (check func()) {
	entries, frozen := c.All(), c.Freeze()
	if c.indexed() {
		frozen.Release()
		from, to, reverse := w.IntN(c.Len()/4+1), c.Len()-w.IntN(c.Len()/4+1), w.IntN(2) == 0
		entries, frozen = c.Range(from, to, reverse), c.FreezeRange(from, to, reverse)
	}
	var want, got chunk
	for e := range entries {
		want = appendEntry(want, e)
	}
	return func() {
		defer frozen.Release()
		for frozen.Next(func(e Entry) { got = appendEntry(got, e) }) {
		}
		if !bytes.Equal(got, want) {
			t.Fatal("frozen entries changed")
		}
	}
}

func rebuild(t *testing.T, c *Collection) *Collection {
	clone := New(c.kind)
	for patch := range c.Export {
		if len(patch) > exportBatch+8<<10 {
			t.Fatalf("Export yielded %d bytes at once", len(patch))
		}
		if err := clone.Apply(patch); err != nil {
			t.Fatal(err)
		}
	}
	return clone
}

// checkStructure recomputes everything that c keeps a running account of.
func checkStructure(c *Collection) error {
	var due uint64
	ordered := 0
	if c.table != nil && c.table.hidden > 0 {
		ordered, due = c.table.hidden, c.tree.at(0).Order
	}
	for e := range c.All() {
		if e.Order != 0 || c.kind == engine.KindList {
			ordered++
		}
		if c.kind == engine.KindHash && e.Order != 0 && (due == 0 || e.Order < due) {
			due = e.Order
		}
	}
	if due != c.due {
		return fmt.Errorf("due is %d, want %d", c.due, due)
	}
	if c.integers && !slices.IsSortedFunc(slices.Collect(c.All()), func(a, b Entry) int {
		x, _ := strconv.Atoi(string(a.Key))
		y, _ := strconv.Atoi(string(b.Key))
		return x - y
	}) {
		return fmt.Errorf("integers are out of order")
	}
	if c.tree != nil {
		if size, ok := checkNode(&c.tree.root); ordered > 0 && !ok || size != c.tree.size || ordered != c.tree.root.count {
			return fmt.Errorf("tree: sound %v, size %d for %d, count %d for %d", ok, c.tree.size, size, c.tree.root.count, ordered)
		}
	}
	if c.table != nil {
		return checkTable(c.table, c.count+c.table.hidden)
	}
	return nil
}

func checkNode(n *node) (size int, ok bool) {
	size, ok = n.footprint(), n.count > 0 && len(n.children) <= fanout
	if !ok {
		return size, false
	}
	if n.children == nil {
		return size, n.leaf.skip(0, n.count) == len(n.leaf) && n.lead == n.leaf.order(0) && (len(n.leaf) <= leafSize || n.count == 1)
	}
	count := 0
	for i := range n.children {
		below, sound := checkNode(&n.children[i])
		size, ok, count = size+below, ok && sound, count+n.children[i].count
	}
	return size, ok && count == n.count && n.lead == n.children[0].lead
}

func checkTable(t *table, count int) error {
	size, load := cap(t.pages)*sliceSize, 0
	for _, page := range t.pages {
		size += cap(page) * bucketSize
	}
	for i := range t.buckets {
		b, held := t.bucket(i), 0
		size += b.footprint()
		for _, o := range b.outliers {
			size += cap(o.entry)
		}
		b.walk(0, func(e Entry) bool {
			entrySize, _ := e.encodedSize()
			load += weight(entrySize)
			held++
			return true
		})
		if count -= held; held != b.len() || held > t.longest {
			return fmt.Errorf("bucket %d holds %d, counts %d, longest is %d", i, held, b.len(), t.longest)
		}
	}
	if size != t.size || load != t.load || count != 0 {
		return fmt.Errorf("table: size %d for %d, load %d for %d, %d entries missing", t.size, size, t.load, load, count)
	}
	return nil
}
