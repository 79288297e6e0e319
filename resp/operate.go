package resp

import (
	"cmp"
	"time"

	"github.com/tandemcache/tandem/internal/auth"
)

func operationCommands() []command {
	return []command{
		{
			name: "info", arity: -1, flags: needsAll, categories: auth.Dangerous, run: (*conn).info,
			syntax: "[section [section ...]]", summary: "Returns the server's state and counters.",
		},
		{name: "time", arity: 1, flags: fast, run: (*conn).time, summary: "Returns the Unix time, as seconds and microseconds."},
		{
			name: "role", arity: 1, flags: fast | noScript, categories: auth.Admin | auth.Dangerous, run: (*conn).role,
			summary: "Says whether the server is a primary or a replica.",
		},
		{
			name: "shutdown", arity: -1, flags: admin | noScript | noMulti | whileBusy, run: (*conn).shutdown,
			syntax: "[NOSAVE|SAVE] [NOW] [FORCE] [ABORT]", summary: "Stops the server, as SIGTERM does.",
		},
	}
}

// wallClock is the calendar time by the store's clock.
func (s *Server) wallClock() time.Time { return s.engine.Timeline().Wall() }

func (c *conn) time(*request) error {
	now := c.server.wallClock()
	if run := &c.loop.script; c.inScript { // for which time stands still
		run.began = cmp.Or(run.began, now)
		now = run.began
	}
	c.array(2)
	c.bulkUint(uint64(now.Unix()))
	c.bulkUint(uint64(now.Nanosecond() / 1000))
	return nil
}

func (c *conn) shutdown(r *request) error {
	var save, noSave, abort bool
	for _, option := range r.args[1:] {
		switch {
		case is(option, "save"):
			save = true
		case is(option, "nosave"):
			noSave = true
		case is(option, "abort"):
			abort = true
		case !is(option, "now") && !is(option, "force"): // nothing waits for replicas or can veto a stop
			return errSyntax
		}
	}
	if save && noSave || abort && len(r.args) > 2 {
		return errSyntax
	}
	if abort {
		return replyError("ERR No shutdown in progress.")
	}
	if keeper := c.server.Keeper; keeper == nil && save {
		return errNoDirectory
	} else if keeper != nil && noSave {
		keeper.ForgoRestart()
	}
	select {
	case c.server.ShutdownAsked <- struct{}{}:
	default:
	}
	// The closed connection is the answer, as in Redis.
	c.wire.CloseAfterReply()
	return nil
}
