package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tandemcache/tandem/cluster/bus"
	"github.com/tandemcache/tandem/cluster/control"
	"github.com/tandemcache/tandem/cluster/route"
	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/cluster/stream"
	"github.com/tandemcache/tandem/cluster/topology"
	"github.com/tandemcache/tandem/store/engine"
	"github.com/tandemcache/tandem/store/snapshot"
)

// A move has four steps. The source copies its slots while it serves them. It
// seals them, so that requests wait on both nodes. It waits until the target has
// the last write. Then it has Raft change the owner. Only the end of the move
// in Raft lifts a seal, so there are never two owners, whoever fails when.

const moveService bus.Service = "move"

const (
	// caughtUp is how quick a round trip of the stream must be before the seal.
	// After maxRounds, writes are taken to be keeping it from getting quicker.
	caughtUp  = 20 * time.Millisecond
	maxRounds = 8
	// roundLimit ends a move whose target has gone silent before the seal.
	roundLimit = time.Minute
	// sealLimit leaves time to abort before waiting requests are refused.
	sealLimit = route.Patience * 3 / 4
	// maxBackoff is the longest pause, in beats, before a failed stream is tried again.
	maxBackoff = 64
)

// A transfer is this node's part in a move. Node.mu guards its flags.
type transfer struct {
	topology.Move
	ctx    context.Context // ends with the move
	end    context.CancelFunc
	begun  bool // keys may have arrived
	sealed bool
}

// An offer opens a stream. The receiver first catches up with Version.
type offer struct {
	Version uint64
	Move    uint64 `json:",omitzero"`
	Lineage uint64 `json:",omitzero"` // the replica's
}

var errMoveEnded = errors.New("the move has ended")

func (n *Node) beginTransfers() {
	self := n.identity.Node
	for _, m := range n.state.Moves {
		if n.transfers[m.ID] != nil || m.From != self && m.To != self {
			continue
		}
		t := &transfer{Move: m}
		t.ctx, t.end = context.WithCancel(n.ctx)
		n.transfers[m.ID] = t
		if state := n.state; m.From == self {
			n.tasks.Go(func() { n.drive(t, state) })
		}
	}
}

func (n *Node) endTransfers() {
	for id, t := range n.transfers {
		if n.state.Move(id) != nil {
			continue
		}
		t.end()
		delete(n.transfers, id)
		if t.begun && n.state.Committed != id {
			n.awaitWriters()
			n.stale = n.stale.Union(t.Slots)
		}
	}
}

// arriving returns the slots whose keys are being imported.
func (n *Node) arriving() (slots slot.Set) {
	for _, t := range n.transfers {
		if t.begun {
			slots = slots.Union(t.Slots)
		}
	}
	return slots
}

// seal makes requests for the slots of t wait, and waits for those under way.
func (n *Node) seal(t *transfer) {
	n.mu.Lock()
	t.sealed = true
	n.publish()
	n.mu.Unlock()
	n.fence()
}

// drive takes a move from this node to its end.
func (n *Node) drive(t *transfer, state *topology.State) {
	began, to, send := time.Now(), state.Node(t.To), n.export
	if t.Handover {
		send = n.drain
	}
	verdict := topology.Command{Op: topology.OpCommit, Move: t.ID}
	if err := send(t, state); t.ctx.Err() != nil {
		return
	} else if err != nil {
		n.log.Warn("could not move slots", "to", to.RESP(), "error", err)
		verdict.Op = topology.OpAbort
		n.backoff.Store(min(2*n.backoff.Load()+1, maxBackoff))
	}
	// Propose retries until the move ends, whether by this command or another.
	_, _ = n.Propose(t.ctx, verdict)
	<-t.ctx.Done()
	if self := n.currentSelf(); !t.Handover && self.Health != topology.Down && self.Slots.Intersect(t.Slots).Empty() {
		n.backoff.Store(0)
		n.log.Info("moved slots", "to", to.RESP(), "slots", t.Slots.Len(), "took", time.Since(began).Round(time.Millisecond))
	}
}

func (n *Node) currentSelf() *topology.Node {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.state.Node(n.identity.Node)
}

// export returns once the target has all of the slots, which are then sealed.
func (n *Node) export(t *transfer, state *topology.State) error {
	control.Pause(t.ctx, time.Duration(n.backoff.Load())*n.config.Beat())
	sender, err := n.openStream(t.ctx, state.Node(t.To), moveService, offer{Version: state.Version, Move: t.ID}, &t.Slots)
	if err != nil {
		return err
	}
	defer sender.Close()
	if err := sender.Copy(); err != nil {
		return err
	}
	return n.finish(t, sender, state)
}

// drain is export for a handover, whose target has a stream already.
func (n *Node) drain(t *transfer, state *topology.State) error {
	for _, f := range *n.feeds.Load() {
		if sender := f.sender.Load(); f.copy.Replica == t.To && sender != nil {
			return n.finish(t, sender, state)
		}
	}
	return errors.New("the replica is not connected")
}

func (n *Node) finish(t *transfer, sender *stream.Sender, state *topology.State) error {
	sync := func(limit time.Duration, note stream.Note) error {
		ctx, cancel := context.WithTimeout(t.ctx, limit)
		defer cancel()
		return sender.Sync(ctx, note)
	}
	for range maxRounds {
		began := time.Now()
		if err := sync(roundLimit, stream.Note{}); err != nil {
			return err
		}
		if time.Since(began) < caughtUp {
			break
		}
	}
	n.seal(t)
	return sync(sealLimit, stream.Note{Vouched: n.vouched.Load(), Sealed: state.Version})
}

func (n *Node) openStream(ctx context.Context, to *topology.Node, service bus.Service, o offer, slots *slot.Set) (*stream.Sender, error) {
	c, err := n.Dial(ctx, to, service)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, c.Hangup)()
	if _, err := c.Ask[struct{}](o); err != nil {
		c.Hangup()
		return nil, err
	}
	return stream.Send(ctx, n.engine, c, slots), nil
}

// acceptStream answers an offer with what decide says of it.
func (n *Node) acceptStream(c *bus.Conn, decide func(offer) error) error {
	return c.Answer(func(o offer) (struct{}, error) {
		ctx, cancel := context.WithTimeout(n.ctx, n.config.Lease)
		defer cancel()
		if _, err := n.AwaitVersion(ctx, o.Version); err != nil {
			return struct{}{}, errors.New("the receiver is out of touch with the cluster")
		}
		return struct{}{}, decide(o)
	})
}

// serveImport is the target's side of a move.
func (n *Node) serveImport(c *bus.Conn) {
	var t *transfer
	if n.acceptStream(c, func(o offer) (err error) {
		t, err = n.beginImport(o.Move)
		return err
	}) != nil {
		return
	}
	ctx, fail := context.WithCancelCause(t.ctx)
	defer fail(nil)
	defer context.AfterFunc(ctx, c.Hangup)()
	defer n.onFlush(func() { fail(stream.ErrFlushed) }).Cancel()
	applier := snapshot.NewApplier(n.engine, snapshot.KeepTokens)
	_ = stream.Receive(c, applier, func(apply func() error) error { // the source reports how it ends
		return n.writing(ctx, apply)
	}, func(_ uint64, note stream.Note) error {
		if applier.Refused > 0 {
			err := fmt.Errorf("%d keys do not fit in this node's memory limit", applier.Refused)
			n.log.Error("refused to take slots", "from", c.Peer.Addr, "error", err)
			return err
		}
		if note.Sealed != 0 {
			n.seal(t)
		}
		// Keys that were safe on two nodes should be so again before they change hands.
		n.syncReplicas(ctx)
		return context.Cause(ctx)
	})
}

// beginImport waits until nothing is left of the slots from an earlier stay.
func (n *Node) beginImport(move uint64) (*transfer, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	t := n.transfers[move]
	for t != nil && t.ctx.Err() == nil && !t.begun {
		if n.stale.Intersect(t.Slots).Empty() {
			t.begun = true
			n.publish()
			return t, nil
		}
		n.mu.Unlock()
		control.Pause(t.ctx, caughtUp)
		n.mu.Lock()
	}
	return nil, errMoveEnded
}

// onFlush watches a key that no client knows, to which only a flush can happen.
// Unlike an observer, that costs other writes nothing.
func (n *Node) onFlush(notify func()) *engine.Watch {
	tx, k := n.newTx(), n.engine.Key([]byte(randomHex(16)))
	tx.Lock(k)
	defer tx.Unlock()
	return tx.Watch(k, func(engine.Event) { notify() })
}
