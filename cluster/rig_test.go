package cluster_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/redcon"

	"github.com/tandemcache/tandem/cluster"
	"github.com/tandemcache/tandem/cluster/bus"
	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/cluster/topology"
	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/persist"
	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/resp"
	"github.com/tandemcache/tandem/store/engine"
	"github.com/tandemcache/tandem/store/id"
)

// The lease is the binary's default, so the times that tests assert are users'.
const (
	lease = 2400 * time.Millisecond
	grace = 10 * time.Second
)

var sharedKey = sync.OnceValues(func() (*bus.Key, error) { return bus.DeriveKey("secret") })

// A rig is a whole cluster on a simulated network and clock.
type rig struct {
	*testing.T
	network
	nodes []*node
}

func simulate(t *testing.T, test func(*rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, listeners: map[string]*listener{}, cuts: map[[2]string]bool{}}
		defer func() {
			for _, n := range r.running() {
				n.kill()
			}
			time.Sleep(2 * lease) // for the dials that Raft left hanging
		}()
		test(r)
	})
}

// A node is one host and its directory, through all of its runs.
type node struct {
	*cluster.Node
	rig     *rig
	host    string
	config  cluster.Config
	options engine.Options
	heal    func()

	up     bool
	hub    *wire.Hub
	server *resp.Server
	keeper *persist.Keeper
}

func (r *rig) running() []*node {
	return slices.DeleteFunc(slices.Clone(r.nodes), func(n *node) bool { return !n.up })
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// prepare returns a node that will found the cluster, or else join it.
func (r *rig) prepare() *node {
	key, err := sharedKey()
	r.must(err)
	n := &node{rig: r, host: fmt.Sprint("n", len(r.nodes)+1), options: engine.Options{Limit: 32 << 20}, heal: func() {}}
	n.config = cluster.Config{
		Lease: lease, Grace: grace, Dir: r.TempDir(), Key: key,
		Connect: r.dialer(n.host), Address: topology.Address{Host: n.host, Port: 6380, BusPort: 16380},
	}
	if members := r.running(); len(members) > 0 {
		n.joinThrough(members[0])
	}
	r.nodes = append(r.nodes, n)
	return n
}

func (n *node) joinThrough(seed *node) {
	n.config.FindSeed = func(context.Context) (string, error) { return seed.config.Address.Bus(), nil }
}

// grow adds nodes, and waits until all is quiet.
func (r *rig) grow(primaries, replicas int) {
	r.Helper()
	for i := range primaries + replicas {
		n := r.prepare()
		n.config.Replica = i >= primaries
		r.must(n.start())
		r.settle()
	}
}

func (n *node) start() (err error) {
	n.heal()
	log := slog.New(slog.NewTextHandler(n.rig.Output(), nil)).With("host", n.host)
	store, err := engine.Open(n.options)
	n.rig.must(err)
	authority, err := auth.New(auth.Config{})
	n.rig.must(err)
	n.hub = wire.NewHub(store, log)
	n.server = resp.New(n.hub, authority)
	n.keeper, err = persist.Open(n.config.Dir, store, log)
	n.rig.must(err)
	n.rig.must(n.keeper.WarmUp())

	config := n.config
	config.Hub, config.Warm = n.hub, n.keeper.Status().WarmStart != id.ID{}
	config.Listeners = append(config.Listeners, n.rig.listen(n.host))
	if n.Node, err = cluster.Open(n.rig.Context(), config); err != nil {
		n.release()
		return err
	}
	n.server.JoinCluster(n.Node)
	n.up = true
	if err = n.Start(n.rig.Context()); err != nil {
		n.kill()
	}
	n.config.FindSeed = nil
	return err
}

func (n *node) release() {
	n.rig.must(n.keeper.Close())
	n.server.Close()
	n.hub.Engine.Close()
	n.up = false
}

// stop is SIGTERM.
func (n *node) stop() {
	n.Leave()
	n.rig.must(errors.Join(n.Close(), n.keeper.SaveForRestart()))
	n.release()
}

// kill is SIGKILL: nobody hears of the node again, and it saves no data.
func (n *node) kill() {
	n.isolate()
	n.rig.must(n.Close())
	n.release()
}

func (n *node) isolate() { n.heal = n.rig.cut(n.host, everyone) }

func (n *node) self() *topology.Node {
	if self := n.Gate().State().Node(n.ID()); self != nil {
		return self
	}
	return &topology.Node{}
}

// key returns a key that the node owns.
func (n *node) key(name string) string {
	for i, slots := 0, n.self().Slots; ; i++ {
		if key := fmt.Sprint(name, i); slots.Has(slot.Of([]byte(key))) {
			return key
		}
	}
}

func (r *rig) byID(id topology.ID) *node {
	return r.nodes[slices.IndexFunc(r.nodes, func(n *node) bool { return n.ID() == id })]
}

func (r *rig) leader() *node { return r.byID(r.running()[0].Status().Leader) }

func (r *rig) replicaOf(n *node) *node { return r.byID(n.Gate().State().Replicas(n.ID())[0].ID) }

// await asks often at first, so as to catch what lasts a few messages.
func (r *rig) await(what string, done func() bool) {
	r.Helper()
	for began := time.Now(); !done(); time.Sleep(max(latency, time.Since(began)/100)) {
		if time.Since(began) > 30*time.Second {
			for _, n := range r.running() {
				status, _ := json.Marshal(n.Status())
				r.Logf("%s: %s", n.host, status)
			}
			r.Fatalf("timed out waiting until %s", what)
		}
	}
}

// settle waits until the running nodes agree, own all slots, and have nothing left to do.
func (r *rig) settle() {
	r.Helper()
	r.await("the cluster has settled", func() bool {
		nodes, slots := r.running(), 0
		for _, n := range nodes {
			state, self := n.Gate().State(), n.self()
			status := n.Status()
			if !status.Leased || !state.Settled() || n.Gate().HasStrays() || state.Version != nodes[0].Gate().State().Version ||
				self.Health != topology.Up || self.Primary != "" && !self.InSync ||
				len(status.Voters) != len(state.Voters(status.Voters, status.Leader)) {
				return false
			}
			slots += self.Slots.Len()
		}
		return slots == slot.Count
	})
}

// A client is one RESP connection.
type client struct {
	rig  *rig
	loop *wire.Loop
	pipe *wire.Pipe
	in   []byte
}

func (n *node) dial() *client {
	loop := n.hub.NewLoop()
	return &client{rig: n.rig, loop: loop, pipe: loop.Dial(n.server, wire.Endpoints{Remote: netip.MustParseAddrPort("127.0.0.1:1")})}
}

func (c *client) send(line string) {
	words := strings.Fields(line)
	request := redcon.AppendArray(nil, len(words))
	for _, word := range words {
		request = redcon.AppendBulkString(request, word)
	}
	c.pipe.Send(request)
}

// reply waits for the next reply, and returns it with spaces for line ends.
func (c *client) reply() string {
	for {
		c.in = append(c.in, c.pipe.Receive()...)
		if size, reply := redcon.ReadNextRESP(c.in); size > 0 {
			c.in = c.in[size:]
			if reply.Type == redcon.Bulk && reply.Data != nil {
				return string(reply.Data)
			}
			return strings.TrimSpace(strings.ReplaceAll(string(reply.Raw), "\r\n", " "))
		}
		select {
		case <-c.loop.Posted:
		case <-time.After(time.Minute):
			return "no reply"
		}
	}
}

func (c *client) do(line string) string {
	c.send(line)
	return c.reply()
}

// expect takes a want that ends in "..." as a prefix.
func (c *client) expect(line, want string) {
	c.rig.Helper()
	prefix, partial := strings.CutSuffix(want, "...")
	if got := c.do(line); got != want && (!partial || !strings.HasPrefix(got, prefix)) {
		c.rig.Fatalf("%.100s: got %.200q, want %.200q", line, got, want)
	}
}

// A roamer follows MOVED among the nodes that ran when it was made.
type roamer struct {
	conns map[string]*client
	at    *client
}

func (r *rig) roam() *roamer {
	c := &roamer{conns: map[string]*client{}}
	for _, n := range r.running() {
		c.at = n.dial()
		c.conns[n.config.Address.RESP()] = c.at
	}
	return c
}

func (c *roamer) do(line string) (reply string) {
	const redirections = 3 // go-redis's default
	for range 1 + redirections {
		reply = c.at.do(line)
		words := strings.Fields(reply)
		if !strings.HasPrefix(reply, "-MOVED") || c.conns[words[2]] == nil {
			break
		}
		c.at = c.conns[words[2]]
	}
	return reply
}

const keyCount = 600

func (r *rig) fill() {
	r.Helper()
	c := r.roam()
	for i := range keyCount {
		if reply := c.do(fmt.Sprintf("SET key%d %0[1]*[1]d", i)); reply != "+OK" {
			r.Fatal(reply)
		}
	}
}

// survivors counts the keys of fill that can be read. Any other must be a miss.
func (r *rig) survivors() (found int) {
	r.Helper()
	c := r.roam()
	for i := range keyCount {
		if reply := c.do(fmt.Sprint("GET key", i)); reply == fmt.Sprintf("%0[1]*[1]d", i) {
			found++
		} else if reply != "$-1" {
			r.Fatalf("key%d: %.80s", i, reply)
		}
	}
	return found
}

func (r *rig) expectSurvivors(want int) {
	r.Helper()
	if found := r.survivors(); found != want {
		r.Fatalf("%d keys are left, want %d", found, want)
	}
}

// count has clients increment counters until stop. Each has its own, so it sees
// any write that is lost or repeated, and any error.
func (r *rig) count() (stop func()) {
	done := make(chan struct{})
	var clients sync.WaitGroup
	for i := range 8 {
		c, key := r.roam(), fmt.Sprint("counter", i)
		c.do("DEL " + key)
		clients.Go(func() {
			for n := 1; ; n++ {
				if reply := c.do("INCR " + key); reply != fmt.Sprint(":", n) {
					r.Errorf("increment %d of %s: %s", n, key, reply)
					return
				}
				select {
				case <-done:
					c.do("DEL " + key)
					return
				case <-time.After(latency):
				}
			}
		})
	}
	return func() {
		close(done)
		clients.Wait()
	}
}
