// Package embedded measures in-process caches: package store, and its peers.
package embedded

import (
	"cmp"
	"encoding/json"
	"fmt"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// hotKeys fit in the processor's cache.
const hotKeys = 10_000

// A Case is one kind of traffic.
type Case struct {
	Hot        bool // Zipf over a few keys, in place of uniform over all
	Batched    bool // if the cache has batched calls
	Goroutines int
	Writes     int // percent
}

func (c Case) String() string {
	name := map[int]string{0: "reads", 25: "25% writes", 100: "writes"}[c.Writes]
	if c.Batched {
		name = "batched " + name
	}
	return fmt.Sprintf("%s set, goroutines %d: %s", map[bool]string{false: "large", true: "hot"}[c.Hot], c.Goroutines, name)
}

// Cases lists the traffic worth comparing.
func Cases() (cases []Case) {
	for _, c := range []Case{
		{Goroutines: 2}, {Goroutines: 2, Batched: true}, {Goroutines: 1}, {Goroutines: 1, Batched: true},
		{Goroutines: 2, Hot: true}, {Goroutines: 1, Hot: true},
	} {
		for _, c.Writes = range []int{0, 25, 100} {
			cases = append(cases, c)
		}
	}
	return cases
}

// A Plan says which cache to measure, and how.
type Plan struct {
	Cache  string
	Keys   int
	Rounds int
	Round  time.Duration
}

// A Result is what a cache costs once it has been used.
type Result struct {
	Collections []float64 // milliseconds for a full GC cycle
	HitRate     float64   // percent, over all cases
	Resident    int       // bytes
}

// Serve fills a cache, and answers each Case from in with the millions of
// operations a second of one round. When in ends, it answers with a Result. It
// needs a process to itself.
func Serve(p Plan, in *json.Decoder, out *json.Encoder, resident func() (int, error)) error {
	c, err := open(p.Cache, p.Keys)
	if err == nil {
		err = fill(c, p.Keys)
	}
	var reads, hits int
	for traffic := (Case{}); err == nil && in.Decode(&traffic) == nil; {
		workers, elapsed := run(c, traffic, p)
		operations := 0
		for _, w := range workers {
			operations, reads, hits, err = operations+w.operations, reads+w.reads, hits+w.hits, cmp.Or(err, w.err)
		}
		awaitQuiet()
		err = cmp.Or(err, out.Encode(float64(operations)/elapsed.Seconds()/1e6))
	}
	if err != nil {
		return err
	}
	var result Result
	result.Resident, err = resident()
	result.HitRate = 100 * float64(hits) / float64(max(reads, 1))
	runtime.GC() // ends any cycle under way
	for range p.Rounds {
		start := time.Now()
		runtime.GC()
		result.Collections = append(result.Collections, time.Since(start).Seconds()*1000)
	}
	runtime.KeepAlive(c)
	return cmp.Or(err, out.Encode(result))
}

// awaitQuiet lets a collection or a queue of writes finish, so that it does not
// take a core from the cache whose turn is next.
func awaitQuiet() {
	const interval = 10 * time.Millisecond
	spent := func() time.Duration {
		var t unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &t) // this clock always exists
		return time.Duration(t.Nano())
	}
	for range 200 {
		before := spent()
		if time.Sleep(interval); spent()-before < interval/10 {
			return
		}
	}
}

func fill(c cache, keys int) error {
	next := 0
	w := newWorker(c, func() uint32 { next++; return uint32((next - 1) % keys) })
	for next < keys {
		if w.step(batchSize, false); c.settle != nil && (next%(batchSize<<8) == 0 || next >= keys) {
			c.settle()
		}
	}
	return w.err
}

func run(c cache, traffic Case, p Plan) ([]*worker, time.Duration) {
	workers := make([]*worker, traffic.Goroutines)
	for i := range workers {
		if workers[i] = newWorker(c, uniform(p.Keys)); traffic.Hot {
			workers[i].draw = zipf(min(hotKeys, p.Keys))
		}
	}
	var running sync.WaitGroup
	start := time.Now()
	for _, w := range workers {
		running.Go(func() {
			for time.Since(start) < p.Round {
				for range 16 {
					w.step(traffic.Writes*batchSize/100, traffic.Batched)
				}
			}
		})
	}
	running.Wait()
	return workers, time.Since(start)
}
