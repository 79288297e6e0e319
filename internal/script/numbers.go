package script

import (
	"errors"
	"math"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

const (
	whitespace = " \t\n\v\f\r"
	luaDigits  = 14 // Lua 5.1 prints numbers with %.14g
)

// parseNumber reads what C's strtod reads, with space around it.
func parseNumber(s string) (float64, bool) {
	s = strings.Trim(s, whitespace)
	if strings.Contains(s, "_") {
		return 0, false
	}
	if strings.ContainsAny(s, "xX") && !strings.ContainsAny(s, "pP") {
		s += "p0"
	}
	f, err := strconv.ParseFloat(s, 64)
	return f, err == nil || errors.Is(err, strconv.ErrRange)
}

// appendNumber formats f as C's %.*g does.
func appendNumber(b []byte, f float64, digits int) []byte {
	switch {
	case digits == luaDigits && f == math.Trunc(f) && f != 0 && math.Abs(f) < 1e14:
		return strconv.AppendInt(b, int64(f), 10)
	case isFinite(f):
		return strconv.AppendFloat(b, f, 'g', digits, 64)
	case math.Signbit(f):
		b = append(b, '-')
	}
	if math.IsNaN(f) {
		return append(b, "nan"...)
	}
	return append(b, "inf"...)
}

func isFinite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

// truncate converts as C does on x86-64, whatever the processor.
func truncate(f float64) int64 {
	if f >= -(1<<63) && f < 1<<63 {
		return int64(f)
	}
	return math.MinInt64
}

// truncateUnsigned is truncate with room for values up to 2^64.
func truncateUnsigned(f float64) uint64 {
	if f >= 1<<63 && f < 1<<64 {
		return uint64(f)
	}
	return uint64(truncate(f))
}

func asNumber(v lua.LValue) (float64, bool) {
	switch v := v.(type) {
	case lua.LNumber:
		return float64(v), true
	case lua.LString:
		return parseNumber(string(v))
	}
	return 0, false
}

func asString(v lua.LValue) (string, bool) {
	switch v := v.(type) {
	case lua.LString:
		return string(v), true
	case lua.LNumber:
		var buffer [32]byte
		return string(appendNumber(buffer[:0], float64(v), luaDigits)), true
	}
	return "", false
}

// toString is tostring without the metamethod.
func toString(v lua.LValue) string {
	if s, ok := asString(v); ok {
		return s
	}
	if v.Type() == lua.LTUserData { // cjson.null is the only one
		return "userdata: (nil)"
	}
	return v.String()
}

func toNumber(l *lua.LState) int {
	base := optIntArg(l, 2, 10)
	if base == 10 {
		if f, ok := asNumber(anyArg(l, 1)); ok {
			return results(l, lua.LNumber(f))
		}
		return results(l, lua.LNil)
	}
	s := strings.TrimPrefix(strings.Trim(stringArg(l, 1), whitespace), "+")
	if base < 2 || base > 36 {
		argError(l, 2, "base out of range")
	}
	s, negative := strings.CutPrefix(s, "-")
	if base == 16 {
		s = strings.TrimPrefix(strings.ToLower(s), "0x")
	}
	n, err := strconv.ParseUint(s, base, 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return results(l, lua.LNil)
	}
	if negative {
		n = -n
	}
	return results(l, lua.LNumber(n))
}
