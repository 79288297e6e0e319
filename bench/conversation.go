package main

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

// A conversation is an exchange of lines. Its first error ends it.
type conversation struct {
	*bufio.Scanner
	conn *os.File
	err  error
}

// converse uses a blocking socket, so that Go's poller adds nothing to the times.
func (srv *server) converse(p protocol, talk func(*conversation) error) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	conn, to := os.NewFile(uintptr(fd), srv.name), netip.MustParseAddrPort(srv.target(p).Address)
	c := &conversation{Scanner: bufio.NewScanner(conn), conn: conn, err: errors.Join(
		unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Sec: 300}),
		unix.Connect(fd, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}))}
	c.Buffer(make([]byte, 64<<10), 64<<10)
	err = talk(c)
	return errors.Join(c.err, err, conn.Close())
}

// ask sends a request and reads the first line of its reply.
func (c *conversation) ask(request string) {
	if c.err == nil {
		_, c.err = io.WriteString(c.conn, request+"\r\n")
	}
	c.skip(1)
}

// skip reads so many lines, and leaves the last in Text.
func (c *conversation) skip(lines int) {
	for ; lines > 0 && c.err == nil; lines-- {
		if !c.Scan() {
			c.err = cmp.Or(c.Err(), io.ErrUnexpectedEOF)
		}
	}
}
