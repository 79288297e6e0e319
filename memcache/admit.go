package memcache

import (
	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/store/engine"
)

// guarded reports whether requests must go through admit. Most need not, and
// so pay nothing for what it does.
func (s *session) guarded() bool {
	return !s.user.Unrestricted() || s.front.prefixes.enabled.Load() || s.front.verbosity.Load() >= logRequests ||
		s.worker.Hub.Upstream.Active() || s.worker.Hub.Paused() != wire.NotPaused
}

// admit is where a request can be refused, answered or held back, before any
// lock is taken. Otherwise admit runs it. It returns false to be offered the same
// request again, once the connection has done waiting.
func (s *session) admit(r *request, k engine.Key) bool {
	if s.isTextLogin(r) {
		if s.window != nil {
			s.watchForLogin = true
			return false
		}
		s.textLogin(r)
		return true
	}
	if s.worker.Hub.Paused() != wire.NotPaused && s.awaitPause(r) {
		return false
	}
	s.authorize(r)
	if s.gate != nil && !s.runsHere(r) {
		return s.enqueue(r)
	}
	return s.execute(r, k)
}

// execute is the part of admit that falls to the node that has r's key.
func (s *session) execute(r *request, k engine.Key) bool {
	if !s.readThrough(r) {
		return false
	}
	s.logRequest(r)
	if s.front.prefixes.enabled.Load() {
		s.runCountingPrefix(r, k)
	} else {
		s.run(r, k)
	}
	return true
}

func (s *session) awaitPause(r *request) bool {
	command, _ := r.equivalent()
	return s.user != nil && s.conn.AwaitPause(command.Categories&auth.Write != 0)
}

// refuse makes r answer with problem. The rest of a get line goes with it.
func (r *request) refuse(problem status) {
	r.reject(problem)
	r.discard += int64(r.lineRest)
}

// authorize refuses r unless the connection's user may make it.
func (s *session) authorize(r *request) {
	switch {
	case s.user.Unrestricted() || r.has(hangUp):
	case s.user == nil:
		refuseGuest(r)
	case s.user.Removed():
		r.op, r.options = opQuit, quiet|hangUp
	default:
		if denial := s.check(r); denial != nil {
			s.front.authority.Log.Add(denial, "toplevel", s.describe())
			r.refuse(errDenied)
		}
	}
}

// refuseGuest allows a client that has not logged in as little as memcached does.
func refuseGuest(r *request) {
	if r.dialect != dialectBinary {
		r.options &^= quiet
		r.refuse(errUnauthenticated)
	} else if r.op != opLogin && r.op != opListMechanisms && r.op != opVersion {
		r.abort(errUnauthenticated)
	}
}

func (s *session) check(r *request) *auth.Denial {
	command, access := r.equivalent()
	switch {
	case command.Name == "":
		return nil
	case r.op.hasKey():
		return s.user.CheckKey(command, r.key, access)
	}
	return s.user.Check(&auth.Request{Command: command})
}

// writes reports whether r, which has a key, asks for a change to its item. A
// meta get that does not may still take a stale item's win.
func (r *request) writes() bool {
	return r.op != opInspect && (r.op != opGet || r.has(setsTTL|vivify|recache))
}

// equivalent returns the RESP command that does what r does, by which access
// rules judge it. The name is empty for a request that needs no permission.
func (r *request) equivalent() (auth.Command, auth.Access) {
	const (
		readWrite = auth.ReadKey | auth.WriteKey
		update    = auth.Write | auth.String | auth.Fast
		sweeping  = auth.Keyspace | auth.Slow | auth.Dangerous
		admin     = auth.Admin | auth.Slow | auth.Dangerous
	)
	as := func(name string, categories auth.Category, access auth.Access) (auth.Command, auth.Access) {
		return auth.Command{Name: name, Categories: categories}, access
	}
	switch r.op {
	case opGet:
		if r.writes() {
			return as("getex", update, readWrite)
		}
		return as("get", auth.Read|auth.String|auth.Fast, auth.ReadKey)
	case opStore:
		if r.mode == modeAppend || r.mode == modePrepend {
			return as("append", update, auth.WriteKey)
		}
		return as("set", auth.Write|auth.String|auth.Slow, auth.WriteKey)
	case opDelete:
		return as("del", auth.Keyspace|auth.Write|auth.Slow, auth.WriteKey)
	case opTouch:
		return as("expire", auth.Keyspace|auth.Write|auth.Fast, auth.WriteKey)
	case opIncr:
		return as("incrby", update, readWrite)
	case opDecr:
		return as("decrby", update, readWrite)
	case opInspect:
		return as("ttl", auth.Keyspace|auth.Read|auth.Fast, auth.ReadKey)
	case opFlush, opDeletePrefix:
		return as("flushdb", sweeping|auth.Write, 0)
	case opCrawler:
		return as("keys", sweeping|auth.Read, 0)
	case opMemLimit, opVerbosity:
		return as("config|set", admin, 0)
	case opStats:
		switch group, _ := cutWord(r.args); string(group) {
		case "cachedump":
			return as("keys", sweeping|auth.Read, 0)
		case "detail":
			return as("config|set", admin, 0)
		case "settings":
			return as("config|get", admin, 0)
		case "reset":
			return as("config|resetstat", admin, 0)
		case "conns":
			return as("client|list", admin|auth.Connection, 0)
		}
		return as("info", auth.Slow|auth.Dangerous, 0)
	}
	return auth.Command{}, 0
}
