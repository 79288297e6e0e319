package resp

import (
	"bytes"
	"math/big"
)

// Redis adds floats as x86 long doubles and prints 17 decimals, which is why it
// answers 0.3 for 0.1 + 0.2. A big.Float of the same width gives the same digits.
const (
	longDoubleBits        = 64
	longDoubleMaxExponent = 16384
	longDoubleMinExponent = -16444
	maxFloatText          = 5 << 10
)

func newLongDouble() *big.Float { return new(big.Float).SetPrec(longDoubleBits) }

// parseLongDouble reads what C's strtold does, apart from NaN. The number may
// be infinite.
func parseLongDouble(text []byte) (*big.Float, bool) {
	magnitude := bytes.TrimLeft(text, "+-")
	if len(text) >= maxFloatText || len(text) > len(magnitude)+1 || bytes.IndexByte(text, '_') >= 0 {
		return nil, false
	}
	if is(magnitude, "inf") || is(magnitude, "infinity") {
		return newLongDouble().SetInf(text[0] == '-'), true
	}
	base := 10
	if len(magnitude) > 1 && is(magnitude[:2], "0x") {
		base = 0
	} else if bytes.ContainsAny(text, "pP") {
		return nil, false
	}
	f, _, err := newLongDouble().Parse(string(text), base)
	if err != nil || f.IsInf() || overflows(f) || f.MantExp(nil) < longDoubleMinExponent {
		return nil, false
	}
	return f, true
}

func overflows(f *big.Float) bool { return f.MantExp(nil) > longDoubleMaxExponent }

// addLongDoubles returns a sum that is finite.
func addLongDoubles(a, b *big.Float) (*big.Float, error) {
	if a.IsInf() || b.IsInf() {
		return nil, errNotFinite
	}
	sum := newLongDouble().Add(a, b)
	if overflows(sum) {
		return nil, errNotFinite
	}
	return sum, nil
}

// appendLongDouble prints a finite number with no exponent and no idle zeros.
func appendLongDouble(dst []byte, f *big.Float) []byte {
	start := len(dst)
	dst = bytes.TrimSuffix(bytes.TrimRight(f.Append(dst, 'f', 17), "0"), []byte("."))
	if string(dst[start:]) == "-0" {
		return append(dst[:start], '0')
	}
	return dst
}
