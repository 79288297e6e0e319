package operator

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tandemcache/tandem/cluster/topology"
)

// progress turns successive views of a cluster into lines about what changed.
type progress struct {
	started time.Time
	moves   []topology.Move // in the last view
	moved   int             // slots
	waiting string
}

func (p *progress) news(s topology.Status) (lines []string) {
	left := 0
	for _, m := range p.moves {
		left += slotsOf(m)
	}
	for _, m := range p.moves {
		if s.Move(m.ID) != nil {
			continue
		}
		left -= slotsOf(m)
		switch to := s.Node(m.To); {
		case to == nil || m.Handover && !to.IsPrimary() || !m.Handover && !m.Slots.Minus(to.Slots).Empty():
			lines = append(lines, "abandoned "+describeMove(s.State, m))
		case !m.Handover:
			p.moved += slotsOf(m)
			lines = append(lines, fmt.Sprintf("moved %s (%d done, %d to go)", describeMove(s.State, m), p.moved, left))
		}
	}
	for _, m := range s.Moves {
		if !slices.ContainsFunc(p.moves, func(old topology.Move) bool { return old.ID == m.ID }) {
			lines = append(lines, "moving "+describeMove(s.State, m))
		}
	}
	if waiting := obstacle(s); waiting != p.waiting {
		if p.waiting = waiting; waiting != "" {
			lines = append(lines, "waiting for "+waiting)
		}
	}
	p.moves = s.Moves
	return lines
}

func slotsOf(m topology.Move) int {
	if m.Handover {
		return 0
	}
	return m.Slots.Len()
}

func describeMove(s *topology.State, m topology.Move) string {
	what := fmt.Sprintf("%d slots", m.Slots.Len())
	if m.Handover {
		what = "the primary's role"
	}
	return fmt.Sprintf("%s from %s to %s", what, address(s, m.From), address(s, m.To))
}

// obstacle says what holds a change up, if anything does.
func obstacle(s topology.Status) string {
	if s.Leader == "" {
		return "a leader, which takes a majority of the voters"
	}
	var resting []string
	for _, n := range s.Select(func(n *topology.Node) bool { return s.Balancing && n.IsPrimary() && n.Health == topology.Resting }) {
		resting = append(resting, n.RESP()+" to restart")
	}
	return strings.Join(resting, " and ")
}

func address(s *topology.State, id topology.ID) string {
	if n := s.Node(id); n != nil {
		return n.RESP()
	}
	return abbreviate(id)
}

func abbreviate(id topology.ID) string { return string(id[:min(len(id), shortID)]) }
