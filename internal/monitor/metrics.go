package monitor

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tandemcache/tandem/internal/version"
	"github.com/tandemcache/tandem/internal/wire"
)

func (m *Monitor) metricsHandler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{m}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// A compressor would take more memory than all the rest of monitoring.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true})
}

// collector reads the server's counters when it is scraped. No label comes from
// a client, so the number of series is fixed.
type collector struct{ *Monitor }

// Describe declares nothing, because the series depend on the parts in use.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	r, s := c.read(), scrape(out)
	s.add("build_info", "The version of Tandem.", 1, "version", version.Tandem)
	c.collectStore(s, &r)
	c.collectTraffic(s, &r)
	collectLatency(s, &r.latencies)
	if u := c.options.Upstream(); u != nil {
		s.add("upstream_reading", "Whether misses are read from the old fleet.", flag(u.Reading))
		for result, n := range map[string]uint64{"hit": u.Hits, "miss": u.Misses, "failed": u.Failures} {
			s.add("upstream_fetches_total", "Keys asked of the old fleet.", float64(n), "result", result)
		}
		s.add("upstream_pending_invalidations", "Deletes that the old fleet has yet to acknowledge.", float64(u.Pending))
	}
	if cluster := c.options.Cluster(); cluster != nil {
		collectCluster(s, cluster)
	}
}

func (c collector) collectStore(s scrape, r *reading) {
	s.add("memory_limit_bytes", "The memory limit.", float64(r.store.Limit))
	s.add("memory_used_bytes", "Memory that counts against the limit.", float64(r.store.Used))
	s.add("memory_items_bytes", "Memory of live items, with their headers.", float64(r.store.Bytes))
	s.add("memory_index_bytes", "Memory of the index.", float64(r.store.Index))
	s.add("items", "Live items.", float64(r.store.Items))
	s.add("items_stored_total", "Values written.", float64(r.store.Stored))
	s.add("items_evicted_total", "Items evicted to make room.", float64(r.store.Evicted))
	s.add("items_expired_total", "Items that reached their deadline.", float64(r.store.Expired))
	for _, p := range c.curve.Predict() {
		s.add("predicted_hit_ratio", "The last hour's hit ratio, had the limit been so many times its size.", p.HitRatio, "limit_factor", fmt.Sprint(p.Factor))
	}
}

func (c collector) collectTraffic(s scrape, r *reading) {
	for p, t := range r.traffic {
		protocol := []string{"protocol", wire.Protocol(p).String()}
		s.add("requests_total", "Requests run.", float64(t.Commands), protocol...)
		s.add("hits_total", "Keys read and found.", float64(t.Hits), protocol...)
		s.add("misses_total", "Keys read and not found.", float64(t.Misses), protocol...)
		s.add("read_bytes_total", "Bytes read from clients.", float64(t.BytesRead), protocol...)
		s.add("written_bytes_total", "Bytes written to clients.", float64(t.BytesWritten), protocol...)
		s.add("connections", "Open connections.", float64(t.Connected), protocol...)
		s.add("connections_accepted_total", "Connections accepted.", float64(t.Accepted), protocol...)
		s.add("connections_refused_total", "Connections refused for lack of a client slot.", float64(t.Refused), protocol...)
	}
	hub := c.options.Hub
	s.add("client_buffer_bytes", "Memory that connections hold, outside the limit.", float64(hub.Held()))
	for reason := range hub.Dropped {
		s.add("connections_dropped_total", "Connections closed for holding too much.", float64(hub.Dropped[reason].Load()), "limit", wire.DropReason(reason).String())
	}
}

// collectLatency exports one bucket for each doubling.
func collectLatency(s scrape, l *wire.Latencies) {
	var count uint64
	buckets := map[float64]uint64{}
	for i, n := range l.Counts {
		if count += n; i%4 == 3 && i < len(l.Counts)-1 {
			buckets[wire.LatencyBound(i).Seconds()] = count
		}
	}
	description := prometheus.NewDesc("tandem_request_duration_seconds", "Time from reading a request to writing its reply, sampled.", nil, nil)
	s <- prometheus.MustNewConstHistogram(description, count, l.Sum.Seconds(), buckets)
}

func collectCluster(s scrape, c *Cluster) {
	nodes, owned, moving := map[string]int{"up": 0, "resting": 0, "down": 0}, 0, 0
	for _, n := range c.Nodes {
		if nodes[n.Health]++; n.Self {
			owned = n.Slots
		}
	}
	for _, m := range c.Moves {
		moving += m.Slots
	}
	for health, n := range nodes {
		s.add("cluster_nodes", "Members of the cluster.", float64(n), "health", health)
	}
	s.add("cluster_serving", "Whether this node is in touch with the majority.", flag(c.Serving))
	s.add("cluster_slots_owned", "Slots that this node owns.", float64(owned))
	s.add("cluster_slots_moving", "Slots on their way between any two nodes.", float64(moving))
}

type scrape chan<- prometheus.Metric

// add sends one sample, with a label's name and value if they are given. A name that ends in _total is a counter.
func (s scrape) add(name, help string, value float64, label ...string) {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	half := len(label) / 2
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc("tandem_"+name, help, label[:half], nil), kind, value, label[half:]...)
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
