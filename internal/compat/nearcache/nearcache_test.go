// Package nearcache checks that client-side caches hear of every change,
// whichever port, API or background job makes it.
package nearcache

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/tandemcache/tandem/expiry"
	"github.com/tandemcache/tandem/server/servertest"
	"github.com/tandemcache/tandem/store"
)

const patience = time.Minute

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type client struct {
	t    *testing.T
	conn net.Conn
	in   *bufio.Reader
}

func dial(t *testing.T, addr string) client {
	conn, err := net.Dial("tcp", addr)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	return client{t, conn, bufio.NewReader(conn)}
}

// until sends lines, and returns all that comes back up to a line that holds end.
func (c client) until(end string, lines ...string) (got string) {
	c.t.Helper()
	_, err := io.WriteString(c.conn, strings.Join(lines, "\r\n")+"\r\n")
	for line := ""; err == nil && !strings.Contains(line, end); got += line {
		line, err = c.in.ReadString('\n')
	}
	must(c.t, err)
	return got
}

func (c client) redis(lines ...string) string     { return c.until("done", append(lines, "PING done")...) }
func (c client) memcached(lines ...string) string { return c.until("MN", append(lines, "mn")...) }

type rig struct {
	*servertest.Server
	clock *expiry.FakeClock
	t     *testing.T
}

// changes are the ways in which the key "k", which holds 1 for a minute, can change.
func changes() map[string]func(rig) {
	overMemcached := func(lines ...string) func(rig) {
		return func(r rig) { dial(r.t, r.MemcacheAddr).memcached(lines...) }
	}
	overRESP := func(line string) func(rig) { return func(r rig) { dial(r.t, r.RESPAddr).redis(line) } }
	return map[string]func(rig){
		"set":       overMemcached("set k 0 0 1", "2"),
		"append":    overMemcached("append k 0 0 1", "2"),
		"incr":      overMemcached("incr k 1"),
		"touch":     overMemcached("touch k 5"),
		"delete":    overMemcached("delete k"),
		"meta set":  overMemcached("ms k 1", "2"),
		"flush_all": overMemcached("flush_all"),
		"FLUSHDB":   overRESP("FLUSHDB"),
		"SWAPDB":    overRESP("SWAPDB 0 1"),
		"Set":       func(r rig) { must(r.t, r.Store.Set("k", []byte("2"), 0)) },
		"Expire":    func(r rig) { must(r.t, r.Store.Expire("k", time.Second)) },
		"Clear":     func(r rig) { must(r.t, r.Store.Clear()) },
		"DeletePrefix": func(r rig) {
			_, err := r.Store.DeletePrefix("k")
			must(r.t, err)
		},
		"expiry": func(r rig) {
			r.clock.Advance(time.Minute)
			r.Store.Engine().Maintain()
		},
		"eviction": func(r rig) {
			r.Store.Engine().SetLimit(1)
			r.Store.Engine().Maintain()
		},
	}
}

func TestEveryChangeInvalidatesInEveryMode(t *testing.T) {
	for name, change := range changes() {
		t.Run(name, func(t *testing.T) {
			clock := expiry.NewFakeClock(time.Now())
			r := rig{servertest.Start(t, store.Options{MaxMemory: 4 << 20, Clock: clock}), clock, t}
			must(t, r.Store.Set("k", []byte("1"), time.Minute))
			listeners := trackInEveryMode(r)
			change(r)
			for _, listener := range listeners {
				// Background work may have got to the key first, so the message is waited for.
				listener.until("invalidate")
				if got := listener.redis(); !strings.HasPrefix(got, "*1\r\n$1\r\nk\r\n") && !strings.HasPrefix(got, "_") && !strings.HasPrefix(got, "$-1") {
					t.Errorf("an invalidation of %q", got)
				}
			}
		})
	}
}

// trackInEveryMode returns a connection for each mode that is to hear when "k" changes.
func trackInEveryMode(r rig) (listeners []client) {
	for _, setup := range [][]string{
		{"CLIENT TRACKING on", "GET k"},
		{"CLIENT TRACKING on NOLOOP", "GET k"},
		{"CLIENT TRACKING on OPTIN", "CLIENT CACHING yes", "GET k"},
		{"CLIENT TRACKING on OPTOUT", "GET k"},
		{"CLIENT TRACKING on BCAST"},
		{"CLIENT TRACKING on BCAST PREFIX k NOLOOP"},
	} {
		c := dial(r.t, r.RESPAddr)
		c.redis(append([]string{"HELLO 3"}, setup...)...)
		listeners = append(listeners, c)
	}
	subscriber := dial(r.t, r.RESPAddr)
	var id int
	_, err := fmt.Sscanf(subscriber.redis("CLIENT ID", "SUBSCRIBE __redis__:invalidate"), ":%d", &id)
	must(r.t, err)
	dial(r.t, r.RESPAddr).redis(fmt.Sprint("CLIENT TRACKING on REDIRECT ", id), "GET k")
	return append(listeners, subscriber)
}

func TestRueidisSeesAMemcachedWrite(t *testing.T) {
	srv := servertest.Start(t, store.Options{})
	near, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{srv.RESPAddr}})
	must(t, err)
	defer near.Close()
	get := func() (value string, cached bool) {
		result := near.DoCache(t.Context(), near.B().Get().Key("k").Cache(), time.Hour)
		value, err := result.ToString()
		must(t, err)
		return value, result.IsCacheHit()
	}
	old := dial(t, srv.MemcacheAddr)
	old.memcached("set k 0 0 3", "old")
	get()
	if value, cached := get(); value != "old" || !cached {
		t.Fatalf("the second read gave %q, from the local cache: %v", value, cached)
	}
	old.memcached("set k 0 0 3", "new")
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		if value, _ := get(); value == "new" {
			return
		} else if time.Since(start) > patience {
			t.Fatalf("the local cache still has %q", value)
		}
	}
}
