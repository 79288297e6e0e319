package store

import "sync/atomic"

// Stats describes a store. Counts run from Open, and sizes are in bytes.
type Stats struct {
	// Hits and Misses count reads through this package. A server that shares
	// the store counts its clients' reads itself.
	Hits, Misses uint64
	// Loads counts the loads that GetOrLoad began.
	Loads uint64

	// A client of such a server can reset these three.
	Writes  uint64 // values stored
	Expired uint64 // items that outlived their TTL
	Evicted uint64 // items removed to make room

	Items     int64 // includes any that expired within the last second
	Memory    int64 // what counts against MaxMemory
	MaxMemory int64
}

// tallyStripes is how many sessions can count without sharing a cache line.
const tallyStripes = 64

type tally struct {
	_            [48]byte
	hits, misses atomic.Uint64
}

// Stats returns the current figures.
func (s *Store) Stats() Stats {
	tx := s.begin()
	defer tx.end()
	e := tx.Stats()
	stats := Stats{
		Hits: e.QuickHits, Loads: s.loads.begun.Load(), Writes: e.Stored, Expired: e.Expired, Evicted: e.Evicted,
		Items: e.Items, Memory: e.Used, MaxMemory: e.Limit,
	}
	for i := range s.tallies {
		stats.Hits += s.tallies[i].hits.Load()
		stats.Misses += s.tallies[i].misses.Load()
	}
	return stats
}
