package server

import (
	"errors"
	"slices"

	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/store/engine"
)

// aheadSize has room for a usual request, and not for a long pipeline.
const aheadSize = 512

// eventLoop drives connections from a poller, edge-triggered.
//
// It does not use gnet's engine, whose output buffer is unbounded, which drops
// pending replies when a client half-closes, and which stops for good when the
// process runs out of descriptors.
type eventLoop struct {
	poller   *poller
	worker   *wire.Worker
	clients  []*client // by descriptor
	ready    []*client // in this round
	ahead    [engine.BatchSize][aheadSize]byte
	open     int
	draining bool
}

// client joins a connection to its socket.
type client struct {
	wire.Transport
	conn   *wire.Conn
	socket *plainSocket
	loop   *eventLoop
}

// plainClient is a client without TLS, and so a wire.Gatherer.
type plainClient struct{ *client }

func (c plainClient) ReadPieces(pieces [][]byte, due int) (int, error) {
	return c.socket.ReadPieces(pieces, due)
}
func (c plainClient) WritePieces(pieces [][]byte) (int, error) { return c.socket.WritePieces(pieces) }

func newEventLoop(hub *wire.Hub) (*eventLoop, error) {
	p, err := openPoller()
	if err != nil {
		return nil, err
	}
	return &eventLoop{poller: p, worker: hub.NewWorker(p.wake)}, nil
}

// run serves until the loop has been drained or aborted.
func (l *eventLoop) run() error {
	err := l.poller.run(l)
	l.killAll()
	l.worker.Stop()
	return errors.Join(err, l.poller.close())
}

func (l *eventLoop) finished() bool { return l.draining && l.open == 0 }

// notice records that a client's socket has changed. serveReady must follow.
func (l *eventLoop) notice(fd int, readable, hungUp bool) {
	if c := l.clients[fd]; c != nil { // nil if it has closed
		c.socket.notice(readable, hungUp)
		l.ready = append(l.ready, c)
	}
}

// serveReady gives a turn to each client that has been noticed.
func (l *eventLoop) serveReady() {
	for batch := range slices.Chunk(l.ready, len(l.ahead)) {
		if len(batch) > 1 {
			for i, c := range batch {
				s := c.socket
				if s.brief && s.readable && !c.conn.TLS && c.conn.Expecting() && s.readAhead(l.ahead[i][:]) {
					c.conn.Foresee(s.ahead)
				}
			}
			l.worker.Prefetch()
		}
		for _, c := range batch {
			c.conn.Ready()
		}
	}
	clear(l.ready)
	l.ready = l.ready[:0]
}

// adopt takes over an accepted socket, for which a client slot is reserved.
// secure is the TLS session on it, or nil. Any goroutine may call it.
func (l *eventLoop) adopt(f wire.Frontend, socket *plainSocket, secure wire.Transport, e wire.Endpoints) {
	l.worker.Post(func() {
		c := &client{Transport: socket, socket: socket, loop: l}
		var transport wire.Transport = plainClient{c}
		if secure != nil {
			c.Transport, transport = secure, c
		}
		if missing := socket.fd + 1 - len(l.clients); missing > 0 {
			l.clients = append(l.clients, make([]*client, missing)...)
		}
		l.clients[socket.fd] = c
		l.open++
		c.conn = l.worker.Open(f, transport, e)
		if l.poller.watch(socket.fd) != nil {
			c.conn.Kill()
		}
		// Requests may be waiting inside the TLS session, unknown to the poller.
		socket.notice(true, false)
		c.conn.Ready()
	})
}

// Close implements wire.Transport. Closing the socket removes it from the poller.
func (c *client) Close() {
	c.loop.clients[c.socket.fd] = nil
	c.loop.open--
	c.Transport.Close()
}

// drain ends the loop once its clients have been answered. Any goroutine may call it.
func (l *eventLoop) drain() {
	l.worker.Post(func() {
		l.draining = true
		l.eachConn((*wire.Conn).Drain)
	})
}

// abort closes every client of a draining loop. Any goroutine may call it.
func (l *eventLoop) abort() { l.worker.Post(l.killAll) }

func (l *eventLoop) killAll() { l.eachConn(func(c *wire.Conn) { c.Kill() }) }

func (l *eventLoop) eachConn(visit func(*wire.Conn)) {
	for _, c := range l.clients {
		if c != nil {
			visit(c.conn)
		}
	}
}
