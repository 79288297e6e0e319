package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tandemcache/tandem/cluster/bus"
	"github.com/tandemcache/tandem/cluster/control"
	"github.com/tandemcache/tandem/cluster/topology"
)

// joinLimit is how long a new node tries to be admitted.
const joinLimit = 30 * time.Second

// Start opens the bus and asks to be admitted. A new node waits for that, within
// ctx. A member does not, since a majority may be yet to return. Close must
// follow even if Start fails.
func (n *Node) Start(ctx context.Context) error {
	for _, listener := range n.config.Listeners {
		n.tasks.Go(func() { n.bus.Serve(n.ctx, listener) })
	}
	n.tasks.Go(n.sweepWhenAsked)
	admit := n.admit
	if !n.identity.Admitted {
		if err := n.join(ctx); err != nil {
			return err
		}
		admit = func(context.Context) error { return nil }
	}
	leasing, cancel := context.WithCancel(n.ctx)
	var lease sync.WaitGroup
	n.stopLease = func() {
		cancel()
		lease.Wait()
	}
	lease.Go(func() {
		err := admit(leasing)
		if err == nil {
			err = n.plane.KeepLease(leasing)
		}
		if leasing.Err() == nil {
			n.failed <- err
		}
	})
	return nil
}

func (n *Node) join(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, joinLimit)
	defer cancel()
	// A node that has just died at this address is given up within two leases.
	patience := time.Now().Add(2 * n.config.Lease)
	err := n.admit(ctx)
	for bus.IsRefusal(err) && time.Now().Before(patience) && control.Pause(ctx, n.config.Beat()) {
		err = n.admit(ctx)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the cluster cannot reach this node at %s; see --cluster-announce-host", n.config.Address.Bus())
	} else if err != nil {
		return err
	}
	n.identity.Admitted = true
	return n.identity.save(n.dir())
}

func (n *Node) admit(ctx context.Context) error {
	id := &n.identity
	waiting := time.AfterFunc(2*n.config.Lease, func() {
		n.log.Warn("waiting for a majority of the cluster's voters", "voters", n.Status().Voters)
	})
	defer waiting.Stop()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if n.config.FindSeed != nil {
		n.tasks.Go(func() {
			for control.Pause(ctx, n.config.Lease/4) {
				_, _ = n.callSeed(ctx) // for the addresses of nodes that start later
			}
		})
	}
	_, err := n.Propose(ctx, topology.Command{Op: topology.OpStart, Node: id.Node, Boot: id.Boot, Start: topology.Start{
		Address: n.config.Address, Weight: member{n}.Weight(), Replica: n.config.Replica,
		Join: n.config.FindSeed != nil || !id.Admitted, Kept: id.Kept.Lineage, KeptBy: id.Kept.Boot,
	}})
	return err
}

// Leave prepares the cluster for this node to stop, while it still serves. A
// primary hands over to its replica if it can. Otherwise its slots are to wait
// for it, for the grace.
func (n *Node) Leave() {
	step := func(what string, do func(context.Context) error) {
		ctx, cancel := context.WithTimeout(n.ctx, n.config.Lease)
		defer cancel()
		if !n.Status().Leased {
			return
		}
		if err := do(ctx); err != nil {
			n.log.Warn("could not "+what, "error", err)
		}
	}
	step("hand over to a replica", n.handOver)
	step("tell the cluster that this node is stopping", func(ctx context.Context) error {
		_, err := n.Propose(ctx, n.about(topology.Command{Op: topology.OpStop, Grace: n.config.Grace}))
		return err
	})
	step("step aside", func(ctx context.Context) error {
		n.plane.StepAside(ctx)
		return nil
	})
}

func (n *Node) about(cmd topology.Command) topology.Command {
	cmd.Node, cmd.Boot = n.identity.Node, n.identity.Boot
	return cmd
}

func (n *Node) handOver(ctx context.Context) error {
	self := n.identity.Node
	if !slices.ContainsFunc(n.gate.State().Replicas(self), func(r *topology.Node) bool { return r.InSync && r.Health == topology.Up }) {
		return nil
	}
	if _, err := n.Propose(ctx, n.about(topology.Command{Op: topology.OpFailover})); err != nil {
		return err
	}
	_, err := n.Await(ctx, func(s *topology.State) bool {
		return !slices.ContainsFunc(s.Moves, func(m topology.Move) bool { return m.Handover && m.From == self })
	})
	return err
}

// Close stops the node, once its server has. Unless it fails, a snapshot taken
// afterwards makes the next start warm.
func (n *Node) Close() error {
	n.stopLease()
	// A replica takes over if this node does not return, so it gets the last writes.
	n.syncReplicas(n.ctx)
	// Raft goes first, or a verdict could rest on connections that were merely closed.
	err := n.plane.Close()
	n.stop()
	n.tasks.Wait()
	n.gate.Close()

	n.mu.Lock()
	defer n.mu.Unlock()
	if n.state != nil {
		n.identity.Kept = n.remember()
	}
	return errors.Join(err, n.identity.save(n.dir()))
}
