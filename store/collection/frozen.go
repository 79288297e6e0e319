package collection

import (
	"slices"
	"sync/atomic"

	"github.com/tandemcache/tandem/store/engine"
)

// Frozen is entries of a collection as they were at one moment. It is read with
// no lock held, which lets a reply or a snapshot take its time over a huge one.
//
// It shares the collection's chunks, so making it costs a step for each chunk,
// not for each entry. Until it is released, a write copies the chunk it changes.
type Frozen struct {
	kind    engine.Kind
	chunks  []chunk // those not yet read, in the order of reading
	reverse bool
	horizon horizon
	size    int
	pins    *atomic.Int32
}

// pins counts the Frozen that share a table's or tree's chunks. The count is
// allocated apart, so that they do not keep alive the chunks that they do not need.
type pins struct{ count *atomic.Int32 }

func (p pins) pinned() bool { return p.count != nil && p.count.Load() != 0 }

func (p *pins) pin(f *Frozen) {
	if p.count == nil {
		p.count = new(atomic.Int32)
	}
	f.pins = p.count
	f.pins.Add(1)
}

// Freeze returns all entries, in the order of [Collection.All].
func (c *Collection) Freeze() *Frozen {
	if c.table == nil || c.indexed() {
		return c.FreezeRange(0, c.count, false)
	}
	t := c.table
	f := &Frozen{kind: c.kind, horizon: t.horizon, chunks: make([]chunk, 0, t.buckets)}
	for i := range t.buckets {
		b := t.bucket(i)
		f.add(b.inline)
		for _, o := range b.outliers {
			f.add(o.entry)
		}
	}
	t.pin(f)
	return f
}

// FreezeRange returns the entries of [Collection.Range].
func (c *Collection) FreezeRange(from, to int, reverse bool) *Frozen {
	f := &Frozen{kind: c.kind, reverse: reverse}
	switch {
	case from >= to:
	case c.tree == nil:
		f.add(slices.Clone(c.flat.slice(from, to, c.count)))
	default:
		f.addBelow(&c.tree.root, from, to)
		c.tree.pin(f)
	}
	if reverse {
		slices.Reverse(f.chunks)
	}
	return f
}

func (f *Frozen) add(entries chunk) {
	f.chunks = append(f.chunks, entries)
	f.size += sliceSize + cap(entries)
}

func (f *Frozen) addBelow(n *node, from, to int) {
	if n.children == nil {
		f.add(n.leaf.slice(from, to, n.count))
		return
	}
	left := to - from
	for i, first := n.locate(from); left > 0; i, first = i+1, 0 {
		take := min(left, n.children[i].count-first)
		f.addBelow(&n.children[i], first, first+take)
		left -= take
	}
}

// Size returns the most memory that f can keep alive.
func (f *Frozen) Size() int { return f.size }

// Next visits the entries of one more chunk, and reports whether any are left.
func (f *Frozen) Next(visit func(Entry)) (more bool) {
	if len(f.chunks) == 0 {
		return false
	}
	c := f.chunks[0]
	f.chunks[0], f.chunks = nil, f.chunks[1:]
	for at := len(c); f.reverse && at > 0; {
		at = c.previous(at)
		visit(c.entry(at))
	}
	for at := 0; !f.reverse && at < len(c); at = c.next(at) {
		if e := c.entry(at); !f.horizon.hides(e.Order) {
			visit(e)
		}
	}
	return len(f.chunks) > 0
}

// Export is [Collection.Export] for the entries that are left.
func (f *Frozen) Export(yield func(patch []byte) bool) {
	var patch []byte
	index, wanted := 0, true
	flush := func() {
		wanted = wanted && (len(patch) == 0 || yield(patch))
		patch = patch[:0]
	}
	visit := func(e Entry) {
		patch = appendRestore(patch, f.kind, index, e)
		if index++; len(patch) >= exportBatch {
			flush()
		}
	}
	for wanted && f.Next(visit) {
	}
	flush()
}

// Release ends the use of f. It needs no lock.
func (f *Frozen) Release() {
	if f.pins != nil {
		f.pins.Add(-1)
	}
	*f = Frozen{}
}
