package resp

import (
	"math"

	"github.com/tandemcache/tandem/store/engine"
)

func lower(b byte) byte {
	if b-'A' < 26 {
		return b | 0x20
	}
	return b
}

// is reports whether arg is word, which is in lower case, in any case.
func is(arg []byte, word string) bool {
	if len(arg) != len(word) {
		return false
	}
	for i, b := range arg {
		if lower(b) != word[i] {
			return false
		}
	}
	return true
}

// parseInt reads a number as Redis does: only in the form in which it would be
// printed, so with no plus sign, blank or leading zero.
func parseInt(text []byte) (int64, bool) {
	digits, limit := text, uint64(math.MaxInt64)
	if len(text) > 0 && text[0] == '-' {
		digits, limit = text[1:], limit+1
	}
	if len(digits) == 0 || len(digits) > 19 || digits[0] == '0' && len(text) > 1 {
		return 0, false
	}
	var n uint64
	for _, b := range digits {
		if b-'0' > 9 {
			return 0, false
		}
		n = n*10 + uint64(b-'0')
	}
	if len(digits) < len(text) {
		return -int64(n), n <= limit
	}
	return int64(n), n <= limit
}

// intArg is parseInt with the usual error.
func intArg(arg []byte) (int64, error) {
	n, ok := parseInt(arg)
	if !ok {
		return 0, errNotInteger
	}
	return n, nil
}

// timeUnit says how a number is to be read as a deadline.
type timeUnit struct {
	millis   int64
	absolute bool
}

func inSeconds() timeUnit { return timeUnit{1000, false} }
func inMillis() timeUnit  { return timeUnit{1, false} }
func atSeconds() timeUnit { return timeUnit{1000, true} }
func atMillis() timeUnit  { return timeUnit{1, true} }

// expiryOption recognises EX, PX, EXAT and PXAT.
func expiryOption(arg []byte) (timeUnit, bool) {
	switch {
	case is(arg, "ex"):
		return inSeconds(), true
	case is(arg, "px"):
		return inMillis(), true
	case is(arg, "exat"):
		return atSeconds(), true
	case is(arg, "pxat"):
		return atMillis(), true
	}
	return timeUnit{}, false
}

// deadline converts a number of units. It reports false on overflow.
func (c *conn) deadline(n int64, unit timeUnit) (engine.Time, bool) {
	if unit.millis > 1 && (n > math.MaxInt64/1000 || n < math.MinInt64/1000) {
		return 0, false
	}
	ms := n * unit.millis
	if unit.absolute {
		return c.server.engine.Timeline().FromUnixMilli(ms), true
	}
	return c.tx.Now().Add(ms), ms <= math.MaxInt64-int64(c.tx.Now())
}

// deadlineArg reads the argument of an option such as EX, which must be positive.
func (c *conn) deadlineArg(r *request, arg []byte, unit timeUnit) (engine.Time, error) {
	n, err := intArg(arg)
	if err != nil {
		return 0, err
	}
	deadline, ok := c.deadline(n, unit)
	if !ok || n <= 0 {
		return 0, expireTimeError(r)
	}
	return deadline, nil
}

func expireTimeError(r *request) error {
	return replyError("ERR invalid expire time in '" + r.command.name + "' command")
}
