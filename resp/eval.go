package resp

import (
	"cmp"
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/script"
	"github.com/tandemcache/tandem/internal/settings"
	"github.com/tandemcache/tandem/internal/version"
	"github.com/tandemcache/tandem/internal/wire"
)

func scriptCommands() []command {
	// In a transaction a script cannot start again with more locks.
	const runs = noScript | ownLocks | needsAll
	const inputs = " numkeys [key [key ...]] [arg [arg ...]]"
	keys := func(access auth.Access) []keyRange {
		return []keyRange{{first: 3, step: 1, counted: true, access: access}}
	}
	return []command{
		{
			name: "eval", arity: -3, flags: runs, keys: keys(readWriteKey), run: (*conn).eval,
			syntax: "script" + inputs, summary: "Runs a Lua script as one step.",
		},
		{
			name: "evalsha", arity: -3, flags: runs, keys: keys(readWriteKey), run: (*conn).evalSHA,
			syntax: "sha1" + inputs, summary: "Runs a script that the server has already.",
		},
		{
			name: "eval_ro", arity: -3, flags: runs | reads, keys: keys(readKey), run: (*conn).eval,
			syntax: "script" + inputs, summary: "Runs a Lua script that may not write.",
		},
		{
			name: "evalsha_ro", arity: -3, flags: runs | reads, keys: keys(readKey), run: (*conn).evalSHA,
			syntax: "sha1" + inputs, summary: "Runs a script that the server has already, which may not write.",
		},
		{
			name: "script", arity: -2, summary: "Manages the server's scripts.",
			subcommands: []command{
				{
					name: "load", arity: 3, flags: noScript, run: (*conn).scriptLoad,
					syntax: "script", summary: "Keeps a script until SCRIPT FLUSH, and returns its SHA-1.",
				},
				{
					name: "exists", arity: -3, flags: noScript, run: (*conn).scriptExists,
					syntax: "sha1 [sha1 ...]", summary: "Says which of the scripts the server has.",
				},
				{
					name: "flush", arity: -2, flags: noScript, run: (*conn).scriptFlush,
					syntax: "[ASYNC|SYNC]", summary: "Forgets every script.",
				},
				{
					name: "kill", arity: 2, flags: noScript | whileBusy, run: (*conn).scriptKill,
					summary: "Stops the slow script that is running, and undoes its writes.",
				},
				{
					name: "debug", arity: 3, flags: noScript, run: (*conn).scriptDebug,
					syntax: "NO", summary: "Accepts only NO, since there is no debugger.",
				},
				helpCommand(),
			},
		},
	}
}

// scripting is a server's scripts and their settings.
type scripting struct {
	cache  *script.Cache
	runner *script.Runner

	// timeLimit stops a script, and from busyAfter it has other clients refused.
	// Both are in milliseconds, and zero is never.
	timeLimit, busyAfter atomic.Int64
	mayDebug             atomic.Bool
	stopped, restarted   atomic.Uint64

	compiling  sync.Mutex // one long source at a time, which bounds their memory
	slow       atomic.Pointer[slowScript]
	background sync.WaitGroup
	slowLoop   *wire.Loop // belongs to whoever has set slow
}

func (s *Server) startScripting() {
	s.scripts.cache = script.NewCache()
	s.scripts.runner = script.NewRunner(s.hub.Log, version.Redis)
	s.scripts.timeLimit.Store(5000)
	s.scripts.busyAfter.Store(5000)
}

func (s *scripting) settings() []settings.Setting {
	busy := settings.Int("busy-reply-threshold", 0, math.MaxInt64, s.busyAfter.Load, s.busyAfter.Store)
	busy.Alias = "lua-time-limit"
	return []settings.Setting{busy, settings.Int("script-time-limit", 0, math.MaxInt64, s.timeLimit.Load, s.timeLimit.Store)}
}

func (s *scripting) memoryInfo(i *info) {
	cached := s.cache.Stats()
	i.int("number_of_cached_scripts", int64(cached.Scripts))
	i.int("number_of_functions", 0)
	i.int("number_of_libraries", 0)
	i.size("used_memory_scripts", int64(cached.Bytes))
}

func (s *scripting) statsInfo(i *info) {
	i.uint("evicted_scripts", s.cache.Stats().Evicted)
	i.uint("scripts_stopped", s.stopped.Load())
	i.uint("scripts_restarted", s.restarted.Load())
}

func (s *scripting) resetStats() {
	s.stopped.Store(0)
	s.restarted.Store(0)
	s.cache.ResetStats()
}

// Close stops the server's own goroutines, once its connections have closed.
func (s *Server) Close() {
	s.idle.SetTimeout(0)
	s.hub.Unpause()
	if slow := s.scripts.slow.Load(); slow != nil {
		slow.killed.Store(true)
	}
	s.scripts.background.Wait()
	s.scripts.cache.Close()
}

const errNoScript = replyError("NOSCRIPT No matching script. Please use EVAL.")

func checkKeyCount(r *request) error {
	n, err := intArg(r.args[2])
	switch {
	case err != nil:
		return err
	case n < 0:
		return replyError("ERR Number of keys can't be negative")
	case n > int64(len(r.keys)):
		return replyError("ERR Number of keys can't be greater than number of args")
	}
	return nil
}

func (c *conn) eval(r *request) error {
	if err := checkKeyCount(r); err != nil {
		return err
	}
	s, err := c.server.scripts.cache.Evaluate(r.args[1], c.compile)
	if err != nil {
		return c.server.countScriptRefusal(err)
	}
	return c.runScript(r, s)
}

func (c *conn) evalSHA(r *request) error {
	digest, ok := script.ParseDigest(r.args[1])
	if !ok {
		return errNoScript
	}
	if err := checkKeyCount(r); err != nil {
		return err
	}
	s, err := c.server.scripts.cache.Get(digest, c.compile)
	if s == nil {
		return cmp.Or(err, error(errNoScript))
	}
	return c.runScript(r, s)
}

// runScript runs s under the locks of its declared keys. If it needs others, or
// proves slow, it is undone and started again: with every lock, or off the
// event loop.
func (c *conn) runScript(r *request, s *script.Script) error {
	declaresWrites := s.Flags&(script.Declared|script.NoWrites) == script.Declared
	readOnly := r.command.flags&reads != 0
	if readOnly && declaresWrites {
		return replyError("ERR Can not execute a script with write flag using *_ro command.")
	}
	if s.Flags&script.NoCluster != 0 && c.server.cluster != nil {
		return replyError("ERR Can not run script on cluster, 'no-cluster' flag is set.")
	}
	run := &c.loop.script
	run.conn, run.keysFetched, run.readOnly = c, c.db == 0, readOnly || s.Flags&script.NoWrites != 0
	run.full = !run.readOnly && s.Flags&script.AllowOOM == 0 && (c.tx.MakeRoom(0) != nil || c.nested && c.transaction.full)
	if run.full && declaresWrites {
		return errOutOfMemory
	}
	run.job = script.Request{
		Script: s, Keys: r.args[3 : 3+len(r.keys)], Args: r.args[3+len(r.keys):], Host: run, RESP3: c.resp3,
		MaxMemory: int(min(max(c.server.engine.Limit(), minScriptMemory), maxScriptMemory)),
	}
	if c.nested {
		return run.finish(r, run.attempt())
	}
	c.lockForScript(c.server.shards(r))
	err := run.attempt()
	if errors.Is(err, errNeedsLocks) {
		c.tx.Unlock()
		if c.awaitSlowScript() {
			return errAgain
		}
		c.server.scripts.restarted.Add(1)
		c.lockForScript(c.server.engine.AllShards())
		err = run.attempt()
	}
	if errors.Is(err, errUndeclared) && c.retryAfterFetch() {
		return errAgain
	}
	if errors.Is(err, errSlow) {
		c.undeclared = undeclaredKeys{}
		return c.moveOffLoop(r)
	}
	return run.finish(r, err)
}

func (c *conn) scriptLoad(r *request) error {
	s, err := c.server.scripts.cache.Load(r.args[2], c.compile)
	if err != nil {
		return c.server.countScriptRefusal(err)
	}
	c.bulk(s.Digest[:])
	return nil
}

func (c *conn) scriptExists(r *request) error {
	c.array(len(r.args) - 2)
	for _, arg := range r.args[2:] {
		digest, ok := script.ParseDigest(arg)
		c.flag(ok && c.server.scripts.cache.Contains(digest))
	}
	return nil
}

func (c *conn) scriptFlush(r *request) error {
	if n := len(r.args); n > 3 || n == 3 && !is(r.args[2], "sync") && !is(r.args[2], "async") {
		return replyError("ERR SCRIPT FLUSH only support SYNC|ASYNC option")
	}
	c.server.scripts.cache.Flush()
	c.ok()
	return nil
}

func (c *conn) scriptDebug(r *request) error {
	if !is(r.args[2], "no") {
		return replyError("ERR there is no script debugger: only SCRIPT DEBUG NO is supported")
	}
	c.ok()
	return nil
}

// countScriptRefusal returns err, having counted it if a limit is its cause.
func (s *Server) countScriptRefusal(err error) error {
	if errors.Is(err, script.ErrFull) || errors.Is(err, script.ErrTooLong) {
		s.limitRefusals.Add(1)
	}
	return err
}
