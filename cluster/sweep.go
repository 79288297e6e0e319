package cluster

import (
	"context"

	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/internal/background"
	"github.com/tandemcache/tandem/store/engine"
)

// sweepStep is how many items are looked at under one lock.
const sweepStep = 512

// sweepWhenAsked removes the keys of stale slots. Nothing can write to a stale
// slot, so one pass leaves it clean.
func (n *Node) sweepWhenAsked() {
	for {
		select {
		case <-n.sweepNow:
		case <-n.ctx.Done():
			return
		}
		n.mu.Lock()
		tenure, stale, primary := n.tenure, n.stale, n.primary == ""
		n.mu.Unlock()
		if !primary || stale.Empty() {
			continue
		}
		n.fence()
		n.sweep(tenure, &stale)
		n.mu.Lock()
		if tenure.Err() == nil {
			n.stale = n.stale.Minus(stale)
			n.publish()
		}
		n.mu.Unlock()
	}
}

func (n *Node) sweep(ctx context.Context, slots *slot.Set) {
	tx := n.newTx()
	var cursor engine.Cursor
	var name []byte
	step := func() error {
		tx.Tick()
		cursor = tx.Scan(cursor, sweepStep, func(it engine.Item) {
			if slots.Has(slot.Of(it.Key())) {
				name = append(name[:0], it.Key()...)
				tx.Delete(n.engine.Key(name))
			}
		})
		return nil
	}
	for n.writing(ctx, step) == nil && cursor != 0 {
		background.Yield()
	}
}
