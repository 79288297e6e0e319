// Package collection holds hashes, lists, sets and sorted sets.
//
// All four are made of the same entries, packed into chunks of bytes. A small
// collection is flat: one chunk, which is stored as its item's value or, once
// that would make writes costly, on the heap. A large one has a table to find
// entries by key, a tree to keep them in order, or both:
//
//	            table               tree
//	hash        fields and values   fields that have a deadline, earliest first
//	list                            elements
//	set         members
//	sorted set  members and scores  members, by score
//
// Every write is one of four primitives: put or remove by key, insert or cut by
// index. A patch is a run of these, and so is what undoes it.
//
// Nothing here locks. A collection belongs to whoever holds its key's shard,
// and only a [Frozen] may be read without that.
package collection

import (
	"bytes"
	"cmp"
	"iter"
	"strconv"

	"github.com/tandemcache/tandem/store/engine"
)

const (
	// packedLimit bounds what is stored as an item's value, which each write copies.
	packedLimit = 2048

	// Hashes and sets stay flat for about as long as in Redis, because
	// programs come to rely on the order of small ones.
	flatBytes   = 16 << 10
	flatFields  = 512
	flatMembers = 128

	collectionSize = 64
)

// A Collection is a hash, list, set or sorted set. Its methods read; writes go
// through an [Editor] or arrive as patches.
type Collection struct {
	kind engine.Kind
	// integers marks a flat set of integers, which is in numerical order.
	integers bool
	wasDue   bool // a field had a deadline at some earlier write
	count    int
	due      uint64 // the earliest deadline of a hash's fields, or 0
	flat     chunk
	table    *table
	tree     *tree
}

// New returns an empty collection of the given kind, to be filled by [Collection.Apply].
func New(kind engine.Kind) *Collection {
	c := empty(kind)
	return &c
}

func empty(kind engine.Kind) Collection {
	return Collection{kind: kind, integers: kind == engine.KindSet}
}

// Len returns the number of entries.
func (c *Collection) Len() int { return c.count }

// Size returns the bytes of heap that the collection occupies.
func (c *Collection) Size() int64 {
	size := collectionSize + cap(c.flat)
	if c.table != nil {
		size += tableSize + c.table.size
	}
	if c.tree != nil {
		size += treeSize + c.tree.size
	}
	return int64(size)
}

func (c *Collection) isFlat() bool { return c.table == nil && c.tree == nil }

// indexed reports whether entries have positions that writes may refer to.
func (c *Collection) indexed() bool {
	return c.kind == engine.KindList || c.kind == engine.KindSortedSet
}

// Encoding returns Redis's name for the form that is most like the collection's.
func (c *Collection) Encoding() string {
	switch {
	case c.integers:
		return "intset"
	case c.isFlat() && c.due != 0:
		return "listpackex"
	case c.isFlat():
		return "listpack"
	case c.kind == engine.KindList:
		return "quicklist"
	case c.kind == engine.KindSortedSet:
		return "skiplist"
	}
	return "hashtable"
}

// Get finds the entry of a hash, set or sorted set that has key.
func (c *Collection) Get(key []byte) (Entry, bool) {
	if c.table != nil {
		return c.table.get(key)
	}
	if at, _ := c.flat.find(key); at >= 0 {
		return c.flat.entry(at), true
	}
	return Entry{}, false
}

// Has reports whether a hash, set or sorted set has key.
func (c *Collection) Has(key []byte) bool {
	_, ok := c.Get(key)
	return ok
}

// At returns entry index of a list or sorted set.
func (c *Collection) At(index int) Entry {
	if c.tree != nil {
		return c.tree.at(index)
	}
	return c.flat.entry(c.flat.seek(index, c.count))
}

// Rank returns the number of a sorted set's entries that come before b.
func (c *Collection) Rank(b Bound) int {
	if c.tree != nil {
		return c.tree.search(&b)
	}
	_, index := c.flat.search(&b)
	return index
}

// Range yields entries from to to-1 of a list or sorted set.
func (c *Collection) Range(from, to int, reverse bool) iter.Seq[Entry] {
	return func(yield func(Entry) bool) { c.walk(from, to, reverse, yield) }
}

func (c *Collection) walk(from, to int, reverse bool, yield func(Entry) bool) {
	switch {
	case from >= to:
	case c.tree != nil:
		c.tree.root.walk(from, to, reverse, yield)
	default:
		c.flat.walk(from, to, c.count, reverse, yield)
	}
}

// All yields every entry: in order for a list or sorted set.
func (c *Collection) All() iter.Seq[Entry] {
	return func(yield func(Entry) bool) { c.walkAll(yield) }
}

func (c *Collection) walkAll(yield func(Entry) bool) {
	if c.table != nil && !c.indexed() {
		c.table.walk(yield)
	} else {
		c.walk(0, c.count, false, yield)
	}
}

// Scan visits about count entries of a hash, set or sorted set, and returns the
// cursor to go on from. A scan from cursor 0 back to 0 visits every entry that
// was there throughout.
func (c *Collection) Scan(cursor uint64, count int, visit func(Entry)) uint64 {
	if c.table != nil {
		return c.table.scan(cursor, count, visit)
	}
	for e := range c.All() {
		visit(e)
	}
	return 0
}

// put adds the encoded entry, in place of any that has its key.
func (c *Collection) put(entry chunk) (added bool) {
	c.wasDue = c.wasDue || c.due != 0
	key := entry.key(0)
	if c.table == nil {
		at, _ := c.flat.find(key)
		if c.putFlat(at, entry) {
			return at < 0
		}
		c.enlarge()
	}
	old, found := c.table.replace(key, entry)
	if found {
		c.tally(old, -1)
	}
	c.tally(entry.order(0), 1)
	c.reorder(key, old, entry)
	return !found || c.table.horizon.hides(old)
}

// tally counts an entry with the given order into or out of a table.
func (c *Collection) tally(order uint64, n int) {
	if c.table.horizon.hides(order) {
		c.table.hidden += n
	} else {
		c.count += n
	}
}

// putFlat is put for a flat collection that has the key at offset at, or not at
// all if that is negative. It declines if the collection must become large.
func (c *Collection) putFlat(at int, entry chunk) bool {
	from, to, count := len(c.flat), len(c.flat), c.count+1
	if at >= 0 {
		from, to, count = at, c.flat.next(at), c.count
	}
	key, order := entry.key(0), entry.order(0)
	c.integers = c.integers && isInteger(key)
	if !c.fitsFlat(count, len(c.flat)-(to-from)+len(entry)) {
		return false
	}
	wasDue := at >= 0 && c.due != 0 && c.flat.order(at) == c.due
	switch {
	case c.kind == engine.KindSortedSet:
		c.flat = c.flat.splice(from, to, nil)
		from, _ = c.flat.search(&Bound{Order: order, Key: key})
		to = from
	case c.integers && at < 0:
		for from = 0; from < len(c.flat) && compareIntegers(c.flat.key(from), key) < 0; {
			from = c.flat.next(from)
		}
		to = from
	}
	c.flat, c.count = c.flat.splice(from, to, entry), count
	if wasDue || c.kind == engine.KindHash && order != 0 {
		c.findDue()
	}
	return true
}

func (c *Collection) fitsFlat(count, size int) bool {
	switch {
	case c.indexed():
		return size <= packedLimit
	case c.kind == engine.KindSet && !c.integers:
		return size <= flatBytes && count <= flatMembers
	}
	return size <= flatBytes && count <= flatFields
}

// enlarge moves a flat collection into a table or tree.
func (c *Collection) enlarge() {
	flat := c.flat
	*c = Collection{kind: c.kind}
	if c.kind == engine.KindList {
		c.tree = new(tree)
	} else {
		c.table = newTable()
	}
	for at := 0; at < len(flat); at = flat.next(at) {
		if entry := flat[at:flat.next(at)]; c.kind == engine.KindList {
			c.insert(c.count, entry)
		} else {
			c.put(entry)
		}
	}
}

// reorder brings the tree in line with the table, where key had the order old
// and now has the encoded entry, if any.
func (c *Collection) reorder(key []byte, old uint64, entry chunk) {
	var order uint64
	if entry != nil {
		order = entry.order(0)
	}
	if order == old {
		return
	}
	if old != 0 {
		index := c.tree.search(&Bound{Order: old, Key: key})
		c.tree.cut(index, index+1)
	}
	if order != 0 {
		if c.tree == nil {
			c.tree = new(tree)
		}
		if c.kind == engine.KindHash {
			var space [128]byte
			c.insertSorted(appendEntry(space[:0], Entry{Key: key, Order: order}))
		} else {
			c.insertSorted(entry)
		}
	}
	if c.kind == engine.KindHash {
		c.due = c.tree.root.lead
	}
}

func (c *Collection) insertSorted(entry chunk) {
	c.tree.insert(c.tree.search(&Bound{Order: entry.order(0), Key: entry.key(0)}), entry)
}

// remove drops the entry that has key, which must not alias the collection.
func (c *Collection) remove(key []byte) bool {
	if c.table != nil {
		if c.table.hidden > 0 && !c.Has(key) {
			return false
		}
		old, found := c.table.replace(key, nil)
		if found {
			c.count--
			c.reorder(key, old, nil)
		}
		return found
	}
	at, _ := c.flat.find(key)
	if at < 0 {
		return false
	}
	wasDue := c.due != 0 && c.flat.order(at) == c.due
	c.flat = c.flat.splice(at, c.flat.next(at), nil)
	c.count--
	if wasDue {
		c.findDue()
	}
	return true
}

// insert makes the encoded entry a list's element index.
func (c *Collection) insert(index int, entry chunk) {
	if c.tree == nil && !c.fitsFlat(c.count+1, len(c.flat)+len(entry)) {
		c.enlarge()
	}
	if c.tree != nil {
		c.tree.insert(index, entry)
	} else {
		at := c.flat.seek(index, c.count)
		c.flat = c.flat.splice(at, at, entry)
	}
	c.count++
}

// cut removes entries from to to-1, at least one, of a list or sorted set.
func (c *Collection) cut(from, to int) {
	if to-from == c.count && !c.isFlat() {
		*c = empty(c.kind)
		return
	}
	if c.table != nil {
		for e := range c.Range(from, to, false) {
			c.table.replace(e.Key, nil)
		}
	}
	if c.tree != nil {
		c.tree.cut(from, to)
	} else {
		c.flat = c.flat.cut(from, to, c.count)
	}
	c.count -= to - from
}

// isInteger reports whether b is a 64-bit integer as Redis would print it.
func isInteger(b []byte) bool {
	digits := bytes.TrimPrefix(b, []byte("-"))
	if len(digits) == 0 || len(digits) > 19 || digits[0] == '0' && len(b) > 1 {
		return false
	}
	for _, d := range digits {
		if d < '0' || d > '9' {
			return false
		}
	}
	_, err := strconv.ParseInt(string(b), 10, 64)
	return err == nil
}

// compareIntegers orders two strings that pass isInteger, without parsing them.
func compareIntegers(a, b []byte) int {
	if (a[0] == '-') != (b[0] == '-') {
		return cmp.Compare(a[0], b[0]) // '-' sorts before the digits
	}
	if a[0] == '-' {
		a, b = b, a
	}
	if len(a) != len(b) {
		return len(a) - len(b)
	}
	return bytes.Compare(a, b)
}
