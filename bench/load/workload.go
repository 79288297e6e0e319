// Package load is a closed- and open-loop load generator for any protocol whose
// replies arrive in the order of their requests.
//
// One thread drives every connection through epoll. Requests and expected
// replies are templates, so the generator knows no protocol, allocates nothing
// for a request, and compares every byte that comes back. A value is a
// function of its key: one that is served for the wrong key fails the run.
package load

import (
	"crypto/tls"
	"io"
)

// Target is where a server listens.
type Target struct {
	Network string // "tcp" or "unix"
	Address string
	TLS     *tls.Config // nil for plain text
}

// Shape describes a set of items.
type Shape struct {
	Prefix   string // keeps sets apart on one server
	Keys     int
	Elements int // in each key, for collections
	KeyLen   int
	ValueLen int
	// MaxValueLen, when set, spreads lengths between ValueLen and itself,
	// evenly on a logarithmic scale. A key's length is fixed unless Resize is set.
	MaxValueLen int
	Resize      bool // each write draws a new length, so reads cannot be checked
	TTL         int  // seconds
}

// Step is a piece of a request with the piece of reply that it causes. Both are
// literal bytes with these placeholders:
//
//	{key} {keylen}  the key drawn for this step, and its length
//	{value} {len}   the key's value, and its length
//	{elem}          the element drawn for this step: eight digits, the first not 0
//	{ttl}           Shape.TTL
//	{int}           in replies, any run of digits
//	{any8}          in replies, any eight bytes
type Step struct {
	Request string
	Reply   string
	Miss    string // the reply for an absent key; see Workload.MayMiss
	Lookup  bool   // Miss is meaningful, even if empty
	Units   int    // how many requests or keys this counts as; 0 for framing
}

// Op is one request. A multi-get has a step for each key, between two of framing.
type Op []Step

// Workload is the traffic to offer.
type Workload struct {
	Shape
	Ops      []Op // sent in rotation
	Access   Access
	Conns    int
	Pipeline int  // requests written at once on a connection
	MayMiss  bool // otherwise a miss fails the run
	// Greet, if set, runs on each new connection, which blocks until it returns.
	Greet func(io.ReadWriter) error
}
