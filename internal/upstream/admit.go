package upstream

import "time"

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
const RefusalMessage = "the key could not be fetched from its upstream, so nothing was changed"

// A Ticket is a connection's memory of the fetches for the requests that it is
// about to run. The zero value is ready for use.
type Ticket struct {
	claims map[string]claim
}

type claim struct {
	*flight
	awaited bool
}

// claim returns the ticket's fetch of key, which it starts if need be. The
// flight is nil if read-through is off.
func (t *Ticket) claim(f *fleet, key []byte) claim {
	c, asked := t.claims[string(key)]
	if !asked {
		if c.flight = f.fetch(key, false); c.flight != nil {
			if t.claims == nil {
				t.claims = map[string]claim{}
			}
			t.claims[string(key)] = c
		}
	}
	return c
}

// Admit comes before a request runs, while no shard is locked. It never
// blocks: if keys have to be fetched it calls suspend, and later, from another
// goroutine, the function that suspend returned.
func (b *Bridge) Admit(ticket *Ticket, needs []Need, suspend func() (resume func())) Verdict {
	f := b.fleet.Load()
	if f == nil {
		return Proceed
	}
	var awaited []*flight
	var absentWrites [][]byte
	unknown, verdict := 0, Proceed
	for _, need := range needs {
		if !b.lacks(need.Key) {
			continue
		}
		if need.Use != Read {
			absentWrites = append(absentWrites, need.Key)
		}
		switch c := ticket.claim(f, need.Key); {
		case c.flight == nil:
		case !c.awaited && c.underWay():
			ticket.claims[c.key] = claim{c.flight, true}
			awaited = append(awaited, c.flight)
		case c.result() == Unknown && f.reading():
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
	for _, need := range needs {
		delete(ticket.claims, string(need.Key))
	}
	if len(ticket.claims) == 0 || len(ticket.claims) > MaxAnticipated {
		ticket.claims = nil
	}
	if unknown > 0 {
		b.failures.Add(uint64(unknown))
	}
	if verdict == Proceed {
		// A write that finds nothing may leave no trace in the feed.
		for _, key := range absentWrites {
			f.invalidate(key)
		}
	}
	return verdict
}

// MaxAnticipated is how many fetches one connection may have under way ahead of its requests.
const MaxAnticipated = 256

// Anticipate starts fetching a key that a request further down the pipeline
// will read, so that several misses share a round trip.
func (b *Bridge) Anticipate(ticket *Ticket, key []byte) {
	// In a cluster, the key may turn out to be another member's.
	if f := b.fleet.Load(); f != nil && f.options.Name == "" && len(ticket.claims) < MaxAnticipated && b.lacks(key) {
		ticket.claim(f, key)
	}
}

func (b *Bridge) lacks(key []byte) bool { return travels(key) && !b.has(key) }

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
		} else if f != nil && travels(key) {
			flights[i] = f.fetch(key, true)
		}
		if flights[i] != nil && flights[i].underWay() {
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
