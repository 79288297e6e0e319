package collection

import (
	"slices"
	"sort"
)

const (
	// leafSize bounds a leaf, unless it holds a single larger entry.
	leafSize = 1024
	fanout   = 32
	// Nodes with fewer entries than coldNode are too many to stay in the processor's cache.
	coldNode = 4096
	// nodeSize and treeSize are what the allocator spends on a node and a tree.
	nodeSize = 64
	treeSize = 80
)

// A tree is a sequence of entries: a B+tree whose leaves are chunks and whose
// nodes count the entries below them. It is a list's body, a sorted set's order
// and a hash's queue of deadlines. Packed leaves, weighted by their counts, are
// what general B-tree libraries lack: they spend a pointer and an allocation on
// each entry.
type tree struct {
	root node // never a leaf
	size int  // bytes allocated for leaves and nodes
	pins
}

// A node has either a leaf or children. Only the root is ever empty.
type node struct {
	count    int
	lead     uint64 // the first entry's order, which spares searches a visit to the leaf
	leaf     chunk
	children []node
}

// footprint is the memory that n itself points to. The extra node stands for
// the allocator's header.
func (n *node) footprint() int {
	if n.children == nil {
		return cap(n.leaf)
	}
	return (cap(n.children) + 1) * nodeSize
}

// locate returns the child that holds entry index, and the index within that child.
func (n *node) locate(index int) (child, rest int) {
	if index < n.count/2 {
		for index >= n.children[child].count {
			index -= n.children[child].count
			child++
		}
		return child, index
	}
	child = len(n.children)
	for index -= n.count; index < 0; index += n.children[child].count {
		child--
	}
	return child, index
}

func (n *node) firstLeaf() chunk {
	for n.children != nil {
		n = &n.children[0]
	}
	return n.leaf
}

// search returns the number of entries before b in a sorted tree.
func (t *tree) search(b *Bound) (index int) {
	n := &t.root
	for len(n.children) > 0 {
		if n.count < coldNode {
			touchNodes(n.children)
		}
		later := n.children[1:]
		child := sort.Search(len(later), func(i int) bool {
			if later[i].lead != b.Order && !b.KeyOnly {
				return later[i].lead > b.Order
			}
			return !b.follows(later[i].firstLeaf(), 0)
		})
		for i := range child {
			index += n.children[i].count
		}
		n = &n.children[child]
	}
	touch(n.leaf)
	_, within := n.leaf.search(b)
	return index + within
}

// at returns entry index.
func (t *tree) at(index int) Entry {
	n := &t.root
	for n.children != nil {
		var child int
		child, index = n.locate(index)
		n = &n.children[child]
	}
	return n.leaf.entry(n.leaf.seek(index, n.count))
}

// walk yields entries from to to-1, at least one, and reports whether yield took them all.
func (n *node) walk(from, to int, reverse bool, yield func(Entry) bool) bool {
	if n.children == nil {
		return n.leaf.walk(from, to, n.count, reverse, yield)
	}
	left := to - from
	if reverse {
		for i, last := n.locate(to - 1); left > 0; i-- {
			if left < to-from {
				last = n.children[i].count - 1
			}
			take := min(left, last+1)
			if !n.children[i].walk(last+1-take, last+1, true, yield) {
				return false
			}
			left -= take
		}
		return true
	}
	for i, first := n.locate(from); left > 0; i, first = i+1, 0 {
		take := min(left, n.children[i].count-first)
		if !n.children[i].walk(first, first+take, false, yield) {
			return false
		}
		left -= take
	}
	return true
}

// insert makes the encoded entry the tree's entry index.
func (t *tree) insert(index int, entry chunk) {
	t.insertBelow(&t.root, index, entry)
	if len(t.root.children) > fanout {
		old := t.root
		t.root.children = nil
		t.addChild(&t.root, 0, old)
		t.splitInner(&t.root, 0)
	}
}

func (t *tree) insertBelow(n *node, index int, entry chunk) {
	var i int
	if index > 0 {
		i, index = n.locate(index - 1)
		index++
	}
	switch {
	case len(n.children) == 0:
		t.addLeaf(n, 0, entry, 1)
	case n.children[i].children == nil:
		t.insertInLeaf(n, i, index, entry)
	default:
		t.insertBelow(&n.children[i], index, entry)
		if len(n.children[i].children) > fanout {
			t.splitInner(n, i)
		}
	}
	n.count++
	n.lead = n.children[0].lead
}

func (t *tree) insertInLeaf(parent *node, i, index int, entry chunk) {
	n := &parent.children[i]
	switch {
	case len(n.leaf)+len(entry) <= leafSize:
		at := n.leaf.seek(index, n.count)
		t.setLeaf(n, t.writable(n).splice(at, at, entry), n.count+1)
	case index == 0:
		t.addLeaf(parent, i, entry, 1)
	case index == n.count && i+1 < len(parent.children):
		t.insertInLeaf(parent, i+1, 0, entry)
	case index == n.count:
		t.addLeaf(parent, i+1, entry, 1)
	default:
		// Halving makes room for a small entry. A large one may need a leaf to itself.
		keep := n.count / 2
		if len(entry) > leafSize/4 {
			keep = index
		}
		at := n.leaf.seek(keep, n.count)
		moved, movedCount := n.leaf[at:], n.count-keep
		t.setLeaf(n, n.leaf[:at], keep)
		t.addLeaf(parent, i+1, moved, movedCount)
		if index > keep {
			i, index = i+1, index-keep
		}
		t.insertInLeaf(parent, i, index, entry)
	}
}

// writable returns n's leaf, or a copy if a Frozen may be reading it.
func (t *tree) writable(n *node) chunk {
	if t.pinned() {
		return append(withCapacity[chunk](cap(n.leaf)), n.leaf...)
	}
	return n.leaf
}

func (t *tree) setLeaf(n *node, leaf chunk, count int) {
	t.size += cap(leaf) - cap(n.leaf)
	n.leaf, n.count, n.lead = leaf, count, leaf.order(0)
}

// addLeaf makes a copy of entries the parent's child i. A leaf of small entries
// gets its full size at once, so that filling it leaves no garbage.
func (t *tree) addLeaf(parent *node, i int, entries chunk, count int) {
	room := len(entries)
	if room <= count*leafSize/8 && t.root.count > 0 {
		room = max(room, leafSize)
	}
	var n node
	t.setLeaf(&n, append(withCapacity[chunk](room), entries...), count)
	t.addChild(parent, i, n)
}

func (t *tree) addChild(parent *node, i int, child node) {
	if len(parent.children) == cap(parent.children) {
		t.setChildren(parent, parent.children, nil)
	}
	parent.children = slices.Insert(parent.children, i, child)
}

// setChildren gives n a new array that holds a, then b, with room for a few more.
func (t *tree) setChildren(n *node, a, b []node) {
	t.size -= n.footprint()
	n.children = append(append(withCapacity[[]node](len(a)+len(b)+3), a...), b...)
	t.size += n.footprint()
}

func (t *tree) splitInner(parent *node, i int) {
	left := &parent.children[i]
	kept, moved := left.children[:fanout/2], left.children[fanout/2:]
	right := node{lead: moved[0].lead}
	for j := range moved {
		right.count += moved[j].count
	}
	left.count -= right.count
	t.setChildren(&right, moved, nil)
	t.setChildren(left, kept, nil)
	t.addChild(parent, i+1, right)
}

// cut removes entries from to to-1, at least one.
func (t *tree) cut(from, to int) {
	if to-from == t.root.count {
		*t = tree{}
		return
	}
	t.cutBelow(&t.root, from, to)
	for len(t.root.children) == 1 && t.root.children[0].children != nil {
		t.size -= t.root.footprint()
		t.root = t.root.children[0]
	}
}

// cutBelow removes some of n's entries, but not all.
func (t *tree) cutBelow(n *node, from, to int) {
	if n.children == nil {
		t.setLeaf(n, t.writable(n).cut(from, to, n.count), n.count-(to-from))
		return
	}
	first, index := n.locate(from)
	for i, left := first, to-from; left > 0; index = 0 {
		child := &n.children[i]
		take := min(left, child.count-index)
		if take == child.count {
			t.release(child)
			n.children = slices.Delete(n.children, i, i+1)
		} else {
			t.cutBelow(child, index, index+take)
			i++
		}
		left -= take
	}
	for i := min(first+1, len(n.children)-2); i >= max(first-1, 0); i-- {
		t.mergeIfSmall(n, i)
	}
	n.count -= to - from
	n.lead = n.children[0].lead
}

func (t *tree) release(n *node) {
	t.size -= n.footprint()
	for i := range n.children {
		t.release(&n.children[i])
	}
}

// mergeIfSmall joins children i and i+1 if the result is far from splitting again.
func (t *tree) mergeIfSmall(parent *node, i int) {
	left, right := &parent.children[i], &parent.children[i+1]
	if len(left.leaf)+len(right.leaf) > leafSize*3/4 || len(left.children)+len(right.children) > fanout*3/4 {
		return
	}
	if left.children == nil {
		t.setLeaf(left, t.writable(left).splice(len(left.leaf), len(left.leaf), right.leaf), left.count)
	} else {
		t.setChildren(left, left.children, right.children)
	}
	left.count += right.count
	t.size -= right.footprint()
	parent.children = slices.Delete(parent.children, i+1, i+2)
}
