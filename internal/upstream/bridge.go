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

// Options configure a Bridge. The zero value has no fleet; Attach adds one.
type Options struct {
	// Nodes are the old fleet's addresses, as its clients had them.
	Nodes []string
	// Hash is one of placement.Names. Several nodes need it.
	Hash string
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
	Name   string
	Logger *slog.Logger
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
	store *engine.Engine
	fleet atomic.Pointer[fleet]
	txs   sync.Pool

	configuring sync.Mutex // guards options and changes of fleet
	options     Options
	detaching   sync.WaitGroup

	hits, misses, failures, invalidations, overflows atomic.Uint64
}

// New returns at once: the nodes are connected to in the background.
func New(store *engine.Engine, options Options) (*Bridge, error) {
	options.Timeout = cmp.Or(options.Timeout, 250*time.Millisecond)
	options.QueueLimit = cmp.Or(options.QueueLimit, 64<<20)
	options.Dir = cmp.Or(options.Dir, os.TempDir())
	options.Logger = cmp.Or(options.Logger, slog.Default())
	b := &Bridge{store: store, options: options}
	b.txs.New = func() any { return store.NewTx() }
	return b, b.Attach(options.Nodes, options.Hash)
}

// Active reports whether requests have to pass Admit. A nil Bridge is not active.
func (b *Bridge) Active() bool { return b != nil && b.fleet.Load() != nil }

// Fleet returns what Attach was last given.
func (b *Bridge) Fleet() (nodes []string, hash string) {
	b.configuring.Lock()
	defer b.configuring.Unlock()
	return b.options.Nodes, b.options.Hash
}

// Attach sets the fleet, or with no nodes lets go of it. A node that is let go
// misses later changes, and remembers that if it is attached again.
func (b *Bridge) Attach(nodes []string, hash string) error {
	locate, err := placement.New(hash, nodes)
	if err != nil {
		return err
	}
	b.configuring.Lock()
	defer b.configuring.Unlock()
	if old := b.fleet.Load(); old != nil && slices.Equal(nodes, b.options.Nodes) {
		old.relocate(locate)
	} else {
		var next *fleet
		if old != nil {
			old.stop("the fleet was let go")
			b.detaching.Go(old.close)
		}
		if len(nodes) > 0 {
			next = openFleet(b, nodes, locate)
		}
		b.fleet.Store(next)
	}
	b.options.Nodes, b.options.Hash = slices.Clone(nodes), hash
	return nil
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

// Status may be called on a nil Bridge.
func (b *Bridge) Status() Status {
	if b == nil {
		return Status{State: Detached}
	}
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
