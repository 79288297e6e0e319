package load

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// patience is how long a server may stay silent before the run fails.
const patience = 20 * time.Second

// socket is a connection that starts out as an ordinary net.Conn, for the TLS
// handshake and the greeting, and is then detached from Go's poller. From then
// on reads fail with EAGAIN when there is nothing, and writes queue until flush.
type socket struct {
	net.Conn
	fd       int
	detached bool
	queue    []byte
	sent     int // of queue
}

// dial returns a detached socket and the stream to use on it.
func dial(t Target, greet func(io.ReadWriter) error) (*socket, io.ReadWriter, error) {
	c, err := net.DialTimeout(t.Network, t.Address, patience)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = c.Close() }() // the socket lives on in its duplicate
	if err := c.SetDeadline(time.Now().Add(patience)); err != nil {
		return nil, nil, err
	}
	s := &socket{Conn: c}
	var stream io.ReadWriter = s
	if t.TLS != nil {
		secure := tls.Client(s, t.TLS)
		if err := secure.Handshake(); err != nil {
			return nil, nil, err
		}
		stream = secure
	}
	if greet != nil {
		if err := greet(stream); err != nil {
			return nil, nil, err
		}
	}
	raw, err := c.(syscall.Conn).SyscallConn()
	if err != nil {
		return nil, nil, err
	}
	var dupErr error
	err = raw.Control(func(fd uintptr) { s.fd, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	s.detached = true
	return s, stream, errors.Join(err, dupErr)
}

func (s *socket) Read(p []byte) (int, error) {
	if !s.detached {
		return s.Conn.Read(p)
	}
	n, err := unix.Read(s.fd, p)
	if err != nil {
		return 0, err
	}
	if n == 0 {
		return 0, io.EOF
	}
	return n, nil
}

func (s *socket) Write(p []byte) (int, error) {
	if !s.detached {
		return s.Conn.Write(p)
	}
	s.queue = append(s.queue, p...)
	return len(p), nil
}

// flush writes what the kernel will take, and reports whether some is left.
func (s *socket) flush() (blocked bool, err error) {
	for s.sent < len(s.queue) {
		n, err := unix.Write(s.fd, s.queue[s.sent:])
		if errors.Is(err, unix.EAGAIN) {
			return true, nil
		}
		if err != nil {
			return false, err
		}
		s.sent += n
	}
	s.queue, s.sent = s.queue[:0], 0
	return false, nil
}

// Close resets the connection, so that thousands leave no ports in TIME_WAIT.
func (s *socket) Close() error {
	return errors.Join(unix.SetsockoptLinger(s.fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}), unix.Close(s.fd))
}
