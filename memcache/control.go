package memcache

import (
	"math"
	"slices"
	"strconv"

	"github.com/tandemcache/tandem/store/engine"
)

// The levels of the verbosity command.
const (
	logRefusals = 1
	logRequests = 2
)

// flush runs flush_all. Each one replaces a delayed one that is pending.
func (s *session) flush(r *request) {
	s.tally(flushCommands)
	if s.front.options.DisableFlush {
		s.fail(r, errFlushDisabled)
		return
	}
	when := s.deadline(r.exptime)
	if s.gate != nil {
		s.flushCluster(r, when)
		return
	}
	if when > s.tx.Now() {
		s.tx.Engine().FlushAt(when)
	} else {
		s.tx.Engine().FlushAt(engine.Never)
		s.tx.LockAll()
		s.tx.Flush(0)
		s.tx.Unlock()
	}
	s.replyText(r, "OK", "")
}

// deletePrefix runs delete_prefix, one step at a time.
func (s *session) deletePrefix(r *request) {
	if len(r.args) > maxKeyLength {
		s.fail(r, errBadFormat)
		return
	}
	prefix, silent := slices.Clone(r.args), r.has(quiet)
	if s.gate != nil {
		s.deletePrefixInCluster(r, prefix)
		return
	}
	var cursor engine.Cursor
	total := 0
	s.job = func() bool {
		var deleted int
		cursor, deleted = s.tx.DeletePrefix(prefix, cursor)
		if total += deleted; cursor == 0 && !silent {
			s.line("DELETED " + strconv.Itoa(total))
		}
		return cursor == 0
	}
}

// setMemLimit runs cache_memlimit, whose argument is in MiB.
func (s *session) setMemLimit(r *request) {
	reply := "OK"
	switch mebibytes, ok := parseUint(r.args, math.MaxUint32); {
	case !ok:
		reply = textLines[errUnknownCommand]
	case mebibytes < 8:
		reply = "MEMLIMIT_TOO_SMALL cannot set maxbytes to less than 8m"
	case mebibytes > 1_000_000_000:
		reply = "MEMLIMIT_ADJUST_FAILED input value is megabytes not bytes"
	case mebibytes > engine.MaxLimit>>20:
		reply = "MEMLIMIT_ADJUST_FAILED out of bounds or unable to adjust"
	default:
		s.tx.Engine().SetLimit(int64(mebibytes) << 20)
	}
	s.replyText(r, reply, "")
}

func (s *session) setVerbosity(r *request) {
	level, ok := parseUint(r.args, math.MaxUint32)
	if !ok {
		s.fail(r, errBadFormat)
		return
	}
	s.front.verbosity.Store(uint32(min(level, logRequests)))
	s.replyText(r, "OK", "")
}

// logRefusal and logRequest never log input, which may hold a password, apart
// from the key of a request that was understood.
func (s *session) logRefusal(r *request) {
	if s.front.verbosity.Load() >= logRefusals {
		s.front.hub.Log.Info("refused a memcached request", "client", s.conn.Remote, "reason", textLines[r.problem])
	}
}

func (s *session) logRequest(r *request) {
	if s.front.verbosity.Load() >= logRequests && r.op.hasKey() {
		command, _ := r.equivalent()
		s.front.hub.Log.Info("memcached request", "client", s.conn.Remote, "acts_as", command.Name, "key", string(r.key))
	}
}
