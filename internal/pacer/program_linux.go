package pacer

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// unmapProgram takes the executable's unchanged pages out of the resident set.
// Most were used once, at start-up, and the kernel can then reclaim them first.
// Those in use come straight back from the page cache.
func unmapProgram() {
	program, err := os.Executable()
	if err != nil {
		return
	}
	smaps, _ := os.ReadFile("/proc/self/smaps") // without /proc there is nothing to go by
	for _, m := range cleanMappings(string(smaps), program) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED) // only advice
	}
}

type mapping struct{ start, end uintptr }

// cleanMappings lists the read-only mappings of a file that hold no private
// copy of a page, such as a relocated table or a breakpoint, which would be lost.
func cleanMappings(smaps, file string) (clean []mapping) {
	var m mapping
	for line := range strings.Lines(smaps) {
		switch fields := strings.Fields(line); {
		case len(fields) < 2:
		case !strings.HasSuffix(fields[0], ":"): // a mapping's first line
			m = mapping{}
			if !strings.Contains(fields[1], "w") && strings.HasSuffix(line, " "+file+"\n") {
				_, _ = fmt.Sscanf(fields[0], "%x-%x", &m.start, &m.end)
			}
		case fields[0] == "Anonymous:" && fields[1] != "0":
			m = mapping{}
		case fields[0] == "Swap:" && fields[1] == "0" && m.end > m.start:
			clean = append(clean, m)
		}
	}
	return clean
}
