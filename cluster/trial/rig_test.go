// Package trial puts clusters of real tandem processes through growth, crashes,
// pauses and partitions, under load from real clients. "make cluster-test" passes
// the flags below, and without them the tests are skipped. Times are printed, and
// never asserted.
package trial

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/tandemcache/tandem/cluster/operator"
	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/cluster/topology"
)

var (
	binary    = flag.String("tandem", "", "absolute path of the binary")
	keyCount  = flag.Int("keys", 1_000_000, "keys in the cluster")
	loadTime  = flag.Duration("load-time", 20*time.Second, "length of the run at full load")
	firstPort = flag.Int("port", 22000, "the first of 300 ports to use, which must not be ephemeral ones")
)

// giveUp bounds every wait. It is far above what an idle machine needs.
const giveUp = 90 * time.Second

// A rig is one test's cluster.
type rig struct {
	*testing.T
	nodes []*node
	// isolated gives each node a network namespace of its own.
	isolated bool
	flags    []string // of every node
}

// A node is a directory and ports, and the process that has them at present.
type node struct {
	rig            *rig
	id             topology.ID
	host, dir      string
	resp, memcache string
	command        []string
	namespace      []string // the words that run a command in it
	process        *exec.Cmd
	operator       *operator.Client
	client         *redis.Client // follows no redirect, and never retries
}

func newRig(t *testing.T) *rig {
	if *binary == "" {
		t.Skip("run by make cluster-test")
	}
	logging.Disable()
	return &rig{T: t}
}

// grow starts primaries and then replicas, each once the cluster has settled.
func (r *rig) grow(primaries, replicas int) *rig {
	for i := range primaries + replicas {
		if i < primaries {
			r.add().awaitReady()
		} else {
			r.add("--replica").awaitReady()
		}
	}
	r.await("the voters to be chosen", func() bool {
		s := r.status()
		return len(s.Voters) == len(s.State.Voters(s.Voters, s.Leader))
	})
	return r
}

// add starts a node that joins the cluster, or founds it.
func (r *rig) add(flags ...string) *node {
	n := &node{rig: r, host: "127.0.0.1", dir: r.TempDir()}
	if r.isolated {
		flags = append(flags, n.isolate(len(r.nodes)+1)...)
	}
	port := func(service int) string { return strconv.Itoa(*firstPort + 100*service + len(r.nodes)) }
	n.resp, n.memcache = net.JoinHostPort(n.host, port(0)), net.JoinHostPort(n.host, port(1))
	if len(r.nodes) > 0 {
		flags = append(flags, "--join", r.running()[0].resp)
	}
	n.command = slices.Concat(n.namespace, []string{
		*binary, "--cluster", "--cluster-secret", "the secret of a trial", "--dir", filepath.Join(n.dir, "data"), "--maxmemory", "1gb",
		"--port", port(0), "--memcache-port", port(1), "--cluster-port", port(2), "--http-port", "0",
	}, r.flags, flags)
	n.operator = operator.New(n.resp, io.Discard)
	n.client = redis.NewClient(&redis.Options{Addr: n.resp, MaxRetries: -1, DialerRetries: 1, ReadTimeout: giveUp, ContextTimeoutEnabled: true})
	r.nodes = append(r.nodes, n)
	r.Cleanup(n.dispose)
	n.start()
	r.await(n.resp+" to be admitted", func() bool {
		s, err := n.operator.Status(r.Context())
		n.id = s.Self
		return err == nil && s.Node(s.Self) != nil
	})
	return n
}

func (n *node) start() {
	log, err := os.OpenFile(filepath.Join(n.dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	n.rig.must(err)
	n.process = exec.Command(n.command[0], n.command[1:]...)
	n.process.Stderr = log
	n.rig.must(n.process.Start())
	n.rig.must(log.Close())
}

func (n *node) log() []byte {
	log, err := os.ReadFile(filepath.Join(n.dir, "log"))
	n.rig.must(err)
	return log
}

func (n *node) dispose() {
	if n.process != nil {
		n.kill()
	}
	n.operator.Close()
	_ = n.client.Close()
	log := n.log()
	for _, sign := range []string{"panic", "internal fault", "DATA RACE", "fatal error"} {
		if bytes.Contains(log, []byte(sign)) {
			n.rig.Errorf("%s logged a %s", n.resp, sign)
		}
	}
	if n.rig.Failed() {
		n.rig.Logf("log of %s:\n%s", n.resp, log[max(len(log)-4000, 0):])
	}
}

func (n *node) signal(s syscall.Signal) { n.rig.must(n.process.Process.Signal(s)) }

func (n *node) kill() {
	_ = n.process.Process.Kill()
	_ = n.process.Wait()
	n.process = nil
}

// terminate stops nodes together and cleanly.
func (r *rig) terminate(nodes ...*node) {
	for _, n := range nodes {
		n.signal(syscall.SIGTERM)
	}
	for _, n := range nodes {
		err := n.process.Wait()
		n.process = nil
		r.must(err)
	}
}

func (n *node) awaitReady() *node {
	n.rig.Helper()
	n.rig.await(n.resp+" to be ready", func() bool {
		ctx, cancel := context.WithTimeout(n.rig.Context(), time.Second)
		defer cancel()
		return n.operator.AwaitReady(ctx) == nil
	})
	return n
}

// operate runs "tandem cluster" against n, and logs what it prints.
func (n *node) operate(args ...string) {
	n.rig.Helper()
	output, err := exec.Command(*binary, slices.Concat([]string{"cluster"}, args, []string{"--server", n.resp})...).CombinedOutput()
	n.rig.Logf("tandem cluster %v:\n%s", args, output)
	n.rig.must(err)
}

func (n *node) status() (s topology.Status) {
	n.rig.Helper()
	n.rig.await("the status of "+n.resp, func() bool {
		var err error
		s, err = n.operator.Status(n.rig.Context())
		return err == nil
	})
	return s
}

func (r *rig) status() topology.Status { return r.running()[0].status() }

func (r *rig) running() []*node {
	return slices.DeleteFunc(slices.Clone(r.nodes), func(n *node) bool { return n.process == nil })
}

func (r *rig) others(but *node) []*node {
	return slices.DeleteFunc(r.running(), func(n *node) bool { return n == but })
}

func (r *rig) node(id topology.ID) *node {
	return r.nodes[slices.IndexFunc(r.nodes, func(n *node) bool { return n.id == id })]
}

// primary returns a primary that is, or is not, the Raft leader.
func (r *rig) primary(leads bool) *node {
	s := r.status()
	if leader := s.Node(s.Leader); leads && !leader.IsPrimary() {
		r.node(leader.ID).operate("failover", leader.RESP())
		r.node(leader.ID).awaitReady()
		return r.node(leader.ID)
	}
	return r.node(s.Select(func(n *topology.Node) bool { return n.IsPrimary() && (n.ID == s.Leader) == leads })[0].ID)
}

// keyOf returns a key of n's that the ledger does not use.
func (r *rig) keyOf(n *node, prefix string) string {
	slots := n.status().Node(n.id).Slots
	for i := 0; ; i++ {
		if key := fmt.Sprint(prefix, i); slots.Has(slot.Of([]byte(key))) {
			return key
		}
	}
}

// checkOwners requires that the nodes agree, and that every slot is served by one.
func (r *rig) checkOwners() {
	r.Helper()
	var s topology.Status
	r.await("the nodes to agree", func() bool {
		s = r.running()[0].awaitReady().status()
		return !slices.ContainsFunc(r.running(), func(n *node) bool {
			own := n.status()
			return own.Version != s.Version || !own.Leased
		})
	})
	var keys [slot.Count]string
	for i, left := 0, slot.Count; left > 0; i++ {
		if key := fmt.Sprint("owner?", i); keys[slot.Of([]byte(key))] == "" {
			keys[slot.Of([]byte(key))] = key
			left--
		}
	}
	var owners [slot.Count]int
	for _, n := range r.running() {
		pipe := n.client.Pipeline()
		for _, key := range keys {
			pipe.Exists(r.Context(), key)
		}
		replies, _ := pipe.Exec(r.Context()) // most are redirects
		for i, reply := range replies {
			if reply.Err() == nil {
				owners[i]++
			}
		}
	}
	if i := slices.IndexFunc(owners[:], func(count int) bool { return count != 1 }); i >= 0 {
		r.Errorf("slot %d is served by %d nodes", i, owners[i])
	}
}

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	for start := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > giveUp {
			r.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) timed(what string, since time.Time) {
	r.Helper()
	r.Logf("TIME %s: %.2f s", what, time.Since(since).Seconds())
}
