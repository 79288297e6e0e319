package script

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/tidwall/redcon"
	lua "github.com/yuin/gopher-lua"

	"github.com/tandemcache/tandem/internal/double"
)

// maxReplyDepth cuts off a table that contains itself.
const maxReplyDepth = 2000

// parseReply converts the first of the host's replies in b, which are well formed.
func (m *machine) parseReply(l *lua.LState, b []byte) (value lua.LValue, rest []byte) {
	end := bytes.IndexByte(b, '\n')
	kind, line, rest := b[0], b[1:end-1], b[end+1:]
	m.hold(l, valueSize+len(line))
	switch kind {
	case '+':
		return m.statusTable(l, string(line)), rest
	case '-':
		return m.record(l, "err", lua.LString(line)), rest
	case '_':
		return lua.LNil, rest
	case '#':
		return lua.LBool(line[0] == 't'), rest
	case '(':
		return m.record(l, "big_number", lua.LString(line)), rest
	case ',':
		f, _ := parseNumber(string(line))
		return m.record(l, "double", lua.LNumber(f)), rest
	}
	n, _ := strconv.Atoi(string(line))
	switch {
	case kind == ':':
		return lua.LNumber(n), rest
	case n < 0:
		return lua.LFalse, rest
	case kind == '|': // attributes, which scripts do not see
		_, rest = m.parseAggregate(l, '%', n, rest)
		return m.parseReply(l, rest)
	case kind == '$':
		m.hold(l, n)
		return lua.LString(rest[:n]), rest[n+2:]
	case kind == '=':
		m.hold(l, n)
		verbatim := m.record(l, "format", lua.LString(rest[:3]))
		verbatim.RawSetString("string", lua.LString(rest[4:n]))
		return m.record(l, "verbatim_string", verbatim), rest[n+2:]
	}
	return m.parseAggregate(l, kind, n, rest)
}

func (m *machine) parseAggregate(l *lua.LState, kind byte, n int, rest []byte) (lua.LValue, []byte) {
	m.hold(l, tableSize)
	if kind == '*' {
		items := make([]lua.LValue, n)
		for i := range items {
			items[i], rest = m.parseReply(l, rest)
		}
		return newList(l, items), rest
	}
	t, name := l.CreateTable(0, 0), "set"
	if kind == '%' {
		name = "map"
	}
	for range n {
		var key lua.LValue
		value := lua.LValue(lua.LTrue)
		if key, rest = m.parseReply(l, rest); kind == '%' {
			value, rest = m.parseReply(l, rest)
		}
		m.hold(l, entrySize)
		m.rawSet(l, t, key, value)
	}
	return m.record(l, name, t), rest
}

// appendReply appends a script's result to m.out.
func (m *machine) appendReply(l *lua.LState, value lua.LValue, depth int) {
	m.hold(l, slotSize)
	resp3 := m.request.RESP3
	switch v := value.(type) {
	case lua.LString:
		m.hold(l, len(v))
		m.out = redcon.AppendBulkString(m.out, string(v))
		return
	case lua.LNumber:
		m.out = redcon.AppendInt(m.out, truncate(float64(v)))
		return
	case *lua.LTable:
		m.appendTable(l, v, depth+1)
		return
	}
	// A script has booleans to give only after redis.setresp(3).
	var line string
	switch {
	case value == lua.LTrue && m.resp3 && resp3:
		line = "#t\r\n"
	case value == lua.LFalse && m.resp3 && resp3:
		line = "#f\r\n"
	case value == lua.LTrue:
		line = ":1\r\n"
	case value == lua.LFalse && m.resp3:
		line = ":0\r\n"
	case resp3:
		line = "_\r\n"
	default:
		line = "$-1\r\n"
	}
	m.out = append(m.out, line...)
}

func (m *machine) appendTable(l *lua.LState, t *lua.LTable, depth int) {
	if depth > maxReplyDepth {
		m.out = appendLine(m.out, '-', "ERR reached lua stack limit")
		return
	}
	if len(parts(t).strdict) > 0 && (m.appendScalar(l, t) || m.appendKeyed(l, t, depth)) {
		return
	}
	n := 0
	for t.RawGetInt(n+1) != lua.LNil {
		n++
	}
	m.out = redcon.AppendArray(m.out, n)
	for _, v := range parts(t).array[:n] {
		m.appendReply(l, v, depth)
	}
}

// appendScalar reports whether t stood for a single value, such as {ok = "OK"}.
func (m *machine) appendScalar(l *lua.LState, t *lua.LTable) bool {
	field := func(t *lua.LTable, name string) (string, bool) {
		s, ok := t.RawGetString(name).(lua.LString)
		m.hold(l, len(s))
		return string(s), ok
	}
	// RESP2 carries the newer kinds as strings.
	newer := func(kind byte, s string) {
		if m.request.RESP3 {
			m.out = appendLine(m.out, kind, s)
		} else {
			m.out = redcon.AppendBulkString(m.out, oneLine(s))
		}
	}
	if s, ok := field(t, "err"); ok {
		m.out = appendLine(m.out, '-', strings.TrimRight(s, "\r\n"))
	} else if s, ok := field(t, "ok"); ok {
		m.out = appendLine(m.out, '+', s)
	} else if f, ok := t.RawGetString("double").(lua.LNumber); ok {
		newer(',', string(double.Append(nil, float64(f))))
	} else if s, ok := field(t, "big_number"); ok {
		newer('(', s)
	} else if verbatim, ok := t.RawGetString("verbatim_string").(*lua.LTable); ok {
		format, hasFormat := field(verbatim, "format")
		s, hasString := field(verbatim, "string")
		if !hasFormat || !hasString {
			return false
		}
		start := len(m.out)
		if m.request.RESP3 {
			m.out = redcon.AppendBulkString(m.out, (format + "   ")[:3]+":"+s)
			m.out[start] = '='
		} else {
			m.out = redcon.AppendBulkString(m.out, s)
		}
	} else {
		return false
	}
	return true
}

// appendKeyed reports whether t stood for a map or a set.
func (m *machine) appendKeyed(l *lua.LState, t *lua.LTable, depth int) bool {
	members, isMap := t.RawGetString("map").(*lua.LTable)
	kind, width := byte('%'), 2
	if !isMap {
		var isSet bool
		if members, isSet = t.RawGetString("set").(*lua.LTable); !isSet {
			return false
		}
		kind, width = '~', 1
	}
	n := 0
	for range pairs(members) {
		n++
	}
	if !m.request.RESP3 {
		kind, n = '*', n*width
	}
	m.out = appendLine(m.out, kind, strconv.Itoa(n))
	for key, value := range pairs(members) {
		if m.appendReply(l, key, depth); isMap {
			m.appendReply(l, value, depth)
		}
	}
	return true
}

func appendLine(out []byte, kind byte, s string) []byte {
	return append(append(append(out, kind), oneLine(s)...), '\r', '\n')
}

func oneLine(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(s, "\r", " "), "\n", " ")
}
