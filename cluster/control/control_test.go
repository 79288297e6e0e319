package control

import (
	"bytes"
	"encoding/json"
	"io"
	"reflect"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tandemcache/tandem/cluster/topology"
)

// Package cluster tests whole planes: elections, leases and changes of voters.

func TestOnlyAMajorityOfVotersConfirmsALeader(t *testing.T) {
	at := func(secondsAgo time.Duration) time.Time { return time.Unix(1000, 0).Add(-secondsAgo * time.Second) }
	tr := transport{acks: map[raft.ServerID]ack{
		"b": {7, at(3)}, "c": {7, at(2)}, "d": {7, at(9)}, "earlier": {6, at(0)}, "follower": {7, at(0)},
	}}
	for _, c := range []struct {
		voters []topology.ID
		want   time.Time
	}{
		{[]topology.ID{"a", "b", "c"}, at(2)},
		{[]topology.ID{"a", "b", "c", "d", "silent"}, at(3)},
		{[]topology.ID{"a", "d"}, at(9)},
		{[]topology.ID{"b", "c", "d"}, at(3)},
		{[]topology.ID{"a", "earlier", "silent"}, time.Time{}},
	} {
		if got := tr.confirmed("a", c.voters, 7); !got.Equal(c.want) {
			t.Errorf("with voters %v: %v, want %v", c.voters, got, c.want)
		}
	}
}

func apply(t *testing.T, f *fsm, term uint64, e entry) outcome {
	t.Helper()
	data, err := json.Marshal(e)
	if err != nil {
		t.Fatal(err)
	}
	return f.Apply(&raft.Log{Term: term, Data: data}).(outcome)
}

func founded(t *testing.T) *fsm {
	f := newFSM(func(*topology.State) {})
	start := topology.Start{Host: "h", Port: 1, Join: true, Weight: 1}
	if o := apply(t, f, 1, entry{Op: topology.OpStart, Node: "a", Boot: 1, Start: start}); o.refusal != nil {
		t.Fatal(o.refusal)
	}
	return f
}

func TestAVerdictLapsesWithItsTerm(t *testing.T) {
	f, verdict := founded(t), entry{topology.Command{Op: topology.OpFail, Node: "a"}, 1}
	if o := apply(t, f, 2, verdict); o.refusal == nil || f.State().Node("a").Health != topology.Up {
		t.Error("a later leader carried it out")
	}
	if o := apply(t, f, 1, verdict); o.refusal != nil || f.State().Node("a").Health != topology.Down {
		t.Errorf("its own leader did not: %v", o.refusal)
	}
}

type sink struct {
	raft.SnapshotSink
	written bytes.Buffer
}

func (s *sink) Write(p []byte) (int, error) { return s.written.Write(p) }
func (*sink) Close() error                  { return nil }

func TestASnapshotRestoresTheStateAndTellsTheNode(t *testing.T) {
	f, file := founded(t), new(sink)
	snapshot, _ := f.Snapshot()
	if err := snapshot.Persist(file); err != nil {
		t.Fatal(err)
	}
	var told *topology.State
	restored := newFSM(func(s *topology.State) { told = s })
	if err := restored.Restore(io.NopCloser(&file.written)); err != nil || told != restored.State() || !reflect.DeepEqual(told, f.State()) {
		t.Errorf("restored %+v: %v", told, err)
	}
}
