package resp

import (
	"fmt"
	"strings"
	"time"

	"github.com/tandemcache/tandem/internal/script"
	"github.com/tandemcache/tandem/store/engine"
)

// A script may hold as much as the store, within these bounds.
const (
	minScriptMemory = 32 << 20
	maxScriptMemory = 256 << 20
)

// Why a script is stopped and undone.
const (
	errNeedsLocks = replyError("ERR the script needs more locks")
	errSlow       = replyError("ERR the script is too slow for the event loop")
	errTimeLimit  = replyError("ERR the script ran for longer than script-time-limit")
	errKilled     = replyError("ERR Script killed by user with SCRIPT KILL")
	errNesting    = replyError("ERR stack overflow: the script's calls were nested too deeply")
	errGrowth     = replyError("OOM the script wrote more than half of 'maxmemory'")
)

// scriptRun is the script.Host of the script that a loop is running.
type scriptRun struct {
	conn        *conn
	job         script.Request
	readOnly    bool
	keysFetched bool // it began in database 0, so any upstream has been asked for its KEYS
	full        bool // memory was full at the start, so a first write may not add data

	// The rest is for one attempt.
	movable    bool // it can start again off the event loop
	wrote      bool
	lastFailed bool // the last command's error has been counted
	mark       int  // where the script's reply goes, and meanwhile each command's
	kept       int
	began      time.Time // what TIME answers, from its first call on
	shown      []byte    // its commands, for MONITOR
	request    request
	keys       []engine.Key
}

// attempt runs the script with its locks held and appends its reply, or else
// undoes it and says why.
func (h *scriptRun) attempt() error {
	c := h.conn
	db, nested := c.db, c.nested
	h.movable, h.wrote, h.lastFailed = !nested && c.slow == nil, false, false
	h.mark, h.kept, h.shown, h.began = len(c.w.Out), 0, nil, time.Time{}
	c.announcePending()
	c.nested, c.w.CopyValues = true, true
	c.tx.Begin()
	out, err := c.server.scripts.runner.Run(c.w.Out, &h.job)
	c.nested, c.w.CopyValues, c.resp3 = nested, false, h.job.RESP3
	c.useDatabase(db)
	if c.undeclared.grew && err == nil {
		c.undeclared.grew, out, err = false, out[:h.mark], errUndeclared
	}
	if c.w.Out = out; err == nil && h.job.Overflowed && h.wrote {
		c.w.Rewind(h.mark)
		err = errNesting
	}
	if err != nil {
		c.tx.Rollback()
		c.loop.outbox, h.shown = outbox{}, nil
		return err
	}
	c.tx.Commit()
	c.sendOutbox()
	return nil
}

// finish turns the outcome of the last attempt into the handler's.
func (h *scriptRun) finish(r *request, stopped error) error {
	c, digest := h.conn, h.job.Script.Digest
	h.conn, h.job, h.request = nil, script.Request{}, request{}
	c.undeclared = undeclaredKeys{}
	switch {
	case stopped != nil:
		c.server.scripts.stopped.Add(1)
		return replyError(fmt.Sprintf("%s, and its writes were undone. script: %s", errorText(stopped), digest))
	case c.w.Out[h.mark] != '-':
	case h.lastFailed:
		c.loop.stats[r.command.index].failed.Add(1)
	default:
		text := replyError(c.w.Out[h.mark+1 : len(c.w.Out)-2])
		c.w.Rewind(h.mark)
		return text
	}
	return nil
}

// resolve makes h.request of a script's arguments.
func (h *scriptRun) resolve(args [][]byte) *request {
	h.request = request{args: args}
	for _, arg := range args {
		h.request.size += len(arg)
	}
	h.keys = h.conn.server.resolve(&h.request, h.keys[:0])
	return &h.request
}

// Call implements script.Host.
func (h *scriptRun) Call(args [][]byte, resp3 bool) (reply []byte, kept int, err error) {
	c, r := h.conn, h.resolve(args)
	c.w.Rewind(h.mark)
	c.resp3 = resp3
	if err := h.refusal(r); err != nil {
		c.refuse(r, err)
	} else if c.server.nestedShards(r)&^c.tx.Held() != 0 {
		return nil, 0, errNeedsLocks
	} else {
		h.noteUndeclared(r)
		h.wrote = h.wrote || r.command.flags&writes != 0
		c.inScript = true
		c.call(r)
		c.inScript = false
	}
	switch {
	case c.tx.Grown() > c.server.engine.MaxGrowth():
		return nil, 0, errGrowth
	case c.w.Overflowed():
		return nil, 0, script.ErrMemory
	}
	reply, before := c.w.Out[h.mark:], h.kept
	h.lastFailed, h.kept = reply[0] == '-', int(c.tx.JournalSize())+c.loop.outbox.bytes
	return reply, h.kept - before, nil
}

// refusal returns why the script may not run r, or nil.
func (h *scriptRun) refusal(r *request) error {
	c := h.conn
	if r.command == nil {
		if cmd, _ := c.server.commands.mismatch(r.args); cmd != nil {
			return replyError("ERR Wrong number of args calling Redis command from script")
		}
		return replyError("ERR Unknown Redis command called from script")
	}
	flags := r.command.flags
	if flags&noScript != 0 && (!is(r.args[0], "debug") || !c.server.scripts.mayDebug.Load()) {
		return replyError("ERR This Redis command is not allowed from script")
	}
	if err := c.check(r, "lua"); err != nil {
		return replyError("ERR ACL failure in script: " + strings.TrimPrefix(err.Error(), "NOPERM "))
	}
	switch {
	case h.readOnly && flags&(writes|publishes) != 0:
		return replyError("ERR Write commands are not allowed from read-only scripts.")
	case h.full && !h.wrote && flags&grows != 0:
		return errOutOfMemory
	case c.server.cluster != nil:
		return h.clusterRefusal(r)
	}
	return nil
}

// Permitted implements script.Host.
func (h *scriptRun) Permitted(args [][]byte) (bool, error) {
	r := h.resolve(args)
	if r.command != nil {
		return h.conn.user.Check(accessRequest(r)) == nil, nil
	}
	if cmd, _ := h.conn.server.commands.mismatch(args); cmd != nil {
		return false, replyError("Wrong number of args for redis.acl_check_cmd()")
	}
	return false, replyError("Invalid command passed to redis.acl_check_cmd()")
}

// Continue implements script.Host.
func (h *scriptRun) Continue(elapsed time.Duration) error {
	scripts, slow := &h.conn.server.scripts, h.conn.slow
	passed := func(millis int64) bool { return millis > 0 && elapsed.Milliseconds() >= millis }
	busy := passed(scripts.busyAfter.Load())
	switch {
	case passed(scripts.timeLimit.Load()):
		return errTimeLimit
	case h.movable && (busy || elapsed > maxTimeOnLoop):
		return errSlow
	case slow == nil:
	case slow.killed.Load():
		return errKilled
	case busy && !slow.busy.Swap(true):
		slow.wake()
	}
	return nil
}
