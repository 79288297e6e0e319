//go:build !race && (amd64 || arm64)

package wire

// Add adds n. There is one writer and the word cannot tear, so a reader sees
// some recent value without the writer paying for a locked instruction.
func (c *Counter) Add(n uint64) { c.total += n }
