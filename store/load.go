package store

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tandemcache/tandem/store/engine"
)

// GetOrLoad returns the value at key. If there is none it calls load, stores the
// result for ttl and returns it. Callers that ask meanwhile share that one load,
// and each gets its own copy of the value, or the error. Errors are not stored,
// and a panic in load becomes one. A value that does not fit is still returned.
//
// If the key is deleted or written while load runs, from Go or over the network,
// the result goes to those already waiting but is not stored, and later callers
// do not share it. So deleting a key after changing its source leaves nothing stale.
//
// A caller whose ctx ends returns at once. load runs on its own goroutine, with
// the values of the first caller's context. Its context is cancelled only when no
// caller is left or the store closes. It may use the store, but not close it.
func (s *Store) GetOrLoad(ctx context.Context, key string, ttl time.Duration, load func(context.Context) ([]byte, error)) ([]byte, error) {
	value, f, err := s.getOrJoin(ctx, key, ttl, load)
	if f == nil {
		return value, err
	}
	select {
	case <-f.done:
		return slices.Clone(f.value), f.err
	case <-ctx.Done():
		s.loads.leave(f)
		return nil, ctx.Err()
	}
}

// A flight is one call of a load function.
type flight struct {
	key     string
	cancel  context.CancelFunc
	watch   *engine.Watch
	waiters int // guarded by loads.mu
	// overtaken is set, under the key's lock, by any change to the key.
	overtaken atomic.Bool

	done  chan struct{} // closed once value and err are final
	value []byte
	err   error
}

// loads tracks a store's flights. Its lock comes after the shards'.
type loads struct {
	mu       sync.Mutex
	joinable map[string]*flight
	running  map[*flight]struct{}
	closed   bool
	finished sync.WaitGroup
	begun    atomic.Uint64
}

// getOrJoin returns the value, or else a flight to wait for. The key stays
// locked from the miss until the watch is set, so no change slips between.
func (s *Store) getOrJoin(ctx context.Context, key string, ttl time.Duration, load func(context.Context) ([]byte, error)) ([]byte, *flight, error) {
	tx, k := s.lock(key)
	defer tx.end()
	switch it, err := tx.read(k); {
	case err == nil:
		return it.AppendValue(nil), nil, nil
	case !errors.Is(err, ErrNotFound):
		return nil, nil, err
	case ctx.Err() != nil:
		return nil, nil, ctx.Err()
	}

	l := &s.loads
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, nil, ErrClosed
	}
	if f := l.joinable[key]; f != nil && !f.overtaken.Load() {
		f.waiters++
		return nil, f, nil
	}
	if l.running == nil {
		l.joinable, l.running = map[string]*flight{}, map[*flight]struct{}{}
	}
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	f := &flight{key: key, cancel: cancel, waiters: 1, done: make(chan struct{})}
	f.watch = tx.Watch(k, func(engine.Event) { f.overtaken.Store(true) })
	l.joinable[key], l.running[f] = f, struct{}{}
	l.begun.Add(1)
	l.finished.Go(func() { s.fly(detached, f, ttl, load) })
	return nil, f, nil
}

func (s *Store) fly(ctx context.Context, f *flight, ttl time.Duration, load func(context.Context) ([]byte, error)) {
	f.err = errors.New("load ended its goroutine without returning")
	defer func() {
		if cause := recover(); cause != nil {
			f.err = fmt.Errorf("load panicked: %v\n%s", cause, debug.Stack())
		}
		s.land(f, ttl)
	}()
	f.value, f.err = load(ctx)
}

// land stores a flight's result, if it is still good, and hands it out.
func (s *Store) land(f *flight, ttl time.Duration) {
	defer close(f.done)
	tx, k := s.beginAt(f.key)
	defer tx.end()
	if f.err != nil {
		f.value = nil
		if s.engine.Closed() {
			f.err = ErrClosed
		}
	} else if tx.lockForWrite(k, len(f.value)) == nil && !f.overtaken.Load() {
		// The callers have their value whether or not the store can keep it.
		_, _ = tx.Set(k, f.value, engine.Attrs{Deadline: tx.deadline(ttl)})
	}
	s.loads.finish(f)
}

// finish ends the watch last, so that nobody joins a flight that a delete
// could have overtaken unseen.
func (l *loads) finish(f *flight) {
	l.mu.Lock()
	l.retire(f)
	delete(l.running, f)
	l.mu.Unlock()
	f.watch.Cancel()
}

func (l *loads) leave(f *flight) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if f.waiters--; f.waiters == 0 {
		l.retire(f)
	}
}

// retire cancels a flight and lets nobody else join it. The caller holds mu.
func (l *loads) retire(f *flight) {
	f.cancel()
	if l.joinable[f.key] == f {
		delete(l.joinable, f.key)
	}
}

func (l *loads) close() {
	l.mu.Lock()
	l.closed = true
	for f := range l.running {
		l.retire(f)
	}
	l.mu.Unlock()
	l.finished.Wait()
}
