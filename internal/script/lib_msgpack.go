package script

import (
	"bytes"
	"errors"
	"io"
	"math"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
	lua "github.com/yuin/gopher-lua"
)

const (
	maxPackDepth   = 16 // cmsgpack packs any deeper table as nil
	maxUnpackDepth = 4000
)

func (m *machine) msgpackLibrary() library {
	return library{
		"pack":         m.pack,
		"unpack":       func(l *lua.LState) int { return m.unpackFrom(l, 0, 0) },
		"unpack_one":   func(l *lua.LState) int { return m.unpackFrom(l, 1, optIntArg(l, 2, 0)) },
		"unpack_limit": func(l *lua.LState) int { return m.unpackFrom(l, intArg(l, 2), optIntArg(l, 3, 0)) },
	}
}

func (m *machine) pack(l *lua.LState) int {
	if l.GetTop() == 0 {
		argError(l, 0, "MessagePack pack needs input.")
	}
	defer m.release(m.held)
	var out bytes.Buffer
	encoder := msgpack.NewEncoder(&out)
	for i := range l.GetTop() {
		if err := m.packValue(l, encoder, l.Get(i+1), 0); err != nil {
			l.RaiseError("%v", err)
		}
	}
	return results(l, own(out.Bytes()))
}

func (m *machine) packValue(l *lua.LState, e *msgpack.Encoder, value lua.LValue, depth int) error {
	m.hold(l, slotSize)
	switch v := value.(type) {
	case lua.LString:
		m.hold(l, len(v))
		return e.EncodeString(string(v))
	case lua.LBool:
		return e.EncodeBool(bool(v))
	case lua.LNumber:
		switch f := float64(v); f {
		case float64(truncate(f)):
			return e.EncodeInt(int64(f))
		case float64(float32(f)):
			return e.EncodeFloat32(float32(f))
		}
		return e.EncodeFloat64(float64(v))
	case *lua.LTable:
		if depth < maxPackDepth {
			return m.packTable(l, e, v, depth+1)
		}
	}
	return e.EncodeNil()
}

func (m *machine) packTable(l *lua.LState, e *msgpack.Encoder, t *lua.LTable, depth int) (err error) {
	count, isList := 0, true
	for key := range pairs(t) {
		count++
		isList = isList && asIndex(key) == count
	}
	if isList {
		err = e.EncodeArrayLen(count)
	} else {
		err = e.EncodeMapLen(count)
	}
	for key, value := range pairs(t) {
		if !isList {
			err = errors.Join(err, m.packValue(l, e, key, depth))
		}
		err = errors.Join(err, m.packValue(l, e, value, depth))
	}
	return err
}

// unpackFrom returns up to limit values, after the offset of the next one or
// -1. With neither a limit nor an offset it returns all the values and no offset.
func (m *machine) unpackFrom(l *lua.LState, limit, offset int) int {
	defer m.release(m.held)
	packed, all := stringArg(l, 1), limit == 0 && offset == 0
	switch {
	case offset < 0 || limit < 0:
		l.RaiseError("Invalid request to unpack with offset of %d and limit of %d.", offset, len(packed))
	case offset > len(packed):
		l.RaiseError("Start offset %d greater than input length %d.", offset, len(packed))
	case all:
		limit = math.MaxInt
	}
	l.SetTop(1)
	input := strings.NewReader(packed[offset:])
	decoder := msgpack.NewDecoder(input)
	for ; limit > 0 && input.Len() > 0; limit-- {
		if l.GetTop() > maxResults {
			l.RaiseError("stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)")
		}
		value, err := m.unpackValue(l, decoder, 0)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			l.RaiseError("Missing bytes in input.")
		} else if err != nil {
			l.RaiseError("Bad data format in input.")
		}
		l.Push(value)
	}
	if all {
		return l.GetTop() - 1
	}
	if offset = len(packed) - input.Len(); input.Len() == 0 {
		offset = -1
	}
	l.Replace(1, lua.LNumber(offset))
	return l.GetTop()
}

func (m *machine) unpackValue(l *lua.LState, d *msgpack.Decoder, depth int) (lua.LValue, error) {
	m.hold(l, valueSize)
	code, err := d.PeekCode()
	switch {
	case err != nil:
		return nil, err
	case code == msgpcode.Nil:
		return lua.LNil, d.DecodeNil()
	case code == msgpcode.True || code == msgpcode.False:
		b, err := d.DecodeBool()
		return lua.LBool(b), err
	case msgpcode.IsString(code):
		s, err := d.DecodeString()
		m.hold(l, len(s))
		return lua.LString(s), err
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		return m.unpackTable(l, d, false, depth+1)
	case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
		return m.unpackTable(l, d, true, depth+1)
	case code == msgpcode.Uint64:
		n, err := d.DecodeUint64()
		return lua.LNumber(n), err
	}
	f, err := d.DecodeFloat64()
	return lua.LNumber(f), err
}

func (m *machine) unpackTable(l *lua.LState, d *msgpack.Decoder, isMap bool, depth int) (lua.LValue, error) {
	if depth > maxUnpackDepth {
		l.RaiseError("stack overflow (MessagePack data is nested too deeply)")
	}
	decodeLength := d.DecodeArrayLen
	if m.hold(l, tableSize); isMap {
		m.hold(l, mapsSize)
		decodeLength = d.DecodeMapLen
	}
	t := l.CreateTable(0, 0)
	n, err := decodeLength()
	for i := 1; i <= n && err == nil; i++ {
		var key, value lua.LValue
		if key = lua.LNumber(i); isMap {
			m.hold(l, entrySize)
			if key, err = m.unpackValue(l, d, depth); err != nil {
				break
			}
		}
		if value, err = m.unpackValue(l, d, depth); err == nil {
			m.rawSet(l, t, key, value)
		}
	}
	return t, err
}
