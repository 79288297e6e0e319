package memcache

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tandemcache/tandem/cluster/route"
	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/cluster/topology"
	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/transcript"
	"github.com/tandemcache/tandem/internal/wire"
)

// fakeCluster is a front and two peers on one store, so that a slot moves by
// changing its owner alone. A request that ran twice or out of order shows.
type fakeCluster struct {
	routes *Routes
	nodes  [3]fakePeer // the first is the front
}

type fakePeer struct {
	Cluster
	cluster *fakeCluster
	gate    *route.Gate
	desk    *Desk
	batch   *Batch
	fate    Fate
	largest int // of its answers
}

// assign gives each slot to the node that owner names, or with -1 to none.
func (c *fakeCluster) assign(owner func(slot.Slot) int) {
	state := &topology.State{Nodes: []topology.Node{{ID: "0"}, {ID: "1"}, {ID: "2"}}}
	c.routes = &Routes{Peers: []Peer{nil, &c.nodes[1], &c.nodes[2]}}
	for s := range slot.Slot(slot.Count) {
		if node := owner(s); node >= 0 {
			c.routes.Owners[s] = uint16(node)
			state.Nodes[node].Slots.Add(s)
		}
	}
	for i := range c.nodes {
		c.nodes[i].gate.Publish(route.View{State: state})
	}
}

func (p *fakePeer) Gate() *route.Gate { return p.gate }
func (p *fakePeer) Routes() *Routes   { return p.cluster.routes }

func (p *fakePeer) Send(b *Batch) {
	if p.fate == Unsent {
		p.fate = Answered
		b.Finish(Unsent, nil)
		return
	}
	p.batch = b
	p.desk.Serve(b.Requests, 0, p)
}

func (p *fakePeer) Answer(_ uint32, replies []byte, _ bool) {
	fate := p.fate
	if p.fate, p.largest = Answered, max(p.largest, len(replies)); fate == Lost {
		replies = nil
	}
	p.batch.Finish(fate, replies)
}

func dialCluster(t *testing.T, owner func(slot.Slot) int) (*client, *fakeCluster) {
	rig := transcript.NewRig(t)
	cluster, front := &fakeCluster{}, (*Frontend)(nil)
	for i := range slices.Backward(cluster.nodes[:]) {
		p := &cluster.nodes[i]
		p.cluster, p.gate = cluster, route.NewGate(topology.ID(fmt.Sprint(i)), rig.Engine.Timeline())
		p.gate.Extend(time.Now().Add(time.Hour))
		front = New(rig.Hub, newAuthority(t, auth.Config{}), Options{})
		front.Join(p)
		p.desk = front.NewDesk()
	}
	cluster.assign(owner)
	return &client{Rig: rig, Pipe: rig.Dial(front), t: t, front: front}, cluster
}

// askAndWait is ask for a request that has to sit out pauses.
func (c *client) askAndWait(request string) string {
	reply := c.ask(request)
	for c.Conn.Waiting() {
		<-c.Loop.Posted
		reply += string(c.Receive())
	}
	return reply
}

func everywhere(s slot.Slot) int { return int(s) % 3 }

func randomRequest(random *rand.Rand, dialect int) string {
	key := func() string { return fmt.Sprint("k", random.IntN(12)) }
	digit := fmt.Sprint(random.IntN(10))
	choices := []string{
		"get " + key() + " " + key() + " " + key() + "\r\n", "gat 50 " + key() + " " + key() + " \r\n", setRequest(key(), digit),
		"append " + key() + " 0 0 1 noreply\r\n" + digit + "\r\n", "add " + key() + " 7 90 1\r\n" + digit + "\r\n",
		"incr " + key() + " 3\r\n", "delete " + key() + "\r\n", "touch " + key() + " -1\r\n", "bogus\r\n", "version\r\n", "mn\r\n",
		"mg " + key() + " v f t k Oab N30 R40\r\n", "mg azE= b k v q\r\n", "ma " + key() + " N0 J5 D2 v\r\n", "md " + key() + " I T9\r\n",
		"ms " + key() + " 1 E77 F3 c\r\n" + digit + "\r\n", "ms " + key() + " 1 C77\r\n" + digit + "\r\n", "set " + key() + " 0 0 1\r\nxyz",
	}
	if dialect == 1 {
		choices = []string{
			packet(0x0d, 0, "", key(), ""), packet(0x00, 0, "", key(), ""), packet(0x11, 0, "\x00\x00\x00\x05\x00\x00\x00\x09", key(), digit),
			packet(0x0e, 0, "", key(), digit), packet(0x04, 0, "", key(), ""), packet(0x0a, 0, "", "", ""), packet(0x55, 0, "", "", "junk"),
			packet(0x05, 0, strings.Repeat("\x00\x00\x00\x02", 4)+"\x00\x00\x00\x00", key(), ""),
		}
	}
	return choices[random.IntN(len(choices))]
}

// withoutTokens blanks the CAS tokens of binary responses, which depend on the
// order of writes to different keys.
func withoutTokens(replies string) string {
	out := []byte(replies)
	for rest := out; len(rest) > 0 && rest[0] == magicResponse; rest = rest[headerSize+int(rest[11]):] {
		clear(rest[16:headerSize])
	}
	return string(out)
}

func TestForwardingChangesNoReply(t *testing.T) {
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		alone := dial(t, Options{})
		front, cluster := dialCluster(t, everywhere)
		for range 12 {
			var pipeline strings.Builder
			for range 1 + random.IntN(80) {
				pipeline.WriteString(randomRequest(random, int(seed%2)))
			}
			// The front learns of a move only after its first round has been refused.
			stale, shift := cluster.routes, slot.Slot(random.IntN(3))
			cluster.assign(func(s slot.Slot) int { return everywhere(s + shift) })
			fresh := cluster.routes
			cluster.routes, cluster.nodes[1].fate = stale, Fate(random.IntN(2))
			got := front.ask(pipeline.String())
			cluster.routes = fresh
			got += front.askAndWait("")
			if want := alone.ask(pipeline.String()); withoutTokens(got) != withoutTokens(want) {
				t.Fatalf("seed %d: %q\n got %q\nwant %q", seed, pipeline.String(), got, want)
			}
		}
		if held := front.Conn.Held(); held != 0 {
			t.Fatalf("an idle connection holds %d bytes", held)
		}
	}
}

func TestLostWriteIsNotRepeated(t *testing.T) {
	c, cluster := dialCluster(t, func(slot.Slot) int { return 1 })
	c.expect(setRequest("n", "1"), "STORED\r\n")
	cluster.nodes[1].fate = Lost
	lost := textLines[errOwnerLost] + crlf
	if got := c.askAndWait("get n n\r\nincr n 1\r\nget n\r\n"); got != lost+lost+"VALUE n 0 1\r\n2\r\nEND\r\n" {
		t.Errorf("got %q", got)
	}
}

func TestKeyWithoutOwnerEndsItsLine(t *testing.T) {
	c, _ := dialCluster(t, func(s slot.Slot) int {
		if s == slot.Of([]byte("orphan")) {
			return -1
		}
		return 1
	})
	c.expect(setRequest("k", "1"), "STORED\r\n")
	got := c.ask("get k orphan" + strings.Repeat(" k", 3000) + "\r\nmn\r\n")
	c.Clock.Advance(time.Duration(patience) * time.Millisecond)
	if got += c.askAndWait(""); got != "VALUE k 0 1\r\n1\r\n"+textLines[errClusterDown]+"\r\nMN\r\n" {
		t.Errorf("got %.200q", got)
	}
}

func TestLargeRepliesComeInRounds(t *testing.T) {
	c, cluster := dialCluster(t, everywhere)
	value := strings.Repeat("v", 100_000)
	var line, want strings.Builder
	for i := range 90 {
		key := fmt.Sprint("k", i%9)
		c.expect(setRequest(key, value), "STORED\r\n")
		line.WriteString(" " + key)
		fmt.Fprintf(&want, "VALUE %s 0 100000\r\n%s\r\n", key, value)
	}
	c.Window = 64 << 10
	c.Send([]byte("get" + line.String() + "\r\nquit\r\n"))
	var got []byte
	for !c.Closed() {
		if held := c.Conn.Held(); held > 4*roundAllowance {
			t.Fatalf("a slow reader holds %d bytes", held)
		}
		got = append(got, c.Receive()...)
	}
	if string(got) != want.String()+"END\r\n" || cluster.nodes[1].largest > roundAllowance+2*len(value) {
		t.Errorf("got %d bytes, in answers of up to %d", len(got), cluster.nodes[1].largest)
	}
}

func TestRulesApplyWhereTheRequestArrives(t *testing.T) {
	c, _ := dialCluster(t, func(slot.Slot) int { return 1 })
	c.expect("get k\r\n"+setRequest("auth", "app pw")+setRequest("app:1", "v")+"get app:1 k app:1\r\nget auth\r\n",
		"END\r\nSTORED\r\nSTORED\r\nVALUE app:1 0 1\r\nv\r\n"+strings.Repeat(textLines[errDenied]+crlf, 2))
	if total := c.Hub.Totals(wire.Memcache); total.Connected != 1 || total.Hits != 1 {
		t.Errorf("totals: %+v", total)
	}
}
