package glob

import (
	"strings"
	"testing"
)

var cases = []struct {
	pattern, s string
	want       bool
}{
	{"", "", true},
	{"", "a", false},
	{"*", "", true},
	{"a**", "a", true},
	{"user:*:name", "user:1:2:name", true},
	{"user:*:name", "user:1:names", false},
	{"h?llo", "hello", true},
	{"h?llo", "hllo", false},
	{"h?llo", "héllo", false},
	{"h??llo", "héllo", true},
	{"h[ae]llo", "hallo", true},
	{"h[^e]llo", "hello", false},
	{"[a-c]", "b", true},
	{"[c-a]", "b", true},
	{"[a-c]", "-", false},
	{"[\x00-\xff]", "\x80", true},
	{"[]", "]", false},
	{"[^]", "x", true},
	{`[\]]`, "]", true},
	{"[a-]", "_", true},
	{"[ab", "b", true},
	{"[", "[", false},
	{`\*`, "*", true},
	{`\*`, "a", false},
	{`a\`, `a\`, true},
	{"*a*b", "aab", true},
	{"A", "a", false},
}

func TestMatch(t *testing.T) {
	for _, c := range cases {
		if got := Match([]byte(c.pattern), []byte(c.s)); got != c.want {
			t.Errorf("Match(%q, %q) = %v", c.pattern, c.s, got)
		}
	}
}

// Without the limits these would run for hours.
func TestHostilePatternsEnd(t *testing.T) {
	subject := []byte(strings.Repeat("a", 1<<17))
	for _, pattern := range []string{
		strings.Repeat("a*", 40) + "b",
		strings.Repeat("*?", 50000),
		"*" + strings.Repeat("a", 1<<16) + "b",
		"*[" + strings.Repeat("b", 1<<22) + "]",
	} {
		if Match([]byte(pattern), subject) {
			t.Errorf("%.20q... matched", pattern)
		}
	}
}

func TestLongHonestPatternsMatch(t *testing.T) {
	long := strings.Repeat("ab", 1<<16)
	for _, pattern := range []string{long + "c", "*" + long[:200] + "c", "*[c-d]"} {
		if !Match([]byte(pattern), []byte(long+"c")) {
			t.Errorf("%.20q... did not match", pattern)
		}
	}
}

// exhaustive tries every length for every star.
func exhaustive(pattern, s []byte) bool {
	if len(pattern) == 0 {
		return len(s) == 0
	}
	if pattern[0] == '*' {
		return exhaustive(pattern[1:], s) || len(s) > 0 && exhaustive(pattern, s[1:])
	}
	if len(s) == 0 {
		return false
	}
	width, ok := matchByte(pattern, s[0])
	return ok && exhaustive(pattern[width:], s[1:])
}

func FuzzMatch(f *testing.F) {
	for _, c := range cases {
		f.Add([]byte(c.pattern), []byte(c.s))
	}
	f.Fuzz(func(t *testing.T, pattern, s []byte) {
		got := Match(pattern, s)
		if len(pattern) <= 12 && len(s) <= 12 && got != exhaustive(pattern, s) {
			t.Errorf("Match(%q, %q) = %v", pattern, s, got)
		}
	})
}
