package monitor

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/tandemcache/tandem/internal/background"
	"github.com/tandemcache/tandem/internal/keyprefix"
	"github.com/tandemcache/tandem/store/engine"
)

const (
	surveyItems    = 20_000
	surveyStep     = 256
	surveyPrefixes = 1000 // a large group is met early, since the order is random
	surveyLifetime = 5 * time.Second
	otherPrefixes  = "(all others)"
)

// prefixSurvey estimates memory by key prefix. It works only while somebody is
// looking, and keeps nothing but its last answer.
type prefixSurvey struct {
	mu      sync.Mutex
	taken   engine.Time
	cursors [engine.Databases]engine.Cursor
	result  []Prefix
}

func (s *prefixSurvey) largest(e *engine.Engine) []Prefix {
	s.mu.Lock()
	defer s.mu.Unlock()
	tx := e.NewTx()
	if s.taken != 0 && !s.taken.Add(surveyLifetime.Milliseconds()).Passed(tx.Now()) {
		return s.result
	}
	stats := tx.Stats()
	var groups []Prefix
	for db, d := range stats.Databases {
		if d.Items > 0 {
			tx.Select(db)
			groups = append(groups, s.sample(tx, d, max(surveyItems*d.Items/stats.Items, surveyStep))...)
		}
	}
	slices.SortFunc(groups, func(a, b Prefix) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name)) })
	s.taken, s.result = tx.Now(), slices.Clone(groups[:min(len(groups), listLen)])

	rest := Prefix{Name: otherPrefixes, Items: stats.Items, Bytes: stats.Bytes}
	for i, p := range s.result {
		rest.Items, rest.Bytes = rest.Items-p.Items, rest.Bytes-p.Bytes
		s.result[i].Name = Printable(p.Name)
	}
	// Bytes that no group explains belong to items too rare to be in the sample.
	if len(groups) > listLen || rest.Bytes > stats.Bytes/20 {
		rest.Items, rest.Bytes = max(rest.Items, 0), max(rest.Bytes, 0)
		s.result = append(s.result, rest)
	}
	return s.result
}

// sample groups about so many items of the selected database, and scales the
// groups up to all of it. A scan is in hash order, so any stretch of it is a fair sample.
func (s *prefixSurvey) sample(tx *engine.Tx, d engine.DatabaseStats, want int64) []Prefix {
	cursor := &s.cursors[tx.DB()]
	whole := d.Items <= want
	if whole {
		*cursor = 0
	}
	var groups []Prefix
	var items, bytes int64
	indexes := map[string]int{}
	visit := func(it engine.Item) {
		items, bytes = items+1, bytes+it.Size()
		name := keyprefix.Of(string(it.Key()[:min(len(it.Key()), maxNameLen)]))
		i, known := indexes[name]
		if !known {
			if i = len(groups); i == surveyPrefixes {
				return
			}
			indexes[name], groups = i, append(groups, Prefix{Name: name, DB: tx.DB()})
		}
		groups[i].Items++
		groups[i].Bytes += it.Size()
	}
	for ends := 0; whole && ends < 1 || !whole && ends < 2 && items < want; background.Yield() {
		if *cursor = tx.Scan(*cursor, surveyStep, visit); *cursor == 0 {
			ends++
		}
	}
	for i := range groups {
		scale := float64(d.Items) / float64(items)
		groups[i].Items = int64(float64(groups[i].Items) * scale)
		groups[i].Bytes = int64(float64(groups[i].Bytes) * min(scale, float64(d.Bytes)/float64(bytes)))
	}
	return groups
}
