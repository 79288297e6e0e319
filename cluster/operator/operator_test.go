package operator

import (
	"encoding/json"
	"net"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/redcon"

	"github.com/tandemcache/tandem/cluster/topology"
)

// fakeNode applies commands to a state, and ends one move after each look at it.
type fakeNode struct {
	mu     sync.Mutex
	state  *topology.State
	ending topology.Op
}

func (f *fakeNode) apply(cmd topology.Command) (err error) {
	f.state, err = f.state.Apply(cmd)
	return err
}

func (f *fakeNode) serve(conn redcon.Conn, request redcon.Command) {
	f.mu.Lock()
	defer f.mu.Unlock()
	words := append(request.Args, nil, nil)
	switch op := topology.Op(strings.ToLower(string(words[1]))); op {
	case "":
		conn.WriteInt(42)
	case "status":
		text, _ := json.Marshal(topology.Status{State: f.state, Leader: "aaaa1", Voters: []topology.ID{"aaaa1"}, Leased: true})
		conn.WriteBulk(text)
		if len(f.state.Moves) > 0 {
			_ = f.apply(topology.Command{Op: f.ending, Move: f.state.Moves[0].ID})
		}
	default:
		if err := f.apply(topology.Command{Op: op, Node: topology.ID(words[2])}); err != nil {
			conn.WriteError("ERR " + err.Error())
		} else {
			conn.WriteString("OK")
		}
	}
}

func TestOperatingACluster(t *testing.T) {
	f := &fakeNode{state: &topology.State{}, ending: topology.OpCommit}
	var addresses []string // each followed by its name in the expected output
	for i, id := range []topology.ID{"aaaa1", "aaaa2", "cccc3"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		port := listener.Addr().(*net.TCPAddr).Port
		start := topology.Start{Host: "127.0.0.1", Port: port, BusPort: port, Weight: 1 << 30, Join: true, Replica: i == 2}
		if err := f.apply(topology.Command{Op: topology.OpStart, Node: id, Boot: 1, Start: start}); err != nil {
			t.Fatal(err)
		}
		addresses = append(addresses, listener.Addr().String(), string(rune('A'+i)))
		go func() { _ = redcon.Serve(listener, f.serve, nil, nil) }()
		t.Cleanup(func() { _ = listener.Close() })
	}
	var out strings.Builder
	c, ctx := New(addresses[0], &out), t.Context()
	defer c.Close()
	expect := func(err error, wants ...string) {
		t.Helper()
		if err != nil {
			out.WriteString("error: " + err.Error())
		}
		got := regexp.MustCompile(` +`).ReplaceAllString(strings.NewReplacer(addresses...).Replace(out.String()), " ")
		for _, want := range wants {
			if !strings.Contains(got, want) {
				t.Errorf("%q is not in:\n%s", want, got)
			}
		}
		out.Reset()
	}
	arrange := func(ending topology.Op) {
		f.mu.Lock()
		defer f.mu.Unlock()
		replica := f.state.Node("cccc3")
		f.ending = ending
		_ = f.apply(topology.Command{Op: topology.OpSynced, Node: "aaaa1", Copies: []topology.Copy{{Replica: replica.ID, Lineage: replica.Lineage}}})
	}

	expect(c.Show(ctx), "aaaa1 A - primary up 16384 42 1.00G leader\ncccc3 C - replica of A, not in sync up - 42", "Moving 8192 slots from A to B.")
	expect(c.Rebalance(ctx), "balanced: 0 slots moved")
	expect(c.Remove(ctx, "aaaa"), `error: "aaaa" fits 2 members`)
	expect(c.Remove(ctx, "ccc"), `error: no member is "ccc"`)
	expect(c.Failover(ctx, "cccc"), "error: ERR no replica is up and in sync")
	arrange(topology.OpAbort)
	expect(c.Failover(ctx, "cccc"), "abandoned the primary's role from A to C", "error: the handover was abandoned")
	arrange(topology.OpCommit)
	expect(c.AwaitReady(ctx))
	expect(c.Failover(ctx, addresses[0]), "C is now the primary, and A its replica.")
	expect(c.Remove(ctx, "aaaa2"), "moving 8192 slots from B to C", "(8192 done, 0 to go)", "B has been removed")
	expect(c.Remove(ctx, "cccc3"), "error: ERR no other primary")
}
