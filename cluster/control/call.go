package control

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tandemcache/tandem/cluster/bus"
	"github.com/tandemcache/tandem/cluster/topology"
)

// A request goes to the leader. It either proposes a command or renews a lease.
type request struct {
	Command *topology.Command `json:",omitzero"`
	Renewal *renewal          `json:",omitzero"`
}

type renewal struct {
	Node   topology.ID
	Boot   uint64
	Weight uint64
	Copies []topology.Copy `json:",omitzero"`
}

// A response with no Version asks for a retry, at Leader if that is known.
type response struct {
	// Version must have been acted on before the lease is used.
	Version uint64
	Lease   time.Duration      `json:",omitzero"`
	Leader  raft.ServerAddress `json:",omitzero"`
}

func (p *Plane) serve(c *bus.Conn) {
	for {
		if err := c.Answer(p.answer); err != nil && !bus.IsRefusal(err) {
			return
		}
	}
}

// answer returns no error but a bus.Refusal, which is final.
func (p *Plane) answer(req request) (response, error) {
	r := p.reign.Load()
	switch {
	case r == nil:
		leader, _ := p.raft.LeaderWithID()
		return response{Leader: leader}, nil
	case req.Command != nil:
		return r.apply(entry{Command: *req.Command})
	case req.Renewal != nil:
		return r.renew(*req.Renewal)
	}
	return response{}, bus.Refusal("empty request")
}

// A caller keeps a connection to the leader, for one goroutine at a time.
type caller struct {
	plane   *Plane
	conn    *bus.Conn
	address raft.ServerAddress // where conn leads
	hint    raft.ServerAddress // where the last answer said the leader is
}

// call makes one attempt. An error other than a refusal is worth a retry.
func (c *caller) call(ctx context.Context, req request) (answer response, refused bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	defer context.AfterFunc(*c.plane.leaderEpoch.Load(), cancel)()

	if c.plane.raft.State() == raft.Leader {
		answer, err = c.plane.answer(req)
	} else if err = c.connect(ctx); err != nil {
		return answer, false, err
	} else {
		stop := context.AfterFunc(ctx, c.conn.Hangup)
		answer, err = c.conn.Ask[response](req)
		if c.hint = answer.Leader; !stop() || err != nil {
			c.hangup()
		}
	}
	if err == nil && answer.Version == 0 {
		err = topology.ErrNoLeader
	}
	return answer, bus.IsRefusal(err), err
}

func (c *caller) connect(ctx context.Context) (err error) {
	address := c.guessLeader()
	if c.conn != nil && c.address == address {
		return nil
	}
	c.hangup()
	if address == "" {
		return topology.ErrNoLeader
	}
	c.address = address
	c.conn, err = dialRaftAddress(ctx, c.plane.config.Bus, address, controlService)
	return err
}

// guessLeader falls back on asking around, for a node that Raft does not reach:
// one that is new, was removed, or has another address now.
func (c *caller) guessLeader() raft.ServerAddress {
	hint := c.hint
	c.hint = ""
	if leader, _ := c.plane.raft.LeaderWithID(); leader != "" {
		return leader
	}
	if hint != "" {
		return hint
	}
	var known []raft.ServerAddress
	if seed := c.plane.config.Seed; seed != "" {
		known = append(known, raftAddress("", seed))
	}
	for _, server := range c.plane.servers() {
		if server.ID != raft.ServerID(c.plane.self) {
			known = append(known, c.plane.locate(server.Address))
		}
	}
	if len(known) == 0 {
		return ""
	}
	return known[rand.IntN(len(known))]
}

func (c *caller) hangup() {
	if c.conn != nil {
		c.conn.Hangup()
		c.conn = nil
	}
}

// Propose commits a command, and returns a state that includes it. It retries
// until the leader answers or ctx ends, so a command may be applied twice. An
// error that is no bus.Refusal leaves its fate unknown.
func (p *Plane) Propose(ctx context.Context, cmd topology.Command) (*topology.State, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.ctx, cancel)()
	for {
		var c *caller
		select {
		case c = <-p.proposals:
		case <-ctx.Done():
			return nil, topology.ErrNoLeader
		}
		answer, refused, err := c.call(ctx, request{Command: &cmd})
		p.proposals <- c
		switch {
		case err == nil:
			return p.AwaitVersion(ctx, answer.Version)
		case refused:
			return nil, err
		case !Pause(ctx, p.config.tick()):
			return nil, fmt.Errorf("%w (last attempt: %s)", topology.ErrNoLeader, err.Error()) // wrapped, it could pass for a refusal
		}
	}
}

// Renew asks for the next renewal to be sent at once.
func (p *Plane) Renew() {
	select {
	case p.renewNow <- struct{}{}:
	default:
	}
}

// KeepLease renews this node's lease until ctx ends, and then returns nil. It
// returns an error if the cluster has disowned the node.
func (p *Plane) KeepLease(ctx context.Context) error {
	c := caller{plane: p}
	defer c.hangup()
	for ctx.Err() == nil {
		asked, wait := time.Now(), p.config.tick()
		answer, refused, err := c.call(ctx, request{Renewal: &renewal{p.self, p.config.Boot, p.config.Member.Weight(), p.config.Member.Copies()}})
		if refused {
			return err
		}
		if err == nil && p.extend(ctx, asked.Add(answer.Lease), answer.Version) {
			wait = p.config.renewal()
		}
		select {
		case <-time.After(wait):
		case <-p.renewNow:
		case <-ctx.Done():
		}
	}
	return nil
}

func (p *Plane) extend(ctx context.Context, until time.Time, version uint64) bool {
	ctx, cancel := context.WithTimeout(ctx, p.config.election())
	defer cancel()
	if _, err := p.AwaitVersion(ctx, version); err != nil {
		return false
	}
	if last := p.leasedUntil.Load(); last == nil || until.After(*last) {
		p.config.Member.Extend(until)
		p.leasedUntil.Store(&until)
	}
	return true
}
