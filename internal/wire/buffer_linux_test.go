package wire

import (
	"bytes"
	"testing"
)

func TestBuffersKeepTheirPagesOnlyWhileClientsHoldLittle(t *testing.T) {
	for held, want := range map[int64]byte{DefaultBudget / keptShare: 1, DefaultBudget: 0} {
		var h Hub
		h.Budget.Store(DefaultBudget)
		h.held.Store(held)
		memory := mapBuffer(maxPooled)[:maxPooled] // aligned to pages of any size
		copy(memory, bytes.Repeat([]byte{1}, maxPooled))
		if h.deallocate(memory); bytes.Count(memory, []byte{want}) != maxPooled {
			t.Errorf("with %d bytes held, a pooled buffer does not read as all %d", held, want)
		}
	}
}
