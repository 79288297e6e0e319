package server

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"github.com/tandemcache/tandem/internal/wire"
)

// plainSocket is a non-blocking socket as a wire.Transport. It remembers what
// the poller has said, to spare the read that would only report EAGAIN.
type plainSocket struct {
	fd       int
	readable bool
	hungUp   bool   // the end of input is waiting, and no event will say so again
	brief    bool   // the last read was of less than aheadSize
	lowWater int32  // what wakeAt last asked for
	ahead    []byte // input that was read ahead, in the loop's memory, for the next Read
}

func (s *plainSocket) notice(readable, hungUp bool) {
	s.readable = s.readable || readable
	s.hungUp = s.hungUp || hungUp
}

// readAhead reads into room before the connection's turn, which must follow.
// A failure is left for that turn to meet again.
func (s *plainSocket) readAhead(room []byte) bool {
	n, errno := receive(s.fd, room)
	if errno != 0 || n == 0 {
		return false
	}
	s.ahead, s.readable, s.brief = room[:n], n == len(room), n < len(room)
	return true
}

// finishReadAhead joins what was read ahead to any input beyond it, so that a
// pipeline is answered in one send. The poller reports any end or failure.
func (s *plainSocket) finishReadAhead(p []byte) int {
	n := copy(p, s.ahead)
	if s.ahead = nil; s.readable && n < len(p) {
		if more, errno := receive(s.fd, p[n:]); errno == 0 {
			n += more
		}
		s.readable = n == len(p)
	}
	return n
}

func (s *plainSocket) Read(p []byte) (int, error) {
	if s.ahead != nil {
		return s.finishReadAhead(p), nil
	}
	if !s.readable && !s.hungUp {
		return 0, wire.ErrWouldBlock
	}
	n, errno := receive(s.fd, p)
	return s.received(n, len(p), errno)
}

// ReadPieces is only for the middle of a request, where nothing is read ahead.
func (s *plainSocket) ReadPieces(pieces [][]byte, due int) (n int, err error) {
	err = wire.ErrWouldBlock
	if s.readable || s.hungUp {
		room := 0
		for _, piece := range pieces {
			room += len(piece)
		}
		got, errno := withErrno(unix.Readv(s.fd, pieces))
		n, err = s.received(got, room, errno)
	}
	s.wakeAt(max(due-n, 1))
	return n, err
}

// wakeAt spares the loop an event for every few packets of a large value. It
// never waits for more than the socket is sure to have room for.
func (s *plainSocket) wakeAt(bytes int) {
	if int32(bytes) == max(s.lowWater, 1) {
		return
	}
	if s.lowWater = int32(bytes); bytes > 1 {
		room, _ := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_RCVBUF)
		bytes = min(bytes, room/4+1)
	}
	_ = unix.SetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_RCVLOWAT, bytes)
}

func (s *plainSocket) received(n, room int, errno unix.Errno) (int, error) {
	s.readable, s.brief = n == room, n < aheadSize
	switch {
	case errno == unix.EAGAIN:
		return 0, wire.ErrWouldBlock
	case errno != 0:
		return 0, errno
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}

func withErrno(n int, err error) (int, unix.Errno) {
	errno, _ := errors.AsType[unix.Errno](err)
	return n, errno
}

func (s *plainSocket) Write(p []byte) (sent int, err error) {
	// Only EAGAIN promises an event, so a short write is followed by another.
	for sent < len(p) {
		n, errno := send(s.fd, p[sent:])
		if errno == unix.EAGAIN {
			return sent, wire.ErrWouldBlock
		} else if errno != 0 {
			return sent, errno
		}
		sent += n
	}
	return sent, nil
}

func (s *plainSocket) WritePieces(pieces [][]byte) (int, error) {
	n, err := unix.Writev(s.fd, pieces)
	if errors.Is(err, unix.EAGAIN) {
		err = wire.ErrWouldBlock
	}
	return max(n, 0), err
}

// Linger holds off a close while the kernel has output queued, which it would
// drop on finding more input. The client's receipt of the end is an event.
func (s *plainSocket) Linger() bool {
	return hasUnsent(s.fd) && unix.Shutdown(s.fd, unix.SHUT_WR) == nil
}

func (s *plainSocket) Close() { _ = unix.Close(s.fd) }
