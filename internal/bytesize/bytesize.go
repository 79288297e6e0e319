// Package bytesize reads and writes amounts of memory as Redis does.
package bytesize

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Size is a number of bytes.
type Size int64

var errSyntax = errors.New("expected a whole number of bytes, or a size such as 512mb or 2gb")

// Parse reads a whole number with an optional unit, in any case. As in Redis,
// k, m and g are powers of 1000, and kb, mb and gb powers of 1024. So are kib,
// mib and gib.
func Parse(text string) (Size, error) {
	digits := strings.TrimRight(strings.ToLower(text), "kmgib")
	unit, ok := map[string]uint64{
		"": 1, "b": 1, "k": 1e3, "m": 1e6, "g": 1e9,
		"kb": 1 << 10, "mb": 1 << 20, "gb": 1 << 30,
		"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
	}[strings.ToLower(text)[len(digits):]]
	n, err := strconv.ParseUint(digits, 10, 63)
	if !ok || err != nil || n > math.MaxInt64/unit {
		return 0, errSyntax
	}
	return Size(n * unit), nil
}

// UnmarshalText lets a Size be a flag.
func (s *Size) UnmarshalText(text []byte) (err error) {
	if *s, err = Parse(string(text)); err != nil {
		return fmt.Errorf("%w, not %q", err, text)
	}
	return nil
}

// String writes the size as INFO's _human fields do, such as 1.50M.
func (s Size) String() string {
	if s < 1<<10 {
		return fmt.Sprintf("%dB", s)
	}
	amount, units := float64(s)/(1<<10), "KMGTPE"
	for amount >= 1<<10 {
		amount, units = amount/(1<<10), units[1:]
	}
	return fmt.Sprintf("%.2f%c", amount, units[0])
}
