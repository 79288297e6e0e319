package stream

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tandemcache/tandem/cluster/bus"
	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/internal/background"
	"github.com/tandemcache/tandem/store/engine"
	"github.com/tandemcache/tandem/store/snapshot"
)

const (
	// The bytes queued for one receiver may reach a quarter of the memory limit,
	// within these bounds. Writers never wait for a stream: one that falls further
	// behind is broken off.
	minBacklog, maxBacklog = 64 << 20, 256 << 20
	// frameTarget is how much a copy queues before it waits for the network.
	frameTarget = 256 << 10
	// gather is how long changes collect between frames, unless a mark is waiting.
	gather = time.Millisecond
	// stallLimit is how long a receiver may take no bytes at all.
	stallLimit = time.Minute
)

// Why a Sender breaks off.
var (
	ErrBehind  = errors.New("the receiver has fallen too far behind")
	ErrFlushed = errors.New("the store was flushed")
)

// A Sender is the source's end of one stream. It is safe for concurrent use.
type Sender struct {
	engine *engine.Engine
	conn   *bus.Conn
	slots  *slot.Set // nil for all keys

	ctx   context.Context
	fail  context.CancelCauseFunc
	tasks sync.WaitGroup
	// Each holds at most one signal: records are queued, they should go at once,
	// and the queue has been taken.
	queued, urgent, taken chan struct{}

	mu       sync.Mutex // taken under shards' locks
	queue    snapshot.Queue
	position uint64 // of the queue's start
	mark     uint64
	note     Note
	acked    uint64
	progress chan struct{} // closed when acked grows
}

// Send begins to send the changes to some slots, or with nil to the whole store,
// until ctx ends or Close. It owns c from now on.
func Send(ctx context.Context, e *engine.Engine, c *bus.Conn, slots *slot.Set) *Sender {
	s := &Sender{
		engine: e, conn: c, slots: slots, progress: make(chan struct{}),
		queued: make(chan struct{}, 1), urgent: make(chan struct{}, 1), taken: make(chan struct{}, 1),
	}
	s.ctx, s.fail = context.WithCancelCause(ctx)
	stopObserving := e.Observe(s)
	s.tasks.Go(func() { s.fail(s.write()) })
	s.tasks.Go(func() { s.fail(s.readAcks()) })
	s.tasks.Go(func() {
		<-s.ctx.Done()
		stopObserving()
		c.Hangup()
	})
	return s
}

// Close ends the stream, and drops what has not been sent.
func (s *Sender) Close() {
	s.fail(nil)
	s.tasks.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue.Reset()
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (s *Sender) wants(key []byte) bool { return s.slots == nil || s.slots.Has(slot.Of(key)) }

// Committed implements engine.Observer.
func (s *Sender) Committed(tx *engine.Tx, changes []engine.Change) {
	if s.slots != nil {
		if changes = s.filter(changes); len(changes) == 0 {
			return
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.queue.Len()
	if int64(s.queue.Backlog()) > min(max(s.engine.Limit()/4, minBacklog), maxBacklog) {
		s.fail(ErrBehind) // under the lock, so no later mark can pass for complete
	}
	if s.ctx.Err() != nil {
		return
	}
	if s.queue.AddChanges(tx, changes); before == 0 {
		signal(s.queued)
	} else if before < frameTarget && s.queue.Len() >= frameTarget {
		signal(s.urgent)
	}
}

// filter keeps the changes to s.slots. A flush cannot be passed on, since the
// receiver has other slots too.
func (s *Sender) filter(changes []engine.Change) []engine.Change {
	unwanted := func(c engine.Change) bool {
		if c.Event == engine.Flushed {
			s.fail(ErrFlushed)
		}
		return c.Event > engine.Evicted || !s.wants(c.Key.Name)
	}
	switch {
	case !slices.ContainsFunc(changes, unwanted):
		return changes
	case len(changes) == 1:
		return nil
	}
	return slices.DeleteFunc(slices.Clone(changes), unwanted)
}

// Copy queues every item, no faster than the receiver takes them.
func (s *Sender) Copy() error {
	tx, queued := s.engine.NewTx(), 0
	walker := snapshot.Walker{Tx: tx, Wants: s.wants, Visit: func(it engine.Item) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.queue.AddItem(tx, it)
		queued = s.queue.Len()
	}}
	defer signal(s.queued)
	return walker.Walk(func() error {
		if queued >= frameTarget {
			queued = 0
			s.hurry()
			select {
			case <-s.taken:
			case <-s.ctx.Done():
			}
		}
		background.Yield()
		return context.Cause(s.ctx)
	})
}

func (s *Sender) hurry() {
	signal(s.queued)
	signal(s.urgent)
}

func (s *Sender) addMark(note Note) uint64 {
	defer s.hurry()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue.AddState(s.engine)
	s.mark, s.note = s.position+uint64(s.queue.Len()), Note{max(s.note.Vouched, note.Vouched), max(s.note.Sealed, note.Sealed)}
	return s.mark
}

// Sync returns once the receiver has applied all that was queued before the call.
func (s *Sender) Sync(ctx context.Context, note Note) error {
	mark := s.addMark(note)
	for s.ctx.Err() == nil {
		s.mu.Lock()
		acked, progress := s.acked, s.progress
		s.mu.Unlock()
		if acked >= mark {
			return nil
		}
		select {
		case <-progress:
		case <-s.ctx.Done():
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return context.Cause(s.ctx)
}

// Offsets returns how many bytes have been queued, and how many acknowledged.
func (s *Sender) Offsets() (queued, acked uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.position + uint64(s.queue.Len()), s.acked
}

func (s *Sender) write() error {
	var header []byte
	var taken snapshot.Queue
	pause := time.NewTimer(gather)
	for {
		select {
		case <-s.queued:
		case <-s.ctx.Done():
			return nil
		}
		s.mu.Lock()
		taken, s.queue = s.queue, taken
		header = header[:0]
		for _, field := range [...]uint64{s.mark, s.note.Vouched, s.note.Sealed} {
			header = binary.LittleEndian.AppendUint64(header, field)
		}
		s.position, s.mark, s.note = s.position+uint64(taken.Len()), 0, Note{}
		s.mu.Unlock()
		signal(s.taken)
		if err := taken.Drain(func(records []byte, last bool) error {
			if last {
				return s.send(header, records)
			}
			return s.send(make([]byte, headerSize), records)
		}); err != nil {
			return err
		}
		pause.Reset(gather)
		select {
		case <-pause.C:
		case <-s.urgent:
		}
	}
}

func (s *Sender) send(header, records []byte) error {
	for {
		if err := s.conn.SetWriteDeadline(time.Now().Add(stallLimit)); err != nil {
			return err
		}
		if len(records) <= maxRecords {
			return s.conn.Send(header, records)
		}
		var more [headerSize]byte
		binary.LittleEndian.PutUint64(more[:], continued)
		if err := s.conn.Send(more[:], records[:maxRecords]); err != nil {
			return err
		}
		records = records[maxRecords:]
	}
}
