package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/internal/upstream"
)

// A target is one Tandem or a cluster of them.
type target struct {
	Endpoint
	clustered bool
	force     bool // write even if clients have
	staging   stagingNames

	mu      sync.Mutex
	servers map[place]*server
	owners  [slot.Count]string // of a cluster's slots, as status last saw them
}

type place struct {
	addr string
	db   int
}

func openTarget(ctx context.Context, to Endpoint) (*target, error) {
	t := &target{Endpoint: to, servers: map[place]*server{}}
	fields, err := t.at(place{addr: to.Addr}).info(ctx)
	switch {
	case err != nil && !refused(err):
		err = fmt.Errorf("no answer on what should be Tandem's RESP port: %w", err)
	case err == nil && fields["clients_wrote"] == "":
		err = errors.New("it is not a Tandem server")
	}
	if err != nil {
		t.close()
		return nil, err
	}
	t.clustered = fields["cluster_enabled"] == "1"
	return t, nil
}

func (t *target) at(p place) *server {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.servers[p] == nil {
		t.servers[p] = t.server(p.addr, p.db, nil)
	}
	return t.servers[p]
}

func (t *target) close() {
	for _, s := range t.servers {
		s.close()
	}
}

// run keeps a source's database number unless the target's URL names one. In a
// cluster it follows redirections, for as long as the timeout allows.
func (t *target) run(ctx context.Context, db int, calls []*call) error {
	if t.DB != AllDatabases {
		db = t.DB
	}
	if !t.clustered {
		return t.at(place{t.Addr, db}).run(ctx, calls)
	}
	byNode := map[string][]*call{}
	t.mu.Lock()
	for _, c := range calls {
		addr := cmp.Or(t.owners[slot.Of([]byte(c.key))], t.Addr)
		byNode[addr] = append(byNode[addr], c)
	}
	t.mu.Unlock()
	for giveUp := time.Now().Add(t.Timeout); ; time.Sleep(10 * time.Millisecond) {
		again := map[string][]*call{}
		for addr, calls := range byNode {
			if err := t.at(place{addr, db}).run(ctx, calls); err != nil {
				return err
			}
			redirect(addr, calls, again)
		}
		if byNode = again; len(again) == 0 || time.Now().After(giveUp) {
			return nil
		}
	}
}

// redirect adds to again the calls that the node at addr has not run.
func redirect(addr string, calls []*call, again map[string][]*call) {
	for _, c := range calls {
		if c.err == nil {
			continue
		}
		code, _, _ := strings.Cut(c.err.Error(), " ")
		switch code {
		case "MOVED":
			_, owner, _ := strings.CutLast(c.err.Error(), " ")
			again[owner] = append(again[owner], c)
		case "TRYAGAIN", "CLUSTERDOWN":
			again[addr] = append(again[addr], c)
		}
	}
}

// primaries also notes which slots each one owns.
func (t *target) primaries(ctx context.Context) (addrs []string, err error) {
	if !t.clustered {
		return []string{t.Addr}, nil
	}
	ranges, err := redis.Values(t.at(place{addr: t.Addr}).do(ctx, "CLUSTER", "SLOTS"))
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, entry := range ranges {
		var first, last uint16
		var primary []any
		var host string
		var port int
		if err := scan(entry, &first, &last, &primary); err != nil {
			return nil, err
		}
		if err := scan(primary, &host, &port); err != nil {
			return nil, err
		}
		addr := net.JoinHostPort(host, strconv.Itoa(port))
		for i := int(first); i <= min(int(last), slot.Count-1); i++ {
			t.owners[i] = addr
		}
		if !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	return addrs, nil
}

// scan takes the leading elements of an array reply.
func scan(reply any, into ...any) error {
	elements, err := redis.Values(reply, nil)
	if err == nil {
		_, err = redis.Scan(elements, into...)
	}
	return err
}

// A status sums up the target's primaries.
type status struct {
	clientsWrote bool
	evictions    int64
	hasUpstream  bool
	// readsThrough holds if every primary does.
	readsThrough bool
	// upstreamReason says why a primary that has upstreams does not read them.
	upstreamReason string
}

func (t *target) status(ctx context.Context) (status, error) {
	addrs, err := t.primaries(ctx)
	if err != nil {
		return status{}, fmt.Errorf("target %s: %w", t.Addr, err)
	}
	sum := status{readsThrough: t.DB <= 0}
	for _, addr := range addrs {
		fields, err := t.at(place{addr: addr}).info(ctx, "stats", "migration")
		evictions, parseErr := strconv.ParseInt(fields["evicted_keys"], 10, 64)
		if err = cmp.Or(err, parseErr); err != nil {
			return status{}, fmt.Errorf("target %s: %w", addr, err)
		}
		sum.clientsWrote = sum.clientsWrote || fields["clients_wrote"] != "0"
		sum.evictions += evictions
		sum.hasUpstream = sum.hasUpstream || fields["upstream_state"] != string(upstream.Detached)
		sum.readsThrough = sum.readsThrough && fields["upstream_state"] == string(upstream.On)
		sum.upstreamReason = cmp.Or(sum.upstreamReason, fields["upstream_reason"])
	}
	return sum, nil
}
