package collection

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
)

const (
	// An entry above inlineLimit bytes is allocated alone, so that writes to
	// its neighbours do not move it.
	inlineLimit = 256

	// A table's load is the sum of its entries' weights, which grow with both
	// their number and their size. It is kept between these bounds per bucket.
	splitLoad = 512
	mergeLoad = 192

	// pageBuckets fills one of the allocator's size classes.
	pageBuckets = 204

	// What the allocator spends on each structure.
	tableSize  = 64
	bucketSize = 40
	linkSize   = 32
	sliceSize  = 24
)

// A table finds entries by key. It is a linear hash table, which grows and
// shrinks by one bucket at a time and so never stops to rehash. Buckets are
// chunks, which leaves the collector one pointer to follow for several entries.
type table struct {
	// Each table has its own secret seed. With a shared one, filling a table
	// in another's scan order would crowd a few buckets.
	seed    maphash.Seed
	pages   [][]bucket
	buckets int
	load    int
	size    int // bytes allocated for pages and entries
	longest int // no bucket has ever held more entries
}

type bucket struct {
	inline chunk
	links  *link
	count  int // entries of both sorts
}

// A link holds one entry that is too large to be inline.
type link struct {
	entry chunk
	next  *link
}

func newTable() *table {
	t := &table{seed: maphash.MakeSeed()}
	t.addBucket()
	return t
}

func weight(entrySize int) int {
	if entrySize > inlineLimit {
		return splitLoad / 4
	}
	return entrySize + 32
}

func (t *table) bucket(i int) *bucket {
	return &t.pages[uint(i)/pageBuckets][uint(i)%pageBuckets]
}

// mask returns the bits of hash that make the index of its bucket.
func (t *table) mask(hash uint64) uint64 {
	mask := uint64(1)<<bits.Len(uint(t.buckets-1)) - 1
	if (hash|(mask+1)>>1)&mask >= uint64(t.buckets) {
		return mask >> 1 // the bucket has not been split in this round
	}
	return mask
}

func (t *table) home(key []byte) *bucket {
	hash := maphash.Bytes(t.seed, key)
	return t.bucket(int(hash & t.mask(hash)))
}

// findLink returns the pointer to the link that has key, or to the chain's end.
func (b *bucket) findLink(key []byte) **link {
	l := &b.links
	for *l != nil && !bytes.Equal((*l).entry.key(0), key) {
		l = &(*l).next
	}
	return l
}

func (t *table) get(key []byte) (Entry, bool) {
	b := t.home(key)
	if at, _ := b.inline.find(key); at >= 0 {
		return b.inline.entry(at), true
	}
	if l := *b.findLink(key); l != nil {
		return l.entry.entry(0), true
	}
	return Entry{}, false
}

// replace swaps the entry that has key, if any, for the encoded entry, if any.
// It returns the order of the entry that it found.
func (t *table) replace(key []byte, entry chunk) (order uint64, found bool) {
	b := t.home(key)
	from, to := len(b.inline), len(b.inline)
	if at, _ := b.inline.find(key); at >= 0 {
		from, to = at, b.inline.next(at)
		order, found = b.inline.order(at), true
		t.load -= weight(to - from)
	} else if l := b.findLink(key); *l != nil {
		old := (*l).entry
		order, found = old.order(0), true
		if len(old) == len(entry) {
			copy(old, entry)
			return order, true
		}
		t.load -= weight(len(old))
		t.size -= linkSize + cap(old)
		*l = (*l).next
	}
	if found {
		b.count--
	}
	if entry != nil {
		b.count++
		t.longest = max(t.longest, b.count)
		t.load += weight(len(entry))
	}
	if len(entry) > inlineLimit {
		b.links = &link{append(chunk(nil), entry...), b.links}
		t.size += linkSize + cap(b.links.entry)
		entry = nil
	}
	t.setInline(b, b.inline.splice(from, to, entry).trimmed())

	if t.load > t.buckets*splitLoad {
		t.split()
	}
	for t.buckets > 1 && t.load < t.buckets*mergeLoad {
		t.merge()
	}
	return order, found
}

func (t *table) setInline(b *bucket, inline chunk) {
	t.size += cap(inline) - cap(b.inline)
	b.inline = inline
}

func (t *table) addBucket() {
	if t.buckets%pageBuckets == 0 {
		t.size -= cap(t.pages) * sliceSize
		t.pages = append(t.pages, nil)
		t.size += cap(t.pages) * sliceSize
	}
	page := &t.pages[len(t.pages)-1]
	if len(*page) == cap(*page) {
		room := pageBuckets
		if len(t.pages) == 1 {
			room = min(room, len(*page)*3/2+1)
		}
		t.resizePage(page, room)
	}
	*page = (*page)[:len(*page)+1]
	t.buckets++
}

func (t *table) resizePage(page *[]bucket, room int) {
	t.size -= cap(*page) * bucketSize
	*page = append(withCapacity[[]bucket](room), *page...)
	t.size += cap(*page) * bucketSize
}

func (t *table) dropBucket() {
	t.buckets--
	last := len(t.pages) - 1
	page := &t.pages[last]
	*page = (*page)[:len(*page)-1]
	if len(*page) == 0 {
		t.resizePage(page, 0)
		t.pages = t.pages[:last]
	} else if last == 0 && len(*page) < cap(*page)/4 {
		t.resizePage(page, len(*page)*2)
	}
}

// lastPair returns the last bucket and the one that it was split from.
func (t *table) lastPair() (low, high *bucket) {
	last := t.buckets - 1
	return t.bucket(last &^ (1 << (bits.Len(uint(last)) - 1))), t.bucket(last)
}

func (t *table) split() {
	t.addBucket()
	low, high := t.lastPair()
	var space [2 * splitLoad]byte
	kept, moved := low.inline[:0], chunk(space[:0])
	for at, end := 0, 0; at < len(low.inline); at = end {
		end = low.inline.next(at)
		if t.home(low.inline.key(at)) == low {
			kept = append(kept, low.inline[at:end]...)
		} else {
			moved = append(moved, low.inline[at:end]...)
			high.count++
		}
	}
	t.setInline(low, append(chunk(nil), kept...))
	t.setInline(high, append(chunk(nil), moved...))
	for l := &low.links; *l != nil; {
		if this := *l; t.home(this.entry.key(0)) == low {
			l = &this.next
		} else {
			*l, this.next, high.links = this.next, high.links, this
			high.count++
		}
	}
	low.count -= high.count
}

func (t *table) merge() {
	low, high := t.lastPair()
	t.setInline(low, low.inline.splice(len(low.inline), len(low.inline), high.inline))
	t.setInline(high, nil)
	for l := high.links; l != nil; {
		l, l.next, low.links = l.next, low.links, l
	}
	low.count += high.count
	t.longest = max(t.longest, low.count)
	*high = bucket{}
	t.dropBucket()
}

// walk reports whether yield took all of the bucket's entries.
func (b *bucket) walk(yield func(Entry) bool) bool {
	for at := 0; at < len(b.inline); at = b.inline.next(at) {
		if !yield(b.inline.entry(at)) {
			return false
		}
	}
	for l := b.links; l != nil; l = l.next {
		if !yield(l.entry.entry(0)) {
			return false
		}
	}
	return true
}

func (t *table) walk(yield func(Entry) bool) {
	for i := 0; i < t.buckets && t.bucket(i).walk(yield); i++ {
	}
}

// scan visits whole buckets from cursor until it has seen count entries. The
// cursor counts through hashes with their bits reversed. In that order a bucket
// is one interval, which splitting only divides, so no entry is passed over.
func (t *table) scan(cursor uint64, count int, visit func(Entry)) uint64 {
	for {
		mask := t.mask(cursor)
		b := t.bucket(int(cursor & mask))
		b.walk(func(e Entry) bool { visit(e); return true })
		cursor = bits.Reverse64(bits.Reverse64(cursor|^mask) + 1)
		if count -= b.count; cursor == 0 || count <= 0 {
			return cursor
		}
	}
}

// random returns an entry of a table that is not empty, and a number that is
// the entry's alone until the next write. It draws from a grid that has room
// for the longest bucket until it hits an entry, so all are equally likely.
func (t *table) random() (Entry, int) {
	for {
		i, index := rand.IntN(t.buckets), rand.IntN(t.longest)
		b := t.bucket(i)
		if index >= b.count {
			continue
		}
		place := i*t.longest + index
		for l := b.links; l != nil; l, index = l.next, index-1 {
			if index == 0 {
				return l.entry.entry(0), place
			}
		}
		return b.inline.entry(b.inline.skip(0, index)), place
	}
}
