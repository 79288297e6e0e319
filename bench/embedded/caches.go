package embedded

import (
	"bytes"
	"time"
	"unsafe"

	"github.com/VictoriaMetrics/fastcache"
	"github.com/dgraph-io/ristretto/v2"
	"github.com/maypok86/otter/v2"

	"github.com/tandemcache/tandem/bench/report"
	"github.com/tandemcache/tandem/store"
)

const ttl = time.Hour

// A cache is used in its fastest correct way. Callers reuse their buffers, so
// one that keeps what it is given must copy it. get may use buffer.
type cache struct {
	get    func(buffer, key []byte) (value []byte, found bool)
	set    func(key, value []byte) error
	settle func() // waits for buffered writes, if it has any
	// store is set if the cache has batched calls.
	store *store.Store
}

// Names lists the caches that Serve knows.
func Names() []string { return []string{report.Tandem, "fastcache", "otter", "ristretto"} }

// open gives each cache room for all the keys, and little more.
func open(name string, keys int) (cache, error) {
	switch name {
	case "fastcache":
		c := fastcache.New(keys * 168) // entries have 124 bytes, and are overwritten in a ring
		return cache{get: func(buffer, key []byte) ([]byte, bool) { return c.HasGet(buffer, key) },
			set: func(key, value []byte) error { c.Set(key, value); return nil }}, nil
	case "otter":
		c, err := otter.New(&otter.Options[string, []byte]{MaximumSize: 2 * keys, ExpiryCalculator: otter.ExpiryWriting[string, []byte](ttl)})
		return cache{get: func(_, key []byte) ([]byte, bool) { return c.GetIfPresent(borrow(key)) },
			set: func(key, value []byte) error { c.Set(string(key), bytes.Clone(value)); return nil }}, err
	case "ristretto":
		c, err := ristretto.NewCache(&ristretto.Config[[]byte, []byte]{
			NumCounters: int64(10 * keys), MaxCost: int64(2 * keys), BufferItems: 64, IgnoreInternalCost: true})
		return cache{get: func(_, key []byte) ([]byte, bool) { return c.Get(key) }, settle: c.Wait,
			set: func(key, value []byte) error { c.SetWithTTL(key, bytes.Clone(value), 1, ttl); return nil }}, err
	}
	s, err := store.Open(store.Options{MaxMemory: max(int64(keys)*160, 16<<20)})
	return cache{store: s, set: func(key, value []byte) error { return s.Set(borrow(key), value, ttl) },
		get: func(buffer, key []byte) ([]byte, bool) {
			value, err := s.AppendValue(buffer, borrow(key))
			return value, err == nil
		}}, err
}

// borrow spares caches with string keys a conversion that a real caller, who
// has a string already, would not make.
func borrow(key []byte) string { return unsafe.String(unsafe.SliceData(key), len(key)) }
