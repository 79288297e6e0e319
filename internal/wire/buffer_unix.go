//go:build unix

package wire

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// mapBuffer panics if the system refuses, which closes that connection alone.
func mapBuffer(size int) []byte {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE|unix.MAP_NORESERVE)
	if err != nil {
		panic(fmt.Errorf("cannot map a buffer of %d bytes: %w", size, err))
	}
	return memory
}

func unmapBuffer(memory []byte) { _ = unix.Munmap(memory) }

// discardBuffer gives the system the pages of an unused buffer, whose length is
// a power of two. Linux refuses one that does not start on a page.
func discardBuffer(memory []byte) { _ = unix.Madvise(memory, unix.MADV_DONTNEED) }
