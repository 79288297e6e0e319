// Package settings is the table behind CONFIG GET and CONFIG SET. Each part of
// the server declares its own settings and keeps their values.
package settings

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tandemcache/tandem/internal/glob"
)

// Setting is one parameter.
type Setting struct {
	// Name is in lower case, and so is Alias, an older name that some have.
	Name, Alias string
	Get         func() string
	// Prepare checks a value and returns the function that puts it into effect.
	// Its error is a phrase for the client.
	Prepare func(value string) (apply func(), err error)
}

// Table holds one server's settings. The zero value is empty and ready, and it
// is safe for concurrent use: no two functions of its settings run at once.
type Table struct {
	mu     sync.Mutex
	byName map[string]Setting
}

// Add declares settings, replacing any of the same name.
func (t *Table) Add(settings ...Setting) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byName == nil {
		t.byName = map[string]Setting{}
	}
	for _, s := range settings {
		t.byName[s.Name] = s
		if s.Alias != "" {
			t.byName[s.Alias] = s
		}
	}
}

// Pair is a setting's name and value.
type Pair struct{ Name, Value string }

// Get returns the settings that match any of the glob patterns, in any case,
// sorted by name.
func (t *Table) Get(patterns ...string) []Pair {
	t.mu.Lock()
	defer t.mu.Unlock()
	left := slices.Collect(maps.Keys(t.byName))
	var found []Pair
	for _, pattern := range patterns {
		lower := []byte(strings.ToLower(pattern))
		left = slices.DeleteFunc(left, func(name string) bool {
			matches := glob.Match(lower, []byte(name))
			if matches {
				found = append(found, Pair{name, t.byName[name].Get()})
			}
			return matches
		})
	}
	slices.SortFunc(found, func(a, b Pair) int { return strings.Compare(a.Name, b.Name) })
	return found
}

// A refusal has Redis's wording, which clients and its tests match.
type refusal string

func (r refusal) Error() string { return string(r) }

var errDuplicate = errors.New("duplicate parameter")

// Set changes all the settings or, if any name or value is refused, none.
// Its errors never quote a value.
func (t *Table) Set(changes ...Pair) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	failed := func(change Pair, err error) error {
		return refusal(fmt.Sprintf("CONFIG SET failed (possibly related to argument '%s') - %v", change.Name, err))
	}
	// As in Redis, a bad name is reported before any bad value.
	var chosen []Setting
	for _, change := range changes {
		s, known := t.byName[strings.ToLower(change.Name)]
		if !known {
			return refusal(fmt.Sprintf("Unknown option or number of arguments for CONFIG SET - '%.128s'", change.Name))
		}
		if slices.ContainsFunc(chosen, func(earlier Setting) bool { return earlier.Name == s.Name }) {
			return failed(change, errDuplicate)
		}
		chosen = append(chosen, s)
	}
	var prepared []func()
	for i, change := range changes {
		apply, err := chosen[i].Prepare(change.Value)
		if err != nil {
			return failed(change, err)
		}
		prepared = append(prepared, apply)
	}
	for _, apply := range prepared {
		apply()
	}
	return nil
}
