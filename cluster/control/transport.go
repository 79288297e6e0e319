package control

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tandemcache/tandem/cluster/bus"
	"github.com/tandemcache/tandem/cluster/topology"
)

// raftAddress is "id@host:port". Raft wants addresses to be unique, and two
// nodes may hold one address in turn.
func raftAddress(id topology.ID, addr string) raft.ServerAddress {
	return raft.ServerAddress(string(id) + "@" + addr)
}

func dialRaftAddress(ctx context.Context, b *bus.Bus, address raft.ServerAddress, service bus.Service) (*bus.Conn, error) {
	id, addr, _ := strings.Cut(string(address), "@")
	return b.Dial(ctx, topology.ID(id), addr, service)
}

// streams is Raft's StreamLayer over the bus.
type streams struct {
	bus      *bus.Bus
	locate   func(raft.ServerAddress) raft.ServerAddress
	ctx      context.Context
	stop     context.CancelFunc
	accepted chan net.Conn
}

// A watchedConn tells its owner when Raft has finished with it.
type watchedConn struct {
	*bus.Conn
	finished func()
}

func (c watchedConn) Close() error {
	c.finished()
	return c.Conn.Close()
}

// serve lends an inbound connection to Raft.
func (s *streams) serve(c *bus.Conn) {
	ctx, finished := context.WithCancel(s.ctx)
	defer finished()
	select {
	case s.accepted <- watchedConn{c, finished}:
		<-ctx.Done()
	case <-ctx.Done():
	}
}

func (s *streams) Accept() (net.Conn, error) {
	select {
	case c := <-s.accepted:
		return c, nil
	case <-s.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (s *streams) Dial(address raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	c, err := dialRaftAddress(s.ctx, s.bus, s.locate(address), raftService)
	if err != nil {
		return nil, err
	}
	release := context.AfterFunc(s.ctx, c.Hangup)
	return watchedConn{c, func() { release() }}, nil
}

func (s *streams) Close() error {
	s.stop()
	return nil
}

func (s *streams) Addr() net.Addr  { return s }
func (s *streams) Network() string { return "bus" }
func (s *streams) String() string  { return string(raftAddress(s.bus.Self().Node, s.bus.Self().Addr)) }

// transport watches the leader's appends, to learn when each follower last
// accepted it as leader. Raft's own VerifyLeader will not do for leases: it
// counts the answers of non-voters, and costs a message to every node.
type transport struct {
	*raft.NetworkTransport
	// worthRetrying waits a moment, and reports whether this node still leads
	// that server in that term.
	worthRetrying func(server raft.Server, term uint64) bool
	// pace may delay a heartbeat.
	pace func(raft.ServerID)

	mu   sync.Mutex
	acks map[raft.ServerID]ack
}

type ack struct {
	term uint64
	sent time.Time
}

// AppendEntries retries at a steady pace. Left to itself Raft backs off for up
// to ten seconds, which a restarted node would have to wait out.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	if request.PrevLogEntry == 0 && request.LeaderCommitIndex == 0 && len(request.Entries) == 0 {
		t.pace(id)
	}
	for {
		sent := time.Now()
		err := t.NetworkTransport.AppendEntries(id, target, request, response)
		if err != nil && t.worthRetrying(raft.Server{ID: id, Address: target}, request.Term) {
			continue
		}
		t.mu.Lock()
		if err == nil && response.Term <= request.Term && sent.After(t.acks[id].sent) {
			t.acks[id] = ack{request.Term, sent}
		}
		t.mu.Unlock()
		return err
	}
}

// confirmed returns the latest time at which a majority of voters is known to
// have been in term. No other leader was elected before it.
func (t *transport) confirmed(self topology.ID, voters []topology.ID, term uint64) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	times := make([]time.Time, len(voters))
	for i, id := range voters {
		if id == self {
			times[i] = time.Now()
		} else if a := t.acks[raft.ServerID(id)]; a.term == term {
			times[i] = a.sent
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return times[(len(times)-1)/2]
}
