// Package plan decides which slots move where. It is a pure function of its
// input, so every node that runs it reaches the same plan.
package plan

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/tandemcache/tandem/cluster/slot"
)

// A Member owns slots, and should own a share in proportion to its weight.
// Weight 0 asks for all its slots to be taken away.
type Member struct {
	Weight uint64
	Slots  slot.Set
}

// A Transfer moves slots between two members, named by their index.
type Transfer struct {
	From, To int
	Slots    slot.Set
}

// Balance returns transfers after which every member is less than one slot
// from its exact share. No such plan moves fewer slots. It returns nothing if
// no member has any weight.
func Balance(members []Member) []Transfer {
	surplus := surpluses(members)
	var transfers []Transfer
	to := 0
	for from := range surplus {
		if surplus[from] <= 0 {
			continue
		}
		// Giving from one end keeps ranges few and CLUSTER SLOTS short.
		owned := slices.Collect(members[from].Slots.All())
		spare := owned[len(owned)-surplus[from]:]
		for len(spare) > 0 {
			for surplus[to] >= 0 {
				to++
			}
			transfer := Transfer{From: from, To: to}
			n := min(len(spare), -surplus[to])
			for _, s := range spare[:n] {
				transfer.Slots.Add(s)
			}
			spare = spare[n:]
			surplus[to] += n
			transfers = append(transfers, transfer)
		}
	}
	return transfers
}

// Scatter hands out the slots of members[from], which has weight 0, so as to
// bring the others closest to their shares. No other slot moves.
func Scatter(members []Member, from int) []Transfer {
	// Each member is weighted by what it lacks, and starts with nothing.
	needs := make([]Member, len(members))
	for i, surplus := range surpluses(members) {
		needs[i].Weight = uint64(max(0, -surplus))
	}
	needs[from].Slots = members[from].Slots
	return Balance(needs)
}

// surpluses returns how many slots each member has beyond its quota.
func surpluses(members []Member) []int {
	var weight, slots uint64
	surplus := make([]int, len(members))
	for i := range members {
		surplus[i] = members[i].Slots.Len()
		weight += members[i].Weight
		slots += uint64(surplus[i])
	}
	if weight == 0 {
		return nil
	}

	type claim struct {
		member    int
		saves     int // 1 if rounding up lets the member keep a slot
		remainder uint64
	}
	var claims []claim
	left := slots
	for i := range members {
		hi, lo := bits.Mul64(slots, members[i].Weight)
		quota, remainder := bits.Div64(hi, lo, weight)
		surplus[i] -= int(quota)
		left -= quota
		if remainder > 0 {
			claims = append(claims, claim{i, min(1, max(0, surplus[i])), remainder})
		}
	}
	slices.SortStableFunc(claims, func(a, b claim) int {
		return cmp.Or(cmp.Compare(b.saves, a.saves), cmp.Compare(b.remainder, a.remainder))
	})
	for _, c := range claims[:left] {
		surplus[c.member]--
	}
	return surplus
}
