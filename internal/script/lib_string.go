package script

import (
	"fmt"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

func (m *machine) stringLibrary() library {
	return library{
		"byte": stringByte, "char": m.stringChar, "rep": m.stringRep, "format": m.stringFormat,
		"gsub": m.stringGsub, "gmatch": m.stringGmatch, "gfind": m.stringGmatch,
		"find":  func(l *lua.LState) int { return m.search(l, true) },
		"match": func(l *lua.LState) int { return m.search(l, false) },
		"len":   func(l *lua.LState) int { return results(l, lua.LNumber(len(stringArg(l, 1)))) },
		"sub": func(l *lua.LState) int {
			return results(l, m.copyOf(l, span(stringArg(l, 1), intArg(l, 2), optIntArg(l, 3, -1))))
		},
		"reverse": m.edit(slices.Reverse[[]byte]),
		"lower":   m.edit(eachByte(toLower)),
		"upper":   m.edit(eachByte(toUpper)),
		// Nothing loads bytecode, so a dump only has to be refused as such.
		"dump": func(l *lua.LState) int {
			functionArg(l, 1)
			return results(l, lua.LString("\x1bLua"))
		},
	}
}

// copyOf makes a Lua string of part of another. Sharing its bytes would pin
// the whole, unseen by a census.
func (m *machine) copyOf(l *lua.LState, s string) lua.LString {
	m.allocate(l, len(s))
	return lua.LString(strings.Clone(s))
}

// position resolves an index that counts from 1, or back from the end.
func position(i, length int) int {
	if i < 0 {
		return max(0, length+i+1)
	}
	return i
}

func span(s string, first, last int) string {
	first, last = max(position(first, len(s)), 1), min(position(last, len(s)), len(s))
	if first > last {
		return ""
	}
	return s[first-1 : last]
}

func toLower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		c += 'a' - 'A'
	}
	return c
}

func toUpper(c byte) byte {
	if 'a' <= c && c <= 'z' {
		c -= 'a' - 'A'
	}
	return c
}

func eachByte(change func(byte) byte) func([]byte) {
	return func(b []byte) {
		for i, c := range b {
			b[i] = change(c)
		}
	}
}

// edit makes a function that returns a changed copy of its argument.
func (m *machine) edit(change func([]byte)) lua.LGFunction {
	return func(l *lua.LState) int {
		s := stringArg(l, 1)
		m.allocate(l, len(s))
		b := []byte(s)
		change(b)
		return results(l, own(b))
	}
}

func stringByte(l *lua.LState) int {
	first := optIntArg(l, 2, 1)
	s := span(stringArg(l, 1), first, optIntArg(l, 3, first))
	if len(s) > maxResults {
		l.RaiseError("stack overflow (string slice too long)")
	}
	for i := range len(s) {
		l.Push(lua.LNumber(s[i]))
	}
	return len(s)
}

func (m *machine) stringChar(l *lua.LState) int {
	m.allocate(l, l.GetTop())
	b := make([]byte, l.GetTop())
	for i := range b {
		c := intArg(l, i+1)
		if b[i] = byte(c); int(b[i]) != c {
			argError(l, i+1, "invalid value")
		}
	}
	return results(l, own(b))
}

func (m *machine) stringRep(l *lua.LState) int {
	s, count := stringArg(l, 1), max(0, intArg(l, 2))
	m.allocate(l, len(s)*min(count, m.limit+1))
	return results(l, lua.LString(strings.Repeat(s, count)))
}

func (m *machine) stringFormat(l *lua.LState) int {
	defer m.release(m.held)
	var out []byte
	rest := stringArg(l, 1)
	for arg := 2; ; {
		literal, after, found := strings.Cut(rest, "%")
		out = m.write(l, out, literal)
		if !found {
			return results(l, own(out))
		}
		if strings.HasPrefix(after, "%") {
			out, rest = m.write(l, out, "%"), after[1:]
			continue
		}
		if arg > l.GetTop() {
			argError(l, arg, "no value")
		}
		var d directive
		d, rest = cutDirective(l, after)
		if d.verb == 'q' {
			out = m.appendQuoted(l, out, stringArg(l, arg))
		} else {
			out = m.write(l, out, d.format(l, arg))
		}
		arg++
	}
}

// A directive is one conversion of C's printf.
type directive struct {
	flags            string
	width, precision int // precision is -1 if absent
	verb             byte
}

func cutDirective(l *lua.LState, s string) (directive, string) {
	rest := strings.TrimLeft(s, "-+ #0")
	d := directive{flags: s[:len(s)-len(rest)], precision: -1}
	if len(d.flags) > 5 {
		l.RaiseError("invalid format (repeated flags)")
	}
	cutSize := func() (n int) {
		for digits := 0; rest != "" && isDigit(rest[0]); digits++ {
			if digits == 2 {
				l.RaiseError("invalid format (width or precision too long)")
			}
			n, rest = n*10+int(rest[0]-'0'), rest[1:]
		}
		return n
	}
	d.width = cutSize()
	if strings.HasPrefix(rest, ".") {
		rest = rest[1:]
		d.precision = cutSize()
	}
	if rest == "" {
		l.RaiseError("%s", "invalid option '%' to 'format'")
	}
	d.verb = rest[0]
	return d, rest[1:]
}

func (d directive) format(l *lua.LState, arg int) string {
	switch d.verb {
	case 'c':
		return d.pad(string([]byte{byte(intArg(l, arg))}))
	case 's':
		s := stringArg(l, arg)
		if d.precision >= 0 {
			s = s[:min(len(s), d.precision)]
		}
		return d.pad(s)
	case 'd', 'i':
		return fmt.Sprintf(d.inGo('d'), truncate(numberArg(l, arg)))
	case 'u':
		return fmt.Sprintf(d.inGo('d'), truncateUnsigned(numberArg(l, arg)))
	case 'o', 'x', 'X':
		return fmt.Sprintf(d.inGo(d.verb), truncateUnsigned(numberArg(l, arg)))
	case 'e', 'E', 'f', 'g', 'G':
		f := numberArg(l, arg)
		if !isFinite(f) {
			return d.pad(toString(lua.LNumber(f)))
		}
		if d.precision < 0 {
			d.precision = 6
		}
		return fmt.Sprintf(d.inGo(d.verb), f)
	}
	l.RaiseError("invalid option '%%%c' to 'format'", d.verb)
	return ""
}

func (d directive) inGo(verb byte) string {
	format := "%" + d.flags
	if d.width > 0 {
		format += fmt.Sprint(d.width)
	}
	if d.precision >= 0 {
		format += fmt.Sprint(".", d.precision)
	}
	return format + string(verb)
}

// pad counts bytes, where fmt would count runes.
func (d directive) pad(s string) string {
	padding := strings.Repeat(" ", max(0, d.width-len(s)))
	if strings.Contains(d.flags, "-") {
		return s + padding
	}
	return padding + s
}

func (m *machine) appendQuoted(l *lua.LState, out []byte, s string) []byte {
	out = append(out, '"')
	for i := range len(s) {
		piece := s[i : i+1]
		switch s[i] {
		case '"', '\\', '\n':
			piece = `\` + piece
		case '\r':
			piece = `\r`
		case 0:
			piece = `\000`
		}
		out = m.write(l, out, piece)
	}
	return append(out, '"')
}
