package auth

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	defaultLogLength = 128
	// MaxLogLength is the most entries that a Log can be told to keep.
	MaxLogLength = 10_000
	// A denial is counted into a like entry, if one of the latest groupDepth
	// was updated within groupWindow.
	groupDepth  = 10
	groupWindow = time.Minute
	// maxLoggedText bounds each piece of a client's text in an entry.
	maxLoggedText = 1024
)

// Entry is a run of like denials.
type Entry struct {
	Denial
	// Context is "toplevel", "multi" or "lua".
	Context string
	// Client describes the latest connection that was denied.
	Client           string
	ID, Count        int64
	Created, Updated time.Time
}

// Log is the record behind ACL LOG. It is safe for concurrent use.
type Log struct {
	now func() time.Time

	mu      sync.Mutex
	entries []Entry // oldest first
	limit   int
	nextID  int64
	totals  [reasonCount]int64
}

func newLog(now func() time.Time) *Log { return &Log{now: now, limit: defaultLogLength} }

// AddFailedLogin records that a login as name failed.
func (l *Log) AddFailedLogin(name []byte, client string) {
	user := cmp.Or(string(name[:min(len(name), maxLoggedText)]), DefaultUser)
	l.Add(&Denial{Reason: DeniedLogin, User: user, Object: "AUTH"}, "toplevel", client)
}

// Add records a denial.
func (l *Log) Add(denial *Denial, context, client string) {
	now := l.now()
	entry := Entry{
		Denial:  Denial{denial.Reason, clip(denial.User), clip(denial.Object)},
		Context: context, Client: clip(client), Count: 1, Created: now, Updated: now,
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.totals[denial.Reason]++
	for i := len(l.entries) - 1; i >= max(0, len(l.entries)-groupDepth); i-- {
		if old := l.entries[i]; old.Denial == entry.Denial && old.Context == context && now.Sub(old.Updated) < groupWindow {
			entry.ID, entry.Count, entry.Created = old.ID, old.Count+1, old.Created
			l.entries = append(slices.Delete(l.entries, i, i+1), entry)
			return
		}
	}
	entry.ID = l.nextID
	l.nextID++
	l.entries = append(l.entries, entry)
	l.entries = l.entries[max(0, len(l.entries)-l.limit):]
}

// clip copies, so that a long original is not kept alive.
func clip(text string) string { return strings.Clone(text[:min(len(text), maxLoggedText)]) }

// Entries returns up to n entries, newest first.
func (l *Log) Entries(n int) []Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	newest := slices.Clone(l.entries[len(l.entries)-max(0, min(n, len(l.entries))):])
	slices.Reverse(newest)
	return newest
}

// Clear drops the entries and keeps the totals.
func (l *Log) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
}

// Total counts the denials for one reason since ResetTotals.
func (l *Log) Total(reason Reason) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.totals[reason]
}

// ResetTotals sets every Total to zero.
func (l *Log) ResetTotals() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.totals[:])
}

// Limit is the number of entries kept.
func (l *Log) Limit() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.limit
}

// SetLimit takes effect at the next new entry, as in Redis.
func (l *Log) SetLimit(n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.limit = max(0, min(n, MaxLogLength))
}
