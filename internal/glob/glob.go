// Package glob matches byte strings against the patterns of KEYS, SCAN,
// PSUBSCRIBE and ACL rules.
//
// A star matches any run of bytes and a question mark any one byte. [abc],
// [a-c] and [^a-c] match one byte of a class, and a backslash takes the special
// meaning from the byte after it. As in Redis no pattern is malformed: an open
// class ends with the pattern, and a last backslash stands for itself.
package glob

// Limits that only a pattern written to waste time reaches. Such a pattern
// matches nothing, which is Redis's answer too.
const (
	// maxStars is the number of separate stars at which Redis gives up.
	maxStars = 1000
	// workPerByte is how many bytes of pattern may be read for each byte of the
	// subject. A pattern shorter than this cannot exceed it.
	workPerByte = 256
	// baseWork leaves room for long classes against short subjects.
	baseWork = 4096
)

// Match reports whether all of s matches pattern. It does not allocate, and its
// time is linear in len(s) whatever the pattern.
func Match(pattern, s []byte) bool {
	work := baseWork + workPerByte*len(s)
	// Only the latest star is ever retried: whatever an earlier one could
	// swallow, the latest can swallow too.
	afterStar, swallowed := -1, 0
	stars := 0
	for p, i := 0, 0; work > 0; {
		work--
		if p < len(pattern) && pattern[p] == '*' {
			if p != afterStar {
				stars++
			}
			p++
			if stars > maxStars {
				return false
			}
			if p == len(pattern) {
				return true
			}
			afterStar, swallowed = p, i
			continue
		}
		if i == len(s) {
			return p == len(pattern)
		}
		if p < len(pattern) {
			// The cut stops a huge class where the work runs out.
			width, ok := matchByte(pattern[p:min(len(pattern), p+work+1)], s[i])
			work -= width - 1
			if ok {
				p += width
				i++
				continue
			}
		}
		if afterStar < 0 {
			return false
		}
		swallowed++
		p, i = afterStar, swallowed
	}
	return false
}

// matchByte matches c against the first element of pattern, which is not a
// star, and returns that element's width.
func matchByte(pattern []byte, c byte) (width int, ok bool) {
	switch {
	case pattern[0] == '?':
		return 1, true
	case pattern[0] == '[':
		return matchClass(pattern, c)
	case pattern[0] == '\\' && len(pattern) > 1:
		return 2, pattern[1] == c
	}
	return 1, pattern[0] == c
}

func matchClass(pattern []byte, c byte) (width int, ok bool) {
	rest := pattern[1:]
	negated := len(rest) > 0 && rest[0] == '^'
	if negated {
		rest = rest[1:]
	}
	found := false
	for len(rest) > 0 {
		switch {
		case rest[0] == '\\' && len(rest) > 1:
			found = found || rest[1] == c
			rest = rest[2:]
		case rest[0] == ']':
			return len(pattern) - len(rest) + 1, found != negated
		case len(rest) > 2 && rest[1] == '-':
			found = found || min(rest[0], rest[2]) <= c && c <= max(rest[0], rest[2])
			rest = rest[3:]
		default:
			found = found || rest[0] == c
			rest = rest[1:]
		}
	}
	return len(pattern), found != negated
}
