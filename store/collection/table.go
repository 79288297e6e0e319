package collection

import (
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
)

const (
	// A table's load is the sum of its entries' weights, which grow with both
	// their number and their size. It is kept between these bounds per bucket.
	splitLoad = 4096
	mergeLoad = 1536

	// pageBuckets fills one of the allocator's size classes.
	pageBuckets = 146

	// What the allocator spends on each structure.
	tableSize = 96
	sliceSize = 24
)

// A table finds entries by key. It is a linear hash table, which grows and
// shrinks by one bucket at a time and so never stops to rehash. A hash's low
// bits choose the bucket, and its top 16 are the tag within it.
type table struct {
	// Each table has its own secret seed. With a shared one, filling a table
	// in another's scan order would crowd a few buckets.
	seed    maphash.Seed
	pages   [][]bucket
	buckets int
	load    int
	size    int // bytes allocated for pages and entries
	longest int // no bucket has ever held more entries
	pins

	// The fields of a hash that have expired are hidden at once, and removed a few at a time.
	horizon horizon
	hidden  int
}

func newTable() *table {
	t := &table{seed: maphash.MakeSeed()}
	t.addBucket()
	return t
}

func weight(entrySize int) int {
	if entrySize > inlineLimit {
		return splitLoad / 16
	}
	return entrySize + 48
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

func (t *table) home(key []byte) (b *bucket, tag uint16) {
	hash := maphash.Bytes(t.seed, key)
	return t.bucket(int(hash & t.mask(hash))), uint16(hash >> 48)
}

func (t *table) get(key []byte) (Entry, bool) {
	b, tag := t.home(key)
	if _, entry := b.find(key, tag); entry != nil {
		if e := entry.entry(0); !t.horizon.hides(e.Order) {
			return e, true
		}
	}
	return Entry{}, false
}

// replace swaps the entry that has key, if any, for the encoded entry, if any.
// It returns the order of the entry that it found.
func (t *table) replace(key []byte, entry chunk) (order uint64, found bool) {
	b, tag := t.home(key)
	i, old := b.find(key, tag)
	if found = old != nil; found {
		order = old.order(0)
	}
	shared := found && t.pinned()
	if len(old) == len(entry) && !shared {
		copy(old, entry)
		return order, found
	}
	t.size -= b.footprint()
	if shared && i < b.slots {
		b.resize(cap(b.inline)) // adding needs no copy, as it leaves the other entries alone
	}
	if found {
		t.load -= weight(len(old))
		t.size -= b.remove(i)
	}
	if entry != nil {
		t.load += weight(len(entry))
		t.size += b.add(entry, tag)
		t.longest = max(t.longest, b.len())
	}
	b.trim()
	t.size += b.footprint()

	if t.load > t.buckets*splitLoad {
		t.split()
	} else if t.buckets > 1 && t.load < t.buckets*mergeLoad {
		t.merge()
	}
	return order, found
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
	old := t.take(low)
	t.reserve(low, old.used()*9/16)
	t.reserve(high, old.used()*9/16)
	t.refile(&old)
}

func (t *table) merge() {
	low, high := t.lastPair()
	old := t.take(high)
	t.reserve(low, low.used()+old.used())
	t.dropBucket()
	t.refile(&old)
}

// take empties b and returns what it was, for refile.
func (t *table) take(b *bucket) bucket {
	old := *b
	*b = bucket{}
	t.size -= old.footprint()
	return old
}

func (t *table) reserve(b *bucket, size int) {
	t.size -= b.footprint()
	b.resize(size)
	t.size += b.footprint()
}

// refile moves the entries of old to the buckets where they now belong.
func (t *table) refile(old *bucket) {
	for i := range old.len() {
		entry, tag := old.at(i)
		b, _ := t.home(entry.key(0))
		t.size -= b.footprint()
		if i < old.slots {
			t.size += b.add(entry, tag)
		} else {
			b.outliers = append(b.outliers, outlier{entry, tag})
		}
		t.size += b.footprint()
		t.longest = max(t.longest, b.len())
	}
}

func (t *table) walk(yield func(Entry) bool) {
	for i := 0; i < t.buckets && t.bucket(i).walk(t.horizon, yield); i++ {
	}
}

// scan visits about count entries from cursor on. It goes through hashes in the
// order of their reversed bits, in which a bucket is one interval however the
// table has been resized. A cursor is the hash to go on from.
func (t *table) scan(cursor uint64, count int, visit func(Entry)) uint64 {
	const partBits = 6 // a step may end after any of a bucket's 64 parts
	for {
		mask := t.mask(cursor)
		b := t.bucket(int(cursor & mask))
		first, last := bits.Reverse64(cursor), bits.Reverse64(cursor|^mask)
		if count < b.len() {
			part := bits.Reverse64(^mask) >> partBits // its width, less one
			end := first | part
			last = end + min(last-end, uint64(count<<partBits/b.len())*(part+1))
		}
		b.walk(0, func(e Entry) bool {
			if place := bits.Reverse64(maphash.Bytes(t.seed, e.Key)); first <= place && place <= last {
				if count--; !t.horizon.hides(e.Order) {
					visit(e)
				}
			}
			return true
		})
		if cursor = bits.Reverse64(last + 1); cursor == 0 || count <= 0 {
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
		if b := t.bucket(i); index < b.len() {
			if entry, _ := b.at(index); !t.horizon.hides(entry.order(0)) {
				return entry.entry(0), i*t.longest + index
			}
		}
	}
}
