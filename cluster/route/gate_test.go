package route

import (
	"testing"
	"time"

	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/cluster/topology"
	"github.com/tandemcache/tandem/expiry"
)

func TestRequestsWaitOnlyAsLongAsPatienceLasts(t *testing.T) {
	const open, held, other slot.Slot = 1, 2, 3
	view := View{State: &topology.State{Nodes: []topology.Node{{ID: "a"}, {ID: "b"}}}}
	view.State.Nodes[0].Slots.Add(open)
	view.State.Nodes[0].Slots.Add(held)
	view.State.Nodes[1].Slots.Add(other)
	view.Held.Add(held)
	timeline := expiry.NewTimeline(expiry.NewFakeClock(time.Unix(1_900_000_000, 0)))
	g := NewGate("a", timeline)
	defer g.Close()
	g.Publish(view)
	g.Extend(time.Now().Add(time.Hour))
	for _, c := range []struct {
		slot  slot.Slot
		after time.Duration
		want  Verdict
	}{
		{open, Patience, Serve}, {other, 0, Moved},
		{held, Patience - time.Millisecond, Wait}, {held, Patience, Busy},
		{open, time.Hour, Wait}, {open, time.Hour + Patience, Down},
	} {
		if got, _ := g.Route(c.slot, timeline.Now().Add(c.after.Milliseconds())); got != c.want {
			t.Errorf("slot %d after %v: verdict %d, want %d", c.slot, c.after, got, c.want)
		}
	}
}
