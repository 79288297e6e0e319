package resp

import "bytes"

// Limits on a request.
const (
	maxArguments = 1 << 21
	maxBulk      = 64 << 20
	maxLine      = 64 << 10 // an inline command, or a line that gives a length

	maxGuestArguments = 10
	maxGuestBulk      = 16 << 10
)

func protocolError(what string) error { return replyError("ERR Protocol error: " + what) }

// framer finds where a request ends. It remembers how far it got through one
// that is incomplete, so that input costs the same however it is cut up, and it
// reserves nothing for lengths that are only declared.
//
// redcon's readers do neither, and have no limits, so they do not face clients.
type framer struct {
	checked   int // bytes of the request that are known to be well formed
	remaining int // arguments after those
	expected  int // bytes up to the end of an unfinished argument
}

// next appends the arguments of the request at the front of in to args, and
// returns the request's size, which is zero if it is incomplete. The arguments
// alias in. A request may have none.
func (f *framer) next(in []byte, args [][]byte, guest bool) ([][]byte, int, error) {
	if in[0] != '*' {
		return f.inline(in, args)
	}
	argumentLimit, bulkLimit := maxArguments, maxBulk
	if guest {
		argumentLimit, bulkLimit = maxGuestArguments, maxGuestBulk
	}
	at, remaining, resumed := f.checked, f.remaining, f.checked > 0
	if !resumed {
		if remaining, at = shortLength(in, 0); at == 0 {
			var err error
			if remaining, at, err = anyLength(in, 0, "mbulk", "multibulk"); at == 0 {
				return args, 0, err
			}
		}
		if remaining > argumentLimit {
			return args, 0, lengthError(guest, "multibulk")
		}
	}
	for ; remaining > 0 && at < len(in); remaining-- {
		if in[at] != '$' {
			return args, 0, protocolError("expected '$', got '" + string(in[at:at+1]) + "'")
		}
		length, start := shortLength(in, at)
		if start == 0 {
			var err error
			if length, start, err = anyLength(in, at, "bulk", "bulk"); err != nil {
				return args, 0, err
			} else if start == 0 {
				break
			}
		}
		if uint(length) > uint(bulkLimit) {
			return args, 0, lengthError(guest && length > 0, "bulk")
		}
		end := start + length
		if end+2 > len(in) {
			f.expected = end + 2
			break
		}
		if !resumed {
			args = append(args, in[start:end:end])
		}
		at = end + 2 // like Redis, skip the line end without looking at it
	}
	if remaining > 0 {
		f.checked, f.remaining = at, remaining
		return args, 0, nil
	}
	if *f = (framer{}); resumed {
		return f.next(in, args, guest)
	}
	return args, at, nil
}

func lengthError(onlyForGuests bool, what string) error {
	if onlyForGuests {
		return protocolError("unauthenticated " + what + " length")
	}
	return protocolError("invalid " + what + " length")
}

// shortLength reads the line at in[at] if it is a marker and one to three
// digits. It returns the number and where the next line starts, or zero.
func shortLength(in []byte, at int) (n, next int) {
	if at+6 > len(in) {
		return 0, 0
	}
	line := (*[6]byte)(in[at:])
	first, second, third := int(line[1]-'0'), int(line[2]-'0'), int(line[3]-'0')
	switch {
	case first-1 > 8 || first == 0:
	case line[2] == '\r':
		return first, at + 4
	case second > 9:
	case line[3] == '\r':
		return first*10 + second, at + 5
	case third <= 9 && line[4] == '\r':
		return first*100 + second*10 + third, at + 6
	}
	return 0, 0
}

// anyLength is shortLength for any line. next is zero if the line is incomplete.
func anyLength(in []byte, at int, lineName, lengthName string) (n, next int, err error) {
	line := in[at+1:]
	end := bytes.IndexByte(line[:min(len(line), maxLine+1)], '\r')
	if end < 0 && len(line) > maxLine {
		return 0, 0, protocolError("too big " + lineName + " count string")
	}
	if end < 0 || end+1 == len(line) {
		return 0, 0, nil
	}
	number, ok := parseInt(line[:end])
	if !ok {
		return 0, 0, lengthError(false, lengthName)
	}
	return int(min(max(number, -1), maxBulk+1)), at + 1 + end + 2, nil
}

// inline frames a command that is written as a line of words.
func (f *framer) inline(in []byte, args [][]byte) ([][]byte, int, error) {
	end := bytes.IndexByte(in[f.checked:min(len(in), maxLine+1)], '\n')
	if end < 0 {
		if f.checked = len(in); len(in) > maxLine {
			return args, 0, protocolError("too big inline request")
		}
		return args, 0, nil
	}
	end += f.checked
	*f = framer{}
	args, ok := splitWords(args, in[:end])
	if !ok {
		return args, 0, protocolError("unbalanced quotes in request")
	}
	return args, end + 1, nil
}
