package forward

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tandemcache/tandem/cluster/bus"
	"github.com/tandemcache/tandem/cluster/control"
	"github.com/tandemcache/tandem/cluster/topology"
	"github.com/tandemcache/tandem/store/engine"
)

const (
	flushTimeout = 10 * time.Second
	// sweepTimeout has to outlast a rebalance, which a prefix delete waits for.
	sweepTimeout  = 2 * time.Minute
	parallelVisit = 32
)

// A sweep asks a node to act on a version of the state, and then perhaps to
// delete a prefix. The answer is how many keys that deleted.
type sweep struct {
	Version uint64
	Delete  bool
	Prefix  []byte
}

// Flush implements memcache.Cluster. It returns once no node can serve a key
// from before an immediate flush.
func (f *Forwarder) Flush(at int64) error {
	ctx, cancel := context.WithTimeout(f.ctx, flushTimeout)
	defer cancel()
	state, err := f.node.Propose(ctx, topology.Command{Op: topology.OpFlush, FlushAt: at})
	if err != nil || at != 0 {
		return err
	}
	// A node that is not up acts on the flush before it gets another lease.
	_, err = f.visitAll(ctx, state.Select(func(n *topology.Node) bool { return n.Health == topology.Up }), sweep{Version: state.Version})
	return err
}

// DeletePrefix implements memcache.Cluster. A key could slip from a node that is
// yet to be swept to one that has been, so it starts again if any slot moves.
func (f *Forwarder) DeletePrefix(prefix []byte) (total int, err error) {
	ctx, cancel := context.WithTimeout(f.ctx, sweepTimeout)
	defer cancel()
	for {
		state, err := f.node.Await(ctx, func(s *topology.State) bool {
			return s.Settled() && !slices.ContainsFunc(owners(s), func(n *topology.Node) bool { return n.Health != topology.Up })
		})
		if err != nil {
			return total, fmt.Errorf("slots are still moving or waiting for their node: %w", err)
		}
		deleted, err := f.visitAll(ctx, owners(state), sweep{state.Version, true, prefix})
		total += deleted
		if err != nil && !errors.As(err, new(bus.Refusal)) {
			return total, err
		}
		if err == nil && f.gate.State().Version == state.Version {
			return total, nil
		}
		control.Pause(ctx, redialPause)
	}
}

func owners(s *topology.State) []*topology.Node {
	return s.Select(func(n *topology.Node) bool { return !n.Slots.Empty() })
}

// visitAll tries each node until it answers, or the cluster gives up on it.
func (f *Forwarder) visitAll(ctx context.Context, nodes []*topology.Node, s sweep) (int, error) {
	var total atomic.Int64
	var visits errgroup.Group
	visits.SetLimit(parallelVisit)
	for _, n := range nodes {
		visits.Go(func() error {
			deleted, err := f.visit(ctx, n, s)
			total.Add(int64(deleted))
			return err
		})
	}
	err := visits.Wait()
	return int(total.Load()), err
}

func (f *Forwarder) visit(ctx context.Context, n *topology.Node, s sweep) (int, error) {
	if n.ID == f.gate.Self() {
		return f.sweep(ctx, s)
	}
	reachable, cancel := context.WithCancel(ctx)
	defer cancel()
	f.start(func() {
		defer cancel()
		_, _ = f.node.Await(reachable, func(s *topology.State) bool { // either outcome ends the visit
			now := s.Node(n.ID)
			return now == nil || now.Boot != n.Boot || now.Health != topology.Up
		})
	})
	for {
		deleted, err := f.ask(reachable, n, s)
		switch {
		case err == nil || errors.As(err, new(bus.Refusal)):
			return deleted, err
		case control.Pause(reachable, redialPause):
		case ctx.Err() != nil:
			return 0, fmt.Errorf("node %s: %w", n.RESP(), err)
		default:
			return 0, nil
		}
	}
}

func (f *Forwarder) ask(ctx context.Context, n *topology.Node, s sweep) (int, error) {
	conn, err := f.node.Dial(ctx, n, sweepService)
	if err != nil {
		return 0, err
	}
	defer conn.Hangup()
	defer context.AfterFunc(ctx, conn.Hangup)()
	return conn.Ask[int](s)
}

func (f *Forwarder) serveSweep(conn *bus.Conn) {
	ctx, cancel := context.WithTimeout(f.ctx, sweepTimeout)
	defer cancel()
	_ = conn.Answer(func(s sweep) (int, error) { return f.sweep(ctx, s) }) // the asker tries again
}

var errChanged = bus.Refusal("the cluster changed during the sweep")

func (f *Forwarder) sweep(ctx context.Context, s sweep) (total int, err error) {
	if _, err := f.node.Await(ctx, func(state *topology.State) bool { return state.Version >= s.Version }); err != nil || !s.Delete {
		return 0, err
	}
	tx := f.server.Hub().Engine.NewTx()
	tx.Origin.Source = engine.SourceMemcache
	for cursor := engine.Cursor(0); ; {
		var deleted int
		tx.Tick()
		cursor, deleted = tx.DeletePrefix(s.Prefix, cursor)
		switch total += deleted; {
		case ctx.Err() != nil:
			return total, ctx.Err()
		case f.gate.State().Version != s.Version:
			return total, errChanged
		case cursor == 0:
			return total, nil
		}
	}
}
