package memcache

import (
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"syscall"

	"github.com/tandemcache/tandem/internal/version"
	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/store/engine"
)

// A counter is one of the statistics that each worker keeps.
type counter uint8

const (
	getHits counter = iota
	getMisses
	setCommands
	touchHits
	touchMisses
	deleteHits
	deleteMisses
	incrHits
	incrMisses
	decrHits
	decrMisses
	casHits
	casMisses
	casBadValues
	storeTooLarge
	storeNoMemory
	flushCommands
	metaCommands
	authCommands
	authErrors
	linesTooLong
	prefixesDropped
	counters
)

func (s *session) tally(c counter) { s.local.counts[c].Add(1) }

func (f *Frontend) totals() (totals [counters]uint64) {
	for _, l := range f.allLocals() {
		for c := range totals {
			totals[c] += l.counts[c].Load()
		}
	}
	return totals
}

// A report is the reply to one stats request.
type report struct {
	*session
	r      *request
	prefix string // of every name
}

func (p report) text(name, value string) {
	if p.r.dialect == dialectBinary {
		p.packet(p.r, 0, p.prefix+name, value)
	} else {
		p.line("STAT " + p.prefix + name + " " + value)
	}
}

func (p report) total(name string, n uint64) { p.text(name, strconv.FormatUint(n, 10)) }
func (p report) level(name string, n int64)  { p.text(name, strconv.FormatInt(n, 10)) }

func (s *session) stats(r *request) {
	p := report{session: s, r: r}
	switch group, args := cutWord(r.args); {
	case len(group) == 0:
		p.process()
		p.requests()
		p.memory()
	case string(group) == "settings":
		p.settings()
	case string(group) == "items":
		p.items()
	case string(group) == "slabs":
		p.slabs()
	case string(group) == "conns":
		p.connections()
	case string(group) == "sizes":
		p.text("sizes_status", "disabled")
	case string(group) == "reset":
		s.resetStats()
		s.replyText(r, "RESET", "")
		return
	case string(group) == "detail":
		s.statsDetail(r, args)
		return
	case r.dialect == dialectBinary:
		s.fail(r, statusNotFound)
		return
	case string(group) == "cachedump":
		s.cacheDump(args)
		return
	default:
		s.fail(r, errUnknownCommand)
		return
	}
	s.replyText(r, "END", "")
}

func (s *session) resetStats() {
	for _, l := range s.front.allLocals() {
		for c := range l.counts {
			l.counts[c].Reset()
		}
	}
	s.front.prefixes.reset()
	s.front.Idle.Closed.Store(0)
	s.front.hub.ResetTotals(wire.Memcache)
	s.tx.ResetCounters()
}

func (p report) process() {
	hub := p.front.hub
	p.level("pid", int64(os.Getpid()))
	p.level("uptime", int64(p.tx.Now()-hub.Started)/1000)
	p.level("time", p.unixSeconds(p.tx.Now()))
	p.text("version", version.Memcached)
	p.text("tandem_version", version.Tandem)
	p.level("pointer_size", strconv.IntSize)
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		p.text("rusage_user", fmt.Sprintf("%d.%06d", usage.Utime.Sec, usage.Utime.Usec))
		p.text("rusage_system", fmt.Sprintf("%d.%06d", usage.Stime.Sec, usage.Stime.Usec))
	}
	p.level("threads", int64(max(p.front.options.Threads, 1)))

	traffic := hub.Totals(wire.Memcache)
	p.level("max_connections", hub.MaxClients.Load())
	p.level("curr_connections", traffic.Connected)
	p.total("total_connections", traffic.Accepted)
	p.total("rejected_connections", traffic.Refused)
	p.level("connection_structures", traffic.Connected)
	// A full server turns newcomers away, and never stops listening.
	p.level("accepting_conns", 1)
	p.level("listen_disabled_num", 0)
	p.level("time_in_listen_disabled_us", 0)
	p.total("idle_kicks", p.front.Idle.Closed.Load())
	p.total("bytes_read", traffic.BytesRead)
	p.total("bytes_written", traffic.BytesWritten)
	p.level("client_buffer_bytes", hub.Held())
	var dropped uint64
	for reason := range hub.Dropped {
		dropped += hub.Dropped[reason].Load()
	}
	p.total("clients_dropped", dropped)
}

func (p report) requests() {
	n := p.front.totals()
	p.total("cmd_get", n[getHits]+n[getMisses])
	p.total("cmd_touch", n[touchHits]+n[touchMisses])
	for c, name := range [counters]string{
		getHits: "get_hits", getMisses: "get_misses", setCommands: "cmd_set",
		touchHits: "touch_hits", touchMisses: "touch_misses",
		deleteHits: "delete_hits", deleteMisses: "delete_misses",
		incrHits: "incr_hits", incrMisses: "incr_misses", decrHits: "decr_hits", decrMisses: "decr_misses",
		casHits: "cas_hits", casMisses: "cas_misses", casBadValues: "cas_badval",
		storeTooLarge: "store_too_large", storeNoMemory: "store_no_memory",
		flushCommands: "cmd_flush", metaCommands: "cmd_meta", authCommands: "auth_cmds", authErrors: "auth_errors",
		linesTooLong: "lines_too_long", prefixesDropped: "detail_dropped",
	} {
		p.total(name, n[c])
	}
}

func (p report) memory() {
	store := p.tx.Stats()
	p.total("get_expired", store.ExpiredOnAccess)
	p.level("get_flushed", 0) // a flush removes its items at once
	p.level("limit_maxbytes", store.Limit)
	p.level("bytes", store.Databases[0].Bytes)
	p.level("used_bytes", store.Used)
	p.level("hash_bytes", store.Index)
	p.level("curr_items", store.Databases[0].Items)
	p.total("total_items", store.Stored)
	p.total("evictions", store.Evicted)
	p.losses(&store)
}

func (p report) losses(store *engine.Stats) {
	p.level("lrutail_reflocked", 0) // a reply being sent never keeps an item from eviction
	p.total("reclaimed", store.Expired)
	p.total("crawler_reclaimed", store.Expired-store.ExpiredOnAccess)
	p.total("expired_unfetched", store.ExpiredUnfetched)
	p.total("evicted_unfetched", store.EvictedUnfetched)
}

func (p report) settings() {
	hub, options := p.front.hub, &p.front.options
	p.level("maxbytes", hub.Engine.Limit())
	p.level("maxconns", hub.MaxClients.Load())
	p.level("tcpport", int64(p.conn.Local.Port()))
	p.level("udpport", 0)
	if p.conn.Local.IsValid() {
		p.text("inter", p.conn.Local.Addr().Unmap().String())
	} else {
		p.text("inter", "NULL")
	}
	p.text("domain_socket", cmp.Or(p.conn.Path, "NULL"))
	p.level("verbosity", int64(p.front.verbosity.Load()))
	p.level("oldest", int64(max(hub.Engine.PendingFlush()-hub.Started, 0))/1000)
	if hub.Engine.Policy() == engine.EvictNothing {
		p.text("evictions", "off")
	} else {
		p.text("evictions", "on")
	}
	p.level("idle_timeout", p.front.Idle.Timeout())
	p.level("num_threads", int64(max(options.Threads, 1)))
	p.level("item_size_max", int64(p.front.maxValueSize()))
	p.text("stat_key_prefix", prefixDelimiter)
	p.text("detail_enabled", yesNo(p.front.prefixes.enabled.Load()))
	p.text("binding_protocol", "auto-negotiate")
	p.text("auth_enabled_sasl", yesNo(p.front.authority.HasPassword()))
	p.text("auth_enabled_ascii", yesNo(p.front.authority.HasPassword()))
	p.text("ssl_enabled", yesNo(p.conn.TLS))
	p.text("flush_enabled", yesNo(!options.DisableFlush))
	for _, feature := range []string{"cas_enabled", "dump_enabled", "maxconns_fast", "lru_crawler"} {
		p.text(feature, "yes")
	}
	for _, feature := range []string{"shutdown_command", "track_sizes"} {
		p.text(feature, "no")
	}
}

// items and slabs show database 0 as one class, which like memcached's is left
// out while it is empty.
func (p report) items() {
	store := p.tx.Stats()
	db := store.Databases[0]
	if db.Items == 0 {
		return
	}
	p.prefix = fmt.Sprintf("items:%d:", itemClass)
	p.level("number", db.Items)
	p.level("mem_requested", db.Bytes)
	p.total("evicted", store.Evicted)
	p.total("evicted_nonzero", store.EvictedExpiring)
	p.total("outofmemory", p.front.totals()[storeNoMemory])
	p.losses(&store)
}

// slabs takes a chunk to be an item of the mean size, with its share of the
// index, and a free chunk to be room for one more within the limit.
func (p report) slabs() {
	store := p.tx.Stats()
	db := store.Databases[0]
	if db.Items > 0 {
		class, n := p, p.front.totals()
		class.prefix = fmt.Sprintf("%d:", itemClass)
		chunk := max(db.Bytes/db.Items+store.Index/store.Items, 1)
		free := max(store.Limit-store.Used, 0) / chunk
		class.level("chunk_size", db.Bytes/db.Items)
		class.level("chunks_per_page", store.PageSize*db.Items/max(db.Bytes, 1))
		class.level("total_pages", (db.Bytes+store.PageSize-1)/store.PageSize)
		class.level("total_chunks", db.Items+free)
		class.level("used_chunks", db.Items)
		class.level("free_chunks", free)
		for _, c := range []struct {
			name string
			counter
		}{
			{"get_hits", getHits}, {"cmd_set", setCommands}, {"delete_hits", deleteHits}, {"incr_hits", incrHits},
			{"decr_hits", decrHits}, {"cas_hits", casHits}, {"cas_badval", casBadValues}, {"touch_hits", touchHits},
		} {
			class.total(c.name, n[c.counter])
		}
	}
	p.level("active_slabs", min(db.Items, 1))
	p.level("total_malloced", store.Used+store.Free)
}

// connections numbers sockets by their descriptors, as memcached does.
func (p report) connections() {
	for _, l := range p.front.Listeners {
		p.prefix = fmt.Sprintf("%d:", l.Descriptor)
		p.text("addr", socketAddress(l.Local, l.Path))
		p.text("state", "conn_listening")
	}
	for _, c := range p.front.conns() {
		other, ok := c.Handler.(*session)
		if !ok {
			continue
		}
		p.prefix = fmt.Sprintf("%d:", c.Descriptor)
		p.text("addr", socketAddress(c.Remote, c.Path))
		p.text("listen_addr", socketAddress(c.Local, c.Path))
		switch {
		case other == p.session:
			p.text("state", "conn_parse_cmd")
		case other.midRequest.Load():
			p.text("state", "conn_nread")
		default:
			p.text("state", "conn_waiting")
		}
		p.level("secs_since_last_cmd", int64(max(p.tx.Now()-c.Active(), 0))/1000)
	}
}

func socketAddress(address netip.AddrPort, path string) string {
	switch ip := address.Addr().Unmap(); {
	case !ip.IsValid():
		return "unix:" + path
	case ip.Is4():
		return "tcp:" + netip.AddrPortFrom(ip, address.Port()).String()
	}
	return "tcp6:" + address.String()
}
