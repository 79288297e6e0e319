package memcache

import (
	"slices"
	"strconv"

	"github.com/tandemcache/tandem/cluster/route"
	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/store/engine"
)

// A Cluster is the nodes that a frontend shares its keyspace with. Clients of
// memcached cannot be redirected, so requests for other nodes' keys are sent on
// in a Batch, and run there by a Desk.
type Cluster interface {
	// Gate says which keys this node may serve.
	Gate() *route.Gate
	// Routes returns the present owners. The result never changes.
	Routes() *Routes
	// Flush empties every node: now, or at a Unix time in milliseconds. It blocks.
	Flush(at int64) error
	// DeletePrefix deletes from every node, and counts the keys. It blocks.
	DeletePrefix(prefix []byte) (int, error)
}

// Routes says where the requests for each slot go.
type Routes struct {
	Owners [slot.Count]uint16 // indexes into Peers
	// Peers has nil for this node, and for the owner of slots that have none.
	Peers []Peer
}

// A Peer is another node.
type Peer interface {
	// Send has a Desk of the peer serve b, and later calls b.Finish. It never blocks.
	Send(b *Batch)
}

// A Batch is the requests of one client for one peer.
type Batch struct {
	// Lane is the same for all the batches of one event loop.
	Lane int
	// Requests is for Desk.Serve. It is valid until Finish.
	Requests []byte

	window  *window
	peer    Peer
	entries []int32 // the requests' places in the window
	replies []byte
	fate    Fate
	// lastAnswered is the last entry whose reply lies in replies, or -1.
	lastAnswered int
}

// A Fate is what became of a Batch.
type Fate uint8

const (
	// Answered means that the peer ran some of the requests, from the first on.
	Answered Fate = iota
	// Unsent means that none of them can have run.
	Unsent
	// Lost means that any of them may have run, or may yet.
	Lost
)

// Finish ends a Send, and copies the replies. Any goroutine may call it.
func (b *Batch) Finish(fate Fate, replies []byte) {
	w := b.window
	w.conn.Charge(len(replies)) // they may have to wait for a slower peer's
	b.fate, b.replies = fate, append(b.replies[:0], replies...)
	if w.awaited.Add(-1) == 0 {
		w.conn.Resume(nil)
	}
}

// Join makes the frontend part of a cluster, before its first connection.
func (f *Frontend) Join(c Cluster) { f.cluster, f.gate = c, c.Gate() }

// runsHere reports whether r needs neither another node nor an earlier
// request that does.
func (s *session) runsHere(r *request) bool {
	return s.window == nil && (!r.op.hasKey() || s.gate.Serves(slot.Of(r.key), s.tx.Now()))
}

func (s *session) flushCluster(r *request, when engine.Time) {
	var at int64
	if when > s.tx.Now() {
		at = s.tx.Engine().Timeline().UnixMilli(when)
	}
	s.askCluster(r, func() (string, error) { return "OK", s.front.cluster.Flush(at) })
}

func (s *session) deletePrefixInCluster(r *request, prefix []byte) {
	s.askCluster(r, func() (string, error) {
		deleted, err := s.front.cluster.DeletePrefix(prefix)
		return "DELETED " + strconv.Itoa(deleted), err
	})
}

// askCluster suspends the connection until ask has the reply to r.
func (s *session) askCluster(r *request, ask func() (line string, err error)) {
	kept := request{dialect: r.dialect, options: r.options, raw: slices.Clone(r.raw)}
	s.conn.Suspend()
	go func() {
		line, err := ask()
		s.conn.Resume(func() {
			if err != nil {
				s.front.hub.Log.Warn("a memcached request did not reach the whole cluster", "reason", err)
				s.fail(&kept, errIncomplete)
			} else {
				s.replyText(&kept, line, "")
			}
		})
	}()
}
