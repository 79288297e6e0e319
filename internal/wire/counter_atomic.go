//go:build race || !(amd64 || arm64)

package wire

import "sync/atomic"

// Add adds n.
func (c *Counter) Add(n uint64) { atomic.AddUint64(&c.total, n) }
