// Package pair runs a Tandem beside a peer, on Unix sockets, for the
// differential tests.
package pair

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/server"
	"github.com/tandemcache/tandem/store"
)

// Start returns the sockets of a new Tandem and a new peer, which stop with the
// test. The peer's command line must end where the socket's path is to follow.
func Start(t *testing.T, protocol wire.Protocol, program string, args ...string) (ours, theirs string) {
	t.Helper()
	dir, err := os.MkdirTemp("", "diff") // t.TempDir can be too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	ours, theirs = filepath.Join(dir, "tandem"), filepath.Join(dir, "peer")

	peer := exec.CommandContext(t.Context(), program, append(args, theirs)...)
	peer.Dir = dir
	if err := peer.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = peer.Wait() })

	cache, err := store.Open(store.Options{MaxMemory: 1 << 30})
	if err != nil {
		t.Fatal(err)
	}
	var endpoints [wire.Protocols][]server.Endpoint
	endpoints[protocol] = []server.Endpoint{{Path: ours}}
	srv, err := server.New(cache, server.Config{Memcache: endpoints[wire.Memcache], RESP: endpoints[wire.RESP]})
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = srv.Serve() }()
	t.Cleanup(func() {
		if err := errors.Join(srv.Shutdown(context.Background()), cache.Engine().Check(), cache.Close()); err != nil {
			t.Error(err)
		}
	})
	return ours, theirs
}

// Dial connects for the rest of the test, once the server is listening.
func Dial(t *testing.T, socket string) net.Conn {
	t.Helper()
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("unix", socket)
		if err == nil {
			t.Cleanup(func() { _ = conn.Close() })
			return conn
		}
		if time.Since(start) > 20*time.Second {
			t.Fatal(err)
		}
	}
}
