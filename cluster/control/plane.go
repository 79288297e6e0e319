// Package control is a cluster's control plane. It keeps a topology.State in
// Raft, and on the leader it grants leases, fails nodes whose lease has run
// out, and chooses the voters.
//
// A node may serve only while it holds a lease. The lease counts from before
// the node asked for it, and from no later than when a majority last confirmed
// the leader. A leader fails a node only a full lease after its last grant, or
// after its own election. So a node always stops before it is replaced, and
// only the rates of clocks matter, never their settings.
package control

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/tandemcache/tandem/cluster/bus"
	"github.com/tandemcache/tandem/cluster/topology"
)

const (
	raftService    bus.Service = "raft"
	controlService bus.Service = "control"

	callTimeout = 2 * time.Second
	// logTail is how many entries Raft keeps, and how many it snapshots after.
	logTail = 1024
)

// Timing holds the two durations from which all the others follow. Every node
// of a cluster must have the same Lease.
type Timing struct {
	Lease time.Duration // how long a node serves after it last reached the leader
	Grace time.Duration // how long a cleanly stopped node's slots wait for it
}

// A follower notices a dead leader within three election timeouts, and a split
// vote takes two more. With one renewal, that is four fifths of a lease.
func (t Timing) election() time.Duration { return t.Lease / 7 }
func (t Timing) renewal() time.Duration  { return t.Lease / 12 }

// Beat is how often a primary measures its replicas' lag.
func (t Timing) Beat() time.Duration { return t.Lease / 24 }

// tick paces the leader's checks and every retry.
func (t Timing) tick() time.Duration { return t.Lease / 48 }

// silence is how long a leader waits to fail a node: a lease, and 4% more for
// clocks that run at different rates.
func (t Timing) silence() time.Duration { return t.Lease + t.Lease/24 }

// A Member is the node that the plane works for.
type Member interface {
	// React is called with each state in order, before anyone else can see it.
	React(*topology.State)
	// Copies returns the replicas that are in sync with the node at this moment.
	Copies() []topology.Copy
	// Weight returns the node's memory limit, which may have been changed.
	Weight() uint64
	// Extend lets the node serve until the given time.
	Extend(until time.Time)
}

// Config describes one node's plane.
type Config struct {
	Timing
	Dir    string
	Bus    *bus.Bus
	Boot   uint64
	Found  bool   // start a new cluster, unless Dir holds one
	Seed   string // the bus address of some member, or empty
	Member Member
	Log    *slog.Logger
}

// A Plane is one node's part in the control plane.
type Plane struct {
	*fsm
	config    Config
	self      topology.ID
	logs      *raftboltdb.BoltStore
	transport *transport
	raft      *raft.Raft
	opened    chan struct{} // closed once raft is set

	book        atomic.Pointer[addressBook]
	reign       atomic.Pointer[reign] // set while this node leads
	leaderEpoch atomic.Pointer[context.Context]
	leasedUntil atomic.Pointer[time.Time]
	renewNow    chan struct{}
	proposals   chan *caller // holds the one caller that proposals share

	ctx      context.Context
	stop     context.CancelFunc
	stopping sync.Mutex // held to end ctx in Close, and to add to tasks after Open
	tasks    sync.WaitGroup
}

// Open starts Raft and registers its services. The bus must not be serving yet.
func Open(config Config) (*Plane, error) {
	p := &Plane{
		config: config, self: config.Bus.Self().Node,
		opened: make(chan struct{}), renewNow: make(chan struct{}, 1), proposals: make(chan *caller, 1),
	}
	p.fsm = newFSM(func(state *topology.State) {
		p.noteAddresses(state)
		config.Member.React(state)
	})
	var err error
	if p.logs, err = raftboltdb.NewBoltStore(filepath.Join(config.Dir, "raft.db")); err != nil {
		return nil, fmt.Errorf("open the Raft log: %w", err)
	}
	if err := p.loadAddresses(); err != nil {
		return nil, errors.Join(fmt.Errorf("read the Raft log: %w", err), p.logs.Close())
	}
	p.ctx, p.stop = context.WithCancel(context.Background())
	if err := p.openRaft(); err != nil {
		p.stop()
		return nil, errors.Join(fmt.Errorf("start Raft: %w", err), p.transport.Close(), p.logs.Close())
	}
	close(p.opened)
	p.proposals <- &caller{plane: p}
	config.Bus.Handle(controlService, p.serve)
	p.watchLeader()
	p.tasks.Go(p.leadWhenElected)
	return p, nil
}

func (p *Plane) openRaft() error {
	logger := hclog.New(&hclog.LoggerOptions{
		Name: "raft", Level: hclog.Warn, DisableTime: true,
		Output: slog.NewLogLogger(p.config.Log.Handler(), slog.LevelDebug).Writer(),
	})
	layer := &streams{bus: p.config.Bus, locate: p.locate, ctx: p.ctx, stop: p.stop, accepted: make(chan net.Conn)}
	p.config.Bus.Handle(raftService, layer.serve)
	p.transport = &transport{
		NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
			Stream: layer, Logger: logger, MaxPool: 2, MaxRPCsInFlight: 1, Timeout: callTimeout,
		}),
		worthRetrying: p.stillLeads,
		pace:          p.paceHeartbeat,
		acks:          map[raft.ServerID]ack{},
	}
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(p.config.Dir, 1, logger)
	if err != nil {
		return err
	}

	config := raft.DefaultConfig()
	config.LocalID, config.Logger = raft.ServerID(p.self), logger
	config.HeartbeatTimeout = p.config.election()
	config.ElectionTimeout = p.config.election()
	config.LeaderLeaseTimeout = p.config.election()
	config.CommitTimeout = p.config.renewal()
	config.SnapshotThreshold, config.TrailingLogs = logTail, logTail
	config.ShutdownOnRemove, config.NoLegacyTelemetry = false, true
	if p.config.Found {
		alone := raft.Configuration{Servers: []raft.Server{{ID: config.LocalID, Address: p.transport.LocalAddr()}}}
		err := raft.BootstrapCluster(config, p.logs, p.logs, snapshots, p.transport, alone)
		if err != nil && !errors.Is(err, raft.ErrCantBootstrap) {
			return err
		}
	}
	p.raft, err = raft.NewRaft(config, p.fsm, p.logs, p.logs, snapshots, p.transport)
	return err
}

func (p *Plane) stillLeads(server raft.Server, term uint64) bool {
	<-p.opened
	return Pause(p.ctx, 2*p.config.tick()) && p.raft.State() == raft.Leader && p.raft.CurrentTerm() == term &&
		slices.ContainsFunc(p.servers(), func(s raft.Server) bool { return s.ID == server.ID && s.Address == server.Address })
}

// paceHeartbeat slows the heartbeats to a node that cannot call an election. They
// are most of a large cluster's traffic.
func (p *Plane) paceHeartbeat(id raft.ServerID) {
	<-p.opened
	if !slices.Contains(p.voters(), topology.ID(id)) {
		Pause(p.ctx, p.config.election()/3)
	}
}

// watchLeader keeps in leaderEpoch a context that ends when the leader changes,
// so that no call waits out its timeout on a leader that has been replaced.
func (p *Plane) watchLeader() {
	changes := make(chan raft.Observation, 1)
	p.raft.RegisterObserver(raft.NewObserver(changes, false, func(o *raft.Observation) bool {
		_, changed := o.Data.(raft.LeaderObservation)
		return changed
	}))
	p.leaderEpoch.Store(&p.ctx)
	p.tasks.Go(func() {
		for p.ctx.Err() == nil {
			epoch, end := context.WithCancel(p.ctx)
			p.leaderEpoch.Store(&epoch)
			select {
			case <-changes:
			case <-p.ctx.Done():
			}
			end()
		}
	})
}

func (p *Plane) servers() []raft.Server { return p.raft.GetConfiguration().Configuration().Servers }

func (p *Plane) voters() []topology.ID {
	var voters []topology.ID
	for _, server := range p.servers() {
		if server.Suffrage == raft.Voter {
			voters = append(voters, topology.ID(server.ID))
		}
	}
	return voters
}

func (p *Plane) leased() bool {
	until := p.leasedUntil.Load()
	return until != nil && time.Now().Before(*until)
}

// Status returns this node's view of the cluster.
func (p *Plane) Status() topology.Status {
	_, leader := p.raft.LeaderWithID()
	return topology.Status{
		State: p.State(), Cluster: p.config.Bus.Self().Cluster, Self: p.self,
		Leader: topology.ID(leader), Voters: p.voters(), Leased: p.leased(),
	}
}

// StepAside lets the others carry on without this node, once it is resting: it
// waits for its vote to go to a node that is up, if one can take it, and hands
// over the lead. It gives up when ctx ends.
func (p *Plane) StepAside(ctx context.Context) {
	for p.raft.State() == raft.Leader {
		voters, state := p.voters(), p.State()
		if wanted := state.Voters(voters, p.self); len(voters) == len(wanted) && slices.Contains(wanted, p.self) {
			for _, n := range state.Select(func(n *topology.Node) bool { return n.Health == topology.Up }) {
				if n.ID != p.self && slices.Contains(voters, n.ID) {
					// If this fails, an election does the same a moment later.
					p.submit(func() raft.Future {
						return p.raft.LeadershipTransferToServer(raft.ServerID(n.ID), raftAddress(n.ID, n.Bus()))
					})
					break
				}
			}
			return
		}
		if !Pause(ctx, p.config.tick()) {
			return
		}
	}
}

// submit starts a Raft operation, waits for it, and reports whether it succeeded.
// Every wait goes through here, so that Close can let it end first: a Raft that
// has shut down never answers for what it had committed but not yet applied.
func (p *Plane) submit(start func() raft.Future) bool {
	p.stopping.Lock()
	if p.ctx.Err() != nil {
		p.stopping.Unlock()
		return false
	}
	p.tasks.Add(1)
	p.stopping.Unlock()
	defer p.tasks.Done()
	return start().Error() == nil
}

// Close stops Raft. The Member is not called once it returns.
func (p *Plane) Close() error {
	p.stopping.Lock()
	p.stop()
	p.stopping.Unlock()
	// With its connections gone, a leader steps down within an election timeout.
	p.tasks.Wait()
	err := p.raft.Shutdown().Error()
	(<-p.proposals).hangup()
	p.transport.CloseStreams()
	return errors.Join(err, p.logs.Close())
}

// Pause waits for d, and reports false if ctx ended first.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
