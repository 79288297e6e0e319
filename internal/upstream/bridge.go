// Package upstream puts a store in front of the memcached fleet that it
// replaces: a key that is missing here is fetched from its old node.
//
// No stale value can come back, because
//
//   - every change to a key here, expiry and eviction included, queues a delete
//     for every node and calls off a fetch of that key that is under way;
//   - a node is asked for a key only after it has acknowledged every delete
//     that was queued before the request;
//   - whatever cannot be put as a list of deletes stops the reading: a flush, a
//     full queue, or a run that may have ended with deletes unsent.
//
// Lock order: Bridge.configuring, the store's shards, fleet.mu.
package upstream

import (
	"cmp"
	"crypto/tls"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tandemcache/tandem/internal/placement"
	"github.com/tandemcache/tandem/store/engine"
)

// Options say how to deal with a fleet.
type Options struct {
	// User and Password are for nodes that ask for a login.
	User, Password string
	// TLS is nil for plain TCP.
	TLS *tls.Config
	// Timeout is the longest that a request waits for a node: 250 ms by default.
	Timeout time.Duration
	// QueueLimit bounds the bytes of deletes waiting for one node: 64 MiB by default.
	QueueLimit int
	// Dir holds a note about each node that has not been reached yet. The
	// default is the temporary directory.
	Dir string
	// Name tells the members of a cluster apart, and must outlast a restart.
	Name string
}

// A State says what a Bridge does with its fleet.
type State string

const (
	// Detached: there is no fleet.
	Detached State = "none"
	// On: misses are fetched and changes are invalidated.
	On State = "on"
	// Paused by the operator: changes are still invalidated, so it is safe to go on.
	Paused State = "paused"
	// Stopped: like Paused, but the fleet may hold stale values.
	Stopped State = "stopped"
)

// A Bridge connects a store to at most one fleet at a time.
type Bridge struct {
	store   *engine.Engine
	fleet   atomic.Pointer[fleet]
	txs     sync.Pool
	log     *slog.Logger
	witness witness

	configuring sync.Mutex // guards these, and changes of fleet
	nodes       []string
	hash        string
	options     Options
	detaching   sync.WaitGroup

	// doubt is why a fleet that is given at the start must not be read.
	doubt atomic.Pointer[string]

	hits, misses, failures, invalidations, overflows atomic.Uint64
}

// New returns a bridge with no fleet and the default options.
func New(store *engine.Engine, log *slog.Logger) *Bridge {
	b := &Bridge{store: store, log: log, options: Options{}.withDefaults()}
	b.txs.New = func() any { return store.NewTx() }
	b.witness.watch(store)
	return b
}

func (o Options) withDefaults() Options {
	o.Timeout = cmp.Or(o.Timeout, 250*time.Millisecond)
	o.QueueLimit = cmp.Or(o.QueueLimit, 64<<20)
	o.Dir = cmp.Or(o.Dir, os.TempDir())
	return o
}

// Configure sets the options of the fleets that are attached later.
func (b *Bridge) Configure(options Options) {
	b.configuring.Lock()
	defer b.configuring.Unlock()
	b.options = options.withDefaults()
}

// Active reports whether requests have to pass Admit.
func (b *Bridge) Active() bool { return b.fleet.Load() != nil }

// Reading reports whether misses are being fetched.
func (b *Bridge) Reading() bool {
	f := b.fleet.Load()
	return f != nil && f.reading()
}

// Fleet returns what Attach was last given.
func (b *Bridge) Fleet() (nodes []string, hash string) {
	b.configuring.Lock()
	defer b.configuring.Unlock()
	return b.nodes, b.hash
}

// Attach sets the fleet: the nodes as their clients listed them, and one of
// placement.Names. It connects in the background. With no nodes it lets go of
// the fleet, which then misses changes and remembers so if it is attached again.
func (b *Bridge) Attach(nodes []string, hash string) error { return b.attach(nodes, hash, false) }

// attach is told whether clients are being served, whose earlier writes the fleet has missed.
func (b *Bridge) attach(nodes []string, hash string, serving bool) error {
	locate, err := placement.New(hash, nodes)
	if err != nil {
		return err
	}
	b.configuring.Lock()
	defer b.configuring.Unlock()
	if old := b.fleet.Load(); old != nil && slices.Equal(nodes, b.nodes) {
		old.relocate(locate)
	} else {
		var next *fleet
		if old != nil {
			old.abandon()
			b.detaching.Go(old.close)
		}
		if len(nodes) > 0 {
			if next = openFleet(b, nodes, locate); serving && b.ClientsWrote() {
				next.stop("clients had written here before the fleet was attached")
			}
		}
		b.fleet.Store(next)
		if doubt := b.doubt.Load(); doubt != nil && !serving {
			b.Stop(*doubt)
		}
	}
	b.nodes, b.hash = slices.Clone(nodes), hash
	return nil
}

// Stop ends read-through for a cause that the store's changes do not show. It
// may come before Attach, and never blocks.
func (b *Bridge) Stop(reason string) {
	b.doubt.Store(&reason)
	if f := b.fleet.Load(); f != nil {
		f.stop(reason)
	}
}

// SetReading switches read-through on or off. Switching it on when it is
// Stopped declares that the fleet holds nothing stale.
func (b *Bridge) SetReading(on bool) {
	if f := b.fleet.Load(); f != nil {
		f.setReading(on)
	}
}

// Close sends the deletes that remain and, if that leaves nothing stale, lets
// the next run read the fleet. The store must take no more writes.
func (b *Bridge) Close() {
	b.configuring.Lock()
	defer b.configuring.Unlock()
	if f := b.fleet.Swap(nil); f != nil {
		f.close()
	}
	b.detaching.Wait()
}

// Status is a Bridge at one moment.
type Status struct {
	State State
	// Reason says why the state is Paused or Stopped.
	Reason string
	// Hits and Misses count the nodes' answers. Failures counts the keys that
	// requests had to do without.
	Hits, Misses, Failures uint64
	// Invalidations counts acknowledged deletes, Pending the others, and
	// Overflows the times that a node's queue was given up.
	Invalidations, Pending, Overflows uint64
	Nodes                             []NodeStatus
}

// NodeStatus is one node of the fleet.
type NodeStatus struct {
	Addr    string
	Pending uint64
	// Problem is empty while the node answers in time.
	Problem string
}

// Status may be called at any time.
func (b *Bridge) Status() Status {
	s := Status{
		State: Detached, Hits: b.hits.Load(), Misses: b.misses.Load(), Failures: b.failures.Load(),
		Invalidations: b.invalidations.Load(), Overflows: b.overflows.Load(),
	}
	f := b.fleet.Load()
	if f == nil {
		return s
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	s.State, s.Reason = f.state, f.reason
	for _, l := range f.links {
		node := NodeStatus{Addr: l.addr, Pending: uint64(len(l.queued) + len(l.sending))}
		if l.problem != nil {
			node.Problem = l.problem.Error()
		}
		s.Nodes, s.Pending = append(s.Nodes, node), s.Pending+node.Pending
	}
	return s
}
