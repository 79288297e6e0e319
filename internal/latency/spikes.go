package latency

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// historyLength is the number of samples kept for each event, as in Redis.
const historyLength = 160

// Sample is the worst spike of one second.
type Sample struct {
	Unix int64
	Took time.Duration
}

// Event is the history of one kind of spike.
type Event struct {
	Name string
	// Samples is oldest first, and never empty.
	Samples []Sample
	// Worst may be older than any of the samples.
	Worst time.Duration
}

// Spikes holds the latest delays, by event.
type Spikes struct {
	mu     sync.Mutex
	events map[string]Event
}

// Add records a spike.
func (s *Spikes) Add(name string, at time.Time, took time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.events == nil {
		s.events = map[string]Event{}
	}
	event := s.events[name]
	if last := len(event.Samples) - 1; last >= 0 && event.Samples[last].Unix == at.Unix() {
		event.Samples[last].Took = max(event.Samples[last].Took, took)
	} else {
		event.Samples = append(event.Samples[max(0, len(event.Samples)+1-historyLength):], Sample{at.Unix(), took})
	}
	s.events[name] = Event{name, event.Samples, max(event.Worst, took)}
}

// Events returns a copy of every history, sorted by name.
func (s *Spikes) Events() []Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	events := slices.SortedFunc(maps.Values(s.events), func(a, b Event) int { return strings.Compare(a.Name, b.Name) })
	for i := range events {
		events[i].Samples = slices.Clone(events[i].Samples)
	}
	return events
}

// Reset forgets the named events, or all if none is named, and returns how many
// there were.
func (s *Spikes) Reset(names ...string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.events)
	maps.DeleteFunc(s.events, func(name string, _ Event) bool { return len(names) == 0 || slices.Contains(names, name) })
	return before - len(s.events)
}
