package resp

import (
	"math"
	"strings"
	"time"

	"github.com/tandemcache/tandem/internal/script"
	"github.com/tandemcache/tandem/internal/wire"
)

func controlSubcommands() []command {
	return []command{
		{
			name: "pause", arity: -3, flags: admin | noScript, run: (*conn).clientPause,
			syntax: "milliseconds [WRITE|ALL]", summary: "Holds back the writes, or all requests, of the clients of both ports.",
		},
		{name: "unpause", arity: 2, flags: admin | noScript, run: (*conn).clientUnpause, summary: "Ends a pause early."},
		{
			name: "reply", arity: 3, flags: noScript, run: (*conn).clientReply,
			syntax: "ON|OFF|SKIP", summary: "Turns replies on or off, or drops the next one. Pushed messages still arrive.",
		},
		{
			name: "no-evict", arity: 3, flags: admin | noScript, syntax: "ON|OFF",
			run:     func(c *conn, r *request) error { return c.toggle(r, c.wire.SetSpared) },
			summary: "Makes the connection the last to be closed when maxmemory-clients runs out.",
		},
		{
			name: "no-touch", arity: 3, flags: noScript, syntax: "ON|OFF",
			run:     func(c *conn, r *request) error { return c.toggle(r, func(on bool) { c.noTouch = on }) },
			summary: "Keeps the connection's reads, apart from TOUCH, from counting as uses of a key.",
		},
	}
}

func (c *conn) toggle(r *request, set func(on bool)) error {
	on := is(r.args[2], "on")
	if !on && !is(r.args[2], "off") {
		return errSyntax
	}
	set(on)
	c.ok()
	return nil
}

func (c *conn) clientPause(r *request) error {
	level := wire.PauseAll
	switch {
	case len(r.args) > 4:
		return subcommandError(r)
	case len(r.args) == 3 || is(r.args[3], "all"):
	case is(r.args[3], "write"):
		level = wire.PauseWrites
	default:
		return replyError("ERR CLIENT PAUSE mode must be WRITE or ALL")
	}
	timeout, err := c.millisArg(r.args[2])
	if err != nil {
		return err
	}
	c.server.hub.Pause(level, timeout)
	if c.nested {
		c.ok()
		return nil
	}
	// The answer waits for requests that other loops have already let through.
	c.wire.Suspend()
	go func() {
		c.server.hub.Barrier()
		c.wire.Resume(c.ok)
	}()
	return nil
}

// longestTimeout is a century, since a Duration cannot hold three.
const longestTimeout = 100 * 365 * 24 * time.Hour

// millisArg reads a timeout in milliseconds.
func (c *conn) millisArg(arg []byte) (time.Duration, error) {
	millis, ok := parseInt(arg)
	switch {
	case !ok:
		return 0, replyError("ERR timeout is not an integer or out of range")
	case millis < 0:
		return 0, replyError("ERR timeout is negative")
	case millis > math.MaxInt64-int64(c.tx.Now()):
		return 0, replyError("ERR timeout is out of range")
	}
	return time.Duration(min(millis, longestTimeout.Milliseconds())) * time.Millisecond, nil
}

func (c *conn) clientUnpause(*request) error {
	c.server.hub.Unpause()
	c.ok()
	return nil
}

// awaitPause suspends c if the pause that is in force holds r back.
func (c *conn) awaitPause(r *request) bool {
	mayWrite := c.server.mayWrite(r)
	if r.command.name == "exec" && c.transaction != nil {
		for queued := range c.queued() {
			mayWrite = mayWrite || c.server.mayWrite(queued)
		}
	}
	// A stand-in's script was let through already.
	return c.slow == nil && c.wire.AwaitPause(mayWrite)
}

func (s *Server) mayWrite(r *request) bool {
	var source *script.Script
	switch r.command.name {
	case "eval":
		source, _ = s.scripts.cache.Evaluate(r.args[1], compileIfShort)
	case "evalsha":
		digest, _ := script.ParseDigest(r.args[1])
		source, _ = s.scripts.cache.Get(digest, compileIfShort)
	default:
		return r.command.flags&(writes|publishes) != 0
	}
	return source == nil || source.Flags&script.NoWrites == 0
}

// replyMode is the state of CLIENT REPLY.
type replyMode uint8

const (
	repliesOn replyMode = iota
	repliesOff
	skipNext
	skippedLast // whose reply may have been a late one, so the connection is still muted
)

func (c *conn) clientReply(r *request) error {
	switch mode := r.args[2]; {
	case is(mode, "on"):
		c.unmute()
		c.ok()
	case !is(mode, "off") && !is(mode, "skip"):
		return errSyntax
	case c.nested:
		return errNotInTransaction // EXEC's array would come up short
	case is(mode, "off"):
		c.replies = repliesOff
	case c.replies != repliesOff:
		c.replies = skipNext
	}
	return nil
}

func (c *conn) unmute() { c.replies, c.wire.Muted = repliesOn, false }

// dispatchMuted is dispatch for a client that has turned replies off.
func (c *conn) dispatchMuted(r *request) bool {
	if c.replies == skippedLast {
		c.unmute()
		return c.dispatch(r)
	}
	c.wire.TakePushes()
	mark, skipping := len(c.w.Out), c.replies == skipNext
	c.wire.Muted = true
	if skipping {
		c.replies = skippedLast
	}
	done := c.dispatch(r)
	if skipping && !done {
		c.replies = skipNext
	}
	// A change of subscriptions is confirmed by messages, not by a reply.
	if confirms := r.command != nil && strings.HasSuffix(r.command.name, "subscribe"); c.wire.Muted && !confirms {
		c.w.Rewind(mark)
	}
	return done
}
