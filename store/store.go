package store

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/tandemcache/tandem/expiry"
	"github.com/tandemcache/tandem/store/engine"
)

// Errors that operations return, to be tested with [errors.Is]. An operation
// that fails changes nothing, unless its documentation says otherwise.
var (
	ErrNotFound   = errors.New("key not found")
	ErrExists     = errors.New("key already exists")
	ErrChanged    = errors.New("value has changed since it was read")
	ErrWrongType  = errors.New("key holds a hash, list, set or sorted set")
	ErrNotInteger = errors.New("value is not a 64-bit decimal integer")
	ErrOverflow   = errors.New("counter would overflow")

	ErrClosed        = engine.ErrClosed
	ErrKeyTooLong    = engine.ErrKeyTooLong    // over 32,000 bytes
	ErrValueTooLarge = engine.ErrValueTooLarge // over 64 MiB, or a quarter of MaxMemory
	ErrOutOfMemory   = engine.ErrOutOfMemory   // full, and the Policy lets nothing be evicted
)

// A Policy says which items may be evicted when memory is full.
type Policy = engine.Policy

// The eviction policies.
const (
	EvictAny      = engine.EvictAny      // any item, least useful first
	EvictExpiring = engine.EvictExpiring // only items with a TTL, least useful first
	EvictSoonest  = engine.EvictSoonest  // only items with a TTL, roughly the shortest first
	EvictNothing  = engine.EvictNothing  // writes fail with ErrOutOfMemory instead
)

// DefaultMaxMemory is the limit of a store whose Options name none.
const DefaultMaxMemory = 256 << 20

// Options configures a Store. The zero value is ready to use.
type Options struct {
	// MaxMemory bounds keys, values and index together, in bytes: from 1 MiB to
	// 224 GiB. Memory is taken only as the store fills.
	MaxMemory int64
	// Policy defaults to EvictAny.
	Policy Policy
	// Clock defaults to the system's. Tests can pass an [expiry.FakeClock].
	Clock expiry.Clock
}

// A Store is a cache of byte values by string key. It is safe for concurrent use.
type Store struct {
	engine   *engine.Engine
	sessions sync.Pool
	tallies  [tallyStripes]tally
	opened   atomic.Uint32 // sessions so far, to spread them over the tallies
	loads    loads
}

// Open returns an empty store, which must be closed.
func Open(o Options) (*Store, error) {
	if o.Policy < EvictAny || o.Policy > EvictNothing {
		return nil, fmt.Errorf("%d is not an eviction policy", o.Policy)
	}
	e, err := engine.Open(engine.Options{Limit: cmp.Or(o.MaxMemory, DefaultMaxMemory), Policy: o.Policy, Clock: o.Clock})
	if err != nil {
		return nil, err
	}
	return &Store{engine: e}, nil
}

// Close drops every item and gives the memory back. It cancels loads begun by
// [Store.GetOrLoad], and waits for them and for other calls in progress. Later
// calls return ErrClosed. Closing twice is harmless, and the error is always nil.
func (s *Store) Close() error {
	s.engine.Close()
	s.loads.close()
	return nil
}

func (s *Store) checkOpen() error {
	if s.engine.Closed() {
		return ErrClosed
	}
	return nil
}

// Engine returns the layer below, on which package server builds its protocols.
// A program that only embeds a cache has no use for it.
func (s *Store) Engine() *engine.Engine { return s.engine }
