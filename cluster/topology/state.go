// Package topology is the state that a cluster agrees on: who the members are,
// which slots each owns, and which slots are moving. A State is never changed
// once made; Apply derives the next one, without clocks or I/O.
package topology

import (
	"net"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/tandemcache/tandem/cluster/slot"
)

// An ID names a node for as long as its directory lasts: 40 hex digits.
type ID string

// Health is what the cluster believes of a node's process.
type Health string

// A node is Resting between a clean stop and its return: its slots wait for
// it, for its Grace at most.
const (
	Up      Health = "up"
	Resting Health = "resting"
	Down    Health = "down"
)

// An Address is where a node tells clients and peers to reach it.
type Address struct {
	Host         string
	Port         int
	MemcachePort int
	BusPort      int
}

// RESP returns the address of the RESP port, to dial.
func (a Address) RESP() string { return net.JoinHostPort(a.Host, strconv.Itoa(a.Port)) }

// Bus returns the address of the cluster bus, to dial.
func (a Address) Bus() string { return net.JoinHostPort(a.Host, strconv.Itoa(a.BusPort)) }

// FirstLineage is the Lineage of a node that has just been admitted.
const FirstLineage = 1

// A Node is one member.
type Node struct {
	ID ID
	Address
	Weight  uint64 // its memory limit, in bytes
	Boot    uint64 // grows with each start of the process
	Machine uint32 // its field in generated IDs, new at every start
	Health  Health
	Grace   time.Duration `json:",omitzero"`

	Slots slot.Set `json:",omitzero"`
	Epoch uint64   // the Version that last changed Slots

	// Lineage changes whenever the cluster declares the node's data void. The
	// node empties itself before it acts on a state with a new Lineage.
	Lineage uint64

	Primary ID   `json:",omitzero"` // whom it replicates; empty on a primary
	InSync  bool `json:",omitzero"` // a replica that may be promoted with its data

	Leaving bool `json:",omitzero"` // its slots are being moved away
	// Removed nodes own nothing and are hidden from clients, but still redirect
	// and forward for those who know their address. They are forgotten once stopped.
	Removed bool `json:",omitzero"`
}

// IsPrimary reports whether the node is a member that replicates nobody.
func (n *Node) IsPrimary() bool { return n.Primary == "" && !n.Removed }

// takesSlots reports whether slots may be given to the node.
func (n *Node) takesSlots() bool { return n.IsPrimary() && n.Health == Up && !n.Leaving }

// A Move is a transfer in progress. From owns the slots until it is committed.
type Move struct {
	ID       uint64
	From, To ID
	Slots    slot.Set
	// Handover marks a move to From's replica, which swaps their roles.
	Handover bool `json:",omitzero"`
}

// A State is one version of the cluster. The zero value has no members.
type State struct {
	Version uint64
	Nodes   []Node // ordered by ID
	Moves   []Move

	// Balancing is set until slots are spread in proportion to weight.
	Balancing bool
	// Committed is the move that this very version completed, or 0.
	Committed uint64
	// FlushAt is when a delayed flush_all is due, in Unix milliseconds, or 0.
	FlushAt int64

	LastMove uint64
	Starts   uint32 // how many processes have been admitted
}

// Node returns the node with the given ID, or nil.
func (s *State) Node(id ID) *Node {
	if i, found := s.search(id); found {
		return &s.Nodes[i]
	}
	return nil
}

func (s *State) search(id ID) (int, bool) {
	// The search is over indexes because a Node is too large to copy for each comparison.
	i := sort.Search(len(s.Nodes), func(i int) bool { return s.Nodes[i].ID >= id })
	return i, i < len(s.Nodes) && s.Nodes[i].ID == id
}

// Select returns the nodes that match, in order.
func (s *State) Select(match func(*Node) bool) []*Node {
	var nodes []*Node
	for i := range s.Nodes {
		if match(&s.Nodes[i]) {
			nodes = append(nodes, &s.Nodes[i])
		}
	}
	return nodes
}

// Members returns the nodes that have not been removed.
func (s *State) Members() []*Node {
	return s.Select(func(n *Node) bool { return !n.Removed })
}

// Replicas returns the replicas of a primary, whatever their health.
func (s *State) Replicas(primary ID) []*Node {
	return s.Select(func(n *Node) bool { return n.Primary == primary })
}

// Move returns the move with the given ID, or nil once it has ended.
func (s *State) Move(id uint64) *Move {
	if i := slices.IndexFunc(s.Moves, func(m Move) bool { return m.ID == id }); i >= 0 {
		return &s.Moves[i]
	}
	return nil
}

// Settled reports whether no slots are moving or about to.
func (s *State) Settled() bool { return !s.Balancing && len(s.Moves) == 0 }

// A Status is what one node can tell an operator about the cluster.
type Status struct {
	*State
	Cluster string
	Self    ID
	Leader  ID // empty during an election
	Voters  []ID
	Leased  bool // whether Self may serve now
}

// A Link is one node's end of a replication stream.
type Link struct {
	Peer   ID
	Offset uint64        // bytes that the replica is known to have applied
	Behind uint64        // bytes that the primary has queued beyond that
	Lag    time.Duration // since the replica last had everything
}
