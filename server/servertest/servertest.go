// Package servertest gives a test a memcached and a Redis of its own, inside
// the test's process and on free loopback ports.
//
//	srv := servertest.Start(t, store.Options{})
//	client := redis.NewClient(&redis.Options{Addr: srv.RESPAddr})
//
// To test expiry without sleeping, put an expiry.FakeClock in the options.
package servertest

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/tandemcache/tandem/server"
	"github.com/tandemcache/tandem/store"
)

// drainTime is how long the end of a test waits for clients to take their replies.
const drainTime = time.Second

// A Server serves one empty store on both protocols, with no password.
type Server struct {
	// Store lets the test prepare and inspect keys directly.
	Store *store.Store
	// RESPAddr and MemcacheAddr are each a host and port.
	RESPAddr, MemcacheAddr string
}

// Start returns a running server, which stops when the test ends. Its log goes
// to the test's.
func Start(t testing.TB, options store.Options) *Server {
	t.Helper()
	cache, err := store.Open(options)
	if err != nil {
		t.Fatal(err)
	}
	srv, err := server.New(cache, server.Config{
		RESP: server.TCP("127.0.0.1:0"), Memcache: server.TCP("127.0.0.1:0"),
		Threads: 1, Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	if err != nil {
		t.Fatal(errors.Join(err, cache.Close()))
	}
	served := make(chan error)
	go func() { served <- srv.Serve() }()
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), drainTime)
		defer cancel()
		_ = srv.Shutdown(ctx) // a client that was cut off is no fault of the test
		if err := errors.Join(<-served, cache.Close()); err != nil {
			t.Error(err)
		}
	})
	return &Server{Store: cache, RESPAddr: srv.RESPAddrs()[0].String(), MemcacheAddr: srv.MemcacheAddrs()[0].String()}
}
