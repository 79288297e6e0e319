// Package memcache serves memcached's text, meta and binary protocols from
// database 0 of the store. It knows nothing of sockets.
//
// The three dialects differ only in how a request is parsed (parse_*.go) and
// how its reply is spelled (reply_*.go). Between the two, every request is
// admitted in one place (admit.go) and runs one set of operations (items.go).
// A connection works its input in batches, so that the cache misses of
// neighbouring keys overlap (session.go). In a cluster, a request is parsed
// and admitted where it arrives, and runs where its key is (forward*.go).
package memcache

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tandemcache/tandem/cluster/route"
	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/store/engine"
)

// DefaultMaxItemSize is the largest value that a client may store by default.
const DefaultMaxItemSize = 1 << 20

// Options configures a Frontend. The zero value is ready to use.
type Options struct {
	// MaxItemSize is the largest value that may be stored, in bytes. The
	// store's own limit applies as well. Zero means DefaultMaxItemSize.
	MaxItemSize int
	// DisableFlush refuses flush_all.
	DisableFlush bool
	// Threads is the number of event loops, for stats to report.
	Threads int
}

// Frontend is the memcached side of one server. It is safe for concurrent use.
type Frontend struct {
	// Idle closes silent clients, once it has a timeout.
	Idle wire.Reaper
	// Listeners are shown by "stats conns". Set them before the first client comes.
	Listeners []wire.Endpoints

	hub       *wire.Hub
	authority *auth.Authority
	options   Options
	verbosity atomic.Uint32
	prefixes  prefixCounts
	cluster   Cluster
	gate      *route.Gate // the cluster's, or nil
	windows   sync.Pool

	mu     sync.Mutex
	locals map[*wire.Worker]*local
}

// local is what the connections of one worker use in turn.
type local struct {
	batch   [engine.BatchSize]request
	keys    [engine.BatchSize]engine.Key // of the batch's requests
	decoded [engine.BatchSize]keyBuffer
	digits  [20]byte      // a counter's new value
	joined  [4 << 10]byte // a prepended value, if it is small
	counts  [counters]wire.Counter
	lane    int // see Batch
}

// New returns a frontend for the store of hub.
func New(hub *wire.Hub, authority *auth.Authority, options Options) *Frontend {
	options.MaxItemSize = cmp.Or(options.MaxItemSize, DefaultMaxItemSize)
	f := &Frontend{hub: hub, authority: authority, options: options, locals: make(map[*wire.Worker]*local)}
	f.Idle.Hub, f.Idle.Candidates = hub, f.conns
	return f
}

func (f *Frontend) conns() []*wire.Conn {
	return slices.DeleteFunc(f.hub.Conns(), func(c *wire.Conn) bool { return c.Protocol != wire.Memcache })
}

// Protocol implements wire.Frontend.
func (f *Frontend) Protocol() wire.Protocol { return wire.Memcache }

// Refusal implements wire.Frontend.
func (f *Frontend) Refusal() []byte { return []byte("ERROR Too many open connections\r\n") }

// Open implements wire.Frontend.
func (f *Frontend) Open(c *wire.Conn) wire.Handler {
	s := new(session)
	s.init(f, c)
	s.setUser(f.authority.Admit(s.peer()))
	s.watchForLogin = s.user != nil
	return s
}

func (s *session) init(f *Frontend, c *wire.Conn) {
	s.front, s.gate, s.local = f, f.gate, f.localOf(c.Worker)
	s.conn, s.worker, s.tx = c, c.Worker, c.Worker.Tx
}

func (f *Frontend) localOf(w *wire.Worker) *local {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.locals[w] == nil {
		f.locals[w] = &local{lane: len(f.locals)}
	}
	return f.locals[w]
}

func (f *Frontend) allLocals() []*local {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Values(f.locals))
}

func (f *Frontend) maxValueSize() int { return min(f.options.MaxItemSize, f.hub.Engine.MaxValueSize()) }
