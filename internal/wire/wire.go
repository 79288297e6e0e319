// Package wire is the connection model that the protocol frontends share.
//
// A frontend is a [Handler] for each connection: it consumes bytes and appends
// replies, and knows nothing of sockets. A driver supplies a non-blocking
// [Transport] and an event loop, which is a [Worker]. Between them, [Conn] does
// the buffering, back-pressure, suspension and accounting once for all.
//
// A connection belongs to one worker for life. Its handler runs only on that
// worker's goroutine, and so must the methods of Conn and Worker, except those
// that say otherwise.
package wire

import "errors"

// Protocol is a family of wire protocols served on one port.
type Protocol uint8

// The protocols, and their number.
const (
	Memcache Protocol = iota
	RESP
	Protocols
)

// String returns the protocol's name for logs and metrics.
func (p Protocol) String() string { return [...]string{"memcache", "resp"}[p] }

// Frontend serves one protocol.
type Frontend interface {
	Protocol() Protocol
	// Open returns the handler of a new connection. It runs on c's worker.
	Open(c *Conn) Handler
	// Refusal is what a client is told before it is turned away for lack of room.
	Refusal() []byte
}

// Handler is the protocol state of one connection.
type Handler interface {
	// Serve runs whole requests from the front of in, for as long as
	// Conn.Continue allows, and returns how many bytes it has finished with.
	// The next call gets the rest again, with whatever has arrived since, but
	// perhaps at another address. in may be empty after Yield or a resumption.
	// It may write to in. Serve must leave the worker's Tx unlocked.
	Serve(in []byte) (consumed int)
	// Close is called once, when the connection will run no more requests.
	Close()
}

// ErrWouldBlock is how a Transport says that it can do no more for now. Its
// driver then calls Conn.Ready when it can.
var ErrWouldBlock = errors.New("would block")

// Transport is a byte stream that never blocks.
type Transport interface {
	// Read returns some bytes or an error, never both.
	Read(p []byte) (int, error)
	// Write returns ErrWouldBlock unless p, and all that it took before, is sent.
	Write(p []byte) (int, error)
	// Linger follows the last write, and reports whether Close could still lose
	// some of the output. If so, the driver calls Conn.Ready once that is past.
	Linger() bool
	Close()
}

// Gatherer is a Transport that can move scattered bytes at no extra cost.
type Gatherer interface {
	// ReadPieces is Read, for several buffers that are filled in order. The
	// connection has no use for a turn until due bytes have come, these included.
	ReadPieces(pieces [][]byte, due int) (int, error)
	// WritePieces sends some of the bytes, or else returns an error.
	WritePieces(pieces [][]byte) (int, error)
}
