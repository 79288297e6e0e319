package topology

import (
	"cmp"
	"slices"
)

// Voters returns who should vote in Raft, given who does: five members of
// five or more, three of three or four, and otherwise one, since two voters
// survive no more than one does. It changes as few as it can.
func (s *State) Voters(current []ID, leader ID) []ID {
	members := s.Members()
	want := 1
	if len(members) >= 3 {
		want = 3
	}
	if len(members) >= 5 {
		want = 5
	}
	const unfit = 5
	rank := func(n *Node) int {
		votes := slices.Contains(current, n.ID)
		switch {
		case n.Health == Up && n.ID == leader:
			return 0
		case n.Health == Up && votes:
			return 1
		case n.Health == Up:
			return 2
		case n.Health == Resting && votes:
			return 3
		case votes:
			return 4
		}
		return unfit
	}
	members = slices.DeleteFunc(members, func(n *Node) bool { return rank(n) == unfit })
	if len(members) == 0 {
		return current
	}
	slices.SortStableFunc(members, func(a, b *Node) int { return cmp.Compare(rank(a), rank(b)) })
	for want > len(members) {
		want -= 2
	}
	voters := make([]ID, want)
	for i := range voters {
		voters[i] = members[i].ID
	}
	return voters
}
