package script

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// captured returns capture i. With no captures, the first is the whole match.
func (x *matcher) captured(i int, whole capture) lua.LValue {
	c := whole
	if i < x.count {
		c = x.captures[i]
	} else if i > 0 {
		x.l.RaiseError("invalid capture index")
	}
	switch c.end {
	case stillOpen:
		x.l.RaiseError("unfinished capture")
	case positionOnly:
		return lua.LNumber(c.start + 1)
	}
	return x.m.copyOf(x.l, x.subject[c.start:c.end])
}

func (x *matcher) pushCaptures(whole capture, least int) int {
	n := max(x.count, least)
	for i := range n {
		x.l.Push(x.captured(i, whole))
	}
	return n
}

// first finds the leftmost match that starts between two offsets.
func (x *matcher) first(from, to int, pattern string) (capture, bool) {
	for ; from <= to; from++ {
		if end := x.at(from, pattern); end != noMatch {
			return capture{from, end}, true
		}
	}
	return capture{}, false
}

// search is string.find, or else string.match.
func (m *machine) search(l *lua.LState, find bool) int {
	subject, pattern := stringArg(l, 1), stringArg(l, 2)
	from := min(max(position(optIntArg(l, 3, 1), len(subject))-1, 0), len(subject))
	if find && (lua.LVAsBool(l.Get(4)) || !strings.ContainsAny(pattern, "^$*+?.([%-")) {
		i := strings.Index(subject[from:], pattern)
		if i < 0 {
			return results(l, lua.LNil)
		}
		return results(l, lua.LNumber(from+i+1), lua.LNumber(from+i+len(pattern)))
	}
	to := len(subject)
	pattern, anchored := strings.CutPrefix(pattern, "^")
	if anchored {
		to = from
	}
	x := matcher{m: m, l: l, subject: subject}
	whole, ok := x.first(from, to, pattern)
	switch {
	case !ok:
		return results(l, lua.LNil)
	case find:
		return results(l, lua.LNumber(whole.start+1), lua.LNumber(whole.end)) + x.pushCaptures(whole, 0)
	}
	return x.pushCaptures(whole, 1)
}

func (m *machine) stringGmatch(l *lua.LState) int {
	subject, pattern, from := stringArg(l, 1), stringArg(l, 2), 0
	step := func(l *lua.LState) int {
		x := matcher{m: m, l: l, subject: subject}
		whole, ok := x.first(from, len(subject), pattern)
		if !ok {
			return 0
		}
		from = max(whole.end, whole.start+1)
		return x.pushCaptures(whole, 1)
	}
	// The upvalues show a census what the iterator holds.
	return results(l, l.NewClosure(step, l.Get(1), l.Get(2)))
}

func (m *machine) stringGsub(l *lua.LState) int {
	defer m.release(m.held)
	subject, with := stringArg(l, 1), l.Get(3)
	pattern, anchored := strings.CutPrefix(stringArg(l, 2), "^")
	if !lua.LVCanConvToString(with) && with.Type() != lua.LTTable && with.Type() != lua.LTFunction {
		argError(l, 3, "string/function/table expected")
	}
	most, to := optIntArg(l, 4, len(subject)+1), len(subject)
	if anchored {
		to = 0
	}
	x := matcher{m: m, l: l, subject: subject}
	var out []byte
	count, copied := 0, 0
	for from := 0; count < most; count++ {
		whole, ok := x.first(from, to, pattern)
		if !ok {
			break
		}
		out = m.write(l, out, subject[copied:whole.start])
		out = x.appendReplacement(out, with, whole)
		copied, from = whole.end, max(whole.end, whole.start+1)
	}
	return results(l, own(m.write(l, out, subject[copied:])), lua.LNumber(count))
}

func (x *matcher) appendReplacement(out []byte, with lua.LValue, whole capture) []byte {
	var value lua.LValue
	switch with.(type) {
	case *lua.LTable:
		value = index(x.l, with, x.captured(0, whole))
	case *lua.LFunction:
		x.l.Push(with)
		x.l.Call(x.pushCaptures(whole, 1), 1)
		value = x.l.Get(-1)
		x.l.Pop(1)
	default:
		return x.appendTemplate(out, toString(with), whole)
	}
	s, ok := asString(value)
	if lua.LVIsFalse(value) {
		s = x.subject[whole.start:whole.end]
	} else if !ok {
		x.l.RaiseError("invalid replacement value (a %s)", value.Type().String())
	}
	return x.m.write(x.l, out, s)
}

func (x *matcher) appendTemplate(out []byte, template string, whole capture) []byte {
	for {
		literal, rest, found := strings.Cut(template, "%")
		if out = x.m.write(x.l, out, literal); !found {
			return out
		}
		if rest == "" {
			rest = "\x00" // Lua 5.1 reads its C string's terminator
		}
		piece := rest[:1]
		if piece == "0" {
			piece = x.subject[whole.start:whole.end]
		} else if isDigit(rest[0]) {
			piece = toString(x.captured(int(rest[0]-'1'), whole))
		}
		out, template = x.m.write(x.l, out, piece), rest[1:]
	}
}
