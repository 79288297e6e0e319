// Package bus connects the nodes of a cluster. Every connection is TLS 1.3,
// authenticated both ways by the cluster secret, and opens by naming the
// cluster, the two nodes and the service that is wanted.
package bus

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"sync"
	"syscall"
	"time"

	"golang.org/x/time/rate"

	"github.com/tandemcache/tandem/cluster/topology"
)

const (
	// protocol changes whenever nodes of two versions could misread each other.
	protocol = 1

	handshakeTimeout = 2 * time.Second
	// maxHandshakes bounds what strangers can hold; later callers wait in the backlog.
	maxHandshakes = 128
)

// A Service names what a connection is for.
type Service string

const discovery Service = ""

// An Identity names a node. In a Dial, an empty Node accepts any member.
type Identity struct {
	Cluster string
	Node    topology.ID
	Addr    string
	// Lease must be the same on all nodes, or one could be replaced while it serves.
	Lease time.Duration
}

type hello struct {
	Protocol int
	From     Identity
	To       topology.ID
	Service  Service
}

// A Bus is one node's end of all its connections.
type Bus struct {
	// Connect opens the raw connections. It may be replaced before the first.
	Connect func(ctx context.Context, network, addr string) (net.Conn, error)

	self     Identity
	tls      *tls.Config
	log      *slog.Logger
	services map[Service]func(*Conn)
	refusals rate.Sometimes

	mu    sync.Mutex
	heard map[topology.ID]string // the address each caller last gave
}

// New returns a bus for self. A node that has yet to join has no Cluster, and
// must Discover one before anything else.
func New(self Identity, key *Key, log *slog.Logger) *Bus {
	b := &Bus{
		Connect: new(net.Dialer).DialContext,
		self:    self, tls: key.tls, log: log,
		services: map[Service]func(*Conn){},
		refusals: rate.Sometimes{Interval: time.Second},
		heard:    map[topology.ID]string{},
	}
	b.Handle(discovery, func(c *Conn) { _ = c.sendJSON(b.addresses()) }) // the caller reports a failure
	return b
}

// addresses returns where each node that has called said it was, and where this one is.
func (b *Bus) addresses() map[topology.ID]string {
	b.mu.Lock()
	defer b.mu.Unlock()
	addresses := maps.Clone(b.heard)
	addresses[b.self.Node] = b.self.Addr
	return addresses
}

func (b *Bus) hear(node topology.ID, addr string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.heard[node] = addr
}

// Self returns this node's identity.
func (b *Bus) Self() Identity { return b.self }

// Discover introduces this node to the member at addr, and adopts its cluster if
// it has none. It also learns where the member's other callers are, so that nodes
// which have all changed address can find each other through one.
func (b *Bus) Discover(ctx context.Context, addr string) error {
	c, err := b.dial(ctx, "", addr, discovery)
	if err != nil {
		return err
	}
	defer c.Hangup()
	var addresses map[topology.ID]string
	if err := errors.Join(c.SetDeadline(time.Now().Add(handshakeTimeout)), c.receiveJSON(&addresses)); err != nil {
		return err
	}
	for node, addr := range addresses {
		b.hear(node, addr)
	}
	if b.self.Cluster == "" {
		b.self.Cluster = c.Peer.Cluster
	}
	return nil
}

// Handle registers a service before Serve. Each connection has its own
// goroutine, and is closed when serve returns.
func (b *Bus) Handle(service Service, serve func(*Conn)) { b.services[service] = serve }

// Serve accepts connections until ctx ends, then closes them and the listener
// and waits for their handlers.
func (b *Bus) Serve(ctx context.Context, listener net.Listener) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	handshakes := make(chan struct{}, maxHandshakes)
	for ctx.Err() == nil {
		raw, err := listener.Accept()
		if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors, or closing
			continue
		}
		handshakes <- struct{}{}
		handlers.Go(func() {
			c := newConn(tls.Server(raw, b.tls))
			defer c.Hangup()
			defer context.AfterFunc(ctx, c.Hangup)()
			serve, err := b.greet(c)
			<-handshakes
			if errors.Is(err, syscall.ECONNRESET) || errors.Is(err, io.EOF) {
				return // the caller gave up
			} else if err != nil {
				b.refusals.Do(func() { b.log.Warn("cluster bus refused a connection", "from", raw.RemoteAddr(), "reason", err) })
				return
			}
			serve(c)
		})
	}
}

func (b *Bus) greet(c *Conn) (serve func(*Conn), err error) {
	if err := c.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return nil, err
	}
	err = c.Answer(func(h hello) (Identity, error) {
		serve, c.Peer = b.services[h.Service], h.From
		discovering := h.From.Cluster == "" && h.Service == discovery
		switch {
		case h.Protocol != protocol || serve == nil:
			return b.self, fmt.Errorf("node %s speaks bus protocol %d, and this node %d", h.From.Node, h.Protocol, protocol)
		case h.From.Cluster != b.self.Cluster && !discovering:
			return b.self, fmt.Errorf("node %s belongs to another cluster, %s, and not to %s", h.From.Node, h.From.Cluster, b.self.Cluster)
		case h.From.Lease != b.self.Lease:
			return b.self, fmt.Errorf("node %s has a lease of %s, and the cluster one of %s", h.From.Node, h.From.Lease, b.self.Lease)
		case h.To != "" && h.To != b.self.Node:
			return b.self, fmt.Errorf("this is node %s, and not %s", b.self.Node, h.To)
		}
		b.hear(h.From.Node, h.From.Addr)
		return b.self, nil
	})
	// A caller with another secret rejects our key before it shows its own.
	if alert := (*net.OpError)(nil); errors.As(err, &alert) && alert.Op == "remote error" {
		err = fmt.Errorf("%w: %w", ErrWrongSecret, err)
	}
	return serve, errors.Join(err, c.SetDeadline(time.Time{}))
}

// Dial connects to a service of the node at addr. If the node was last heard of
// elsewhere, it is tried there first: a new address reaches the Raft log only
// once Raft can reach the node.
func (b *Bus) Dial(ctx context.Context, node topology.ID, addr string, service Service) (*Conn, error) {
	b.mu.Lock()
	heard := b.heard[node]
	b.mu.Unlock()
	if heard != "" && heard != addr {
		if c, err := b.dial(ctx, node, heard, service); err == nil {
			return c, nil
		}
		// Otherwise an address that hangs would use up every caller's time.
		b.mu.Lock()
		if b.heard[node] == heard {
			delete(b.heard, node)
		}
		b.mu.Unlock()
	}
	return b.dial(ctx, node, addr, service)
}

func (b *Bus) dial(ctx context.Context, node topology.ID, addr string, service Service) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	raw, err := b.Connect(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	c := newConn(tls.Client(raw, b.tls))
	stop := context.AfterFunc(ctx, c.Hangup)
	c.Peer, err = c.Ask[Identity](hello{protocol, b.self, node, service})
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		c.Hangup()
		return nil, fmt.Errorf("cluster bus at %s: %w", addr, err)
	}
	return c, nil
}
