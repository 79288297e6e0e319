package forward

import (
	"context"
	"sync"
	"time"

	"github.com/tandemcache/tandem/cluster/bus"
	"github.com/tandemcache/tandem/cluster/control"
	"github.com/tandemcache/tandem/memcache"
)

const (
	// lanes bounds the links to one peer. Each has a goroutine at the far end.
	lanes = 8
	// maxQueued is the most that waits for a link. Further batches are tried again.
	maxQueued = 16 << 20
	// silentTicks is for how many seconds a batch may go unanswered. It is counted
	// in ticks, so that a pause of this process is not held against the peer.
	silentTicks = 5
	redialPause = 50 * time.Millisecond
)

// A link is one connection to a peer, which the clients of an event loop share.
// Batches that gather while a frame is being written leave together in the next.
type link struct {
	wake chan struct{}

	mu      sync.Mutex
	queued  []byte
	pending map[uint32]sent
	lastTag uint32
	frame   uint64 // the number of the frame in queued
	tick    int
	ended   bool
}

type sent struct {
	batch *memcache.Batch
	frame uint64
	tick  int
}

// Send implements memcache.Peer.
func (p *peer) Send(b *memcache.Batch) {
	lane := &p.links[b.Lane%lanes]
	l := lane.Load()
	if l == nil {
		l = &link{wake: make(chan struct{}, 1), pending: map[uint32]sent{}}
		if !lane.CompareAndSwap(nil, l) {
			p.Send(b)
			return
		}
		end := func() {
			lane.Store(nil)
			l.end()
		}
		if !p.start(func() { defer end(); l.run(p) }) {
			end()
		}
	}
	if !l.enqueue(b) {
		b.Finish(memcache.Unsent, nil)
	}
}

func (l *link) enqueue(b *memcache.Batch) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended || len(l.queued) > maxQueued {
		return false
	}
	if len(l.queued) == 0 {
		signal(l.wake)
	}
	l.lastTag++
	l.queued = appendRecord(l.queued, l.lastTag, b.Requests)
	l.pending[l.lastTag] = sent{b, l.frame, l.tick}
	return true
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// run returns when the connection has failed, and nothing uses it any more.
func (l *link) run(p *peer) {
	conn, err := p.node.Dial(p.alive, p.member, memcacheService)
	if err != nil {
		control.Pause(p.alive, redialPause)
		return
	}
	ctx, fail := context.WithCancel(p.alive)
	var pumps sync.WaitGroup
	pumps.Go(func() { defer fail(); l.write(ctx, conn) })
	pumps.Go(func() { defer fail(); l.read(conn) })
	for control.Pause(ctx, time.Second) && l.responsive() {
	}
	fail()
	conn.Abort() // a write that was given up on must not land after later ones
	pumps.Wait()
}

func (l *link) write(ctx context.Context, conn *bus.Conn) {
	var frame []byte
	defer context.AfterFunc(ctx, func() { signal(l.wake) })()
	for <-l.wake; ctx.Err() == nil; <-l.wake {
		l.mu.Lock()
		frame, l.queued = l.queued, emptied(frame)
		l.frame++
		l.mu.Unlock()
		if conn.Send(frame) != nil {
			return
		}
	}
}

func (l *link) read(conn *bus.Conn) {
	finish := func(tag uint32, replies []byte) {
		l.mu.Lock()
		s, known := l.pending[tag]
		delete(l.pending, tag)
		l.mu.Unlock()
		if known {
			s.batch.Finish(memcache.Answered, replies)
		}
	}
	for {
		if frame, err := conn.Receive(); err != nil || eachRecord(frame, finish) != nil {
			return
		}
	}
}

func (l *link) responsive() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tick++
	for _, s := range l.pending {
		if l.tick-s.tick > silentTicks {
			return false
		}
	}
	return true
}

func (l *link) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = true
	for _, s := range l.pending {
		if s.frame == l.frame {
			s.batch.Finish(memcache.Unsent, nil)
		} else {
			s.batch.Finish(memcache.Lost, nil)
		}
	}
}
