package slot

import (
	"fmt"
	"iter"
	"math/bits"
	"strconv"
	"strings"
)

// A Set is a set of slots, one bit each. The zero value is empty, and sets
// compare with ==.
type Set [Count / 64]uint64

// A Range is the slots from First to Last, both included.
type Range struct{ First, Last Slot }

// Every returns the set of all slots.
func Every() Set {
	var s Set
	for i := range s {
		s[i] = ^uint64(0)
	}
	return s
}

// Has reports whether n is in the set.
func (s *Set) Has(n Slot) bool { return s[n/64]&(1<<(n%64)) != 0 }

// Add puts n in the set.
func (s *Set) Add(n Slot) { s[n/64] |= 1 << (n % 64) }

// Empty reports whether the set has no slots.
func (s Set) Empty() bool { return s == Set{} }

// Len returns the number of slots in the set.
func (s Set) Len() int {
	n := 0
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// Union returns the slots that are in s or in other.
func (s Set) Union(other Set) Set {
	for i := range s {
		s[i] |= other[i]
	}
	return s
}

// Minus returns the slots of s that are not in other.
func (s Set) Minus(other Set) Set {
	for i := range s {
		s[i] &^= other[i]
	}
	return s
}

// Intersect returns the slots that are in both s and other.
func (s Set) Intersect(other Set) Set { return s.Minus(s.Minus(other)) }

// All yields the slots in ascending order.
func (s Set) All() iter.Seq[Slot] {
	return func(yield func(Slot) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(Slot(i*64 + bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}

// Ranges returns the set as the fewest ranges, in ascending order.
func (s Set) Ranges() []Range {
	var ranges []Range
	for n := range s.All() {
		if last := len(ranges) - 1; last >= 0 && ranges[last].Last+1 == n {
			ranges[last].Last = n
		} else {
			ranges = append(ranges, Range{n, n})
		}
	}
	return ranges
}

// String writes the set as CLUSTER NODES does: "0-99 105 200-300".
func (s Set) String() string {
	var parts []string
	for _, r := range s.Ranges() {
		part := strconv.Itoa(int(r.First))
		if r.Last != r.First {
			part += "-" + strconv.Itoa(int(r.Last))
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " ")
}

// MarshalText returns the form that String does.
func (s Set) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads the form that String returns.
func (s *Set) UnmarshalText(text []byte) error {
	*s = Set{}
	for part := range strings.FieldsSeq(string(text)) {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, okFirst := Parse(from)
		last, okLast := Parse(to)
		if !okFirst || !okLast || first > last {
			return fmt.Errorf("invalid slot range %q", part)
		}
		for n := first; n <= last; n++ {
			s.Add(n)
		}
	}
	return nil
}

// Parse reads a slot number in decimal.
func Parse(text string) (Slot, bool) {
	n, err := strconv.ParseUint(text, 10, 16)
	return Slot(n), err == nil && n < Count
}
