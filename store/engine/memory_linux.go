//go:build !race

package engine

import "golang.org/x/sys/unix"

const releaseAdvice = unix.MADV_DONTNEED

// allowHugePages is advice: a kernel without huge pages refuses it harmlessly.
func allowHugePages(memory []byte, allow bool) {
	advice := unix.MADV_NOHUGEPAGE
	if allow {
		advice = unix.MADV_HUGEPAGE
	}
	_ = unix.Madvise(memory, advice)
}

// populate makes memory resident without changing it. Before Linux 5.14 it does nothing.
func populate(memory []byte) { _ = unix.Madvise(memory, unix.MADV_POPULATE_WRITE) }
