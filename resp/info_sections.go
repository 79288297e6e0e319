package resp

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/pbnjay/memory"
	"golang.org/x/sys/unix"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/version"
	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/store/engine"
)

// declareInfo lays out the sections in Redis's order.
func (s *Server) declareInfo() {
	s.addInfo("server", s.serverInfo)
	s.addInfo("clients", s.clientsInfo)
	s.addInfo("memory", s.memoryInfo)
	s.addInfo("memory", s.scripts.memoryInfo)
	s.addInfo("persistence", s.persistenceInfo)
	s.addInfo("stats", s.trafficInfo)
	s.addInfo("stats", s.lossInfo)
	s.addInfo("stats", s.scripts.statsInfo)
	s.addInfo("stats", s.pubSubInfo)
	s.addInfo("stats", s.trackingInfo)
	s.addInfo("replication", s.replicationInfo)
	s.addInfo("CPU", cpuInfo)
	s.addInfo("modules", func(*info) {})
	s.addInfo("commandstats", s.commandStatsInfo)
	s.addInfo("errorstats", s.errorStatsInfo)
	s.addInfo("latencystats", s.latencyStatsInfo)
	s.addInfo("memcached", s.memcachedInfo)
	s.addInfo("migration", s.migrationInfo)
	s.addInfo("cluster", s.clusterInfo)
	s.addInfo("keyspace", keyspaceInfo)
}

func (s *Server) serverInfo(i *info) {
	now := s.engine.Timeline().Now()
	uptime := int64(now-s.hub.Started) / 1000
	runID := sha256.Sum256([]byte(s.RunID.String()))
	i.text("redis_version", version.Redis)
	i.text("redis_git_sha1", "00000000") // as in a Redis built outside its repository
	i.text("tandem_version", version.Tandem)
	i.text("tandem_run_id", s.RunID.String())
	i.text("redis_mode", s.mode())
	var system unix.Utsname
	if unix.Uname(&system) == nil {
		i.text("os", fmt.Sprint(unix.ByteSliceToString(system.Sysname[:]), " ",
			unix.ByteSliceToString(system.Release[:]), " ", unix.ByteSliceToString(system.Machine[:])))
	}
	i.int("arch_bits", strconv.IntSize)
	i.text("go_version", runtime.Version())
	i.int("process_id", int64(os.Getpid()))
	i.text("run_id", hex.EncodeToString(runID[:20]))
	for _, port := range s.Settings.Get("port") {
		i.text("tcp_port", port.Value)
	}
	i.int("server_time_usec", s.wallClock().UnixMicro())
	i.int("uptime_in_seconds", uptime)
	i.int("uptime_in_days", uptime/(24*60*60))
	if path, err := os.Executable(); err == nil {
		i.text("executable", path)
	}
	i.text("config_file", "")
}

func (s *Server) clientsInfo(i *info) {
	i.int("connected_clients", s.hub.Totals(wire.RESP).Connected)
	i.int("maxclients", s.hub.MaxClients.Load())
	clients, keys := s.waiting.size()
	i.int("blocked_clients", int64(clients+s.hub.HeldByPause()))
	i.int("total_blocking_keys", int64(keys))
	watching := slices.DeleteFunc(s.visitors(), func(v visitor) bool { return v.inModes().watched == 0 })
	i.int("watching_clients", int64(len(watching)))
	i.text("paused_actions", [...]string{wire.NotPaused: "none", wire.PauseWrites: "write", wire.PauseAll: "all"}[s.hub.Paused()])
	i.int("pubsub_clients", s.subscribers.Load())
	i.int("tracking_clients", int64(s.tracked.Stats().Clients))
}

func (s *Server) memoryInfo(i *info) {
	store := i.store()
	i.size("used_memory", store.Used)
	resident, known := residentBytes()
	if known {
		i.size("used_memory_rss", resident)
	}
	i.size("used_memory_peak", s.engine.PeakUsed())
	i.int("used_memory_overhead", store.Used-store.Bytes)
	i.int("used_memory_dataset", store.Bytes)
	i.size("total_system_memory", int64(memory.TotalMemory()))
	i.size("maxmemory", s.memoryLimit())
	i.text("maxmemory_policy", s.policyName())
	if known && store.Used > 0 {
		i.decimal("mem_fragmentation_ratio", float64(resident)/float64(store.Used))
		i.int("mem_fragmentation_bytes", resident-store.Used)
	}
	i.int("mem_clients_normal", s.hub.Held())
	i.int("mem_not_counted_for_evict", 0)
	i.int("mem_index", store.Index)
	i.int("mem_garbage", store.Garbage)
	i.int("mem_collections_on_heap", store.Heap)
	i.int("lazyfree_pending_objects", 0)
}

// residentBytes is the process's resident set, where the system tells it.
func residentBytes() (bytes int64, known bool) {
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return 0, false
	}
	var mapped, pages int64
	_, err = fmt.Sscan(string(statm), &mapped, &pages)
	return pages * int64(os.Getpagesize()), err == nil
}

func (s *Server) trafficInfo(i *info) {
	totals := s.hub.Totals(wire.RESP)
	commands, read, written := s.rates.measure(totals, s.engine.Timeline().Now())
	i.uint("total_connections_received", totals.Accepted)
	i.uint("total_commands_processed", totals.Commands)
	i.int("instantaneous_ops_per_sec", int64(commands))
	i.uint("total_net_input_bytes", totals.BytesRead)
	i.uint("total_net_output_bytes", totals.BytesWritten)
	i.decimal("instantaneous_input_kbps", read/1024)
	i.decimal("instantaneous_output_kbps", written/1024)
	i.uint("rejected_connections", totals.Refused)
	i.uint("keyspace_hits", totals.Hits)
	i.uint("keyspace_misses", totals.Misses)
}

func (s *Server) lossInfo(i *info) {
	i.uint("expired_keys", i.store().Expired)
	i.uint("expired_subkeys", i.store().PartsExpired)
	i.uint("evicted_keys", i.store().Evicted)
	i.uint("evicted_clients", s.hub.Dropped[wire.OverBudget].Load())
	i.uint("client_query_buffer_limit_disconnections", s.hub.Dropped[wire.OverAllowance].Load())
	i.uint("client_output_buffer_limit_disconnections", s.hub.Dropped[wire.OverPushLimit].Load())
	i.uint("client_limit_refusals", s.limitRefusals.Load())
	i.uint("client_protocol_errors", s.protocolErrors.Load())
	total, _ := s.errorTotals()
	i.uint("total_error_replies", total)
	i.int("acl_access_denied_auth", s.auth.Log.Total(auth.DeniedLogin))
	i.int("acl_access_denied_cmd", s.auth.Log.Total(auth.DeniedCommand))
	i.int("acl_access_denied_key", s.auth.Log.Total(auth.DeniedKey))
	i.int("acl_access_denied_channel", s.auth.Log.Total(auth.DeniedChannel))
}

// rateMeter measures traffic between calls of INFO, so that it needs no ticker.
type rateMeter struct {
	mu           sync.Mutex
	older, newer reading
}

type reading struct {
	wire.Totals
	at engine.Time
}

// measure returns rates per second since the latest call that is a second old.
func (m *rateMeter) measure(totals wire.Totals, now engine.Time) (commands, read, written float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if now-m.newer.at >= 1000 {
		m.older, m.newer = m.newer, reading{totals, now}
	}
	seconds := max(float64(now-m.older.at)/1000, 1)
	// A counter that has been reset since counts from zero.
	rate := func(is, was uint64) float64 {
		if is < was {
			was = 0
		}
		return float64(is-was) / seconds
	}
	return rate(totals.Commands, m.older.Commands), rate(totals.BytesRead, m.older.BytesRead), rate(totals.BytesWritten, m.older.BytesWritten)
}

func cpuInfo(i *info) {
	var usage unix.Rusage
	if unix.Getrusage(unix.RUSAGE_SELF, &usage) == nil {
		i.text("used_cpu_sys", fmt.Sprintf("%.6f", time.Duration(usage.Stime.Nano()).Seconds()))
		i.text("used_cpu_user", fmt.Sprintf("%.6f", time.Duration(usage.Utime.Nano()).Seconds()))
	}
}

// memcachedInfo is the traffic of the other port, which Redis's fields leave out.
func (s *Server) memcachedInfo(i *info) {
	totals := s.hub.Totals(wire.Memcache)
	i.int("memcached_connected_clients", totals.Connected)
	i.uint("memcached_commands_processed", totals.Commands)
	i.uint("memcached_hits", totals.Hits)
	i.uint("memcached_misses", totals.Misses)
	i.uint("memcached_net_input_bytes", totals.BytesRead)
	i.uint("memcached_net_output_bytes", totals.BytesWritten)
}

func keyspaceInfo(i *info) {
	for db, d := range i.store().Databases {
		if d.Items > 0 {
			i.text("db"+strconv.Itoa(db), fmt.Sprintf("keys=%d,expires=%d,avg_ttl=%d", d.Items, d.Expiring, d.AverageTTL))
		}
	}
}
