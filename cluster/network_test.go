package cluster_test

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"
)

// latency is what every write costs, which lets clients run during a move.
const latency = time.Millisecond

// A network joins hosts by pipes, so that tests run on synctest's clock.
type network struct {
	mu        sync.Mutex
	listeners map[string]*listener
	cuts      map[[2]string]bool
	links     []link
}

type link struct {
	hosts [2]string
	conn  net.Conn
}

type listener struct {
	accepted chan net.Conn
	closed   chan struct{}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.accepted:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error { close(l.closed); return nil }
func (*listener) Addr() net.Addr { return &net.TCPAddr{} }

type slowConn struct{ net.Conn }

func (c slowConn) Write(p []byte) (int, error) {
	time.Sleep(latency)
	return c.Conn.Write(p)
}

func (n *network) listen(host string) net.Listener {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.listeners[host] = &listener{make(chan net.Conn, 64), make(chan struct{})}
	return n.listeners[host]
}

func (n *network) dialer(from string) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, _, addr string) (net.Conn, error) {
		to, _, _ := net.SplitHostPort(addr)
		near, far := net.Pipe()
		n.mu.Lock()
		l, cut := n.listeners[to], n.severed(from, to)
		n.links = append(n.links, link{[2]string{from, to}, near})
		n.mu.Unlock()
		if cut || l == nil {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		select {
		case <-l.closed:
			return nil, errors.New("connection refused")
		default:
			l.accepted <- slowConn{far}
			return slowConn{near}, nil
		}
	}
}

const everyone = "*"

func (n *network) severed(a, b string) bool {
	return n.cuts[[2]string{a, b}] || n.cuts[[2]string{b, a}] || n.cuts[[2]string{a, everyone}] || n.cuts[[2]string{b, everyone}]
}

// cut breaks the connections between two hosts, and lets new ones hang, until heal.
func (n *network) cut(a, b string) (heal func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cuts[[2]string{a, b}] = true
	for _, l := range n.links {
		if n.severed(l.hosts[0], l.hosts[1]) {
			_ = l.conn.Close()
		}
	}
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.cuts, [2]string{a, b})
	}
}
