package server

import (
	"errors"

	gneterrors "github.com/panjf2000/gnet/v2/pkg/errors"
	"github.com/panjf2000/gnet/v2/pkg/netpoll"
	"golang.org/x/sys/unix"

	"github.com/tandemcache/tandem/internal/wire"
)

// eventLoop drives connections from gnet's poller, edge-triggered.
//
// It does not use gnet's engine, whose output buffer is unbounded, which drops
// pending replies when a client half-closes, and which stops for good when the
// process runs out of descriptors. Tasks arrive through a pipe and not through
// the poller's own queue, because that queue is drained until it is empty, and
// so starves the sockets when tasks post tasks.
type eventLoop struct {
	poller   *netpoll.Poller
	worker   *wire.Worker
	wakeup   [2]int    // a pipe
	clients  []*client // by descriptor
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

func (c plainClient) WritePieces(pieces [][]byte) (int, error) { return c.socket.WritePieces(pieces) }

func newEventLoop(hub *wire.Hub) (*eventLoop, error) {
	poller, err := netpoll.OpenPoller()
	if err != nil {
		return nil, err
	}
	l := &eventLoop{poller: poller}
	if err := unix.Pipe(l.wakeup[:]); err != nil {
		return nil, errors.Join(err, poller.Close())
	}
	unix.CloseOnExec(l.wakeup[0])
	unix.CloseOnExec(l.wakeup[1])
	if err := poller.AddRead(&netpoll.PollAttachment{FD: l.wakeup[0]}, false); err != nil {
		return nil, errors.Join(err, l.close())
	}
	// The worker signals at most once between two runs, so this never blocks.
	l.worker = hub.NewWorker(func() { _, _ = unix.Write(l.wakeup[1], []byte{0}) })
	return l, nil
}

func (l *eventLoop) close() error {
	return errors.Join(l.poller.Close(), unix.Close(l.wakeup[0]), unix.Close(l.wakeup[1]))
}

// run serves until the loop has been drained or aborted.
func (l *eventLoop) run() error {
	err := l.poller.Polling(l.handle)
	if errors.Is(err, gneterrors.ErrEngineShutdown) {
		err = nil
	}
	l.killAll()
	l.worker.Stop()
	return errors.Join(err, l.close())
}

func (l *eventLoop) handle(fd int, event netpoll.IOEvent, flags netpoll.IOFlags) error {
	if fd == l.wakeup[0] {
		var signal [1]byte
		_, _ = unix.Read(fd, signal[:])
		l.worker.RunTasks()
	} else if c := l.clients[fd]; c != nil { // nil if it closed earlier in this round
		c.socket.notice(netpoll.IsReadEvent(event), isHangUp(event, flags))
		c.conn.Ready()
	}
	if l.draining && l.open == 0 {
		return gneterrors.ErrEngineShutdown
	}
	return nil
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
		if l.poller.AddReadWrite(&netpoll.PollAttachment{FD: socket.fd}, true) != nil {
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
