package server

import (
	"cmp"
	"errors"
	"io/fs"
	"net"
	"os"
	"syscall"

	"github.com/tandemcache/tandem/internal/wire"
)

// listener is a bound endpoint. Package net binds it, but it is kept as a file,
// so that accepted sockets go to the event loops without becoming a net.Conn.
type listener struct {
	Endpoint
	frontend wire.Frontend
	addr     net.Addr
	file     *os.File
}

func listen(f wire.Frontend, e Endpoint) (*listener, error) {
	if (e.Address == "") == (e.Path == "") {
		return nil, errors.New("an endpoint needs either an address or a path")
	}
	l := &listener{Endpoint: e, frontend: f}
	if e.Path != "" {
		return l, l.bindUnix()
	}
	return l, l.bindTCP()
}

func (l *listener) bindTCP() error {
	bound, err := wire.ListenTCP(l.Address)
	if err != nil {
		return err
	}
	l.addr = bound.Addr()
	l.file, err = bound.File()
	return errors.Join(err, bound.Close())
}

func (l *listener) bindUnix() error {
	removeAbandoned(l.Path)
	bound, err := net.ListenUnix("unix", &net.UnixAddr{Name: l.Path})
	if err != nil {
		return err
	}
	if err = os.Chmod(l.Path, cmp.Or(l.Mode, 0o700)); err == nil {
		l.addr = bound.Addr()
		l.file, err = bound.File()
	}
	bound.SetUnlinkOnClose(err != nil)
	return errors.Join(err, bound.Close())
}

// removeAbandoned removes a socket that nothing listens on, as a crash leaves
// it. Anything else at the path stays, and binding then says so.
func removeAbandoned(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	if conn, err := net.Dial("unix", path); err == nil {
		_ = conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path)
	}
}

func (l *listener) endpoints() wire.Endpoints {
	e := wire.Endpoints{Path: l.Path}
	if tcp, isTCP := l.addr.(*net.TCPAddr); isTCP {
		e.Local = tcp.AddrPort()
	}
	// File.Fd would put the socket in blocking mode. These fail only once it is closed.
	if raw, err := l.file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { e.Descriptor = int(fd) })
	}
	return e
}

func (l *listener) isLocal() bool {
	tcp, isTCP := l.addr.(*net.TCPAddr)
	return !isTCP || tcp.IP.IsLoopback()
}

func (l *listener) close() {
	_ = l.file.Close()
	if l.Path != "" {
		_ = os.Remove(l.Path)
	}
}
