// Package resp serves the store over RESP2 and RESP3, the protocols of Redis.
//
// Requests are framed (frame.go), looked up in one command table (command.go),
// and checked, locked and run by the dispatcher (dispatch.go). Each family of
// commands has a file that declares its entries beside their handlers. The
// package opens no sockets: it is a [wire.Frontend].
package resp

import (
	"sync"
	"sync/atomic"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/latency"
	"github.com/tandemcache/tandem/internal/persist"
	"github.com/tandemcache/tandem/internal/pubsub"
	"github.com/tandemcache/tandem/internal/settings"
	"github.com/tandemcache/tandem/internal/tracking"
	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/store/collection"
	"github.com/tandemcache/tandem/store/engine"
	"github.com/tandemcache/tandem/store/id"
)

// Server is the state that the RESP connections of one server share.
type Server struct {
	hub      *wire.Hub
	engine   *engine.Engine
	auth     *auth.Authority
	commands *table
	cluster  *membership // nil when standalone
	waiting  waitingRoom

	// IDs serves ID.NEXT. A cluster replaces it, to assign the machine field.
	IDs atomic.Pointer[id.Generator]
	// RunID names this run of the server.
	RunID id.ID
	// Keeper writes backups. It is set before serving, or else is nil.
	Keeper *persist.Keeper

	// Broker routes published messages.
	Broker pubsub.Broker

	// Settings is the table behind CONFIG.
	Settings settings.Table
	// ShutdownAsked receives when a client has sent SHUTDOWN.
	ShutdownAsked chan struct{}

	sections     []infoSection
	rates        rateMeter
	chosenPolicy atomic.Pointer[string]
	slowLog      latency.SlowLog
	spikes       latency.Spikes
	// slowLogLength and spikeMillis are slowlog-max-len and latency-monitor-threshold.
	slowLogLength, spikeMillis atomic.Int64
	// slowMicros is the duration from which a command counts as slow. If it is
	// negative, none does.
	slowMicros atomic.Int64
	// timeAll has even the quickest commands timed; see chooseTiming.
	timeAll      atomic.Bool
	noHistograms atomic.Bool
	percentiles  atomic.Pointer[[]float64]
	monitors     monitors
	idle         wire.Reaper
	// eventMask has the classes of keyspace event that are to be published.
	eventMask atomic.Uint32
	notifier  notifier
	scripts   scripting
	tracked   *tracking.Table
	// subscribers counts the clients that have any subscription.
	subscribers atomic.Int64
	// limitRefusals counts requests refused because a client would hold too
	// many queued commands, watches, prefixes or scripts.
	limitRefusals atomic.Uint64
	// protocolErrors counts clients closed for a request that is malformed or too large.
	protocolErrors atomic.Uint64

	mu    sync.Mutex
	loops map[*wire.Worker]*loop
}

// New returns a frontend for the hub's store.
func New(hub *wire.Hub, authority *auth.Authority) *Server {
	s := &Server{hub: hub, engine: hub.Engine, auth: authority, commands: newTable(families()), loops: make(map[*wire.Worker]*loop)}
	s.slowMicros.Store(10_000)
	s.ShutdownAsked, s.rates.newer.at, s.rates.older.at = make(chan struct{}, 1), hub.Started, hub.Started
	s.notifier.server, s.tracked = s, tracking.New(s.engine)
	s.idle.Hub, s.idle.Candidates = hub, s.mayIdleOut
	s.declareInfo()
	s.declareSettings()
	s.startScripting()
	s.IDs.Store(id.NewGenerator(id.RandomMachine()))
	s.RunID = s.IDs.Load().Next()
	return s
}

// Protocol implements wire.Frontend.
func (*Server) Protocol() wire.Protocol { return wire.RESP }

// Refusal implements wire.Frontend.
func (*Server) Refusal() []byte { return []byte("-ERR max number of clients reached\r\n") }

// Open implements wire.Frontend.
func (s *Server) Open(w *wire.Conn) wire.Handler {
	c := &conn{server: s, wire: w, loop: s.loopOf(w.Worker), tx: w.Worker.Tx, reply: reply{w: w.Worker}}
	c.setUser(s.auth.Admit(c.peer()))
	c.publishView()
	return c
}

// loop is what the connections of one worker share.
type loop struct {
	batch   batch
	traffic *wire.Traffic
	stats   []commandStats // by command index
	errors  errorCounts
	scratch []byte // for any one handler to build a value in
	listed  []byte // the keys of one step of listKeys
	editor  collection.Editor

	script           scriptRun
	outbox           outbox
	spareTransaction *transaction
}

func (s *Server) loopOf(w *wire.Worker) *loop {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loops[w] == nil {
		s.loops[w] = &loop{traffic: &w.Traffic[wire.RESP], stats: make([]commandStats, len(s.commands.all)), scratch: make([]byte, 0, 64)}
	}
	return s.loops[w]
}

// eachLoop visits every worker's state, for summing statistics.
func (s *Server) eachLoop(visit func(*loop)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.loops {
		visit(l)
	}
}
