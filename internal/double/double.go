// Package double prints floating-point numbers as Redis does.
package double

import (
	"bytes"
	"math"
	"strconv"
)

// Append appends the shortest text that reads back as f: a score, a RESP3
// double, or a number that a script passes to a command.
func Append(b []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return append(b, "nan"...)
	case math.IsInf(f, 1):
		return append(b, "inf"...)
	case math.IsInf(f, -1):
		return append(b, "-inf"...)
	case f != 0 && f == math.Trunc(f) && math.Abs(f) <= 1<<62:
		return strconv.AppendInt(b, int64(f), 10)
	}
	var scratch [32]byte
	mantissa, power, _ := bytes.Cut(strconv.AppendFloat(scratch[:0], f, 'e', -1, 64), []byte("e"))
	exponent, _ := strconv.Atoi(string(power))
	digits := max(1, len(bytes.TrimPrefix(mantissa, []byte("-")))-1)
	// last is the power of ten of the last digit.
	if last := exponent - digits + 1; last >= 0 && last < 8 || last < 0 && (last > -7 || max(exponent, -exponent) < 4) {
		return strconv.AppendFloat(b, f, 'f', -1, 64)
	}
	b = append(append(b, mantissa...), 'e', power[0])
	return strconv.AppendInt(b, int64(max(exponent, -exponent)), 10)
}
