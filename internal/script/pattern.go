package script

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

const (
	maxCaptures     = 32
	maxPatternDepth = 5000
	noMatch         = -1

	// Values of capture.end besides an offset.
	stillOpen    = -1
	positionOnly = -2
)

type capture struct{ start, end int }

// A matcher runs a Lua pattern by backtracking. That can take exponential
// time, so it counts its steps on the meter.
type matcher struct {
	m        *machine
	l        *lua.LState
	subject  string
	depth    int
	count    int
	captures [maxCaptures]capture
}

// at tries pattern at one offset, and returns where the match ends.
func (x *matcher) at(offset int, pattern string) int {
	x.count, x.depth = 0, 0
	return x.match(offset, pattern)
}

func (x *matcher) match(at int, pattern string) int {
	if x.depth++; x.depth > maxPatternDepth {
		x.l.RaiseError("pattern too complex")
	}
	for at != noMatch && pattern != "" {
		x.m.step(x.l, 1)
		at, pattern = x.advance(at, pattern)
	}
	x.depth--
	return at
}

// advance matches the first element of pattern. An element that has choices
// to make matches the rest too, and leaves no pattern.
func (x *matcher) advance(at int, pattern string) (int, string) {
	switch {
	case strings.HasPrefix(pattern, "()"):
		return x.open(at, pattern[2:], positionOnly), ""
	case pattern[0] == '(':
		return x.open(at, pattern[1:], stillOpen), ""
	case pattern[0] == ')':
		return x.close(at, pattern[1:]), ""
	case pattern == "$":
		return when(at == len(x.subject), at), ""
	case strings.HasPrefix(pattern, "%b"):
		if len(pattern) < 4 {
			x.l.RaiseError("unbalanced pattern")
		}
		return x.balanced(at, pattern[2], pattern[3]), pattern[4:]
	case strings.HasPrefix(pattern, "%f"):
		if !strings.HasPrefix(pattern, "%f[") {
			x.l.RaiseError("%s", "missing '[' after '%f' in pattern")
		}
		set, rest := x.cutClass(pattern[2:])
		return when(!inClass(x.byteAt(at-1), set) && inClass(x.byteAt(at), set), at), rest
	case len(pattern) > 1 && pattern[0] == '%' && isDigit(pattern[1]):
		i := int(pattern[1]) - '1'
		if i < 0 || i >= x.count || x.captures[i].end == stillOpen {
			x.l.RaiseError("invalid capture index")
		}
		c := x.captures[i]
		x.m.step(x.l, max(0, c.end-c.start)>>6)
		return when(c.end >= 0 && strings.HasPrefix(x.subject[at:], x.subject[c.start:c.end]), at+c.end-c.start), pattern[2:]
	}
	class, rest := x.cutClass(pattern)
	if rest != "" {
		switch rest[0] {
		case '?':
			return x.longest(at, class, rest[1:], 0, 1), ""
		case '*':
			return x.longest(at, class, rest[1:], 0, len(x.subject)), ""
		case '+':
			return x.longest(at, class, rest[1:], 1, len(x.subject)), ""
		case '-':
			return x.shortest(at, class, rest[1:]), ""
		}
	}
	return when(x.has(at, class), at+1), rest
}

func when(matched bool, end int) int {
	if matched {
		return end
	}
	return noMatch
}

// byteAt reads a zero beyond either end.
func (x *matcher) byteAt(i int) byte {
	if i < 0 || i >= len(x.subject) {
		return 0
	}
	return x.subject[i]
}

func (x *matcher) has(at int, class string) bool {
	x.m.step(x.l, 1+len(class)>>4)
	return at < len(x.subject) && inClass(x.subject[at], class)
}

func (x *matcher) longest(at int, class, rest string, least, most int) int {
	n := 0
	for n < most && x.has(at+n, class) {
		n++
	}
	for ; n >= least; n-- {
		if end := x.match(at+n, rest); end != noMatch {
			return end
		}
	}
	return noMatch
}

func (x *matcher) shortest(at int, class, rest string) int {
	for ; ; at++ {
		if end := x.match(at, rest); end != noMatch || !x.has(at, class) {
			return end
		}
	}
}

func (x *matcher) open(at int, rest string, kind int) int {
	if x.count == maxCaptures {
		x.l.RaiseError("too many captures")
	}
	x.captures[x.count] = capture{at, kind}
	x.count++
	end := x.match(at, rest)
	if end == noMatch {
		x.count--
	}
	return end
}

func (x *matcher) close(at int, rest string) int {
	for i := x.count - 1; i >= 0; i-- {
		if c := &x.captures[i]; c.end == stillOpen {
			c.end = at
			end := x.match(at, rest)
			if end == noMatch {
				c.end = stillOpen
			}
			return end
		}
	}
	x.l.RaiseError("invalid pattern capture")
	return noMatch
}

func (x *matcher) balanced(at int, opener, closer byte) int {
	if at == len(x.subject) || x.subject[at] != opener {
		return noMatch
	}
	for i, open := at+1, 1; i < len(x.subject); i++ {
		x.m.step(x.l, 1)
		switch x.subject[i] {
		case closer:
			if open--; open == 0 {
				return i + 1
			}
		case opener:
			open++
		}
	}
	return noMatch
}

// cutClass splits off what matches one byte: a literal, ".", "%x" or "[set]".
func (x *matcher) cutClass(pattern string) (class, rest string) {
	end := 1
	switch pattern[0] {
	case '%':
		if end++; end > len(pattern) {
			x.l.RaiseError("%s", "malformed pattern (ends with '%')")
		}
	case '[':
		if strings.HasPrefix(pattern, "[^") {
			end++
		}
		for first := end; end < len(pattern) && (end == first || pattern[end] != ']'); end++ {
			if pattern[end] == '%' {
				end++
			}
		}
		if end++; end > len(pattern) {
			x.l.RaiseError("malformed pattern (missing ']')")
		}
	}
	return pattern[:end], pattern[end:]
}

func inClass(c byte, class string) bool {
	switch class[0] {
	case '.':
		return true
	case '%':
		return inNamedClass(c, class[1])
	case '[':
		set, negated := strings.CutPrefix(class[1:len(class)-1], "^")
		return inSet(c, set) != negated
	}
	return c == class[0]
}

func inSet(c byte, set string) (found bool) {
	for set != "" && !found {
		switch {
		case set[0] == '%' && len(set) > 1:
			found, set = inNamedClass(c, set[1]), set[2:]
		case len(set) > 2 && set[1] == '-':
			found, set = set[0] <= c && c <= set[2], set[3:]
		default:
			found, set = set[0] == c, set[1:]
		}
	}
	return found
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return toLower(c) != toUpper(c) }

// inNamedClass tests %a, %d and so on. A capital name is the complement.
func inNamedClass(c, name byte) bool {
	var in bool
	switch toLower(name) {
	case 'a':
		in = isLetter(c)
	case 'c':
		in = c < ' ' || c == 0x7f
	case 'd':
		in = isDigit(c)
	case 'l':
		in = c != toUpper(c)
	case 'p':
		in = ' ' < c && c < 0x7f && !isLetter(c) && !isDigit(c)
	case 's':
		in = strings.IndexByte(whitespace, c) >= 0
	case 'u':
		in = c != toLower(c)
	case 'w':
		in = isLetter(c) || isDigit(c)
	case 'x':
		in = isDigit(c) || 'a' <= toLower(c) && toLower(c) <= 'f'
	case 'z':
		in = c == 0
	default:
		return c == name
	}
	return in == (name == toLower(name))
}
