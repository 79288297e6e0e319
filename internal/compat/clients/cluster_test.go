package clients

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// startMember returns once a node has taken its place in a cluster.
func startMember(t *testing.T, flags ...string) node {
	t.Helper()
	n := startTandem(t, append(flags, "--cluster", "--cluster-secret", "a secret for clients", "--dir", t.TempDir(), "--cluster-port", portOf(freeAddress(t)))...)
	n.operate(t, "status", "--wait")
	return n
}

func (n node) operate(t *testing.T, args ...string) {
	t.Helper()
	args = slices.Concat([]string{"cluster"}, args, []string{"--server", n.resp, "--password", password, "--timeout", "1m"})
	if output, err := exec.Command(*binary, args...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", args, err, output)
	}
}

// whileSlotsMove runs a client that sets "running" in each lap and ends at "stop".
// Meanwhile two nodes join and are removed.
func whileSlotsMove(t *testing.T, client func(*testing.T, node)) {
	first := startMember(t)
	startMember(t, "--join", first.resp)
	// phpredis 5.3.7 crashes, with Redis too, when a primary without replicas sends it to a new node.
	for range 2 {
		startMember(t, "--join", first.resp, "--replica")
	}
	signals := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{first.resp}, Password: password})
	defer func() { _ = signals.Close() }()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		t.Run("client", func(t *testing.T) { client(t, first) })
	}()
	defer func() {
		if err := signals.Set(t.Context(), "stop", 1, 0).Err(); err != nil {
			t.Error(err)
		}
		<-ended
	}()
	awaitLap := func() {
		for signals.Del(t.Context(), "running").Val() == 0 {
			select {
			case <-ended:
				t.Fatal("the client ended early")
			case <-time.After(10 * time.Millisecond):
			}
		}
	}
	for range 2 {
		awaitLap()
		visitor := startMember(t, "--join", first.resp)
		awaitLap()
		first.operate(t, "remove", visitor.resp)
		awaitLap()
	}
}

func TestClusterClients(t *testing.T) {
	for _, file := range []string{"python/cluster.py", "php/cluster.php", "node/cluster.js"} {
		t.Run(filepath.Dir(file), func(t *testing.T) {
			whileSlotsMove(t, func(t *testing.T, n node) { t.Log(strings.TrimSpace(runProgram(t, n.env(), file))) })
		})
	}
}

func TestClusterWithRedisCLI(t *testing.T) {
	if _, err := exec.LookPath("redis-cli"); err != nil {
		t.Skip("redis-cli is not on PATH")
	}
	whileSlotsMove(t, func(t *testing.T, n node) {
		cli := func(args ...string) string {
			output, _ := exec.Command("redis-cli", append([]string{"--no-auth-warning", "-a", password, "-p", portOf(n.resp)}, args...)...).CombinedOutput()
			return strings.TrimSpace(string(output))
		}
		for lap := ""; cli("-c", "EXISTS", "stop") != "1"; lap += "x" {
			if got := cli("-c", "SET", "k"+lap, lap) + cli("-c", "GET", "k"+lap); got != "OK"+lap {
				t.Fatalf("SET and GET: %q", got)
			}
			// The check asks the nodes one after another, so a move can end in the middle of it.
			if got := cli("--cluster", "check", n.resp); !strings.Contains(got, "slots coverage") {
				t.Fatal(got)
			}
			cli("-c", "SET", "running", "1")
		}
		if got := cli("--cluster", "check", n.resp); !strings.Contains(got, "All nodes agree") || !strings.Contains(got, "All 16384 slots covered") {
			t.Error(got)
		}
	})
}
