package upstream

import (
	"time"

	"github.com/tandemcache/tandem/internal/mcclient"
)

// A Use is how a request depends on a key that is missing here. A write that
// is sure to store a value, whatever was there, needs no Admit.
type Use uint8

const (
	// Read fetches the key, and misses if the node does not answer.
	Read Use = iota
	// Update fetches the key, and is refused if the node does not answer.
	Update
	// Remove fetches the key for its reply, and goes ahead in any case.
	Remove
)

// A Need is one key of a request in database 0.
type Need struct {
	Key []byte
	Use Use
}

// A Verdict is what becomes of a request.
type Verdict uint8

const (
	// Proceed to run it.
	Proceed Verdict = iota
	// Wait for resume, then call Admit again for the same request.
	Wait
	// Refuse it with RefusalMessage.
	Refuse
)

// RefusalMessage is the error for a request that would have had to guess.
const RefusalMessage = "the key's upstream did not answer, so nothing was changed"

// A Ticket is a connection's memory of the fetches for its current request.
// The zero value is ready for use.
type Ticket struct {
	flights map[string]*flight
}

// Admit comes before a request runs, while no shard is locked. It never
// blocks: if keys have to be fetched it calls suspend, and later, from another
// goroutine, the function that suspend returned.
func (b *Bridge) Admit(ticket *Ticket, needs []Need, suspend func() (resume func())) Verdict {
	f := b.fleet.Load()
	if f == nil {
		*ticket = Ticket{}
		return Proceed
	}
	var awaited []*flight
	var absentWrites [][]byte
	unknown, verdict := 0, Proceed
	for _, need := range needs {
		if !mcclient.LegalKey(need.Key) || b.has(need.Key) {
			continue
		}
		if need.Use != Read {
			absentWrites = append(absentWrites, need.Key)
		}
		fl, asked := ticket.flights[string(need.Key)]
		if !asked {
			if fl = f.fetch(need.Key, false); fl == nil {
				continue
			}
			if ticket.flights == nil {
				ticket.flights = map[string]*flight{}
			}
			ticket.flights[string(need.Key)] = fl
			if fl.done != nil {
				awaited = append(awaited, fl)
			}
		}
		if fl.result() == Unknown {
			unknown++
			if need.Use == Update {
				verdict = Refuse
			}
		}
	}
	if len(awaited) > 0 {
		resume := suspend()
		go func() {
			f.await(awaited, f.options.Timeout)
			resume()
		}()
		return Wait
	}
	*ticket = Ticket{}
	b.failures.Add(uint64(unknown))
	if verdict == Proceed {
		// A write can leave no trace in the feed: a delete of nothing, or a
		// value that is born expired.
		for _, key := range absentWrites {
			f.invalidate(key)
		}
	}
	return verdict
}

// await waits for flights to end. When limit has passed it gives up, and
// spares later requests the wait for the nodes that were late.
func (f *fleet) await(flights []*flight, limit time.Duration) {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	for i, fl := range flights {
		select {
		case <-fl.done:
		case <-timer.C:
			f.mu.Lock()
			defer f.mu.Unlock()
			for _, late := range flights[i:] {
				if f.flights[late.key] == late && late.link.problem == nil {
					late.link.problem = errSlow
				}
			}
			return
		}
	}
}

// Warm fetches those of keys that are missing here, and blocks until it knows
// each outcome.
func (b *Bridge) Warm(keys [][]byte) []Outcome {
	f := b.fleet.Load()
	outcomes, flights := make([]Outcome, len(keys)), make([]*flight, len(keys))
	var awaited []*flight
	for i, key := range keys {
		if outcomes[i] = Unknown; b.has(key) {
			outcomes[i] = Present
		} else if f != nil && mcclient.LegalKey(key) {
			flights[i] = f.fetch(key, true)
		}
		if flights[i] != nil && flights[i].done != nil {
			awaited = append(awaited, flights[i])
		}
	}
	if len(awaited) > 0 {
		f.await(awaited, silenceLimit)
	}
	for i, fl := range flights {
		if fl != nil {
			outcomes[i] = fl.result()
		}
	}
	return outcomes
}
