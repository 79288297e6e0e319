package resp

import (
	"bytes"
	"errors"
	"math"
	"strconv"

	"github.com/tandemcache/tandem/internal/double"
)

// score appends a floating-point number, which RESP2 sends as a string.
func (p *reply) score(f float64) {
	if p.resp3 {
		p.w.Out = append(double.Append(append(p.w.Out, ','), f), '\r', '\n')
		return
	}
	var digits [32]byte
	p.bulk(double.Append(digits[:0], f))
}

// strtod reads all of text as C's function does, but refuses NaN. Blanks may
// come first, and no text at all is 0. A number too large or too small for a
// float64 is rounded to infinity or 0, and is not inRange.
func strtod(text []byte) (f float64, inRange, ok bool) {
	if n, ok := parseInt(text); ok || len(text) == 0 {
		return float64(n), true, true
	}
	text = bytes.TrimLeft(text, blanks)
	number, exponent := string(text), "eE"
	if bytes.ContainsAny(text, "xX") {
		if exponent = "pP"; !bytes.ContainsAny(text, exponent) {
			number += "p0" // which Go insists on
		}
	}
	f, err := strconv.ParseFloat(number, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) || math.IsNaN(f) || bytes.IndexByte(text, '_') >= 0 {
		return 0, false, false
	}
	if f == 0 {
		if end := bytes.IndexAny(text, exponent); end >= 0 {
			text = text[:end]
		}
		return f, len(bytes.Trim(text, "+-0.xX")) == 0, true
	}
	return f, err == nil, true
}

// parseScore reads a score, a weight or a timeout, of which Redis asks more than strtod does.
func parseScore(text []byte) (float64, bool) {
	f, inRange, ok := strtod(text)
	return f, ok && inRange && len(text) > 0 && text[0] > ' '
}
