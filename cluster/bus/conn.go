package bus

import (
	"bufio"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
)

const (
	// maxFrame is far above any one item, and only stops a corrupt length.
	maxFrame = 1 << 30
	// keptBuffer is the largest receive buffer that outlives its frame.
	keptBuffer = 4 << 20
)

// A Conn is an authenticated connection to another node. It is a byte stream,
// and can also carry frames: a 4-byte little-endian length, then that many
// bytes. One goroutine may send while another receives.
type Conn struct {
	net.Conn
	// Peer is the node at the other end.
	Peer Identity

	raw      net.Conn
	writer   *bufio.Writer
	header   [4]byte
	received []byte
}

func newConn(secured *tls.Conn) *Conn {
	return &Conn{Conn: secured, raw: secured.NetConn(), writer: bufio.NewWriterSize(secured, 16<<10)}
}

// Close closes the connection at once. TLS's own farewell is left out: it
// would wait for a peer that may be frozen.
func (c *Conn) Close() error { return c.raw.Close() }

// Hangup is Close for callers with no use for its error.
func (c *Conn) Hangup() { _ = c.Close() }

// Abort is Hangup that also drops what the peer has yet to receive. The kernel
// would otherwise go on sending that, and deliver it when a partition heals.
func (c *Conn) Abort() {
	if tcp, ok := c.raw.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // it fails only if the connection has gone already
	}
	c.Hangup()
}

// Send writes one frame, made of parts.
func (c *Conn) Send(parts ...[]byte) error {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	// A bufio.Writer remembers its first error, and Flush returns it.
	_, _ = c.writer.Write(binary.LittleEndian.AppendUint32(c.writer.AvailableBuffer(), uint32(size)))
	for _, part := range parts {
		_, _ = c.writer.Write(part)
	}
	return c.writer.Flush()
}

// Receive reads one frame, which is valid until the next call.
func (c *Conn) Receive() ([]byte, error) {
	if cap(c.received) > keptBuffer {
		c.received = nil
	}
	if _, err := io.ReadFull(c.Conn, c.header[:]); err != nil {
		return nil, err
	}
	size := int(binary.LittleEndian.Uint32(c.header[:]))
	if size > maxFrame {
		return nil, fmt.Errorf("a frame of %d bytes is too large", size)
	}
	c.received = slices.Grow(c.received[:0], size)[:size]
	_, err := io.ReadFull(c.Conn, c.received)
	return c.received, err
}

// A Refusal is the other end's reason for saying no.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// IsRefusal reports whether err is the other end's decision, and no accident.
func IsRefusal(err error) bool {
	_, refused := errors.AsType[Refusal](err)
	return refused || errors.Is(err, ErrWrongSecret)
}

type answer[T any] struct {
	Value   T
	Refusal Refusal `json:",omitzero"`
}

// Ask sends a question and waits for the other end's call to Answer.
func (c *Conn) Ask[A, Q any](question Q) (A, error) {
	var reply answer[A]
	if err := c.sendJSON(question); err != nil {
		return reply.Value, err
	}
	if err := c.receiveJSON(&reply); err != nil {
		return reply.Value, err
	}
	if reply.Refusal != "" {
		return reply.Value, reply.Refusal
	}
	return reply.Value, nil
}

// Answer serves one Ask. An error from decide reaches the asker as a Refusal,
// and is returned.
func (c *Conn) Answer[Q, A any](decide func(Q) (A, error)) error {
	var question Q
	if err := c.receiveJSON(&question); err != nil {
		return err
	}
	value, err := decide(question)
	reply := answer[A]{Value: value}
	if err != nil {
		reply.Refusal = Refusal(err.Error())
	}
	return errors.Join(err, c.sendJSON(reply))
}

func (c *Conn) sendJSON[T any](value T) error {
	frame, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return c.Send(frame)
}

func (c *Conn) receiveJSON[T any](value *T) error {
	frame, err := c.Receive()
	if err != nil {
		return err
	}
	return json.Unmarshal(frame, value)
}
