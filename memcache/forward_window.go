package memcache

import (
	"encoding/binary"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/store/engine"
)

const (
	// windowBytes is how many bytes of requests close a window. A turn's limit
	// on requests closes it as well.
	windowBytes = 256 << 10
	// roundAllowance is the reply bytes that the peers of a round share. Each
	// stops at the reply that passes its share.
	roundAllowance, leastAllowance = 512 << 10, 16 << 10
	entrySize                      = 48
	// keptWindow is the most memory that a window may hold and be used again.
	keptWindow = 2 << 20

	firstPause, longestPause = time.Millisecond, 32 * time.Millisecond
	// patience, in milliseconds, is how long a request waits for a node to
	// serve its key. It outlasts a failover.
	patience engine.Time = 10_000
)

// A window holds a connection's requests from the first that another node must
// run to the end of the turn. They go out in rounds, a batch to each owner.
//
// A round is routed by one version of the routes, and a peer stops at the first
// request that it does not run. So the requests for any key run in order and
// once, however its slot moves. Requests that are this node's run when all
// before them have been answered.
type window struct {
	conn     *wire.Conn
	requests []byte
	entries  []entry
	head     int  // the first entry whose reply is yet to be sent
	lineRest int  // the input that is left of the last entry's get line
	muted    bool // the head's get line has ended in an error

	batches map[Peer]*Batch
	spare   []*Batch
	byOwner []*Batch // of the round being routed, by index in its Routes
	round   []*Batch
	awaited atomic.Int32

	stuckSince engine.Time   // when the head first could not run here
	pause      time.Duration // before the next round for the head; 0 for its first
	paused     bool
	charged    int
}

// An entry is one request of a window.
type entry struct {
	reply      []byte
	start, end uint32 // in the window's requests
	slot       slot.Slot
	keyed      bool
	writes     bool
	continues  bool // more of its get line follows
	answered   bool
	refused    bool   // its reply is an error
	problem    status // why it cannot be answered
}

func (e *entry) open() bool { return !e.answered && e.problem == statusOK }

// enqueue adds r to the window. It reports false if r must wait for the window
// to be answered, and be offered again.
func (s *session) enqueue(r *request) bool {
	w := s.window
	if w == nil {
		if w, _ = s.front.windows.Get().(*window); w == nil {
			w = &window{batches: map[Peer]*Batch{}}
		}
		s.window, w.conn = w, s.conn
	}
	onlyReplies := r.op == opReject || r.op == opEndList || r.op == opNoop
	if !r.op.hasKey() && !onlyReplies || r.has(hangUp) || len(w.requests) >= windowBytes {
		return false
	}
	e := entry{start: uint32(len(w.requests)), keyed: r.op.hasKey(), continues: r.lineRest > 0 && r.discard == 0}
	if e.keyed {
		e.slot, e.writes = slot.Of(r.key), r.writes()
	}
	if r.draft != nil {
		r.value, r.draft = r.draft.Join(r.value), nil
	}
	w.requests, w.lineRest = appendRequest(w.requests, r), int(r.lineRest)
	e.end = uint32(len(w.requests))
	w.entries = append(w.entries, e)
	return true
}

// advance sends the replies that are due, and reports whether that was all of
// them. If not, the connection is due another turn.
func (s *session) advance() bool {
	w := s.window
	w.collect()
	for ; w.head < len(w.entries); w.head++ {
		e := &w.entries[w.head]
		switch {
		case w.muted:
		case e.open() && e.keyed && !s.gate.Serves(e.slot, s.tx.Now()) && s.pursue():
			return false
		case !s.conn.Continue():
			w.charge()
			return false
		case e.answered:
			s.worker.Out = append(s.worker.Out, e.reply...)
		case !s.runEntry(e):
			return false
		}
		w.muted = (w.muted || e.refused) && e.continues
		w.pause = 0
	}
	if w.muted {
		s.discard += int64(w.lineRest)
		s.parser.restart()
	}
	s.closeWindow()
	return true
}

// runEntry runs a request on this node, or fails it. It reports false if the
// connection has been suspended.
func (s *session) runEntry(e *entry) bool {
	r := &s.local.batch[0]
	cutRequest(s.window.requests[e.start:e.end], r)
	if e.problem != statusOK {
		r.reject(e.problem)
	}
	ran := s.execute(r, s.tx.Engine().Key(r.key))
	e.refused = ran && r.op == opReject
	return ran
}

// pursue suspends the connection for a round or a pause, on behalf of the head.
// It reports false, having failed the head, once that has waited long enough.
func (s *session) pursue() bool {
	w, routes := s.window, s.front.cluster.Routes()
	head := &w.entries[w.head]
	if w.pause == 0 {
		w.stuckSince = s.tx.Now()
	} else if s.tx.Now()-w.stuckSince >= patience {
		w.abandon(routes)
		return false
	}
	s.conn.Suspend()
	pause := w.pause
	if pause > 0 && !w.paused || routes.Peers[routes.Owners[head.slot]] == nil {
		w.pause, w.paused = min(max(2*pause, firstPause), longestPause), true
		conn := s.conn
		time.AfterFunc(max(pause, firstPause), func() { conn.Resume(nil) })
		w.charge()
		return true
	}
	w.pause, w.paused = max(pause, firstPause), false
	w.dispatch(routes, s.local.lane)
	return true
}

// abandon fails the open requests for the head's owner.
func (w *window) abandon(routes *Routes) {
	owner := routes.Owners[w.entries[w.head].slot]
	for i := w.head; i < len(w.entries); i++ {
		if e := &w.entries[i]; e.open() && e.keyed && routes.Owners[e.slot] == owner {
			e.problem = errClusterDown
		}
	}
}

// dispatch starts a round. A peer whose earlier replies are still waiting their
// turn is left out, which bounds the window's memory.
func (w *window) dispatch(routes *Routes, lane int) {
	w.byOwner = slices.Grow(w.byOwner[:0], len(routes.Peers))[:len(routes.Peers)]
	clear(w.byOwner)
	for i := w.head; i < len(w.entries); i++ {
		e := &w.entries[i]
		owner := routes.Owners[e.slot]
		if !e.keyed || !e.open() || routes.Peers[owner] == nil {
			continue
		}
		b := w.byOwner[owner]
		if b == nil {
			b = w.batchFor(routes.Peers[owner], i == w.head)
			w.byOwner[owner] = b
		}
		if b.lastAnswered < w.head {
			b.entries, b.Requests = append(b.entries, int32(i)), append(b.Requests, w.requests[e.start:e.end]...)
		}
	}
	w.charge()
	allowance := max(roundAllowance/len(w.round), leastAllowance)
	w.awaited.Store(int32(len(w.round)))
	for _, b := range w.round {
		b.Lane = lane
		binary.LittleEndian.PutUint32(b.Requests, uint32(allowance))
		b.peer.Send(b)
	}
}

// batchFor returns a peer's batch, which has joined the round if it is free.
func (w *window) batchFor(peer Peer, forHead bool) *Batch {
	b := w.batches[peer]
	switch last := len(w.spare) - 1; {
	case b == nil && last >= 0:
		b, w.spare = w.spare[last], w.spare[:last]
	case b == nil:
		b = &Batch{window: w}
	case b.lastAnswered >= w.head && !forHead:
		return b
	case b.lastAnswered >= w.head:
		b.replies = nil // the head's slot has moved here, and the old replies stay with their entries
	}
	b.peer, b.lastAnswered, b.entries, b.replies = peer, -1, b.entries[:0], b.replies[:0]
	b.Requests = append(b.Requests[:0], make([]byte, wordSize)...)
	w.batches[peer], w.round = b, append(w.round, b)
	return b
}

// collect takes in the results of a round that has ended.
func (w *window) collect() {
	for _, b := range w.round {
		w.charged += len(b.replies)
		for i, replies := 0, b.replies; len(replies) > 0; i++ {
			b.lastAnswered = int(b.entries[i])
			e := &w.entries[b.lastAnswered]
			e.reply, e.refused, replies = cutReply(replies)
			e.answered = true
		}
		// A write must not be repeated, and a read before it could now see it.
		doubtful := false
		for i := len(b.entries) - 1; i >= 0 && b.fate == Lost; i-- {
			e := &w.entries[b.entries[i]]
			if doubtful = doubtful || e.writes; doubtful {
				e.problem = errOwnerLost
			}
		}
	}
	w.round = w.round[:0]
}

// charge brings the client's account up to date. No round may be under way.
func (w *window) charge() {
	held := len(w.requests) + len(w.entries)*entrySize
	for _, b := range w.batches {
		held += len(b.Requests) + len(b.replies)
	}
	w.conn.Charge(held - w.charged)
	w.charged = held
}

func (s *session) closeWindow() {
	w := s.window
	s.window = nil
	s.conn.Charge(-w.charged)
	for _, b := range w.batches {
		b.peer = nil
		w.spare = append(w.spare, b)
	}
	size := cap(w.requests)
	for _, b := range w.spare {
		size += cap(b.Requests) + cap(b.replies)
	}
	if size <= keptWindow {
		clear(w.entries)
		clear(w.batches)
		*w = window{requests: w.requests[:0], entries: w.entries[:0], batches: w.batches, spare: w.spare, byOwner: w.byOwner, round: w.round}
		s.front.windows.Put(w)
	}
}
