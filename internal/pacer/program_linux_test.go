package pacer

import (
	"fmt"
	"slices"
	"testing"
)

func TestOnlyUnchangedPagesOfTheProgramAreUnmapped(t *testing.T) {
	entry := func(span, permissions, file string, anonymous, swapped int) string {
		return fmt.Sprintf("%s %s 00000000 08:01 7   %s\nRss: 8 kB\nAnonymous: %d kB\nSwap: %d kB\nVmFlags:\n", span, permissions, file, anonymous, swapped)
	}
	smaps := entry("1000-2000", "r-xp", "/my bin/tandem", 0, 0) +
		entry("2000-3000", "r--p", "/my bin/tandem", 4, 0) +
		entry("3000-4000", "r--p", "/my bin/tandem", 0, 4) +
		entry("4000-5000", "rw-p", "/my bin/tandem", 0, 0) +
		entry("5000-6000", "r--p", "/lib/libc.so", 0, 0) +
		entry("6000-a000", "r--p", "/my bin/tandem", 0, 0)
	if got, want := cleanMappings(smaps, "/my bin/tandem"), []mapping{{0x1000, 0x2000}, {0x6000, 0xa000}}; !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}
