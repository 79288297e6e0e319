package server_test

import (
	"io"
	"net"
	"strings"
	"testing"

	"github.com/tandemcache/tandem/server"
)

// The reply is too large for the client's socket, and fits the server's.
func TestInputAfterQuitCostsNoReply(t *testing.T) {
	srv := start(t, server.Config{})
	value := strings.Repeat("v", 400_000)
	ask(t, dial(t, srv.MemcacheAddrs()[0]), "set k 0 0 400000\r\n"+value+"\r\n")
	for _, c := range []struct {
		addr          net.Addr
		request, want string
	}{
		{srv.MemcacheAddrs()[0], "get k\r\nquit\r\n", "VALUE k 0 400000\r\n" + value + "\r\nEND\r\n"},
		{srv.RESPAddrs()[0], "GET k\r\nQUIT\r\n", "$400000\r\n" + value + "\r\n+OK\r\n"},
		{srv.RESPAddrs()[0], "GET k\r\n*1\r\n?", "$400000\r\n" + value + "\r\n-ERR Protocol error: expected '$', got '?'\r\n"},
	} {
		conn := dial(t, c.addr)
		_, _ = io.WriteString(conn, c.request+strings.Repeat("more\r\n", 2<<20)) // the rest may be refused
		if got, err := io.ReadAll(conn); string(got) != c.want {
			t.Errorf("%q: got %d bytes of %d, and %v", c.request, len(got), len(c.want), err)
		}
	}
}
