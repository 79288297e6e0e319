//go:build !unix || race

package engine

// Chunks are pointer-free Go allocations where there is no mmap, and in race
// builds, because the detector does not see mapped memory.

const offHeap = false

func mapChunk() ([]byte, error)   { return make([]byte, chunkSize), nil }
func unmapChunk([]byte)           {}
func release([]byte)              {}
func allowHugePages([]byte, bool) {}
func populate([]byte)             {}
