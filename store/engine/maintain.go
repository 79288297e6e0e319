package engine

import (
	"time"

	"github.com/tandemcache/tandem/internal/background"
)

const (
	maintenanceInterval = 100 * time.Millisecond
	// maintenanceSlice is how long maintenance runs before it lets requests
	// have the processor.
	maintenanceSlice = 250 * time.Microsecond
	// Free pages go back to the system once they have lain unused for this
	// many rounds, apart from a few to start the next burst with.
	idleRounds = 50
	idleKeep   = 2 * pagesPerRegion
)

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (e *Engine) maintainUntilClosed() {
	ticker := time.NewTicker(maintenanceInterval)
	defer ticker.Stop()
	tx := e.NewTx()
	leastFree := 0 // the fewest free pages seen since the last release
	for round := 1; ; round++ {
		select {
		case <-e.stop:
			return
		case <-ticker.C:
		case <-e.wake:
		}
		tx.maintain()
		free := e.pool.warmPages()
		leastFree = min(leastFree, free)
		if round%idleRounds == 0 {
			if leastFree > idleKeep {
				e.pool.releaseIdle(free - leastFree + idleKeep)
			}
			leastFree = e.pool.warmPages()
		}
	}
}

// SetSweeping says whether the background work frees expired and flushed items
// before their room is needed. It does unless a test turns that off.
func (e *Engine) SetSweeping(on bool) { e.unswept.Store(!on) }

// Maintain does one round of the background work: it frees flushed and expired
// items, compacts, and evicts down to the limit. An engine calls it by itself
// unless it is Manual; a test calls it after advancing a fake clock.
func (e *Engine) Maintain() { e.NewTx().maintain() }

func (tx *Tx) maintain() {
	e := tx.e
	e.timeline.Sync()
	tx.Origin = Origin{Source: SourceEngine}
	tx.Tick()
	sliceStart := time.Now()
	repeat := func(step func() bool) {
		for step() {
			if time.Since(sliceStart) > maintenanceSlice {
				background.Yield()
				sliceStart = time.Now()
			}
		}
	}
	if !e.unswept.Load() {
		repeat(tx.freeWithoutLoss)
	}
	// Writers compact as they go. This is for garbage that deletes leave behind.
	if garbage := e.garbage(); garbage > e.Used()/4 {
		strides := min(e.pool.reach.Load()/handStride*4, 1024)
		repeat(func() bool {
			tx.compactNext(idleWaste)
			strides--
			return strides > 0
		})
	}
	repeat(func() bool { return !e.Closed() && tx.reclaim(0, pageSize) })
	repeat(func() bool { return e.pool.releaseOver(e.budget()) })
}
