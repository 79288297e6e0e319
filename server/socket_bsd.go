//go:build !linux

package server

import (
	"errors"

	"github.com/panjf2000/gnet/v2/pkg/netpoll"
	"golang.org/x/sys/unix"
)

func isHangUp(event netpoll.IOEvent, flags netpoll.IOFlags) bool {
	return netpoll.IsErrorEvent(event, flags)
}

func receive(fd int, p []byte) (int, unix.Errno) { return withErrno(unix.Read(fd, p)) }
func send(fd int, p []byte) (int, unix.Errno)    { return withErrno(unix.Write(fd, p)) }

func withErrno(n int, err error) (int, unix.Errno) {
	errno, _ := errors.AsType[unix.Errno](err)
	return n, errno
}
