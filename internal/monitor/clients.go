package monitor

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/store/engine"
)

const (
	maxDeparted  = 1000
	clientMemory = time.Hour
)

// clientTable remembers the hosts whose memcached connections have closed, since
// many clients connect for one request. The hub knows the open ones.
type clientTable struct {
	mu       sync.Mutex
	departed map[netip.Addr]usage
}

type usage struct {
	requests    uint64
	last        engine.Time
	connections int
}

// speaksMemcache leaves out port probes, which send nothing.
func speaksMemcache(c *wire.Conn) bool { return c.Protocol == wire.Memcache && c.Commands.Load() > 0 }

func (u usage) with(c *wire.Conn) usage {
	return usage{u.requests + c.Commands.Load(), max(u.last, c.Active()), u.connections}
}

func (t *clientTable) closed(c *wire.Conn) {
	if !speaksMemcache(c) {
		return
	}
	host := c.Remote.Addr().Unmap()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.departed == nil {
		t.departed = map[netip.Addr]usage{}
	}
	u, known := t.departed[host]
	if !known && len(t.departed) == maxDeparted {
		t.forgetAnOldOne()
	}
	t.departed[host] = u.with(c)
}

// forgetAnOldOne drops the stalest of a few hosts, taken in the map's random order.
func (t *clientTable) forgetAnOldOne() {
	var stalest netip.Addr
	seen := 0
	for host, u := range t.departed {
		if seen == 0 || u.last < t.departed[stalest].last {
			stalest = host
		}
		if seen++; seen == 8 {
			break
		}
	}
	delete(t.departed, stalest)
}

// list returns the hosts that are connected or were in the last hour, busiest first.
func (t *clientTable) list(open []*wire.Conn, now engine.Time) []Client {
	hosts := map[netip.Addr]usage{}
	t.mu.Lock()
	maps.DeleteFunc(t.departed, func(_ netip.Addr, u usage) bool { return u.last.Add(clientMemory.Milliseconds()).Passed(now) })
	maps.Copy(hosts, t.departed)
	t.mu.Unlock()
	for _, c := range open {
		if host := c.Remote.Addr().Unmap(); speaksMemcache(c) {
			u := hosts[host].with(c)
			u.connections++
			hosts[host] = u
		}
	}
	var clients []Client
	for host, u := range hosts {
		address := "local socket"
		if host.IsValid() {
			address = host.String()
		}
		clients = append(clients, Client{address, u.connections, u.requests, max(int64(now-u.last)/1000, 0)})
	}
	slices.SortFunc(clients, func(a, b Client) int {
		return cmp.Or(cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.Address, b.Address))
	})
	return clients
}
