package server

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls cannot block, so they skip the scheduler's bookkeeping. The
// socket calls are a little cheaper than read and write.

func receive(fd int, p []byte) (int, unix.Errno) { return transfer(unix.SYS_RECVFROM, fd, p, 0) }

func send(fd int, p []byte) (int, unix.Errno) {
	return transfer(unix.SYS_SENDTO, fd, p, unix.MSG_NOSIGNAL)
}

func transfer(call uintptr, fd int, p []byte, flags uintptr) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), flags, 0, 0)
	return int(n), errno
}

// hasUnsent is false for a Unix socket, whose output is with the client already.
func hasUnsent(fd int) bool {
	n, _ := unix.IoctlGetUint32(fd, unix.SIOCOUTQNSD)
	return n > 0
}
