package server

import (
	"crypto/tls"
	"io/fs"
	"log/slog"
	"net/netip"
)

// Config describes a Server. A protocol with no endpoint is not served.
type Config struct {
	RESP, Memcache []Endpoint

	// Password is asked for on every endpoint. Without one, only loopback and
	// Unix sockets are trusted.
	Password string
	// ACLFile names a file of users in Redis's format.
	ACLFile string
	// Trust lists networks that need no login, and MemcacheTrust those that need
	// none on memcached endpoints.
	Trust, MemcacheTrust []netip.Prefix

	// MaxItemSize is the largest value that a memcached client may store, in
	// bytes. The default is 1 MiB.
	MaxItemSize int
	// DisableFlushAll refuses memcached's flush_all.
	DisableFlushAll bool

	// Threads is the number of event loops. The default is GOMAXPROCS.
	Threads int
	// MaxClients bounds the connections of all endpoints. The default is 10,000.
	MaxClients int
	// ClientBudget bounds the bytes that all clients hold in unfinished requests
	// and unread replies, apart from the store's limit. The default is 256 MiB.
	ClientBudget int64

	// Settings are applied as by CONFIG SET, before any client is served.
	Settings map[string]string

	// Logger defaults to slog's default logger.
	Logger *slog.Logger
	// LogLevel, if set, is the level of Logger, which CONFIG SET loglevel then changes.
	LogLevel *slog.LevelVar
}

// Endpoint is a place to listen. It has an Address or a Path.
type Endpoint struct {
	// Address is a TCP host and port. Port 0 picks a free one.
	Address string
	// Path names a Unix socket, which gets the permissions Mode, or else 0700.
	Path string
	Mode fs.FileMode
	// TLS, if set, is required of every client. See LoadTLS.
	TLS *tls.Config
}

// TCP returns plain endpoints for addresses such as "127.0.0.1:6380".
func TCP(addresses ...string) []Endpoint {
	endpoints := make([]Endpoint, len(addresses))
	for i, address := range addresses {
		endpoints[i].Address = address
	}
	return endpoints
}
