package control

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/tandemcache/tandem/cluster/topology"
)

// An entry is a command as the log holds it.
type entry struct {
	topology.Command
	// Term, if set, voids the entry in any other term. A verdict on a lease is
	// sound only while no other leader can have renewed it.
	Term uint64 `json:",omitzero"`
}

// outcome is what applying an entry yields to its proposer.
type outcome struct {
	version uint64
	refusal error
}

// A publication is a state, and the signal that a later one exists.
type publication struct {
	state      *topology.State
	superseded chan struct{}
}

// fsm applies the Raft log to a topology.State.
type fsm struct {
	latest atomic.Pointer[publication]
	react  func(*topology.State)
}

func newFSM(react func(*topology.State)) *fsm {
	f := &fsm{react: react}
	f.latest.Store(&publication{&topology.State{}, make(chan struct{})})
	return f
}

// State returns the latest state that this node has acted on.
func (f *fsm) State() *topology.State { return f.latest.Load().state }

// Await returns the first state seen that satisfies done. It may skip some.
func (f *fsm) Await(ctx context.Context, done func(*topology.State) bool) (*topology.State, error) {
	for {
		p := f.latest.Load()
		if done(p.state) {
			return p.state, nil
		}
		select {
		case <-p.superseded:
		case <-ctx.Done():
			return p.state, ctx.Err()
		}
	}
}

// AwaitVersion returns once this node has acted on the given version.
func (f *fsm) AwaitVersion(ctx context.Context, version uint64) (*topology.State, error) {
	return f.Await(ctx, func(s *topology.State) bool { return s.Version >= version })
}

func (f *fsm) publish(state *topology.State) {
	f.react(state)
	close(f.latest.Swap(&publication{state, make(chan struct{})}).superseded)
}

// Apply implements raft.FSM.
func (f *fsm) Apply(log *raft.Log) any {
	var e entry
	if err := json.Unmarshal(log.Data, &e); err != nil {
		return outcome{refusal: err}
	}
	if e.Term != 0 && e.Term != log.Term {
		return outcome{refusal: errors.New("decided in an earlier term")}
	}
	next, err := f.State().Apply(e.Command)
	if err == nil {
		f.publish(next)
	}
	return outcome{next.Version, err}
}

// Snapshot implements raft.FSM.
func (f *fsm) Snapshot() (raft.FSMSnapshot, error) { return stateSnapshot{f.State()}, nil }

// Restore implements raft.FSM.
func (f *fsm) Restore(source io.ReadCloser) error {
	var state topology.State
	if err := json.NewDecoder(source).Decode(&state); err != nil {
		return err
	}
	f.publish(&state)
	return nil
}

type stateSnapshot struct{ state *topology.State }

func (s stateSnapshot) Persist(sink raft.SnapshotSink) error {
	if err := json.NewEncoder(sink).Encode(s.state); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (stateSnapshot) Release() {}
