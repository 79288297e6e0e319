package memcache

import (
	"encoding/binary"
	"sync"

	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/internal/wire"
)

// An Outlet takes a Desk's answers back to the node that asked.
type Outlet interface {
	// Answer copies the replies to a batch, which are for its Batch.Finish. late
	// says that the call of Serve has returned already.
	Answer(tag uint32, replies []byte, late bool)
}

// A Desk runs the batches that other nodes send, on the goroutine that brings
// them. It is a worker of the hub for good, so desks are to be reused.
type Desk struct {
	front *Frontend

	mu       sync.Mutex // makes the goroutines that drive the worker take turns
	worker   *wire.Worker
	idle     []*standIn
	finished []*standIn
	closed   bool
}

// A standIn is the session of one batch. It outlives the call of Serve only if
// it has to wait for an upstream.
type standIn struct {
	session
	desk      *Desk
	outlet    Outlet // nil while idle
	tag       uint32
	allowance int
	requests  []byte
	replies   []byte
}

// NewDesk returns a desk of a frontend that has joined a cluster.
func (f *Frontend) NewDesk() *Desk {
	d := &Desk{front: f}
	d.worker = f.hub.NewWorker(func() { go d.runTasks() })
	d.worker.CopyValues = true
	return d
}

// Serve runs the Requests of a Batch, up to the first that this node cannot serve.
func (d *Desk) Serve(requests []byte, tag uint32, outlet Outlet) {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.take()
	s.outlet, s.tag = outlet, tag
	s.allowance, s.requests = int(binary.LittleEndian.Uint32(requests)), requests[wordSize:]
	s.conn.Unblock()
	s.conn.Ready()
	if s.conn.Waiting() {
		s.requests = append([]byte(nil), s.requests...)
	}
	d.answer(false)
}

func (d *Desk) take() (s *standIn) {
	if last := len(d.idle) - 1; last >= 0 {
		s, d.idle = d.idle[last], d.idle[:last]
		return s
	}
	s = &standIn{desk: d}
	s.init(d.front, d.worker.Detached(wire.Memcache, s))
	return s
}

func (d *Desk) runTasks() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.closed {
		d.worker.RunTasks()
		d.answer(true)
	}
}

// Close abandons the batches that are waiting, so that none runs after it.
func (d *Desk) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
}

// answer comes after the turn, since an outlet may wait for a stalled node.
func (d *Desk) answer(late bool) {
	for _, s := range d.finished {
		s.outlet.Answer(s.tag, s.replies, late)
		if s.outlet, s.requests, s.replies = nil, nil, s.replies[:0]; cap(s.replies) > keptWindow || late {
			s.replies = nil
		}
	}
	d.idle, d.finished = append(d.idle, d.finished...), d.finished[:0]
}

// Serve implements wire.Handler.
func (s *standIn) Serve([]byte) int {
	if s.outlet == nil {
		return 0
	}
	s.tx.Select(0)
	s.worker.Out = s.replies
	for len(s.requests) > 0 && s.runSome() {
	}
	s.replies, s.worker.Out = s.worker.Out, nil
	if !s.conn.Waiting() {
		s.desk.finished = append(s.desk.finished, s)
	}
	return 0
}

// runSome runs as many requests as are worth prefetching together, and reports
// whether the batch goes on.
func (s *standIn) runSome() bool {
	l, w := s.local, s.worker
	var after [len(l.batch)][]byte
	count := 0
	for rest := s.requests; count < len(l.batch) && len(rest) > 0; count++ {
		rest = cutRequest(rest, &l.batch[count])
		after[count], l.keys[count] = rest, s.tx.Engine().Key(l.batch[count].key)
	}
	s.tx.Prefetch(l.keys[:count])
	for i := range count {
		r, start := &l.batch[i], len(w.Out)
		if start >= s.allowance || !s.gate.Serves(slot.Of(r.key), s.tx.Now()) {
			return false
		}
		w.Out = append(w.Out, make([]byte, wordSize)...)
		if !s.execute(r, l.keys[i]) {
			w.Out = w.Out[:start]
			return false
		}
		sealReply(w.Out, start, r.op == opReject)
		s.requests = after[i]
	}
	return true
}
