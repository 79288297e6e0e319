package engine

// The first write to a huge page waits while the system finds and clears 2 MiB,
// which in a virtual machine can take 5 ms. So while the store grows, a goroutine
// makes the next regions resident before any writer comes to them.

const (
	regionSize = pagesPerRegion * pageSize
	// prefaultFrom spares a small store the memory that this keeps spare.
	prefaultFrom = 4 * regionSize
)

func (e *Engine) prefaultUntilClosed() {
	for {
		select {
		case <-e.stop:
			return
		case <-e.pool.runningLow:
		}
		for e.pool.prefaultNext() {
		}
	}
}

// wantsPrefault reports whether few free pages are resident, and more would fit
// in the limit. The lock is held.
func (p *pool) wantsPrefault() bool {
	used := p.used.Load()
	return p.warm.count < idleKeep-pagesPerRegion/2 && used >= prefaultFrom &&
		used+int64(p.warm.count)*pageSize+2*regionSize <= p.ceiling.Load()
}

// prefaultNext makes one more region resident, if that is wanted.
func (p *pool) prefaultNext() bool {
	p.mu.Lock()
	if !p.wantsPrefault() {
		p.mu.Unlock()
		return false
	}
	first := p.takeCold()
	p.cold.add(first)
	r := int(first / pagesPerRegion)
	p.mu.Unlock()

	populate(p.arena.region(r))

	p.mu.Lock()
	defer p.mu.Unlock()
	p.warm.setRegion(r, p.warm.regions[r]|p.cold.regions[r])
	p.cold.setRegion(r, 0)
	p.reach.Store(max(p.reach.Load(), uint32(r+1)*pagesPerRegion))
	return true
}
