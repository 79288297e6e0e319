package script

import (
	"container/list"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/ristretto/v2"
)

// ErrFull refuses a script when the loaded ones fill the cache.
var ErrFull = errors.New("the script cache is full: SCRIPT FLUSH empties it")

const (
	// MaxCacheBytes bounds the sources that a Cache keeps.
	MaxCacheBytes = 64 << 20
	// MaxEvaluated is how many scripts a Cache keeps that were run but never loaded.
	MaxEvaluated = 500

	maxCompiledBytes = 32 << 20
	maxRecentBytes   = 64 << 10
	sourceOverhead   = 200
)

// A Cache finds scripts by digest. It is safe for concurrent use.
//
// Sources are the record of which scripts exist. Compiled code is kept in
// ristretto, which may drop any write, at the cost of compiling again.
type Cache struct {
	// compiled is made with the first source, so that a server without scripts
	// pays nothing for it.
	compiled *ristretto.Cache[uint64, *Script]

	// recent spares small scripts a visit to ristretto, whose reads wake a goroutine.
	recent [16]atomic.Pointer[Script]

	mu        sync.RWMutex
	sources   map[Digest]*source
	evaluated list.List // of *source, oldest first
	bytes     int
	added     uint64
	evicted   uint64
}

type source struct {
	text   string
	digest Digest
	key    uint64        // in compiled
	turn   *list.Element // in evaluated; nil once loaded
	used   atomic.Uint64 // how many sources had been added at its last use
}

// NewCache returns an empty cache, which must be closed.
func NewCache() *Cache { return &Cache{sources: map[Digest]*source{}} }

func newCompiled() *ristretto.Cache[uint64, *Script] {
	compiled, err := ristretto.NewCache(&ristretto.Config[uint64, *Script]{
		NumCounters: 10_000, MaxCost: maxCompiledBytes, BufferItems: 64,
	})
	if err != nil {
		panic(err) // only for a zero among those constants
	}
	return compiled
}

// Close stops the cache's goroutines.
func (c *Cache) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.compiled != nil {
		c.compiled.Close()
	}
}

// A Compiler is Compile, or something that has it done elsewhere.
type Compiler func(source string) (*Script, error)

// Get returns the script with this digest, or nil. It fails only if compile does.
func (c *Cache) Get(digest Digest, compile Compiler) (*Script, error) {
	c.mu.RLock()
	src, now := c.sources[digest], c.added
	c.mu.RUnlock()
	if src == nil {
		return nil, nil
	}
	if src.used.Load() != now {
		src.used.Store(now)
	}
	recent := &c.recent[src.key%uint64(len(c.recent))]
	if s := recent.Load(); s != nil && s.Digest == digest {
		return s, nil
	}
	s, ok := c.compiled.Get(src.key)
	if !ok {
		var err error
		if s, err = compile(src.text); err != nil {
			return nil, err
		}
		c.keepCompiled(src, s)
	}
	if s.size <= maxRecentBytes {
		recent.Store(s)
	}
	return s, nil
}

func (c *Cache) keepCompiled(src *source, s *Script) {
	c.compiled.Set(src.key, s, s.size)
	c.compiled.Wait() // or each request of a pipeline would compile it again
}

// Contains reports whether Get would find digest.
func (c *Cache) Contains(digest Digest) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.sources[digest] != nil
}

// Evaluate returns the script with this source, and remembers it until newer
// ones push it out.
func (c *Cache) Evaluate(text []byte, compile Compiler) (*Script, error) {
	if s, err := c.Get(Sum(text), compile); s != nil || err != nil {
		return s, err
	}
	s, err := c.add(string(text), false, compile)
	if errors.Is(err, ErrFull) {
		err = nil // it can run all the same
	}
	return s, err
}

// Load remembers the script until Flush.
func (c *Cache) Load(text []byte, compile Compiler) (*Script, error) {
	return c.add(string(text), true, compile)
}

func (c *Cache) add(text string, loaded bool, compile Compiler) (*Script, error) {
	s, err := c.Get(Sum([]byte(text)), compile)
	if s == nil && err == nil {
		s, err = compile(text)
	}
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	src := c.sources[s.Digest]
	if src == nil {
		if !c.makeRoom(len(text)+sourceOverhead, loaded) {
			return s, ErrFull
		}
		if c.added++; c.compiled == nil {
			c.compiled = newCompiled()
		}
		src = &source{text: text, digest: s.Digest, key: c.added}
		src.turn = c.evaluated.PushBack(src)
		src.used.Store(c.added)
		c.sources[s.Digest] = src
		c.bytes += len(text) + sourceOverhead
		c.keepCompiled(src, s)
	}
	if loaded && src.turn != nil {
		c.evaluated.Remove(src.turn)
		src.turn = nil
	}
	return s, nil
}

// makeRoom evicts the least recently used of the scripts that were only evaluated.
func (c *Cache) makeRoom(size int, loaded bool) bool {
	for c.bytes+size > MaxCacheBytes || !loaded && c.evaluated.Len() >= MaxEvaluated {
		var oldest *source
		for turn := c.evaluated.Front(); turn != nil; turn = turn.Next() {
			if src := turn.Value.(*source); oldest == nil || src.used.Load() < oldest.used.Load() {
				oldest = src
			}
		}
		if oldest == nil {
			return false
		}
		c.evaluated.Remove(oldest.turn)
		delete(c.sources, oldest.digest)
		c.compiled.Del(oldest.key)
		c.bytes -= len(oldest.text) + sourceOverhead
		c.evicted++
	}
	return true
}

// Flush forgets every script.
func (c *Cache) Flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, src := range c.sources {
		c.compiled.Del(src.key)
	}
	c.sources, c.bytes = map[Digest]*source{}, 0
	c.evaluated.Init()
}

// CacheStats describes a Cache.
type CacheStats struct {
	Scripts, Bytes int
	Evicted        uint64
}

// Stats returns the current figures.
func (c *Cache) Stats() CacheStats {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return CacheStats{Scripts: len(c.sources), Bytes: c.bytes, Evicted: c.evicted}
}

// ResetStats sets the count of evictions to zero.
func (c *Cache) ResetStats() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.evicted = 0
}
