package wire

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tandemcache/tandem/cluster/route"
	"github.com/tandemcache/tandem/internal/upstream"
	"github.com/tandemcache/tandem/store/engine"
)

// Defaults of a Hub.
const (
	DefaultMaxClients = 10_000
	DefaultBudget     = 256 << 20
)

// Hub is what the connections of one server share. It is safe for concurrent use.
type Hub struct {
	Engine *engine.Engine
	Log    *slog.Logger
	// Upstream has no fleet until one is attached.
	Upstream *upstream.Bridge
	// Gate routes keys in a cluster. It is set before serving, or else is nil.
	Gate *route.Gate
	// Started is when the server started, on the engine's timeline.
	Started engine.Time

	// MaxClients bounds the connections of all ports together.
	MaxClients atomic.Int64
	// Budget bounds the bytes that all connections hold. It is apart from the
	// store's limit, so that no client can evict data by what it fails to read.
	Budget atomic.Int64
	// Dropped counts connections closed for holding too much, by reason.
	Dropped [dropReasons]atomic.Uint64
	// OnClose, if set, is called on the worker of each connection that has closed.
	OnClose atomic.Pointer[func(*Conn)]

	pause     pause
	held      atomic.Int64
	peakHeld  atomic.Int64
	reapers   atomic.Int64 // how many have a timeout
	lastID    atomic.Uint64
	slots     atomic.Int64
	protocols [Protocols]struct {
		connected         atomic.Int64
		accepted, refused atomic.Uint64
	}

	mu      sync.Mutex // a leaf: it may be taken under a shard's lock
	conns   map[uint64]*Conn
	workers []*Worker
}

// NewHub returns a hub with default limits.
func NewHub(e *engine.Engine, log *slog.Logger) *Hub {
	h := &Hub{Engine: e, Upstream: upstream.New(e, log), Log: log, Started: e.Timeline().Now(), conns: make(map[uint64]*Conn)}
	h.MaxClients.Store(DefaultMaxClients)
	h.Budget.Store(DefaultBudget)
	return h
}

// Reserve takes a client slot for a newcomer, or counts it as refused. The slot
// passes to Worker.Open, or else must be given back with Unreserve.
func (h *Hub) Reserve(p Protocol) bool {
	if h.slots.Add(1) > h.MaxClients.Load() {
		h.Unreserve()
		h.CountRefused(p)
		return false
	}
	return true
}

// Unreserve gives back a client slot.
func (h *Hub) Unreserve() { h.slots.Add(-1) }

// CountRefused records a newcomer that was turned away.
func (h *Hub) CountRefused(p Protocol) { h.protocols[p].refused.Add(1) }

func (h *Hub) register(c *Conn) {
	h.protocols[c.Protocol].connected.Add(1)
	h.protocols[c.Protocol].accepted.Add(1)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.conns[c.ID] = c
}

func (h *Hub) unregister(c *Conn) {
	if c.ID == 0 {
		return // see Detached
	}
	h.protocols[c.Protocol].connected.Add(-1)
	h.Unreserve()
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.conns, c.ID)
}

// Conns returns the open connections, oldest first.
func (h *Hub) Conns() []*Conn {
	h.mu.Lock()
	conns := slices.Collect(maps.Values(h.conns))
	h.mu.Unlock()
	slices.SortFunc(conns, func(a, b *Conn) int { return cmp.Compare(a.ID, b.ID) })
	return conns
}

// Conn returns the open connection with an ID, or nil.
func (h *Hub) Conn(id uint64) *Conn {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.conns[id]
}

// Workers returns every worker.
func (h *Hub) Workers() []*Worker {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clip(h.workers)
}

// Barrier returns once every request that was running when it was called has
// finished. It must not be called from a worker.
func (h *Hub) Barrier() {
	for _, w := range h.Workers() {
		w.turns.Lock()
		w.turns.Unlock() //nolint:staticcheck // Waiting for the lock is the point.
	}
}

// Totals sums the traffic of one protocol.
func (h *Hub) Totals(p Protocol) Totals {
	counts := &h.protocols[p]
	t := Totals{Connected: counts.connected.Load(), Accepted: counts.accepted.Load(), Refused: counts.refused.Load()}
	for _, w := range h.Workers() {
		traffic := &w.Traffic[p]
		t.Commands += traffic.Commands.Load()
		t.Hits += traffic.Hits.Load()
		t.Misses += traffic.Misses.Load()
		t.BytesRead += traffic.BytesRead.Load()
		t.BytesWritten += traffic.BytesWritten.Load()
	}
	return t
}

// ResetTotals sets the counts of one protocol to zero.
func (h *Hub) ResetTotals(p Protocol) {
	h.protocols[p].accepted.Store(0)
	h.protocols[p].refused.Store(0)
	for _, w := range h.Workers() {
		t := &w.Traffic[p]
		for _, c := range [...]*Counter{&t.Commands, &t.Hits, &t.Misses, &t.BytesRead, &t.BytesWritten} {
			c.Reset()
		}
	}
}
