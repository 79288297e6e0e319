// Package monitor watches a server and shows it over HTTP: Prometheus metrics,
// a health check, and a dashboard with the JSON behind it.
//
// Requests pay only for the engine's sampling test. Everything else happens once
// a second, or while somebody is looking, in memory of a fixed size.
package monitor

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/monitor/curve"
	"github.com/tandemcache/tandem/internal/version"
	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/store/engine"
)

// Options says what to watch.
type Options struct {
	Hub  *wire.Hub
	Auth *auth.Authority
	// Hosts are the names that the server is reached by, beside addresses and localhost.
	Hosts []string
	// Upstream defaults to the hub's bridge.
	Upstream func() *Upstream
	// Cluster may be nil, or return nil, where there is none.
	Cluster func() *Cluster
}

// Monitor is safe for concurrent use.
type Monitor struct {
	options  Options
	engine   *engine.Engine
	curve    *curve.Curve
	hotKeys  hotKeys
	prefixes prefixSurvey
	clients  clientTable
	narrowed chan struct{} // the engine is sampling more than is wanted

	mu      sync.Mutex
	history history
}

// New starts sampling the server. Serve keeps the history, and stops the sampling when it returns.
func New(o Options) *Monitor {
	if o.Upstream == nil {
		o.Upstream = func() *Upstream { return describeUpstream(o.Hub.Upstream.Status()) }
	}
	if o.Cluster == nil {
		o.Cluster = func() *Cluster { return nil }
	}
	m := &Monitor{options: o, engine: o.Hub.Engine, curve: curve.New(o.Hub.Engine.Limit()), narrowed: make(chan struct{}, 1)}
	m.history.begin(m.read())
	m.hotKeys.interval.Store(1)
	m.installSampler()
	closed := m.clients.closed
	o.Hub.OnClose.Store(&closed)
	return m
}

func (m *Monitor) installSampler() {
	threshold, interval := m.curve.Threshold(), m.hotKeys.interval.Load()
	m.engine.SetSampler(&engine.Sampler{Threshold: threshold, Interval: interval, Record: func(a engine.Access) {
		if a.ByCount {
			m.hotKeys.record(a, uint16(interval))
		}
		if a.ByHash {
			m.curve.Record(a)
		}
		// The sampler cannot be replaced from here, under a shard's lock.
		if m.curve.Threshold() < threshold || m.hotKeys.interval.Load() > interval {
			select {
			case m.narrowed <- struct{}{}:
			default:
			}
		}
	}})
}

func (m *Monitor) watch(ctx context.Context) {
	defer m.options.Hub.OnClose.Store(nil)
	defer m.engine.SetSampler(nil)
	seconds := time.NewTicker(time.Second)
	defer seconds.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-seconds.C:
			m.tick()
		case <-m.narrowed:
		}
		m.installSampler()
	}
}

// reading is every counter at one moment.
type reading struct {
	now       engine.Time
	unixMilli int64
	store     engine.Stats
	traffic   [wire.Protocols]wire.Totals
	latencies wire.Latencies
	upstream  Upstream
}

func (m *Monitor) read() reading {
	tx, hub := m.engine.NewTx(), m.options.Hub
	r := reading{now: tx.Now(), unixMilli: m.engine.Timeline().UnixMilli(tx.Now()), store: tx.Stats(), latencies: hub.Latencies()}
	for p := range wire.Protocols {
		r.traffic[p] = hub.Totals(p)
	}
	if upstream := m.options.Upstream(); upstream != nil {
		r.upstream = *upstream
	}
	return r
}

func (m *Monitor) tick() {
	r := m.read()
	m.mu.Lock()
	hits, misses := r.readsSince(&m.history.last)
	m.history.add(r)
	m.mu.Unlock()
	m.curve.Tick(curve.Second{Now: r.now, Hits: hits, Misses: misses, Limit: r.store.Limit, Used: r.store.Used, ItemBytes: r.store.Bytes})
	m.hotKeys.tick()
}

// overview returns what user may see, with the named span of history.
func (m *Monitor) overview(user *auth.User, span string) Overview {
	r := m.read()
	o := Overview{
		Version: version.Tandem, UptimeSeconds: int64(r.now-m.options.Hub.Started) / 1000,
		Items: r.store.Items, Connections: r.traffic[wire.RESP].Connected + r.traffic[wire.Memcache].Connected,
		Curve: m.curve.Predict(), Upstream: m.options.Upstream(), Cluster: m.options.Cluster(),
		KeysHidden: !mayListKeys(user), ClientsHidden: !mayListClients(user),
	}
	m.mu.Lock()
	o.Now, o.History = m.history.latest(), m.history.span(span)
	m.mu.Unlock()
	o.Advice = advise(o.Curve)
	if !o.KeysHidden {
		o.HotKeys, o.Prefixes = m.hotKeys.top(), m.prefixes.largest(m.engine)
	}
	if !o.ClientsHidden {
		clients := m.clients.list(m.options.Hub.Conns(), r.now)
		o.MemcacheClients, o.MemcacheAddresses = clients[:min(len(clients), maxClients)], len(clients)
	}
	return o
}

// advise answers "do I need more memory?".
func advise(predictions []curve.Prediction) string {
	if len(predictions) == 0 {
		return "Too few reads so far to tell."
	}
	half, now := predictions[0].HitRatio, predictions[1].HitRatio
	// A gain matters if it spares the database a twentieth of its load, and shows in the hit ratio.
	matters := func(gain float64) bool { return gain >= max((1-now)/20, 0.001) }
	for _, p := range predictions[2:] {
		if gain := p.HitRatio - now; matters(gain) {
			return fmt.Sprintf("It would help: with %g× the memory, %.0f%% of the misses would be hits.", p.Factor, 100*gain/(1-now))
		}
	}
	if matters(now - half) {
		return "No: more would change little, though half as much would cost hits."
	}
	return "No: even half as much would serve this traffic about as well."
}
