package forward

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tandemcache/tandem/cluster/bus"
	"github.com/tandemcache/tandem/cluster/route"
	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/cluster/topology"
	"github.com/tandemcache/tandem/server"
	"github.com/tandemcache/tandem/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A member is a real server and bus, whose topology the test decides.
type member struct {
	Node
	t         *testing.T
	bus       *bus.Bus
	gate      *route.Gate
	server    *server.Server
	forwarder *Forwarder
	address   topology.Address
	// deaf has the member take frames of a service and never answer, and heard gets each.
	deaf  bus.Service
	heard chan struct{}
}

func (m *member) Gate() *route.Gate { return m.gate }

func (m *member) Handle(service bus.Service, serve func(*bus.Conn)) {
	if service == m.deaf {
		serve = func(c *bus.Conn) {
			_, _ = c.Receive()
			signal(m.heard)
			<-m.t.Context().Done()
		}
	}
	m.bus.Handle(service, serve)
}

func (m *member) Dial(ctx context.Context, to *topology.Node, service bus.Service) (*bus.Conn, error) {
	return m.bus.Dial(ctx, to.ID, to.Bus(), service)
}

func (m *member) Await(ctx context.Context, done func(*topology.State) bool) (*topology.State, error) {
	if !done(m.gate.State()) {
		<-ctx.Done()
	}
	return m.gate.State(), ctx.Err()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func startMember(t *testing.T, id topology.ID, deaf bus.Service) *member {
	log, cache := slog.New(slog.DiscardHandler), must(store.Open(store.Options{MaxMemory: 16 << 20}))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	m := &member{
		t: t, deaf: deaf, heard: make(chan struct{}, 1), gate: route.NewGate(id, cache.Engine().Timeline()),
		address: topology.Address{Host: "127.0.0.1", BusPort: listener.Addr().(*net.TCPAddr).Port},
		bus:     bus.New(bus.Identity{Cluster: "test", Node: id}, must(bus.DeriveKey("secret")), log),
		server:  must(server.New(cache, server.Config{RESP: server.TCP("127.0.0.1:0"), Memcache: server.TCP("127.0.0.1:0"), Threads: 2, Logger: log})),
	}
	m.gate.Extend(time.Now().Add(time.Hour))
	m.forwarder = Attach(m, m.server)
	var serving sync.WaitGroup
	serving.Go(func() { m.bus.Serve(t.Context(), listener) })
	serving.Go(func() { _ = m.server.Serve() })
	t.Cleanup(func() {
		_ = m.server.Shutdown(t.Context())
		m.forwarder.Close()
		serving.Wait()
		_ = cache.Close()
	})
	return m
}

// arrange gives every slot to one member, and lists the others with none.
func arrange(owner *member, others ...*member) {
	state := &topology.State{}
	for _, id := range []topology.ID{"a", "b"} {
		for _, m := range append(others, owner) {
			if m.gate.Self() == id {
				state.Nodes = append(state.Nodes, topology.Node{ID: id, Address: m.address, Health: topology.Up})
			}
		}
	}
	state.Node(owner.gate.Self()).Slots = slot.Every()
	for _, m := range append(others, owner) {
		m.gate.Publish(route.View{State: state, Slots: state.Node(m.gate.Self()).Slots})
	}
}

type client struct {
	t       *testing.T
	conn    net.Conn
	replies *bufio.Reader
}

func dial(t *testing.T, addrs []net.Addr) client {
	conn := must(net.Dial("tcp", addrs[0].String()))
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	t.Cleanup(func() { _ = conn.Close() })
	return client{t, conn, bufio.NewReader(conn)}
}

func (c client) expect(request, want string) {
	c.t.Helper()
	must(io.WriteString(c.conn, request))
	got := make([]byte, len(want))
	if _, err := io.ReadFull(c.replies, got); string(got) != want {
		c.t.Errorf("%.80q: got %.200q (%v), want %.200q", request, got, err, want)
	}
}

func TestClientsShareLinks(t *testing.T) {
	front, owner := startMember(t, "a", ""), startMember(t, "b", "")
	arrange(owner, front)
	var clients sync.WaitGroup
	for i := range 8 {
		c := dial(t, front.server.MemcacheAddrs())
		clients.Go(func() {
			c.expect(fmt.Sprintf("set n%d 0 0 1\r\n0\r\n", i), "STORED\r\n")
			for lap := 1; lap <= 20; lap++ {
				c.expect(strings.Repeat(fmt.Sprintf("incr n%d 1 noreply\r\n", i), 50)+fmt.Sprintf("incr n%d 0\r\n", i), fmt.Sprint(50*lap, "\r\n"))
			}
		})
	}
	clients.Wait()
	dial(t, owner.server.MemcacheAddrs()).expect("mg n7 v\r\n", "VA 4\r\n1000\r\n")
	dial(t, front.server.MemcacheAddrs()).expect("delete_prefix n\r\nmg n7\r\n", "DELETED 8\r\nEN\r\n")
}

func TestFailureOfTheOwnerEndsTheWait(t *testing.T) {
	front, owner := startMember(t, "a", ""), startMember(t, "b", memcacheService)
	arrange(owner, front)
	c := dial(t, front.server.MemcacheAddrs())
	c.expect("set k 0 0 1\r\nv\r\nget k\r\n", "")
	<-owner.heard
	arrange(front)
	c.expect("", "SERVER_ERROR lost the key's node, so the outcome is unknown\r\nEND\r\n")
}

func TestMessagesCrossNodes(t *testing.T) {
	here, there := startMember(t, "a", ""), startMember(t, "b", "")
	arrange(there, here)
	publisher, subscriber := dial(t, here.server.RESPAddrs()), dial(t, there.server.RESPAddrs())
	subscriber.expect("SUBSCRIBE c\r\nSSUBSCRIBE s\r\n", "*3\r\n$9\r\nsubscribe\r\n$1\r\nc\r\n:1\r\n*3\r\n$10\r\nssubscribe\r\n$1\r\ns\r\n:1\r\n")
	publisher.expect("SPUBLISH s other-shard\r\nPUBLISH c 1\r\nPUBLISH c 2\r\n", ":0\r\n:0\r\n:0\r\n")
	const message = "*3\r\n$7\r\nmessage\r\n$1\r\nc\r\n$1\r\n"
	subscriber.expect("", message+"1\r\n"+message+"2\r\n")
	arrange(here, there)
	subscriber.expect("", "*3\r\n$12\r\nsunsubscribe\r\n$1\r\ns\r\n:0\r\n")
}

func TestStalledNodeMissesMessages(t *testing.T) {
	here, stalled := startMember(t, "a", ""), startMember(t, "b", publishService)
	arrange(here, stalled)
	payload := make([]byte, 1<<20)
	for range 2 * maxBacklog / len(payload) {
		here.server.RESP().Broker.Publish([]byte("c"), payload, false)
	}
	o := &here.forwarder.view.Load().peers["b"].outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.dropped == 0 || o.bytes > maxBacklog+2*len(payload) {
		t.Errorf("%d bytes are waiting, and %d messages were dropped", o.bytes, o.dropped)
	}
}
