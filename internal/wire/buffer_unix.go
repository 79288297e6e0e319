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
