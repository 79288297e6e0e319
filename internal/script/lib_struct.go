package script

import (
	"iter"
	"math"
	"math/bits"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

const maxIntegerSize = 32

func (m *machine) structLibrary() library {
	return library{"pack": m.structPack, "unpack": m.structUnpack, "size": m.structSize}
}

// A structField is one letter of a format that stands for data.
type structField struct {
	letter    byte
	size      int // 0 for the strings of no fixed size
	bigEndian bool
	alignment int
}

// padding is what goes before the field when it would start at offset.
func (f structField) padding(offset int) int {
	if f.size == 0 || f.letter == 'c' {
		return 0
	}
	unit := min(f.size, f.alignment)
	return (unit - offset&(unit-1)) & (unit - 1)
}

// structFields reads the format in the first argument. Sizes are those of a
// 64-bit little-endian machine.
func (m *machine) structFields(l *lua.LState) iter.Seq[structField] {
	format := stringArg(l, 1)
	cutSize := func(absent int) (n int) {
		if format == "" || !isDigit(format[0]) {
			return absent
		}
		for ; format != "" && isDigit(format[0]); format = format[1:] {
			if n = n*10 + int(format[0]-'0'); n > math.MaxInt32 {
				l.RaiseError("integral size overflow")
			}
		}
		return n
	}
	return func(yield func(structField) bool) {
		f := structField{alignment: 1}
		for format != "" {
			m.step(l, 1)
			f.letter, format = format[0], format[1:]
			switch f.letter {
			case ' ':
				continue
			case '<', '>':
				f.bigEndian = f.letter == '>'
				continue
			case '!':
				if f.alignment = cutSize(8); bits.OnesCount(uint(f.alignment)) != 1 {
					l.RaiseError("alignment %d is not a power of 2", f.alignment)
				}
				continue
			case 'c':
				f.size = cutSize(1)
			case 'i', 'I':
				if f.size = cutSize(4); f.size > maxIntegerSize {
					l.RaiseError("integral size %d is larger than limit of %d", f.size, maxIntegerSize)
				}
			default:
				const letters, sizes = "sxbBhHflLTd", "01112248888"
				i := strings.IndexByte(letters, f.letter)
				if i < 0 {
					argError(l, 1, "invalid format option '"+string(rune(f.letter))+"'")
				}
				f.size = int(sizes[i] - '0')
			}
			if !yield(f) {
				return
			}
		}
	}
}

func (m *machine) structSize(l *lua.LState) int {
	size := 0
	for f := range m.structFields(l) {
		if f.letter == 's' {
			argError(l, 1, "option 's' has no fixed size")
		} else if f.letter == 'c' && f.size == 0 {
			argError(l, 1, "option 'c0' has no fixed size")
		}
		size += f.padding(size) + f.size
	}
	return results(l, lua.LNumber(size))
}

func (m *machine) structPack(l *lua.LState) int {
	defer m.release(m.held)
	var out []byte
	arg := 1
	for f := range m.structFields(l) {
		out = append(out, make([]byte, f.padding(len(out)))...)
		if f.letter == 'x' {
			out = m.write(l, out, "\x00")
			continue
		}
		if arg++; f.letter != 'c' && f.letter != 's' {
			m.hold(l, f.size)
			out = f.appendNumber(out, numberArg(l, arg))
			continue
		}
		s := stringArg(l, arg)
		switch {
		case len(s) < f.size:
			argError(l, arg+1, "string too short")
		case f.letter == 's':
			s += "\x00"
		case f.size > 0:
			s = s[:f.size]
		}
		out = m.write(l, out, s)
	}
	return results(l, own(out))
}

func (f structField) appendNumber(out []byte, n float64) []byte {
	raw := truncateUnsigned(n)
	switch f.letter {
	case 'f':
		raw = uint64(math.Float32bits(float32(n)))
	case 'd':
		raw = math.Float64bits(n)
	}
	for i := range f.size {
		out = append(out, byte(raw>>(8*i)))
	}
	if f.bigEndian {
		slices.Reverse(out[len(out)-f.size:])
	}
	return out
}

func (f structField) number(data string) float64 {
	var raw uint64
	for i := range f.size {
		if !f.bigEndian {
			i = f.size - 1 - i
		}
		raw = raw<<8 | uint64(data[i])
	}
	switch spare := max(0, 64-8*f.size); {
	case f.letter == 'f':
		return float64(math.Float32frombits(uint32(raw)))
	case f.letter == 'd':
		return math.Float64frombits(raw)
	case f.letter == toLower(f.letter):
		return float64(int64(raw<<spare) >> spare)
	}
	return float64(raw)
}

func (m *machine) structUnpack(l *lua.LState) int {
	data, at := stringArg(l, 2), optIntArg(l, 3, 1)-1
	if at < 0 {
		argError(l, 3, "offset must be 1 or greater")
	}
	l.SetTop(2)
	for f := range m.structFields(l) {
		if f.letter == 'c' && f.size == 0 {
			size, ok := l.Get(-1).(lua.LNumber)
			if !ok || l.GetTop() == 2 {
				l.RaiseError("format 'c0' needs a previous size")
			}
			l.Pop(1)
			f.size = int(min(truncateUnsigned(float64(size)), uint64(len(data))+1))
		}
		if at += f.padding(at); at+f.size > len(data) {
			argError(l, 2, "data string too short")
		}
		switch f.letter {
		case 'x':
		case 'c':
			l.Push(m.copyOf(l, data[at:at+f.size]))
		case 's':
			s, _, found := strings.Cut(data[at:], "\x00")
			if !found {
				l.RaiseError("unfinished string in data")
			}
			l.Push(m.copyOf(l, s))
			f.size = len(s) + 1
		default:
			l.Push(lua.LNumber(f.number(data[at:])))
		}
		at += f.size
	}
	l.Push(lua.LNumber(at + 1))
	return l.GetTop() - 2
}
