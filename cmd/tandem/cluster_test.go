package main

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tandemcache/tandem/server/servertest"
	"github.com/tandemcache/tandem/store"
)

func TestClusterFlagsSayWhatIsWrong(t *testing.T) {
	standalone, member := servertest.Start(t, store.Options{}), t.TempDir()
	if err := os.Mkdir(filepath.Join(member, "cluster"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(member, "cluster", "node.json"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	node := "--cluster --cluster-secret s --dir " + t.TempDir() + " --cluster-port " + unusedPort(t) + " "
	for line, want := range map[string]string{
		"--cluster":                                "needs --cluster-secret",
		"--cluster --cluster-secret s":             "needs --dir",
		"--replica":                                "--replica needs --join",
		"--dir " + member:                          "belongs to a node of a cluster",
		node + "--replica":                         "--replica needs --join",
		node + "--join host":                       "expected HOST:PORT",
		node + "--cluster-lease 1ms":               "--cluster-lease",
		node + "--cluster-announce-host a:1":       "with no port",
		node + "--cluster-announce-host 0.0.0.0":   "nobody can connect",
		node + "--join " + standalone.RESPAddr:     "cluster support disabled",
		node + "--join " + standalone.MemcacheAddr: "is not the RESP port",
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		var out strings.Builder
		args := strings.Fields(line + " --maxmemory 8mb --http-port 0 --memcache-port 0 --port " + unusedPort(t))
		if status := run(ctx, args, console{&out, &out}); status == 0 || !strings.Contains(out.String(), want) {
			t.Errorf("%s: status %d, and %q lacks %q", line, status, out.String(), want)
		}
		cancel()
	}
}

func TestANodeAnnouncesAnAddressThatOthersCanReach(t *testing.T) {
	bound := []net.Addr{&net.UnixAddr{}, &net.TCPAddr{IP: net.IPv6loopback}, &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)}}
	for count, want := range map[int]string{2: "::1", 3: "192.0.2.1"} {
		if host, err := ownHost(bound[:count], ""); host != want || err != nil {
			t.Errorf("bound to %v, it announces %q: %v", bound[:count], host, err)
		}
	}
}
