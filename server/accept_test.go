package server_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/tandemcache/tandem/server"
)

func TestEveryNewcomerIsToldWhenDescriptorsRunOut(t *testing.T) {
	srv, err := server.New(openStore(t), server.Config{RESP: server.TCP(anyPort), Memcache: server.TCP(anyPort)})
	check(t, err)
	refusals := make(map[net.Conn]string)
	for range 40 { // they wait in the listeners' queues
		refusals[dial(t, srv.RESPAddrs()[0])] = "-ERR max number of clients reached\r\n"
		refusals[dial(t, srv.MemcacheAddrs()[0])] = "ERROR Too many open connections\r\n"
	}
	var limit syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	defer func() { check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()
	lowestFree, err := os.Open(os.DevNull)
	check(t, err)
	exhausted := syscall.Rlimit{Cur: uint64(lowestFree.Fd()), Max: limit.Max}
	check(t, errors.Join(lowestFree.Close(), syscall.Setrlimit(syscall.RLIMIT_NOFILE, &exhausted)))

	served := make(chan error)
	go func() { served <- srv.Serve() }()
	defer func() { check(t, errors.Join(srv.Shutdown(context.Background()), <-served)) }()
	for conn, want := range refusals {
		if got, err := io.ReadAll(conn); string(got) != want || err != nil {
			t.Fatalf("a newcomer got %q, %v", got, err)
		}
	}
	check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	if got := ask(t, dial(t, srv.RESPAddrs()[0]), "PING\r\n"); got != "+PONG\r\n" {
		t.Errorf("afterwards, PING gives %q", got)
	}
}

func TestStatsConnsShowsTheListener(t *testing.T) {
	addr := start(t, server.Config{}).MemcacheAddrs()[0]
	if got := ask(t, dial(t, addr), "stats conns\r\n"); !strings.HasSuffix(got, ":addr tcp:"+addr.String()+"\r\n") {
		t.Errorf("the first line is %q", got)
	}
}
