package plan

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tandemcache/tandem/cluster/slot"
)

// carryOut applies transfers and returns how many slots moved.
func carryOut(t *testing.T, members []Member, transfers []Transfer) int {
	t.Helper()
	moved := 0
	for _, tr := range transfers {
		if tr.Slots.Empty() || !tr.Slots.Minus(members[tr.From].Slots).Empty() {
			t.Fatalf("member %d cannot give %q", tr.From, tr.Slots)
		}
		members[tr.From].Slots = members[tr.From].Slots.Minus(tr.Slots)
		members[tr.To].Slots = members[tr.To].Slots.Union(tr.Slots)
		moved += tr.Slots.Len()
	}
	return moved
}

// rebalance checks one plan for balance and for least movement.
func rebalance(t *testing.T, members []Member) {
	t.Helper()
	var weight float64
	for i := range members {
		weight += float64(members[i].Weight)
	}
	share := func(i int) float64 { return slot.Count * float64(members[i].Weight) / weight }
	// Any balanced plan takes what is above each ceiling, and fills up to each floor.
	var mustLeave, mustArrive int
	for i := range members {
		has := members[i].Slots.Len()
		mustLeave += max(0, has-int(math.Ceil(share(i))))
		mustArrive += max(0, int(share(i))-has)
	}
	if moved, least := carryOut(t, members, Balance(members)), max(mustLeave, mustArrive); moved != least {
		t.Fatalf("%d members: moved %d slots, where %d would do", len(members), moved, least)
	}
	for i := range members {
		if has := members[i].Slots.Len(); math.Abs(float64(has)-share(i)) >= 1 {
			t.Fatalf("%d members: member %d has %d slots for a share of %.2f", len(members), i, has, share(i))
		}
	}
}

func TestGrowToAThousandAndShrink(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	for name, weight := range map[string]func() uint64{
		"equal": func() uint64 { return 1 << 30 },
		"mixed": func() uint64 { return (1 + random.Uint64N(64)) << 34 },
	} {
		t.Run(name, func(t *testing.T) {
			members := []Member{{Weight: weight(), Slots: slot.Every()}}
			for len(members) < 1000 {
				members = append(members, Member{Weight: weight()})
				rebalance(t, members)
			}
			if again := Balance(members); len(again) != 0 {
				t.Fatalf("a balanced cluster got %d transfers", len(again))
			}
			for _, i := range random.Perm(len(members))[:100] {
				members[i].Weight = 0
				rebalance(t, members)
			}
		})
	}
}

func TestScatterMovesOnlyTheLostSlots(t *testing.T) {
	members := []Member{{Weight: 1, Slots: slot.Every()}, {Weight: 1}, {Weight: 1}}
	rebalance(t, members)
	lost := members[1].Slots.Len()
	members[1].Weight = 0
	members = append(members, Member{Weight: 8})
	if moved := carryOut(t, members, Scatter(members, 1)); moved != lost || members[3].Slots.Len() != lost {
		t.Errorf("moved %d of %d slots, %d to the member that lacks them", moved, lost, members[3].Slots.Len())
	}
}

func TestNobodyToTakeTheSlots(t *testing.T) {
	members := []Member{{Slots: slot.Every()}, {}}
	if len(Balance(members))+len(Scatter(members, 0)) != 0 {
		t.Error("slots were given to a member without weight")
	}
}
