package topology

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tandemcache/tandem/cluster/slot"
)

// history applies commands, and checks every state that results.
type history struct {
	*State
	t     testing.TB
	boots uint64
}

func newHistory(t testing.TB, primaries ...ID) *history {
	h := &history{State: &State{}, t: t}
	for _, id := range primaries {
		h.must(h.start(id, Start{Join: true}))
		h.finishMoves()
	}
	return h
}

func (h *history) start(id ID, start Start) Command {
	h.boots++
	start.Address, start.Weight = Address{Host: string(id), BusPort: 1}, max(start.Weight, 1)
	return Command{Op: OpStart, Node: id, Boot: h.boots, Start: start}
}

func (h *history) try(cmd Command) error {
	h.t.Helper()
	next, err := h.Apply(cmd)
	h.State = next
	var owned slot.Set
	machines := map[uint32]bool{}
	for _, n := range h.Select(func(*Node) bool { return true }) {
		if !owned.Intersect(n.Slots).Empty() || !n.IsPrimary() && !n.Slots.Empty() || machines[n.Machine] {
			h.t.Fatalf("after %+v, %s shares slots or a machine field, or owns slots as a replica", cmd, n.ID)
		}
		if p := h.Node(n.Primary); n.Primary != "" && (p == nil || !p.IsPrimary()) {
			h.t.Fatalf("after %+v, %s replicates %s, which is no primary", cmd, n.ID, n.Primary)
		}
		if n.Health == Down && !n.Slots.Empty() && len(h.Select((*Node).takesSlots)) > 0 {
			h.t.Fatalf("after %+v, %s is down and keeps its slots", cmd, n.ID)
		}
		owned, machines[n.Machine] = owned.Union(n.Slots), true
	}
	if owned != slot.Every() {
		h.t.Fatalf("after %+v, nobody owns %s", cmd, slot.Every().Minus(owned))
	}
	for _, m := range h.Moves {
		from, to := h.Node(m.From), h.Node(m.To)
		if from.Health != Up || to.Health != Up || !m.Handover && !m.Slots.Minus(from.Slots).Empty() {
			h.t.Fatalf("after %+v, move %d cannot be made", cmd, m.ID)
		}
	}
	return err
}

func (h *history) must(cmd Command) {
	h.t.Helper()
	if err := h.try(cmd); err != nil {
		h.t.Fatalf("%+v: %v", cmd, err)
	}
}

func (h *history) finishMoves() {
	for len(h.Moves) > 0 {
		h.must(Command{Op: OpCommit, Move: h.Moves[0].ID})
	}
}

func (h *history) sync(replica ID) Command {
	r := h.Node(replica)
	return Command{Op: OpSynced, Node: r.Primary, Copies: []Copy{{r.ID, r.Lineage}}}
}

func (h *history) wantSlots(want map[ID]int) {
	h.t.Helper()
	for id, slots := range want {
		if got := h.Node(id).Slots.Len(); got != slots {
			h.t.Errorf("%s owns %d slots, want %d", id, got, slots)
		}
	}
}

func TestSharesFollowWeight(t *testing.T) {
	h := newHistory(t, "a")
	h.must(h.start("b", Start{Join: true, Weight: 3}))
	h.finishMoves()
	h.wantSlots(map[ID]int{"a": 4096, "b": 12288})
	h.must(Command{Op: OpRemove, Node: "b"})
	h.finishMoves()
	if !h.Settled() || !h.Node("b").Removed {
		t.Errorf("b was not removed: %+v", h.Node("b"))
	}
	if h.try(Command{Op: OpRemove, Node: "a"}) == nil {
		t.Error("the last primary was removed")
	}
	if err := h.try(h.start("b", Start{})); err == nil || !strings.Contains(err.Error(), "--join") {
		t.Errorf("a removed node restarted: %v", err)
	}
}

func TestOnlyAReplicaInSyncKeepsItsData(t *testing.T) {
	for _, inSync := range []bool{true, false} {
		h := newHistory(t, "a")
		h.must(h.start("r", Start{Join: true, Replica: true}))
		if inSync {
			h.must(h.sync("r"))
		}
		before := h.Node("r").Lineage
		h.must(Command{Op: OpFail, Node: "a"})
		h.wantSlots(map[ID]int{"r": slot.Count})
		if kept := h.Node("r").Lineage == before; kept != inSync || h.Node("a").Primary != "r" {
			t.Errorf("in sync %v: kept data %v, and a replicates %q", inSync, kept, h.Node("a").Primary)
		}
	}
}

func TestRestart(t *testing.T) {
	h := newHistory(t, "a")
	h.must(h.start("r", Start{Join: true, Replica: true}))
	h.must(h.sync("r"))
	before := *h.Node("a")
	h.must(Command{Op: OpStop, Node: "a", Grace: time.Minute})
	h.must(h.start("a", Start{Kept: before.Lineage, KeptBy: before.Boot}))
	if a := h.Node("a"); !a.IsPrimary() || a.Lineage != before.Lineage || a.Machine == before.Machine {
		t.Errorf("a came back with its data as %+v", a)
	}
	h.must(h.start("a", Start{}))
	h.wantSlots(map[ID]int{"a": 0, "r": slot.Count})
}

func TestFlushVoidsARestingNode(t *testing.T) {
	h := newHistory(t, "a", "b")
	kept := h.Node("a").Lineage
	h.must(Command{Op: OpStop, Node: "a", Grace: time.Minute})
	h.must(Command{Op: OpFlush})
	h.must(h.start("a", Start{Kept: kept, KeptBy: h.Node("a").Boot}))
	if h.Node("a").Lineage == kept {
		t.Error("a may serve what was flushed in its absence")
	}
}

func TestReplicasSpreadOut(t *testing.T) {
	h := newHistory(t, "a", "b")
	h.must(h.start("r", Start{Join: true, Replica: true}))
	h.must(h.start("s", Start{Join: true, Replica: true}))
	if h.Node("r").Primary == h.Node("s").Primary {
		t.Error("both replicas back up one primary")
	}
}

func TestVoters(t *testing.T) {
	h := newHistory(t)
	voters := []ID{"0"}
	for i, want := range []int{1, 1, 3, 3, 5, 5} {
		h.must(h.start(ID(fmt.Sprint(i)), Start{Join: true}))
		if voters = h.Voters(voters, "0"); len(voters) != want {
			t.Fatalf("%d members have voters %v", i+1, voters)
		}
	}
	h.must(Command{Op: OpFail, Node: "1"})
	h.must(Command{Op: OpFail, Node: "2"})
	if got := h.Voters(voters, "0"); !slices.Equal(got, []ID{"0", "3", "4", "5", "1"}) {
		t.Errorf("after two failures the voters are %v", got)
	}
}

func TestEverySlotHasOneOwnerWhateverHappens(t *testing.T) {
	ops := []Op{OpStart, OpStart, OpStop, OpFail, OpRevive, OpSynced, OpCommit, OpCommit, OpAbort, OpRebalance, OpRemove, OpFailover, OpFlush}
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		h := newHistory(t, "0")
		for range 300 {
			cmd := Command{Op: ops[random.IntN(len(ops))], Node: ID(fmt.Sprint(random.IntN(6)))}
			switch n := h.Node(cmd.Node); {
			case cmd.Op == OpStart:
				cmd = h.start(cmd.Node, Start{Join: true, Replica: random.IntN(2) == 0, Weight: random.Uint64N(4)})
			case cmd.Op == OpSynced && n != nil:
				cmd = h.sync(n.ID)
			case len(h.Moves) > 0:
				cmd.Move = h.Moves[random.IntN(len(h.Moves))].ID
			}
			before := h.State
			if h.try(cmd) != nil && h.State != before {
				t.Fatalf("seed %d: %+v was refused, and changed the state", seed, cmd)
			}
		}
		var decoded State
		encoded, err := json.Marshal(h.State)
		if err != nil || json.Unmarshal(encoded, &decoded) != nil || !reflect.DeepEqual(&decoded, h.State) {
			t.Fatalf("seed %d: the state does not survive a snapshot: %v", seed, err)
		}
	}
}

// BenchmarkJoinAtAThousandNodes times the dearest command, which plans a rebalance.
func BenchmarkJoinAtAThousandNodes(b *testing.B) {
	h := &history{State: &State{}}
	for i := range 1000 {
		h.State, _ = h.Apply(h.start(ID(fmt.Sprintf("%040x", i)), Start{Join: true}))
		for len(h.Moves) > 0 {
			_ = h.commit(h.Moves[0].ID)
		}
	}
	join := h.start("new", Start{Join: true})
	for b.Loop() {
		if _, err := h.Apply(join); err != nil {
			b.Fatal(err)
		}
	}
	encoded, _ := json.Marshal(h.State)
	b.ReportMetric(float64(len(encoded)), "snapshot-bytes")
}
