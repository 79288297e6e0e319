package keyprefix

import "testing"

func TestOf(t *testing.T) {
	for key, want := range map[string]string{"user:1:cart": "user:", ":1:name": ":1:", "a/b": "a/", "plain": None, ":": None, "": None} {
		if got := Of(key); got != want {
			t.Errorf("%q is in %q", key, got)
		}
	}
}
