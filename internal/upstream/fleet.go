package upstream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tandemcache/tandem/internal/placement"
)

// An Outcome is how a fetch ended. From zero up, it is the flags of the item
// that was loaded.
type Outcome int64

const (
	// Missing: the key's node does not have it.
	Missing Outcome = -1 - iota
	// Present: the store has the key, or has changed it meanwhile.
	Present
	// Unknown: the node did not answer in time, or the item could not be stored.
	Unknown
	// Full: only Warm wanted it, and storing it would have evicted something.
	Full
)

// A flight is the fetch of one key, shared by all who wait for it.
type flight struct {
	key     string
	link    *link
	urgent  bool // a request waits for it
	done    chan struct{}
	outcome Outcome // set before done is closed
}

func (fl *flight) landed() bool {
	select {
	case <-fl.done:
		return true
	default:
		return false
	}
}

// underWay is false for a flight that was never sent, since its node is not answering.
func (fl *flight) underWay() bool { return fl.done != nil && !fl.landed() }

func (fl *flight) result() Outcome {
	if fl.landed() {
		return fl.outcome
	}
	return Unknown
}

// A fleet is the nodes of one Attach.
type fleet struct {
	bridge    *Bridge
	options   Options
	run       string // tells this fleet's markers from those of earlier runs
	links     []*link
	unobserve func()
	closing   chan struct{}
	abort     context.CancelFunc
	running   sync.WaitGroup

	mu      sync.Mutex // guards the rest, and the links' queues
	locate  placement.Locator
	state   State
	reason  string
	vouched bool // the operator has overruled what earlier runs left
	flights map[string]*flight
	nodes   []*link // by position in the address list, which may repeat a node
}

func openFleet(b *Bridge, addrs []string, locate placement.Locator) *fleet {
	f := &fleet{
		bridge: b, options: b.options, run: rand.Text(), closing: make(chan struct{}),
		locate: locate, state: On, flights: map[string]*flight{},
	}
	for i, addr := range addrs {
		if first := slices.Index(addrs, addr); first < i {
			f.nodes = append(f.nodes, f.nodes[first])
			continue
		}
		l := &link{fleet: f, addr: addr, wake: make(chan struct{}, 1), queued: map[string]struct{}{}}
		f.links, f.nodes = append(f.links, l), append(f.nodes, l)
	}
	for _, l := range f.links {
		l.leaveNote()
	}
	f.unobserve = b.store.Observe(f)
	var ctx context.Context
	ctx, f.abort = context.WithCancel(context.Background())
	for _, l := range f.links {
		f.running.Go(func() { l.run(ctx) })
	}
	return f
}

// drainTime is how long a shutdown waits for the last deletes.
const drainTime = 3 * time.Second

func (f *fleet) close() {
	f.unobserve()
	f.setReading(false)
	close(f.closing)
	defer time.AfterFunc(drainTime, f.abort).Stop()
	f.running.Wait()
	f.abort()
}

func (f *fleet) relocate(locate placement.Locator) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.locate = locate
}

func (f *fleet) reading() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.state == On
}

func (f *fleet) setReading(on bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case on:
		f.vouched = f.vouched || f.state == Stopped
		f.state, f.reason = On, ""
	case f.state == On:
		f.leave(Paused, "it was switched off")
	}
}

func (f *fleet) stop(reason string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stopLocked(reason)
}

// abandon leaves the markers in place, since the nodes miss all later changes.
func (f *fleet) abandon() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.leave(Stopped, "the fleet was let go")
}

func (f *fleet) stopLocked(reason string) {
	if f.state != Stopped {
		f.leave(Stopped, reason)
		for _, l := range f.links {
			l.nudge() // to see that its marker is there
		}
		// The caller may hold shards, and the log may block.
		go f.bridge.log.Warn("read-through has stopped, since the old fleet may hold stale values", "reason", reason)
	}
}

func (f *fleet) leave(state State, reason string) {
	f.state, f.reason = state, reason
	for _, fl := range f.flights {
		f.land(fl, Unknown)
	}
}

// land ends fl, unless it has ended. The caller holds f.mu.
func (f *fleet) land(fl *flight, outcome Outcome) {
	if f.flights[fl.key] == fl {
		delete(f.flights, fl.key)
		fl.outcome = outcome
		close(fl.done)
	}
}

// fetch starts or joins the fetch of key. It returns nil if read-through is off.
// A patient caller lets others go first, and queues even for a node that is slow.
func (f *fleet) fetch(key []byte, patient bool) *flight {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.state != On {
		return nil
	}
	l := f.nodes[f.locate(key)]
	if l.problem != nil && (!patient || !errors.Is(l.problem, errSlow)) {
		return &flight{}
	}
	fl := f.flights[string(key)]
	if fl == nil {
		fl = &flight{key: string(key), link: l, done: make(chan struct{})}
		if f.flights[fl.key] = fl; patient {
			l.warming = append(l.warming, fl)
		}
	}
	if !patient && !fl.urgent {
		fl.urgent, fl.link.asked = true, append(fl.link.asked, fl)
	}
	fl.link.nudge()
	return fl
}

// queueOverhead is about what a queued key takes beyond its bytes.
const queueOverhead = 48

// invalidate queues a delete of key for every node.
func (f *fleet) invalidate(key []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if fl := f.flights[string(key)]; fl != nil {
		f.land(fl, Present)
	}
	var shared string
	for _, l := range f.links {
		if _, queued := l.queued[string(key)]; queued {
			continue
		}
		if shared == "" {
			shared = string(key)
		}
		l.queued[shared] = struct{}{}
		if l.queuedBytes += len(key) + queueOverhead; l.queuedBytes > f.options.QueueLimit {
			f.bridge.overflows.Add(1)
			f.stopLocked(fmt.Sprintf("the queue of invalidations for %s overflowed", l.addr))
			l.queued, l.queuedBytes = map[string]struct{}{}, 0
		}
		l.nudge()
	}
}
