package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"time"

	"github.com/panjf2000/gnet/v2/pkg/pool/byteslice"
	"github.com/panjf2000/gnet/v2/pkg/socket"
	"golang.org/x/sys/unix"

	"github.com/tandemcache/tandem/internal/wire"
)

const (
	handshakeTimeout = 10 * time.Second
	// sealSize is how much is encrypted at a time, and so the most that a
	// stalled session holds beside its backlog.
	sealSize = 64 << 10
	// sealOverhead covers the framing of that much in records.
	sealOverhead = 1 << 10
)

// handshake secures a socket on its own goroutine, since crypto/tls cannot
// resume a handshake, and then hands it to an event loop like any other.
func (s *Server) handshake(l *listener, fd int, remote unix.Sockaddr) {
	endpoints := describe(l, fd, remote)
	link, err := shakeHands(s.stopping, fd, l.TLS)
	if err != nil {
		s.hub.Log.Debug("TLS handshake failed", "client", endpoints.Remote, "error", err)
		_ = unix.Close(fd)
		s.hub.Unreserve()
		return
	}
	s.pickLoop().adopt(l.frontend, &link.socket, (*tlsSession)(link), endpoints)
}

func shakeHands(ctx context.Context, fd int, config *tls.Config) (*tlsLink, error) {
	duplicate, err := socket.Dup(fd)
	if err != nil {
		return nil, err
	}
	link := &tlsLink{socket: plainSocket{fd: fd}, blocking: os.NewFile(uintptr(duplicate), "client")}
	link.conn = tls.Server(link, config)
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	err = link.conn.HandshakeContext(ctx)
	_ = link.blocking.Close()
	link.blocking = nil
	return link, err
}

// tlsLink is the net.Conn beneath a TLS session. After the handshake it never
// blocks: reads fail with a temporary error, which crypto/tls can resume from,
// and writes are collected for one system call.
type tlsLink struct {
	conn     *tls.Conn
	socket   plainSocket
	blocking *os.File // during the handshake
	sealed   []byte   // records that are yet to be sent
	sent     int
}

func (l *tlsLink) Read(p []byte) (int, error) {
	if l.blocking != nil {
		return l.blocking.Read(p)
	}
	n, err := l.socket.Read(p)
	if errors.Is(err, wire.ErrWouldBlock) {
		return 0, os.ErrDeadlineExceeded
	}
	return n, err
}

func (l *tlsLink) Write(p []byte) (int, error) {
	if l.blocking != nil {
		return l.blocking.Write(p)
	}
	// A client can draw replies from crypto/tls itself, by asking for new keys.
	if len(l.sealed) > 4*sealSize {
		return 0, errors.New("client does not read")
	}
	if l.sealed == nil {
		l.sealed = byteslice.Get(sealSize + sealOverhead)[:0]
	}
	l.sealed = append(l.sealed, p...)
	return len(p), nil
}

// Close interrupts a handshake whose context has ended.
func (l *tlsLink) Close() error { return l.blocking.Close() }

func (*tlsLink) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (*tlsLink) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (*tlsLink) SetDeadline(time.Time) error      { return nil }
func (*tlsLink) SetReadDeadline(time.Time) error  { return nil }
func (*tlsLink) SetWriteDeadline(time.Time) error { return nil }

// tlsSession is the plain-text side of a tlsLink, as a wire.Transport.
type tlsSession tlsLink

// Read gathers records, as crypto/tls returns only one at a time. An error that
// follows data comes again on the next call.
func (s *tlsSession) Read(p []byte) (total int, err error) {
	for total < len(p) && err == nil {
		var n int
		n, err = s.conn.Read(p[total:])
		total += n
	}
	switch {
	case total > 0:
		return total, nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return 0, wire.ErrWouldBlock
	}
	return 0, err
}

func (s *tlsSession) Write(p []byte) (taken int, err error) {
	for err = s.flush(); err == nil && taken < len(p); {
		var n int
		if n, err = s.conn.Write(p[taken:min(len(p), taken+sealSize)]); err == nil {
			taken += n
			err = s.flush()
		}
	}
	return taken, err
}

func (s *tlsSession) flush() error {
	n, err := s.socket.Write(s.sealed[s.sent:])
	if s.sent += n; err == nil {
		byteslice.Put(s.sealed)
		s.sealed, s.sent = nil, 0
	}
	return err
}

// Linger and Close say goodbye first, if the socket has room for it.

func (s *tlsSession) Linger() bool {
	s.sayGoodbye()
	return s.socket.Linger()
}

func (s *tlsSession) Close() {
	s.sayGoodbye()
	s.socket.Close()
}

func (s *tlsSession) sayGoodbye() {
	_ = s.conn.CloseWrite()
	_ = s.flush()
}
