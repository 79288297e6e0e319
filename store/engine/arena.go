package engine

import (
	"fmt"
	"sync/atomic"
	"unsafe"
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
	owner atomic.Pointer[space] // nil while free, or in a Draft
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

// These use address arithmetic because indexing a pointer to an array checks it
// for nil by loading its first byte. The starts of chunks and pages all fall in
// the same few cache sets, so that load would nearly always miss.

func (a *arena) page(id pageID) *page {
	pages := unsafe.Pointer(a.chunks[id/pagesPerChunk%maxChunks].pages)
	return (*page)(unsafe.Add(pages, uintptr(id%pagesPerChunk)*unsafe.Sizeof(page{})))
}

func (a *arena) at(at address) unsafe.Pointer {
	return unsafe.Add(unsafe.Pointer(a.chunks[at>>chunkBits%maxChunks].memory), at%chunkSize)
}

// pointer converts any address, even a wrong one, for use as a hint.
func (a *arena) pointer(at address) uintptr {
	return uintptr(unsafe.Pointer(a.chunks[at>>chunkBits%maxChunks].memory)) + uintptr(at%chunkSize)
}

func (a *arena) record(at address) *record { return (*record)(a.at(at)) }
func (a *arena) table(id pageID) *table    { return (*table)(a.at(id.start())) }
func (a *arena) bytes(id pageID) []byte    { return unsafe.Slice((*byte)(a.at(id.start())), pageSize) }

func (t *table) bucket(b uint) *bucket {
	return (*bucket)(unsafe.Add(unsafe.Pointer(t), b%bucketsPerPage*cacheLine))
}

// region returns the memory of the pages that share a huge page.
func (a *arena) region(r int) []byte {
	return unsafe.Slice((*byte)(a.at(pageID(r*pagesPerRegion).start())), pagesPerRegion*pageSize)
}
