//go:build !linux

package server

import "golang.org/x/sys/unix"

func receive(fd int, p []byte) (int, unix.Errno) { return withErrno(unix.Read(fd, p)) }
func send(fd int, p []byte) (int, unix.Errno)    { return withErrno(unix.Write(fd, p)) }

// hasUnsent is false here, where no event would say when that changes.
func hasUnsent(int) bool { return false }
