package server

import (
	"errors"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/panjf2000/gnet/v2/pkg/socket"
	"golang.org/x/sys/unix"

	"github.com/tandemcache/tandem/internal/wire"
)

const (
	keepAliveSeconds = 300
	// acceptPause is the wait after a failure that may last, such as lack of memory.
	acceptPause = 10 * time.Millisecond
)

// accept hands a listener's connections to the event loops until it is closed.
func (s *Server) accept(l *listener) {
	raw, err := l.file.SyscallConn()
	if err == nil {
		// Read calls the function each time that the listener is readable.
		err = raw.Read(func(fd uintptr) bool {
			for s.stopping.Err() == nil && s.acceptOne(l, int(fd)) {
			}
			return false
		})
	}
	if s.stopping.Err() == nil {
		s.report(err)
	}
}

// acceptOne reports whether another connection may be waiting.
func (s *Server) acceptOne(l *listener, listening int) bool {
	fd, remote, err := s.spare.accept(listening, func(fd int) {
		s.hub.CountRefused(l.frontend.Protocol())
		refuse(l, fd)
	})
	switch {
	case errors.Is(err, unix.EAGAIN):
		return false
	case errors.Is(err, unix.EINTR), errors.Is(err, unix.ECONNABORTED), errors.Is(err, errNoDescriptor):
	case err != nil:
		time.Sleep(acceptPause)
	case !s.hub.Reserve(l.frontend.Protocol()):
		refuse(l, fd)
	case l.TLS != nil:
		s.accepting.Go(func() { s.handshake(l, fd, remote) })
	default:
		s.pickLoop().adopt(l.frontend, &plainSocket{fd: fd}, nil, describe(l, fd, remote))
	}
	return true
}

func (s *Server) pickLoop() *eventLoop { return s.loops[s.nextLoop.Add(1)%uint64(len(s.loops))] }

func refuse(l *listener, fd int) {
	if l.TLS == nil {
		_, _ = unix.Write(fd, l.frontend.Refusal())
	}
	_ = unix.Close(fd)
}

// describe tunes a new socket and says how it is connected. The calls fail only
// if the client has gone already, which its first read then shows.
func describe(l *listener, fd int, remote unix.Sockaddr) wire.Endpoints {
	e := wire.Endpoints{Path: l.Path, Descriptor: fd, TLS: l.TLS != nil}
	if l.Path == "" {
		_ = socket.SetNoDelay(fd, 1)
		_ = socket.SetKeepAlivePeriod(fd, keepAliveSeconds)
		local, _ := unix.Getsockname(fd)
		e.Remote, e.Local = addrPort(remote), addrPort(local)
	}
	return e
}

// addrPort never returns the zero address, which stands for a Unix socket and
// is trusted.
func addrPort(address unix.Sockaddr) netip.AddrPort {
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))
	}
	return netip.AddrPortFrom(netip.IPv4Unspecified(), 0)
}

// spareDescriptor is kept open only so that it can be freed when there is no other.
type spareDescriptor struct {
	mu   sync.Mutex
	file *os.File
}

func (d *spareDescriptor) open() (err error) {
	d.file, err = os.Open(os.DevNull)
	return err
}

func (d *spareDescriptor) close() { _ = d.file.Close() }

var errNoDescriptor = errors.New("a newcomer was refused for lack of a descriptor")

// accept takes a connection. If there is no descriptor for it, it would hang in
// the queue, so the spare is spent on passing it to refuse. Listeners take turns
// here, or one would hand a client the spare that another has just freed.
func (d *spareDescriptor) accept(listening int, refuse func(fd int)) (int, unix.Sockaddr, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.file == nil {
		_ = d.open() // the rest of the process may still be using it
	}
	fd, remote, err := socket.Accept(listening)
	if !errors.Is(err, unix.EMFILE) && !errors.Is(err, unix.ENFILE) {
		return fd, remote, err
	}
	d.close()
	if fd, _, err = socket.Accept(listening); err == nil {
		refuse(fd)
		err = errNoDescriptor
	}
	_ = d.open()
	return -1, nil, err
}
