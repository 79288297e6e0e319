package monitor

import (
	"cmp"
	"slices"

	"github.com/tandemcache/tandem/cluster/topology"
)

// DescribeCluster puts a node's view of its cluster in the terms of an Overview.
func DescribeCluster(s topology.Status) *Cluster {
	c := &Cluster{Serving: s.Leased}
	if s.State == nil {
		return c
	}
	address := func(id topology.ID) string {
		if n := s.Node(id); n != nil {
			return n.RESP()
		}
		return string(id)
	}
	for _, n := range s.Members() {
		node := Node{Address: n.RESP(), Role: "primary", Health: string(n.Health), Self: n.ID == s.Self, Slots: n.Slots.Len()}
		if !n.IsPrimary() {
			node.Role = "replica of " + address(n.Primary)
			if !n.InSync {
				node.Role += ", catching up"
			}
		}
		if n.Leaving {
			node.Role += ", leaving"
		}
		for _, r := range n.Slots.Ranges() {
			node.Ranges = append(node.Ranges, [2]int{int(r.First), int(r.Last)})
		}
		c.Nodes = append(c.Nodes, node)
	}
	slices.SortFunc(c.Nodes, func(a, b Node) int { return cmp.Compare(a.Address, b.Address) })
	for _, m := range s.Moves {
		c.Moves = append(c.Moves, Move{From: address(m.From), To: address(m.To), Slots: m.Slots.Len()})
	}
	return c
}
