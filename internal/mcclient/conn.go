// Package mcclient is a pipelining client for memcached 1.6 and later, with
// the few requests that retiring a node takes. It speaks the meta protocol,
// the only one that reports an item's remaining lifetime.
package mcclient

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// Options say how to reach a node.
type Options struct {
	// User and Password are sent only to a node that asks for a login: any
	// other would store them as a value.
	User, Password string
	// TLS is nil for plain TCP.
	TLS *tls.Config
	// Timeout bounds connecting and each wait for more bytes.
	Timeout time.Duration
}

// A Conn serves one goroutine, and is of no further use after an error.
type Conn struct {
	socket  net.Conn
	in      *bufio.Reader
	request []byte
	value   bytes.Buffer
	unwatch func() bool
}

// patientReader turns a timeout into a limit on silence, so that a long reply
// that keeps flowing does not fail.
type patientReader struct {
	socket  net.Conn
	timeout time.Duration
}

func (r patientReader) Read(p []byte) (int, error) {
	if err := r.socket.SetReadDeadline(time.Now().Add(r.timeout)); err != nil {
		return 0, err
	}
	n, err := r.socket.Read(p)
	if errors.Is(err, io.EOF) { // nothing is read unless a reply is due
		err = errors.New("the node closed the connection")
	}
	return n, err
}

// Dial connects and logs in. The connection is closed when ctx ends.
func Dial(ctx context.Context, addr string, options Options) (*Conn, error) {
	dialer := &net.Dialer{Timeout: options.Timeout}
	dial := dialer.DialContext
	if options.TLS != nil {
		dial = (&tls.Dialer{NetDialer: dialer, Config: options.TLS}).DialContext
	}
	socket, err := dial(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	c := &Conn{socket: socket, in: bufio.NewReaderSize(patientReader{socket, options.Timeout}, 64<<10)}
	c.unwatch = context.AfterFunc(ctx, func() { _ = socket.Close() })
	if err := c.greet(options); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close drops the connection.
func (c *Conn) Close() {
	c.unwatch()
	_ = c.socket.Close() // every request has been answered or given up
}

func (c *Conn) greet(options Options) error {
	reply, err := c.ask("mn\r\n")
	if err != nil {
		return fmt.Errorf("no answer as memcached (does it need TLS, or speak only SASL?): %w", err)
	}
	switch {
	case reply == "MN":
		return nil
	case reply == "ERROR":
		return errors.New("no meta protocol: memcached 1.6 or later is needed")
	case reply != "CLIENT_ERROR unauthenticated":
		return unexpected([]byte(reply))
	case options.Password == "":
		return errors.New("a password is needed")
	}
	login := cmp.Or(options.User, "default") + " " + options.Password
	if reply, err = c.ask(fmt.Sprintf("set login 0 0 %d\r\n%s\r\n", len(login), login)); err == nil && reply != "STORED" {
		return errors.New("the user or password was refused")
	}
	return err
}

// ask sends a request that has a one-line reply.
func (c *Conn) ask(request string) (reply string, err error) {
	c.request = append(c.request[:0], request...)
	err = c.exchange(func() error {
		line, err := c.line()
		reply = string(line)
		return err
	})
	return reply, err
}

// exchange sends c.request while receive reads the replies. A node stops
// reading when its replies are not taken, so the two cannot be done in turn.
func (c *Conn) exchange(receive func() error) error {
	sent := make(chan error, 1)
	go func() {
		_, err := c.socket.Write(c.request)
		sent <- err
	}()
	err := receive()
	if err != nil {
		c.Close()
	}
	return cmp.Or(err, <-sent)
}

// line is valid until the next read.
func (c *Conn) line() ([]byte, error) {
	line, err := c.in.ReadSlice('\n')
	return bytes.TrimRight(line, "\r\n"), err
}

func unexpected(line []byte) error {
	return fmt.Errorf("unexpected reply %.100q", line)
}
