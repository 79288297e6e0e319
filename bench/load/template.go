package load

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
)

const (
	idDigits     = 8
	firstElement = 10_000_000
	valueStarts  = 1 << 15 // distinct values; few enough to stay in the processor's cache
	lengthDraws  = 1 << 10
)

// hole is the part of a template that varies between requests.
type hole uint8

const (
	noHole hole = iota
	keyHole
	elementHole
	valueHole
	lengthHole
	intHole
	any8Hole
)

// A template is a run of segments: constant text, then a hole.
type template []segment

type segment struct {
	text string
	hole hole
}

type compiledStep struct {
	request, reply, miss template
	mayMiss              bool
	units                int64
}

// item is what fills the holes of one step.
type item struct {
	key, element, length uint32
}

// items derives keys and values from a Shape.
type items struct {
	shape   Shape
	noise   []byte   // every value is a window on these incompressible bytes
	lengths []uint32 // lengthDraws of them
	holes   *regexp.Regexp
}

func newItems(s Shape) (*items, error) {
	if s.Keys < 1 || s.Keys > 1e8 || len(s.Prefix)+idDigits > s.KeyLen {
		return nil, fmt.Errorf("cannot make %d keys of %d bytes with prefix %q", s.Keys, s.KeyLen, s.Prefix)
	}
	longest := max(s.ValueLen, s.MaxValueLen)
	it := &items{
		shape:   s,
		noise:   make([]byte, valueStarts+longest),
		lengths: make([]uint32, lengthDraws),
		holes:   regexp.MustCompile(`\{(id|elem|value|len|int|any8)\}`),
	}
	_, _ = rand.NewChaCha8([32]byte{}).Read(it.noise) // never fails
	spread := float64(max(longest, 1)) / float64(max(s.ValueLen, 1))
	for i := range it.lengths {
		it.lengths[i] = uint32(float64(s.ValueLen) * math.Pow(spread, float64(i)/lengthDraws))
	}
	return it, nil
}

func (it *items) length(draw uint64) uint32 { return it.lengths[draw%lengthDraws] }

func (it *items) value(i item) []byte {
	start := (i.key + i.element*40503) * 2654435761 >> 17
	return it.noise[start : start+i.length]
}

// compile folds everything that is constant for the shape into the text.
func (it *items) compile(source string) template {
	s := it.shape
	padding := strings.Repeat("-", s.KeyLen-len(s.Prefix)-idDigits)
	constants := []string{"{key}", s.Prefix + padding + "{id}", "{keylen}", strconv.Itoa(s.KeyLen), "{ttl}", strconv.Itoa(s.TTL)}
	if s.MaxValueLen == 0 {
		constants = append(constants, "{len}", strconv.Itoa(s.ValueLen))
	}
	source = strings.NewReplacer(constants...).Replace(source)

	named := map[string]hole{"id": keyHole, "elem": elementHole, "value": valueHole, "len": lengthHole, "int": intHole, "any8": any8Hole}
	var t template
	from := 0
	for _, at := range it.holes.FindAllStringSubmatchIndex(source, -1) {
		t = append(t, segment{source[from:at[0]], named[source[at[2]:at[3]]]})
		from = at[1]
	}
	if from < len(source) {
		t = append(t, segment{text: source[from:]})
	}
	return t
}

// render appends t with its holes filled. Wildcards are left out.
func (it *items) render(out []byte, t template, i item) []byte {
	for _, s := range t {
		out = append(out, s.text...)
		switch s.hole {
		case keyHole:
			out = binary.LittleEndian.AppendUint64(out, digits(i.key))
		case elementHole:
			out = binary.LittleEndian.AppendUint64(out, digits(firstElement+i.element))
		case valueHole:
			out = append(out, it.value(i)...)
		case lengthHole:
			out = strconv.AppendUint(out, uint64(i.length), 10)
		}
	}
	return out
}

// Results of match, other than a length.
const (
	incomplete = -1
	different  = -2
)

// match returns the length of the prefix of in that t describes.
func (it *items) match(in []byte, t template, i item) int {
	var scratch [10]byte
	rest := in
	for _, s := range t {
		if len(rest) < len(s.text) {
			if string(rest) != s.text[:len(rest)] {
				return different
			}
			return incomplete
		}
		if string(rest[:len(s.text)]) != s.text {
			return different
		}
		rest = rest[len(s.text):]

		var want []byte
		switch s.hole {
		case noHole:
			continue
		case keyHole:
			want = binary.LittleEndian.AppendUint64(scratch[:0], digits(i.key))
		case elementHole:
			want = binary.LittleEndian.AppendUint64(scratch[:0], digits(firstElement+i.element))
		case valueHole:
			want = it.value(i)
		case lengthHole:
			want = strconv.AppendUint(scratch[:0], uint64(i.length), 10)
		case any8Hole:
			if len(rest) < 8 {
				return incomplete
			}
			want = rest[:8]
		case intHole:
			n := 0
			for n < len(rest) && rest[n]-'0' <= 9 {
				n++
			}
			if n == len(rest) {
				return incomplete
			}
			if n == 0 {
				return different
			}
			want = rest[:n]
		}
		if len(rest) < len(want) {
			return incomplete
		}
		if string(rest[:len(want)]) != string(want) {
			return different
		}
		rest = rest[len(want):]
	}
	return len(in) - len(rest)
}

// digits returns n as eight ASCII digits, the first in the lowest byte. It
// divides by 100 and then by 10 in every lane of one word at once.
func digits(n uint32) uint64 {
	fours := uint64(n/10000) | uint64(n%10000)<<32
	hundreds := fours * 5243 >> 19 & 0x7f_0000007f
	twos := hundreds | (fours-hundreds*100)<<16
	tens := twos * 103 >> 10 & 0x000f_000f_000f_000f
	return tens | (twos-tens*10)<<8 | 0x3030303030303030
}
