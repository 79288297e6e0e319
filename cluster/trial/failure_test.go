package trial

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/cluster/topology"
)

// awaitWrite returns the first of nodes to take a write of key, and a time before it did.
func (r *rig) awaitWrite(nodes []*node, key, value string) (taker *node, asked time.Time) {
	r.Helper()
	r.await("a write of "+key, func() bool {
		return slices.ContainsFunc(nodes, func(n *node) bool {
			taker, asked = n, time.Now()
			return n.client.Set(r.Context(), key, value, 0).Err() == nil
		})
	})
	return taker, asked
}

// awaitDown returns every slot that witness saw as the victim's before it was failed.
func (r *rig) awaitDown(witness, victim *node) (had slot.Set) {
	r.Helper()
	r.await(victim.resp+" to be failed", func() bool {
		n := witness.status().Node(victim.id)
		if n != nil {
			had = had.Union(n.Slots)
		}
		return n == nil || n.Health == topology.Down
	})
	return had
}

func TestKillPrimary(t *testing.T) {
	for _, leads := range []bool{false, true} {
		t.Run(fmt.Sprint("leader=", leads), func(t *testing.T) {
			r := newRig(t).grow(3, 3)
			l := r.fill(*keyCount / 4)
			victim := r.primary(leads)
			slots, key, safe := r.status().Node(victim.id).Slots, r.keyOf(victim, "probe"), r.keyOf(victim, "safe")
			stop := l.through(r.others(victim)...).load()
			time.Sleep(time.Second)
			conn := victim.client.Conn()
			r.must(conn.Set(t.Context(), safe, "copied", 0).Err())
			if copies, err := conn.Wait(t.Context(), 1, giveUp).Result(); copies != 1 {
				t.Fatalf("WAIT: %d, %v", copies, err)
			}
			start := time.Now()
			victim.kill()
			heir, _ := r.awaitWrite(r.running(), key, "after")
			r.timed("from kill -9 to the next write, under load", start)
			if value, err := heir.client.Get(t.Context(), safe).Result(); value != "copied" {
				t.Errorf("a write that WAIT had confirmed: %q, %v", value, err)
			}
			time.Sleep(time.Second)
			stop().requireWithin(r, "failover", slot.Set{}, slots)
			l.through(r.running()...).audit().requireWithin(r, "audit", slot.Set{}, slots)

			victim.start()
			if n := victim.awaitReady().status().Node(victim.id); n.Primary != heir.id {
				t.Errorf("the old primary came back as the replica of %q", n.Primary)
			}
			r.checkOwners()
			l.through(victim).audit().requireClean(r, "audit through the node that came back")
		})
	}
}

// A crash that the supervisor mends within the lease must not wipe the replica.
func TestPrimaryComesBackEmpty(t *testing.T) {
	r := newRig(t).grow(2, 2)
	l := r.fill(*keyCount / 10)
	victim := r.primary(false)
	r.await("the replica to have everything", func() bool {
		heir := r.node(r.status().Replicas(victim.id)[0].ID)
		return heir.client.DBSize(t.Context()).Val() == victim.client.DBSize(t.Context()).Val()
	})
	victim.kill()
	victim.start()
	victim.awaitReady()
	r.checkOwners()
	l.through(r.running()...).audit().requireClean(r, "audit")
}

func TestKillInMidMove(t *testing.T) {
	for _, role := range []string{"source", "target", "leader"} {
		t.Run(role, func(t *testing.T) {
			// The leader is made a replica, so that its death alone loses nothing.
			r := newRig(t).grow(1, 1)
			r.nodes[0].operate("failover", r.nodes[0].resp)
			r.grow(2, 0)
			l := r.fill(*keyCount)
			stop := l.through(r.nodes[1], r.nodes[2]).load()
			target, witness := r.add(), r.nodes[1]
			var s topology.Status
			r.await("a move", func() bool { s = witness.status(); return len(s.Moves) > 0 })
			time.Sleep(30 * time.Millisecond)
			victim := map[string]*node{"source": r.nodes[3], "target": target, "leader": r.node(s.Leader)}[role]
			s = witness.status()
			victim.kill()
			if t.Logf("killed the %s with %d moves under way", role, len(s.Moves)); len(s.Moves) == 0 {
				t.Error("the moves had ended: use more keys")
			}
			had := r.awaitDown(r.running()[0], victim)
			r.checkOwners()
			stop().requireWithin(r, "the move", had, slot.Set{})
			l.through(r.running()...).audit().requireWithin(r, "audit", had, slot.Set{})

			stop = l.load()
			victim.start()
			victim.awaitReady()
			r.checkOwners()
			stop().requireClean(r, "its return")
			l.through(r.running()...).audit().requireClean(r, "audit after its return")
		})
	}
}

func TestPausePastTheLease(t *testing.T) {
	for _, leads := range []bool{false, true} {
		t.Run(fmt.Sprint("leader=", leads), func(t *testing.T) {
			r := newRig(t).grow(3, 3)
			l := r.fill(*keyCount / 10)
			victim := r.primary(leads)
			slots, key := r.status().Node(victim.id).Slots, r.keyOf(victim, "probe")
			r.must(victim.client.Set(t.Context(), key, "old", 0).Err())
			resp, memcache := r.converse(victim.resp), r.converse(victim.memcache)
			resp.expect("PING", "+PONG")
			memcache.expect("mn", "MN")
			stop := l.through(r.others(victim)...).load()
			time.Sleep(500 * time.Millisecond)

			start := time.Now()
			victim.signal(syscall.SIGSTOP)
			heir, _ := r.awaitWrite(r.others(victim), key, "new")
			r.timed("from SIGSTOP to the next write, under load", start)
			// These are the first things that it sees on waking.
			resp.send("GET " + key + "\r\nSET " + key + " usurped")
			memcache.send("mg " + key + " v")
			victim.signal(syscall.SIGCONT)
			resp.expect("", "-")
			resp.expect("", "-")
			memcache.expect("", "VA 3")
			memcache.expect("", "new")
			if value := heir.client.Get(t.Context(), key).Val(); value != "new" {
				t.Errorf("the key holds %q", value)
			}
			victim.awaitReady()
			stop().requireWithin(r, "the pause", slot.Set{}, slots)
			r.checkOwners()
			l.through(r.running()...).audit().requireWithin(r, "audit", slot.Set{}, slots)
		})
	}
}

func TestRestartKeepsEverything(t *testing.T) {
	r := newRig(t).grow(3, 1)
	l := r.fill(*keyCount)
	s := r.status()
	backed := s.Node(r.nodes[3].id).Primary
	bare := s.Select(func(n *topology.Node) bool { return n.IsPrimary() && n.ID != backed })
	for i, n := range []*node{r.node(bare[0].ID), r.node(bare[1].ID), r.node(backed)} {
		what := []string{"a primary without a replica", "another", "a primary with a replica"}[i]
		stop := l.through(r.others(n)...).load()
		time.Sleep(500 * time.Millisecond)
		start := time.Now()
		r.terminate(n)
		n.start()
		n.awaitReady()
		r.timed("restart of "+what+", under load", start)
		// A RESP client that is connected to the node must notice. Other nodes' memcached clients need not.
		found := stop()
		if found.requireWithin(r, what, slot.Set{}, slot.Set{}); len(found.memcacheErrors) > 0 {
			t.Error("errors reached memcached clients")
		}
		r.checkOwners()
	}
	start := time.Now()
	r.terminate(r.nodes...)
	for _, n := range r.nodes {
		n.start()
	}
	r.checkOwners()
	r.timed("restart of all", start)
	l.through(r.nodes...).audit().requireClean(r, "audit")
}

// A conversation is an exchange of lines on a connection of its own.
type conversation struct {
	*rig
	conn  net.Conn
	lines *bufio.Reader
}

func (r *rig) converse(address string) conversation {
	conn, err := net.Dial("tcp", address)
	r.must(err)
	r.must(conn.SetDeadline(time.Now().Add(giveUp)))
	context.AfterFunc(r.Context(), func() { _ = conn.Close() })
	return conversation{r, conn, bufio.NewReader(conn)}
}

func (c conversation) send(request string) {
	_, err := c.conn.Write([]byte(request + "\r\n"))
	c.must(err)
}

// expect sends request, unless it is empty, and checks how the next line starts.
func (c conversation) expect(request, start string) {
	c.Helper()
	if request != "" {
		c.send(request)
	}
	if line, err := c.lines.ReadString('\n'); !strings.HasPrefix(line, start) {
		c.Fatalf("%q: got %q (%v), want %q", request, line, err, start)
	}
}
