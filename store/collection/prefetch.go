package collection

import "encoding/binary"

const (
	// PrefetchBatch is the most keys that Prefetch looks at.
	PrefetchBatch = 32
	cacheLine     = 64
)

// Prefetch brings what look-ups of keys will read into the processor's cache.
// A look-up in a large table waits for memory three times in a row. Taking each
// of those steps for all keys before the next lets the waits overlap.
func (c *Collection) Prefetch(keys [][]byte) {
	t := c.table
	if t == nil {
		return
	}
	keys = keys[:min(len(keys), PrefetchBatch)]
	var (
		buckets [PrefetchBatch]*bucket
		tags    [PrefetchBatch]uint16
		wanted  [PrefetchBatch][]byte
	)
	for i, key := range keys {
		buckets[i], tags[i] = t.home(key)
	}
	for i, b := range buckets[:len(keys)] {
		wanted[i] = b.slotBytes(b.slots)
	}
	touch(wanted[:len(keys)]...)
	for i, b := range buckets[:len(keys)] {
		if slots := tagged(wanted[i], tags[i]); len(slots) > 0 {
			entry := b.inline[binary.LittleEndian.Uint16(slots[2:]):]
			wanted[i] = entry[:min(len(entry), cacheLine/2)]
		}
	}
	touch(wanted[:len(keys)]...)
}

// touch reads each cache line of some spans, with no read waiting for another.
// The result, and not being inlined, keep the compiler from dropping the reads.
//
//go:noinline
func touch(spans ...[]byte) (sum byte) {
	for _, span := range spans {
		for at := 0; at < len(span); at += cacheLine {
			sum += span[at]
		}
		if len(span) > 0 {
			sum += span[len(span)-1]
		}
	}
	return sum
}

// touchNodes is touch for the children of a node.
//
//go:noinline
func touchNodes(nodes []node) (sum int) {
	for i := range nodes {
		sum += nodes[i].count
	}
	return sum
}
