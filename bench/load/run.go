package load

import (
	"math"
	"slices"
	"time"
)

// Result is what a run got done. Every reply counted was checked.
type Result struct {
	Units   int64 // requests, or keys for multi-gets
	Misses  int64
	Elapsed time.Duration
}

// Run keeps every connection busy for d: each writes a pipeline, reads all of
// its replies, and writes the next.
func (c *Client) Run(d time.Duration) (Result, error) {
	start := time.Now()
	return c.saturate(func() int {
		if time.Since(start) >= d {
			return 0
		}
		return c.workload.Pipeline
	})
}

// Send is like Run, for an exact number of requests.
func (c *Client) Send(requests int) (Result, error) {
	return c.saturate(func() int {
		n := min(requests, c.workload.Pipeline)
		requests -= n
		return n
	})
}

func (c *Client) saturate(nextBatch func() int) (Result, error) {
	return c.measure(func() error {
		refill := func(cn *conn) error {
			for range nextBatch() {
				c.queueNext(cn)
			}
			return c.send(cn)
		}
		for _, cn := range c.conns {
			if err := refill(cn); err != nil {
				return err
			}
		}
		return c.drain(refill)
	})
}

func (c *Client) measure(run func() error) (Result, error) {
	c.units, c.misses = 0, 0
	start := time.Now()
	err := run()
	c.answered = nil
	return Result{Units: c.units, Misses: c.misses, Elapsed: time.Since(start)}, err
}

// Latencies are sorted, shortest first.
type Latencies []time.Duration

// Quantile returns the latency that a share q of the requests did not exceed.
func (l Latencies) Quantile(q float64) time.Duration {
	return l[max(int(math.Ceil(q*float64(len(l))))-1, 0)]
}

// Pace offers rate requests a second for d, whether or not earlier ones were
// answered. Each latency runs from when the request was due, so a stall counts
// against every request that it held up. It spins, to keep to the schedule.
func (c *Client) Pace(rate float64, d time.Duration) (Latencies, error) {
	total := max(int(rate*d.Seconds()), 1)
	latencies := make(Latencies, 0, total)
	start := time.Now()
	c.answered = func(p *pending, _ bool) {
		if p.due > 0 {
			latencies = append(latencies, time.Since(start)-p.due)
		}
	}
	_, err := c.measure(func() error {
		for sent := 0; sent < total || c.waiting > 0 && time.Since(start) < 2*d; {
			due := time.Duration(float64(sent+1) / rate * float64(time.Second))
			if sent < total && time.Since(start) >= due {
				cn := c.conns[sent%len(c.conns)]
				c.queueNext(cn)
				cn.pending[len(cn.pending)-1].due = due
				if err := c.send(cn); err != nil {
					return err
				}
				sent++
			}
			if err := c.poll(0, nil); err != nil {
				return err
			}
		}
		return c.drain(nil)
	})
	slices.Sort(latencies)
	return latencies, err
}

// Replay acts as a look-aside cache's client on one connection: it reads each
// key with the workload's first Op and, on a miss, stores it with the second.
// Reads are pipelined, but a pipeline ends before a key that it already holds,
// so no key is read again before the write that its miss causes.
func (c *Client) Replay(keys []uint32) (Result, error) {
	cn, get, set := c.conns[0], &c.ops[0][0], &c.ops[1][0]
	var missed []uint32
	var misses int64 // of reads: a store that is refused is not one
	c.answered = func(p *pending, miss bool) {
		if miss && p.step == get {
			missed, misses = append(missed, p.item.key), misses+1
		}
	}
	result, err := c.measure(func() error {
		for rest := keys; len(rest) > 0 || len(missed) > 0; {
			for _, key := range missed {
				c.queue(cn, set, key, 0)
			}
			missed = missed[:0]
			n := 0
			for ; n < min(len(rest), c.workload.Pipeline) && !slices.Contains(rest[:n], rest[n]); n++ {
				c.queue(cn, get, rest[n], 0)
			}
			rest = rest[n:]
			if err := c.send(cn); err != nil {
				return err
			}
			if err := c.drain(nil); err != nil {
				return err
			}
		}
		return nil
	})
	result.Units, result.Misses = int64(len(keys)), misses
	return result, err
}
