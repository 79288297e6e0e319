package topology

import (
	"slices"

	"github.com/tandemcache/tandem/cluster/plan"
	"github.com/tandemcache/tandem/cluster/slot"
)

// settle draws the consequences of a command, in the same version, so that no
// state leaves a slot with a dead node while a live one could take it.
func (s *State) settle() {
	for _, dead := range s.Select(func(n *Node) bool { return n.Health == Down && !n.Slots.Empty() }) {
		if heir := s.heir(dead); heir != nil {
			s.promote(heir)
		} else {
			s.scatter(dead)
		}
	}
	s.dropLeavers()
	s.rehomeReplicas()
	s.planMoves()
}

// heir returns the best replica to succeed n, or nil.
func (s *State) heir(n *Node) *Node {
	var best *Node
	for _, r := range s.Replicas(n.ID) {
		if r.Health == Up && (best == nil || r.InSync && !best.InSync) {
			best = r
		}
	}
	return best
}

// promote swaps the roles of a replica and its primary.
func (s *State) promote(heir *Node) {
	old := s.Node(heir.Primary)
	if !heir.InSync {
		s.void(heir)
	}
	s.abortMoves(old)
	s.transfer(old, heir, old.Slots)
	for _, r := range append(s.Replicas(old.ID), old) {
		r.Primary, r.InSync = heir.ID, false
	}
	heir.Primary = ""
}

// scatter gives a dead node's slots, empty, to the survivors.
func (s *State) scatter(dead *Node) {
	nodes := append(s.Select((*Node).takesSlots), dead)
	if len(nodes) == 1 {
		// Only nodes on their way out are left, and now they are needed.
		for _, n := range s.Select(func(n *Node) bool { return n.IsPrimary() && n.Health == Up }) {
			n.Leaving = false
		}
		nodes = append(s.Select((*Node).takesSlots), dead)
	}
	for _, t := range plan.Scatter(weigh(nodes), len(nodes)-1) {
		s.transfer(dead, nodes[t.To], t.Slots)
	}
}

func (s *State) dropLeavers() {
	for _, n := range s.Select(func(n *Node) bool { return n.Leaving && n.Slots.Empty() }) {
		s.void(n)
		n.Leaving, n.Removed, n.Primary = false, true, ""
	}
	s.Nodes = slices.DeleteFunc(s.Nodes, func(n Node) bool { return n.Removed && n.Health != Up })
}

// rehomeReplicas finds another primary for replicas that have lost theirs.
func (s *State) rehomeReplicas() {
	for _, r := range s.Select(func(n *Node) bool { return n.Primary != "" }) {
		if p := s.Node(r.Primary); p != nil && !p.Removed && (p.Health != Down || !p.Slots.Empty()) {
			continue
		}
		s.void(r)
		if p := s.leastReplicated(); p != nil {
			r.Primary = p.ID
		} else {
			r.Primary, s.Balancing = "", true
		}
	}
}

// leastReplicated returns the primary with the fewest live replicas, or nil.
func (s *State) leastReplicated() *Node {
	replicas := map[ID]int{}
	for _, r := range s.Select(func(n *Node) bool { return n.Health != Down }) {
		replicas[r.Primary]++
	}
	var best *Node
	for _, p := range s.Select((*Node).takesSlots) {
		if best == nil || replicas[p.ID] < replicas[best.ID] {
			best = p
		}
	}
	return best
}

// planMoves starts the next round of moves. It waits for resting primaries,
// whose share would otherwise be moved twice.
func (s *State) planMoves() {
	nodes := s.Select(func(n *Node) bool { return n.IsPrimary() && n.Health != Down })
	resting := slices.ContainsFunc(nodes, func(n *Node) bool { return n.Health == Resting })
	if !s.Balancing || len(s.Moves) > 0 || resting {
		return
	}
	for _, t := range plan.Balance(weigh(nodes)) {
		s.addMove(Move{From: nodes[t.From].ID, To: nodes[t.To].ID, Slots: t.Slots})
	}
	s.Balancing = len(s.Moves) > 0
}

func weigh(nodes []*Node) []plan.Member {
	members := make([]plan.Member, len(nodes))
	for i, n := range nodes {
		members[i].Slots = n.Slots
		if n.takesSlots() {
			members[i].Weight = n.Weight
		}
	}
	return members
}

func (s *State) transfer(from, to *Node, slots slot.Set) {
	from.Slots, to.Slots = from.Slots.Minus(slots), to.Slots.Union(slots)
	to.Epoch = s.Version
}

// void declares n's data worthless, and with it any move that rests on it.
func (s *State) void(n *Node) {
	n.Lineage, n.InSync = s.Version, false
	s.abortMoves(n)
}

func (s *State) addMove(m Move) {
	s.LastMove++
	m.ID = s.LastMove
	s.Moves = append(s.Moves, m)
}

func (s *State) abortMoves(n *Node) {
	s.Moves = slices.DeleteFunc(s.Moves, func(m Move) bool { return m.From == n.ID || m.To == n.ID })
}
