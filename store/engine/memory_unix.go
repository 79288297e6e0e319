//go:build unix && !race

package engine

import "golang.org/x/sys/unix"

const offHeap = true

func mapChunk() ([]byte, error) {
	memory, err := unix.Mmap(-1, 0, chunkSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err == nil {
		allowHugePages(memory, true)
	}
	return memory, err
}

// These calls fail only for a range that is not mapped, which ours always is.

func unmapChunk(memory []byte) { _ = unix.Munmap(memory) }

// release gives memory back to the system but leaves it mapped.
func release(memory []byte) { _ = unix.Madvise(memory, releaseAdvice) }
