// Package latency keeps the records behind SLOWLOG and LATENCY. Their zero
// values are ready to use, safe for concurrent use and bounded in size.
package latency

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// An entry keeps this much of a command, as in Redis.
const (
	maxArgs      = 32
	maxArgLength = 128
)

// SlowCommand is one entry of a SlowLog.
type SlowCommand struct {
	ID         int64
	At         time.Time
	Took       time.Duration
	Args       []string
	Addr, Name string
}

// Abridge copies the start of a command, and says how much it left out.
func Abridge(args [][]byte) []string {
	kept := make([]string, min(len(args), maxArgs))
	for i, arg := range args[:len(kept)] {
		if len(arg) > maxArgLength {
			kept[i] = fmt.Sprintf("%s... (%d more bytes)", arg[:maxArgLength], len(arg)-maxArgLength)
		} else {
			kept[i] = string(arg)
		}
	}
	if len(args) > maxArgs {
		kept[maxArgs-1] = fmt.Sprintf("... (%d more arguments)", len(args)-maxArgs+1)
	}
	return kept
}

// SlowLog holds the latest slow commands.
type SlowLog struct {
	mu      sync.Mutex
	entries []SlowCommand // oldest first
	nextID  int64
}

// Add numbers an entry, and keeps it among the latest limit.
func (l *SlowLog) Add(entry SlowCommand, limit int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entry.ID = l.nextID
	l.nextID++
	l.entries = append(l.entries, entry)
	dropped := max(0, len(l.entries)-limit)
	clear(l.entries[:dropped])
	l.entries = l.entries[dropped:]
}

// Latest returns up to n entries, newest first.
func (l *SlowLog) Latest(n int) []SlowCommand {
	l.mu.Lock()
	defer l.mu.Unlock()
	latest := slices.Clone(l.entries[len(l.entries)-min(n, len(l.entries)):])
	slices.Reverse(latest)
	return latest
}

// Len is the number of entries.
func (l *SlowLog) Len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.entries)
}

// Reset drops the entries. Their IDs are not used again.
func (l *SlowLog) Reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
}
