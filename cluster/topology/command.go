package topology

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tandemcache/tandem/cluster/slot"
)

// MaxNodes is the most members a cluster can have.
const MaxNodes = 1024

// ErrNoLeader means that a Command could not be put to the cluster in time.
var ErrNoLeader = errors.New("the cluster has no leader; a majority of its voters must be up")

// An Op says what a Command does.
type Op string

// Each Op reads the fields of Command that are named here.
const (
	OpStart     Op = "start"     // Node's process has started, as Start describes
	OpStop      Op = "stop"      // Node is stopping cleanly, for Grace at most
	OpFail      Op = "fail"      // Node's lease has run out
	OpRevive    Op = "revive"    // Node was only cut off or paused
	OpSynced    Op = "synced"    // exactly these Copies of Node are in sync
	OpWeigh     Op = "weigh"     // Node's memory limit is now Weight
	OpCommit    Op = "commit"    // the target of Move has everything
	OpAbort     Op = "abort"     // Move could not be finished
	OpRebalance Op = "rebalance" // spread slots by weight
	OpRemove    Op = "remove"    // move Node's slots away, then drop it
	OpFailover  Op = "failover"  // swap roles: Node is the primary or its replica
	OpFlush     Op = "flush"     // empty every node, at FlushAt if that is set
)

// A Command is one entry of the Raft log.
type Command struct {
	Op      Op
	Node    ID            `json:",omitzero"`
	Boot    uint64        `json:",omitzero"` // if set, the command is about that process only
	Start   Start         `json:",omitzero"`
	Grace   time.Duration `json:",omitzero"`
	Copies  []Copy        `json:",omitzero"`
	Weight  uint64        `json:",omitzero"`
	Move    uint64        `json:",omitzero"`
	FlushAt int64         `json:",omitzero"`
}

// Start describes a process that asks to be admitted.
type Start struct {
	Address
	Weight  uint64
	Join    bool   // it may be added if it is not a member
	Replica bool   // if added, it backs up a primary
	Kept    uint64 // the Lineage of the data it holds, or 0
	KeptBy  uint64 // the Boot of the process that left that data
}

// A Copy is a replica's data, as of one Lineage.
type Copy struct {
	Replica ID
	Lineage uint64
}

// Apply returns the state that follows s. An error means that cmd was refused.
func (s *State) Apply(cmd Command) (*State, error) {
	next := *s
	next.Nodes, next.Moves = slices.Clone(s.Nodes), slices.Clone(s.Moves)
	next.Version++
	next.Committed = 0
	if err := next.apply(cmd); err != nil {
		return s, err
	}
	next.settle()
	return &next, nil
}

func (s *State) apply(cmd Command) error {
	switch cmd.Op {
	case OpStart:
		return s.start(cmd.Node, cmd.Boot, cmd.Start)
	case OpCommit:
		return s.commit(cmd.Move)
	case OpAbort:
		s.Moves = slices.DeleteFunc(s.Moves, func(m Move) bool { return m.ID == cmd.Move })
	case OpRebalance:
		s.Balancing = true
	case OpFlush:
		s.flush(cmd.FlushAt)
	default:
		n := s.Node(cmd.Node)
		if n == nil || cmd.Boot != 0 && cmd.Boot != n.Boot {
			return fmt.Errorf("unknown node %s", cmd.Node)
		}
		return s.applyTo(n, cmd)
	}
	return nil
}

func (s *State) applyTo(n *Node, cmd Command) error {
	switch cmd.Op {
	case OpStop:
		if n.Health == Up {
			n.Health, n.Grace = Resting, cmd.Grace
			s.abortMoves(n)
		}
	case OpFail:
		n.Health, n.Grace = Down, 0
		s.void(n)
	case OpRevive:
		if n.Health == Down {
			s.welcome(n)
		}
	case OpSynced:
		for _, r := range s.Replicas(n.ID) {
			r.InSync = slices.Contains(cmd.Copies, Copy{r.ID, r.Lineage})
		}
	case OpWeigh:
		n.Weight = cmd.Weight
	case OpRemove:
		others := s.Select(func(o *Node) bool { return o != n && o.takesSlots() })
		if n.IsPrimary() && len(others) == 0 {
			return errors.New("no other primary is up to take its slots")
		}
		n.Leaving = true
		s.Balancing = s.Balancing || !n.Slots.Empty()
	case OpFailover:
		return s.beginHandover(n)
	default:
		return fmt.Errorf("unknown operation %q", cmd.Op)
	}
	return nil
}

func (s *State) start(id ID, boot uint64, start Start) error {
	n := s.Node(id)
	switch {
	case n != nil && boot == n.Boot:
		return nil // a retry
	case n != nil && boot < n.Boot:
		return fmt.Errorf("node %s has since been started from another copy of its directory", id)
	case (n == nil || n.Removed) && !start.Join:
		return fmt.Errorf("node %s was removed from the cluster; start it with --join to add it again", id)
	case n == nil || n.Removed:
		var err error
		if n, err = s.add(id, start); err != nil {
			return err
		}
	case !n.IsPrimary() && !n.InSync || start.Kept != n.Lineage || start.KeptBy != n.Boot:
		s.void(n)
		if heir := s.heir(n); heir != nil && heir.InSync {
			s.promote(heir)
		}
	}
	s.abortMoves(n)
	n.Address, n.Weight, n.Boot = start.Address, start.Weight, boot
	s.Starts++
	n.Machine = s.Starts
	s.welcome(n)
	return nil
}

func (s *State) add(id ID, start Start) (*Node, error) {
	s.Nodes = slices.DeleteFunc(s.Nodes, func(n Node) bool { return n.ID == id })
	if len(s.Nodes) >= MaxNodes {
		return nil, fmt.Errorf("the cluster already has its limit of %d nodes", MaxNodes)
	}
	// A new node at a dead one's address replaces it.
	for _, old := range s.Select(func(n *Node) bool { return n.Bus() == start.Bus() }) {
		if old.Health != Down {
			return nil, fmt.Errorf("%s is the address of node %s, which is %s", start.Bus(), old.ID, old.Health)
		}
		old.Leaving = true
	}
	n := Node{ID: id, Lineage: FirstLineage, Epoch: s.Version}
	if len(s.Nodes) == 0 {
		n.Slots = slot.Every()
	} else {
		n.Lineage = s.Version
	}
	if start.Replica {
		primary := s.leastReplicated()
		if primary == nil {
			return nil, errors.New("no primary is up to be replicated")
		}
		n.Primary = primary.ID
	}
	i, _ := s.search(id)
	s.Nodes = slices.Insert(s.Nodes, i, n)
	return &s.Nodes[i], nil
}

// welcome marks a node as up. A primary without slots then takes its share.
func (s *State) welcome(n *Node) {
	n.Health, n.Grace = Up, 0
	s.Balancing = s.Balancing || n.IsPrimary() && n.Slots.Empty()
}

func (s *State) commit(id uint64) error {
	m := s.Move(id)
	if m == nil {
		return fmt.Errorf("move %d has ended", id)
	}
	if m.Handover {
		s.promote(s.Node(m.To))
	} else {
		s.transfer(s.Node(m.From), s.Node(m.To), m.Slots)
	}
	s.Committed = id
	return s.apply(Command{Op: OpAbort, Move: id})
}

func (s *State) beginHandover(n *Node) error {
	heir := n
	if n.IsPrimary() {
		heir = s.heir(n)
	}
	if heir == nil || !heir.InSync || heir.Health != Up {
		return errors.New("no replica is up and in sync")
	}
	primary := s.Node(heir.Primary)
	if primary.Health != Up {
		return fmt.Errorf("its primary is %s", primary.Health)
	}
	s.abortMoves(primary)
	s.addMove(Move{From: primary.ID, To: heir.ID, Slots: slot.Every(), Handover: true})
	return nil
}

func (s *State) flush(at int64) {
	if s.FlushAt = at; at != 0 {
		return
	}
	for i := range s.Nodes {
		s.void(&s.Nodes[i])
	}
}
