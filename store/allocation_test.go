//go:build !race

// Under the race detector, sync.Pool drops what it is given at random.

package store_test

import (
	"testing"
	"time"

	"github.com/tandemcache/tandem/store"
)

func TestHotPathsDoNotAllocate(t *testing.T) {
	s, _ := open(t, store.Options{})
	keys := fill(t, s, "k", 100)
	name, value, buffer := []byte("k1"), make([]byte, 100), make([]byte, 0, 100)
	items := []store.Item{{Key: "a", Value: value}, {Key: "b", Value: value}}
	for what, call := range map[string]func() error{
		"Set":         func() error { return s.Set(string(name), value, time.Hour) },
		"AppendValue": func() error { return second(s.AppendValue(buffer, string(name))) },
		"View":        func() error { return s.View("k1", func([]byte) error { return nil }) },
		"GetMany":     func() error { return s.GetMany(keys, func(int, []byte) {}) },
		"SetMany":     func() error { return s.SetMany(items...) },
		"Increment":   func() error { return second(s.Increment("n", 1, 0)) },
	} {
		if n := testing.AllocsPerRun(100, func() { is(t, call(), nil) }); n != 0 {
			t.Errorf("%s allocates %v times", what, n)
		}
	}
}
