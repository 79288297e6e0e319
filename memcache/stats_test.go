package memcache

import (
	"bytes"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"
)

func (c *client) stats(group string) map[string]string {
	stats := make(map[string]string)
	for line := range strings.Lines(c.ask("stats " + group + "\r\n")) {
		if words := strings.Fields(line); len(words) == 3 {
			stats[words[1]] = words[2]
		}
	}
	return stats
}

// expectStats takes pairs such as "get_hits=1".
func (c *client) expectStats(group, pairs string) {
	c.t.Helper()
	stats := c.stats(group)
	for pair := range strings.FieldsSeq(pairs) {
		if name, want, _ := strings.Cut(pair, "="); stats[name] != want {
			c.t.Errorf("stats %s: %s is %q, want %q", group, name, stats[name], want)
		}
	}
}

func TestSilentClientIsClosedAfterTheTimeout(t *testing.T) {
	c := dial(t, Options{})
	idle := &c.Conn.Handler.(*session).front.Idle
	idle.SetTimeout(10)
	defer idle.SetTimeout(0)
	c.Advance(10 * time.Second)
	idle.Sweep()
	c.expectStats("", "idle_kicks=0")
	c.Advance(12 * time.Second)
	if idle.Sweep(); !c.Conn.Killed() || idle.Closed.Load() != 1 {
		t.Errorf("killed: %v; counted %d", c.Conn.Killed(), idle.Closed.Load())
	}
}

func TestStatsCountRequests(t *testing.T) {
	c := dial(t, Options{MaxItemSize: 10, Threads: 3})
	requests := "ms k 1 E5\r\n1\r\nget k k none\r\nmg none\r\ngat 0 k none\r\ntouch k 0\r\nme k\r\n" +
		"cas k 0 0 1 4\r\n2\r\ncas k 0 0 1 5\r\n2\r\ncas none 0 0 1 5\r\n2\r\n" +
		"incr k 1\r\nma k\r\nincr none 1\r\ndecr k 1\r\ndelete none\r\nms gone 0\r\n\r\nmd gone\r\n" +
		"ms brief 0 T1\r\n\r\n" + setRequest("big", "01234567890")
	replies := c.ask(requests)
	c.Advance(3 * time.Second)
	c.expectStats("", fmt.Sprintf(`bytes_read=%d bytes_written=%d uptime=3 time=1900000003 threads=3 curr_connections=1
		cmd_get=4 get_hits=2 get_misses=2 cmd_touch=3 touch_hits=2 touch_misses=1 cmd_meta=1 cmd_set=6 store_too_large=1
		cas_hits=1 cas_badval=1 cas_misses=1 incr_hits=2 incr_misses=1 decr_hits=1 decr_misses=0 delete_hits=1 delete_misses=1
		curr_items=1 reclaimed=1 expired_unfetched=1 evictions=0 limit_maxbytes=67108864`, len(requests+"stats \r\n"), len(replies)))
	c.expectStats("items", "items:1:number=1 items:1:evicted=0")
	c.expectStats("slabs", "1:used_chunks=1 1:total_pages=1 1:get_hits=2 active_slabs=1")
	c.expectStats("settings", "maxbytes=67108864 item_size_max=10 tcpport=6380 domain_socket=NULL evictions=on")

	c.expect("stats reset\r\nflush_all\r\nstats items\r\n", "RESET\r\nOK\r\nEND\r\n")
	c.expectStats("", "cmd_get=0 cmd_set=0 total_items=0 reclaimed=0 cmd_flush=1 curr_items=0 bytes=0")
}

func TestLoweringTheLimitEvicts(t *testing.T) {
	const count = 200
	c := dial(t, Options{})
	for i := range count {
		c.expect(setRequest(strconv.Itoa(i), strings.Repeat("v", 100_000)), "STORED\r\n")
	}
	c.expect("cache_memlimit 8\r\n", "OK\r\n")
	c.Advance(time.Second)
	stats := c.stats("")
	items, _ := strconv.Atoi(stats["curr_items"])
	size, _ := strconv.Atoi(stats["bytes"])
	if items == 0 || size < items*100_000 || size > 8<<20 {
		t.Errorf("%d items in %d bytes", items, size)
	}
	c.expectStats("", fmt.Sprintf("limit_maxbytes=8388608 total_items=%d evictions=%d", count, count-items))
}

func TestStatsListConnections(t *testing.T) {
	c := dial(t, Options{})
	c.another().ask("set k 0 0 5\r\n")
	c.another()
	c.Advance(2 * time.Second)
	c.expectStats("conns", `1:state=conn_parse_cmd 1:secs_since_last_cmd=0 1:addr=tcp:127.0.0.1:50000
		2:state=conn_nread 2:secs_since_last_cmd=2 2:listen_addr=tcp:127.0.0.1:6380 3:state=conn_waiting`)
}

func TestPrefixTableHasALimit(t *testing.T) {
	c := dial(t, Options{})
	line := "stats detail on\r\nget"
	for i := range maxPrefixes + 5 {
		line += fmt.Sprintf(" %d:", i)
	}
	c.expect(line+"\r\n", "OK\r\nEND\r\n")
	if got := strings.Count(c.ask("stats detail dump\r\n"), "PREFIX"); got != maxPrefixes {
		t.Errorf("%d prefixes", got)
	}
	c.expectStats("", "detail_dropped=5")
}

func TestVerbosityLogsKeysButNoValues(t *testing.T) {
	c := dial(t, Options{})
	var log bytes.Buffer
	c.Hub.Log = slog.New(slog.NewTextHandler(&log, nil))
	c.ask("get unlogged\r\nverbosity 2\r\n" + setRequest("auth", "default secret") + setRequest("k\x1b", "secret") + "secret\r\n")
	if got := log.String(); strings.Count(got, "\n") != 2 || !strings.Contains(got, `key="k\x1b"`) || strings.Contains(got, "secret") {
		t.Errorf("log: %s", got)
	}
}
