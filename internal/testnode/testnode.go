// Package testnode runs a whole server inside a test, with a client on each port.
package testnode

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/tandemcache/tandem/internal/upstream"
	"github.com/tandemcache/tandem/server"
	"github.com/tandemcache/tandem/store"
)

// A Node is a server on free loopback ports. It stops when its test ends.
type Node struct {
	*server.Server
	RESPAddr, MemcacheAddr string

	t        *testing.T
	password string
}

// Start serves config, whose endpoints it chooses.
func Start(t *testing.T, config server.Config) *Node {
	t.Helper()
	cache, err := store.Open(store.Options{MaxMemory: 32 << 20})
	must(t, err)
	config.RESP, config.Memcache = server.TCP("127.0.0.1:0"), server.TCP("127.0.0.1:0")
	config.Threads, config.Logger = 2, slog.New(slog.DiscardHandler)
	srv, err := server.New(cache, config)
	must(t, err)
	served := make(chan error, 1)
	go func() { served <- srv.Serve() }()
	t.Cleanup(func() {
		must(t, srv.Shutdown(context.Background()))
		must(t, <-served)
		must(t, cache.Close())
	})
	return &Node{srv, srv.RESPAddrs()[0].String(), srv.MemcacheAddrs()[0].String(), t, config.Password}
}

// StartInFront starts a node that reads through to the memcached port at addr.
func StartInFront(t *testing.T, addr string) *Node {
	t.Helper()
	dir := t.TempDir()
	n := Start(t, server.Config{})
	n.Upstream().Configure(upstream.Options{Timeout: time.Minute, Dir: dir})
	must(t, n.Upstream().Attach([]string{addr}, ""))
	return n
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Do sends commands on a new RESP connection, and returns the last reply as
// text. Semicolons part the commands and spaces their words.
func (n *Node) Do(commands string) string {
	n.t.Helper()
	conn, err := redis.Dial("tcp", n.RESPAddr, redis.DialPassword(n.password))
	must(n.t, err)
	defer func() { _ = conn.Close() }()
	var reply any
	for command := range strings.SplitSeq(commands, ";") {
		words := strings.Fields(command)
		if reply, err = conn.Do(words[0], redis.Args{}.AddFlat(words[1:])...); err != nil {
			reply = err
		}
	}
	return text(reply)
}

func text(reply any) string {
	switch reply := reply.(type) {
	case []byte:
		return string(reply)
	case []any:
		var elements []string
		for _, element := range reply {
			elements = append(elements, text(element))
		}
		return fmt.Sprint(elements)
	}
	return fmt.Sprint(reply)
}

// Ask sends lines on a new memcached connection, and returns the replies.
// In both, semicolons stand for line ends.
func (n *Node) Ask(lines string) string {
	n.t.Helper()
	conn, err := net.Dial("tcp", n.MemcacheAddr)
	must(n.t, err)
	defer func() { _ = conn.Close() }()
	_, err = io.WriteString(conn, strings.ReplaceAll(lines+";quit;", ";", "\r\n"))
	must(n.t, err)
	var replies []string
	for in := bufio.NewScanner(conn); in.Scan(); {
		replies = append(replies, in.Text())
	}
	return strings.Join(replies, ";")
}

// Expect sends a request to the RESP port, or to the memcached port if it begins
// with a small letter, and checks the reply.
func (n *Node) Expect(request, want string) {
	n.t.Helper()
	send := n.Do
	if request[0] >= 'a' {
		send = n.Ask
	}
	if got := send(request); got != want {
		n.t.Errorf("%.200s: got %.200q, want %.200q", request, got, want)
	}
}
