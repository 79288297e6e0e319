package script

import (
	"fmt"
	"math"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// maxJSONDepth caps the depths that a script may ask for, to spare Go's stack.
const maxJSONDepth = 10_000

// jsonOptions are cjson's settings. The switches are 0 or 1.
type jsonOptions struct {
	sparseToObject, sparseRatio, sparseSafe int
	encodeDepth, decodeDepth                int
	precision, keepBuffer                   int
	encodeInvalid                           int // or encodeAsNull
	decodeInvalid, markArrays               int
}

const encodeAsNull = 2

func defaultJSONOptions() jsonOptions {
	return jsonOptions{
		sparseRatio: 2, sparseSafe: 10, encodeDepth: 1000, decodeDepth: 1000,
		precision: luaDigits, keepBuffer: 1, decodeInvalid: 1,
	}
}

// A jsonCodec is one instance of the cjson module.
type jsonCodec struct {
	*jsonOptions
	m         *machine
	null      *lua.LUserData
	arrayMark *lua.LTable
}

const arrayMarkField = "__is_cjson_array"

func (m *machine) jsonTable(l *lua.LState) *lua.LTable {
	mark := l.CreateTable(0, 1)
	mark.RawSetString(arrayMarkField, lua.LTrue)
	return jsonCodec{&m.json, m, l.NewUserData(), m.freeze(mark)}.table(l)
}

func (c jsonCodec) table(l *lua.LState) *lua.LTable {
	t := library{
		"encode": c.encode, "decode": c.decode,
		"new": func(l *lua.LState) int {
			options := defaultJSONOptions()
			return results(l, jsonCodec{&options, c.m, c.null, c.arrayMark}.table(l))
		},
		"encode_sparse_array":        settings(toggle(&c.sparseToObject), bounded(&c.sparseRatio, 0, math.MaxInt32), bounded(&c.sparseSafe, 0, math.MaxInt32)),
		"encode_max_depth":           settings(bounded(&c.encodeDepth, 1, math.MaxInt32)),
		"decode_max_depth":           settings(bounded(&c.decodeDepth, 1, math.MaxInt32)),
		"encode_number_precision":    settings(bounded(&c.precision, 1, luaDigits)),
		"encode_keep_buffer":         settings(toggle(&c.keepBuffer)),
		"encode_invalid_numbers":     settings(toggle(&c.encodeInvalid, "null")),
		"decode_invalid_numbers":     settings(toggle(&c.decodeInvalid)),
		"decode_array_with_array_mt": settings(toggle(&c.markArrays)),
	}.table(l)
	t.RawSetString("null", c.null)
	t.RawSetString("_NAME", lua.LString("cjson"))
	t.RawSetString("_VERSION", lua.LString("2.1.0"))
	return t
}

// A setting takes its value from argument n, unless that is nil, and returns it.
type setting func(l *lua.LState, n int) lua.LValue

func settings(each ...setting) lua.LGFunction {
	return func(l *lua.LState) int {
		if l.GetTop() > len(each) {
			argError(l, len(each)+1, "found too many arguments")
		}
		l.SetTop(len(each))
		for i, set := range each {
			l.Push(set(l, i+1))
		}
		return len(each)
	}
}

func bounded(value *int, least, most int) setting {
	return func(l *lua.LState, n int) lua.LValue {
		v := optIntArg(l, n, *value)
		if v < least || v > most {
			argError(l, 1, fmt.Sprintf("expected integer between %d and %d", least, most))
		}
		*value = v
		return lua.LNumber(v)
	}
}

func toggle(value *int, more ...lua.LString) setting {
	return func(l *lua.LState, n int) lua.LValue {
		switch v := l.Get(n); {
		case v == lua.LNil:
		case v == lua.LFalse || v == lua.LString("off"):
			*value = 0
		case v == lua.LTrue || v == lua.LString("on"):
			*value = 1
		case len(more) > 0 && v == more[0]:
			*value = 2
		default:
			argError(l, n, "invalid option '"+stringArg(l, n)+"'")
		}
		if *value > 1 {
			return more[0]
		}
		return lua.LBool(*value == 1)
	}
}

func (c jsonCodec) encode(l *lua.LState) int {
	if l.GetTop() != 1 {
		argError(l, 1, "expected 1 argument")
	}
	defer c.m.release(c.m.held)
	return results(l, own(c.appendValue(l, nil, l.Get(1), 0)))
}

func (c jsonCodec) appendValue(l *lua.LState, out []byte, value lua.LValue, depth int) []byte {
	c.m.hold(l, slotSize)
	switch v := value.(type) {
	case lua.LString:
		return c.appendString(l, out, string(v))
	case lua.LNumber:
		return c.appendNumber(l, out, float64(v))
	case lua.LBool:
		return append(out, v.String()...)
	case *lua.LNilType, *lua.LUserData:
		return append(out, "null"...)
	case *lua.LTable:
		if depth++; depth > min(c.encodeDepth, maxJSONDepth) {
			l.RaiseError("Cannot serialise, excessive nesting (%d)", depth)
		}
		if n := c.arrayLength(l, v); n > 0 || n == 0 && lua.LVAsBool(l.GetMetaField(v, arrayMarkField)) {
			return c.appendArray(l, out, v, n, depth)
		}
		return c.appendObject(l, out, v, depth)
	}
	l.RaiseError("Cannot serialise %s: type not supported", value.Type().String())
	return nil
}

// arrayLength returns -1 for a table that must be an object.
func (c jsonCodec) arrayLength(l *lua.LState, t *lua.LTable) int {
	length, items := 0, 0
	for key := range pairs(t) {
		i := asIndex(key)
		if i == 0 {
			return -1
		}
		length, items = max(length, i), items+1
	}
	if c.sparseRatio > 0 && length > items*c.sparseRatio && length > c.sparseSafe {
		if c.sparseToObject == 0 {
			l.RaiseError("Cannot serialise table: excessively sparse array")
		}
		return -1
	}
	return length
}

func (c jsonCodec) appendArray(l *lua.LState, out []byte, t *lua.LTable, length, depth int) []byte {
	out = append(out, '[')
	for i := range length {
		if i > 0 {
			out = append(out, ',')
		}
		out = c.appendValue(l, out, item(t, i+1), depth)
	}
	return append(out, ']')
}

func (c jsonCodec) appendObject(l *lua.LState, out []byte, t *lua.LTable, depth int) []byte {
	out = append(out, '{')
	start := len(out)
	for key, value := range pairs(t) {
		if len(out) > start {
			out = append(out, ',')
		}
		switch k := key.(type) {
		case lua.LString:
			out = c.appendString(l, out, string(k))
		case lua.LNumber:
			out = append(c.appendNumber(l, append(out, '"'), float64(k)), '"')
		default:
			l.RaiseError("Cannot serialise %s: table key must be a number or string", key.Type().String())
		}
		out = c.appendValue(l, append(out, ':'), value, depth)
	}
	return append(out, '}')
}

func (c jsonCodec) appendNumber(l *lua.LState, out []byte, f float64) []byte {
	switch {
	case isFinite(f):
	case c.encodeInvalid == 0:
		l.RaiseError("Cannot serialise number: must not be NaN or Inf")
	case c.encodeInvalid == encodeAsNull:
		return append(out, "null"...)
	case math.IsNaN(f):
		return append(out, "nan"...)
	}
	return appendNumber(out, f, c.precision)
}

// The bytes that JSON escapes with one letter, and those letters.
const (
	jsonEscaped = "\"\\/\b\f\n\r\t"
	jsonEscapes = `"\/bfnrt`
)

func (c jsonCodec) appendString(l *lua.LState, out []byte, s string) []byte {
	c.m.hold(l, len(s))
	out = append(out, '"')
	for i := range len(s) {
		b := s[i]
		if b >= ' ' && b != '"' && b != '\\' && b != '/' && b != 0x7f {
			out = append(out, b)
			continue
		}
		c.m.hold(l, len(`\u0000`))
		if at := strings.IndexByte(jsonEscaped, b); at >= 0 {
			out = append(out, '\\', jsonEscapes[at])
		} else {
			out = fmt.Appendf(out, `\u%04x`, b)
		}
	}
	return append(out, '"')
}
