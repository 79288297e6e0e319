package engine

import (
	"fmt"
	"sync/atomic"
)

const (
	pageBits = 15
	pageSize = 1 << pageBits

	chunkBits     = 24
	chunkSize     = 1 << chunkBits
	pagesPerChunk = chunkSize / pageSize

	addressBits = 38
	maxChunks   = 1 << (addressBits - chunkBits)
)

// pageID numbers the arena's pages. Page zero is never used, and means none.
type pageID uint32

// address is a byte's place in the arena. Zero means none.
type address uint64

func (id pageID) start() address { return address(id) << pageBits }
func (a address) page() pageID   { return pageID(a >> pageBits) }

// page describes one page of the arena, from the Go heap.
type page struct {
	owner atomic.Pointer[space] // nil while free
	// waste is the share of a sealed log page that is dead, scaled to pageSize.
	// It is the only field that the compactor reads without the shard's lock.
	waste atomic.Int32

	// The pool's lock guards a log page's place in its queue. A chain page
	// uses next for the page that follows it, under the shard's lock.
	prev, next pageID
	queue      queue
	queuedAt   int64 // the pool's turnover when it joined the tail

	// The owning shard's lock guards the rest.
	fresh   bool   // appended to since the evictor last passed
	used    int32  // bytes appended to a log page; entries of an index page
	garbage int32  // dead bytes among used
	carried int32  // bytes of the chains and objects placed with its items
	due     Time   // when a log page is to be swept
	lo, hi  uint64 // the hash positions of an index page
}

// arena maps memory a chunk at a time. An entry is written once, under the
// pool's lock, before any page in it is handed out.
type arena struct {
	pageCount atomic.Uint32
	mapped    *mappings
	chunks    [maxChunks]struct {
		memory *[chunkSize]byte
		pages  *[pagesPerChunk]page
	}
}

// mappings lists the chunks apart from the arena, whose pages lead back to the
// engine's shards, so that it can outlive the engine and be unmapped.
type mappings struct{ chunks [][]byte }

func (a *arena) mappings() *mappings {
	a.mapped = new(mappings)
	return a.mapped
}

func (m *mappings) unmap() {
	for _, chunk := range m.chunks {
		unmapChunk(chunk)
	}
}

// grow maps one more chunk and returns its first page. Like the Go runtime, it
// treats a system that refuses memory as fatal.
func (a *arena) grow() pageID {
	memory, err := mapChunk()
	if err != nil {
		panic(fmt.Errorf("engine: cannot map memory: %w", err))
	}
	n := len(a.mapped.chunks)
	if n == 0 {
		// A nearly empty store should not cost a whole huge page.
		allowHugePages(memory[:pagesPerRegion*pageSize], false)
	}
	a.mapped.chunks = append(a.mapped.chunks, memory)
	a.chunks[n].memory = (*[chunkSize]byte)(memory)
	a.chunks[n].pages = new([pagesPerChunk]page)
	return pageID(a.pageCount.Add(pagesPerChunk) - pagesPerChunk)
}

func (a *arena) page(id pageID) *page {
	return &a.chunks[id/pagesPerChunk%maxChunks].pages[id%pagesPerChunk]
}

// from returns the memory from at to the end of its chunk.
func (a *arena) from(at address) []byte {
	return a.chunks[at>>chunkBits%maxChunks].memory[at%chunkSize:]
}

func (a *arena) bytes(id pageID) []byte { return a.from(id.start())[:pageSize] }
