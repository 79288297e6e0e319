package script

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func newTestCache(t *testing.T) *Cache {
	c := NewCache()
	t.Cleanup(c.Close)
	return c
}

func TestLoadedScriptsLastUntilFlush(t *testing.T) {
	c := newTestCache(t)
	text := []byte("return 'loaded'")
	for _, add := range []func([]byte, Compiler) (*Script, error){c.Evaluate, c.Load} {
		if _, err := add(text, Compile); err != nil {
			t.Fatal(err)
		}
	}
	for i := range MaxEvaluated + 10 {
		if _, err := c.Evaluate(fmt.Appendf(nil, "return %d", i), Compile); err != nil {
			t.Fatal(err)
		}
	}
	if stats := c.Stats(); stats.Scripts != MaxEvaluated+1 || stats.Evicted != 10 || c.Contains(Sum([]byte("return 0"))) {
		t.Errorf("got %+v", stats)
	}
	c.compiled.Clear() // as if ristretto had dropped every write
	if s, _ := c.Get(Sum(text), Compile); s == nil || s.Digest != Sum(text) {
		t.Errorf("the loaded script is %v", s)
	}
	if c.Flush(); c.Contains(Sum(text)) || c.Stats().Bytes != 0 {
		t.Error("the script outlived Flush")
	}
}

func TestAFullCacheRefusesToLoadButStillEvaluates(t *testing.T) {
	c := newTestCache(t)
	c.bytes = MaxCacheBytes - 1000
	text := []byte("return 1" + strings.Repeat(" ", 1000))
	if _, err := c.Load(text, Compile); !errors.Is(err, ErrFull) {
		t.Errorf("Load: %v", err)
	}
	if s, err := c.Evaluate(text, Compile); s == nil || err != nil || c.Contains(s.Digest) {
		t.Errorf("Evaluate: %v, %v", s, err)
	}
}
