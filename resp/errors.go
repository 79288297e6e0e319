package resp

import (
	"bytes"
	"errors"

	"github.com/tandemcache/tandem/store/engine"
)

// replyError is the text of an error reply, with its code first.
type replyError string

func (e replyError) Error() string { return string(e) }

// The errors that several families share, in Redis's words.
const (
	errSyntax      = replyError("ERR syntax error")
	errWrongType   = replyError("WRONGTYPE Operation against a key holding the wrong kind of value")
	errNotInteger  = replyError("ERR value is not an integer or out of range")
	errNotFloat    = replyError("ERR value is not a valid float")
	errOverflow    = replyError("ERR increment or decrement would overflow")
	errNotFinite   = replyError("ERR increment would produce NaN or Infinity")
	errNoSuchKey   = replyError("ERR no such key")
	errNoAuth      = replyError("NOAUTH Authentication required.")
	errOutOfMemory = replyError("OOM command not allowed when used memory > 'maxmemory'.")
	errTooLarge    = replyError("ERR string exceeds maximum allowed size (proto-max-bulk-len)")
)

func arityError(cmd *command) error {
	return replyError("ERR wrong number of arguments for '" + cmd.name + "' command")
}

// errorText words any error as a reply.
func errorText(err error) string {
	var reply replyError
	switch {
	case errors.As(err, &reply):
	case errors.Is(err, engine.ErrOutOfMemory):
		reply = errOutOfMemory
	case errors.Is(err, engine.ErrValueTooLarge):
		reply = errTooLarge
	default:
		return "ERR " + err.Error()
	}
	return string(reply)
}

// fail appends an error reply and counts it.
func (c *conn) fail(err error) {
	text := errorText(err)
	c.loop.errors.add(text)
	c.errorLine(text)
}

// quotable returns as much of an argument as Redis repeats in an error: at most
// limit bytes, and nothing from a NUL on.
func quotable(arg []byte, limit int) string {
	arg, _, _ = bytes.Cut(arg[:min(len(arg), limit)], []byte{0})
	return string(arg)
}
