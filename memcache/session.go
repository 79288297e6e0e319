package memcache

import (
	"sync/atomic"

	"github.com/tandemcache/tandem/cluster/route"
	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/version"
	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/store/engine"
)

// session is the protocol state of one connection.
type session struct {
	front  *Frontend
	conn   *wire.Conn
	worker *wire.Worker
	tx     *engine.Tx
	local  *local

	gate   *route.Gate // nil unless there are other nodes to forward to
	window *window     // nil unless requests are waiting for them

	parser  parser
	discard int64 // input yet to be skipped
	// job is a command that walks the keyspace. Each call does one step, and
	// reports whether it was the last.
	job func() bool

	user          *auth.User // nil until the client logs in
	watchForLogin bool       // see isTrustedLogin
	// midRequest is set while part of a request has arrived. Any goroutine may read it.
	midRequest atomic.Bool
}

// Serve implements wire.Handler.
func (s *session) Serve(in []byte) int {
	s.tx.Select(0)
	if s.window != nil && !s.advance() {
		return 0
	}
	rest, more := in, true
	for more {
		if s.job != nil {
			s.stepJob()
			break
		}
		if s.discard > 0 {
			skipped := min(s.discard, int64(len(rest)))
			s.discard, rest = s.discard-skipped, rest[skipped:]
		}
		rest, more = s.runBatch(s.parseBatch(rest), rest)
	}
	if s.window != nil && !s.conn.Waiting() && s.advance() {
		s.conn.Yield() // for the request that had to wait
	}
	if mid := len(rest) > 0 || s.discard > 0; mid != s.midRequest.Load() {
		s.midRequest.Store(mid)
	}
	if s.parser.valueAt > 0 {
		s.draftValue(rest)
	}
	s.conn.Expect(int(s.parser.need))
	return len(in) - len(rest)
}

// draftValue has the value of an unfinished request received into the store.
func (s *session) draftValue(request []byte) {
	p := &s.parser
	if arrived := request[p.valueAt:]; s.window == nil && s.conn.WorthDrafting(p.valueLength(), len(arrived)) {
		p.need -= int32(s.conn.StartDraft(p.valueLength(), arrived, len(arrived)).Len())
	}
}

// Close implements wire.Handler. A session holds nothing to give back.
func (s *session) Close() {}

// FirstKey implements wire.Foreseer.
func (s *session) FirstKey(in []byte) []byte {
	p, r := parser{framing: s.parser.framing}, &s.local.batch[0]
	if p.next(in, r, &s.local.decoded[0], limits{value: maxLogin, keyList: maxLine}) && r.op.hasKey() {
		return r.key
	}
	return nil
}

// stepJob does one step of the job, which is all that a turn has time for.
func (s *session) stepJob() {
	if s.job() {
		s.job = nil
	}
	s.conn.Yield()
}

// parseBatch parses the whole requests at the start of in, and starts loading
// their items. Only the last may lack a key, or change how input is read.
func (s *session) parseBatch(in []byte) []request {
	if len(in) == 0 {
		return nil
	}
	l, e := s.local, s.tx.Engine()
	size, lim := len(l.batch), limits{value: s.front.maxValueSize(), keyList: maxKeyList}
	if s.user == nil {
		size, lim = 1, limits{value: maxLogin, keyList: maxLine}
	}
	draft := s.conn.Draft()
	if draft != nil {
		size, lim.drafted = 1, draft.Len()
	}
	count, keyed := 0, 0
	for count < size && len(in) > 0 {
		r := &l.batch[count]
		if !s.parser.next(in, r, &l.decoded[count], lim) {
			break
		}
		if count++; !r.op.hasKey() {
			break
		}
		l.keys[keyed] = e.Key(r.key)
		if keyed++; r.discard > 0 {
			break
		}
		in = in[len(r.raw):]
	}
	if keyed > 0 {
		l.batch[0].draft = draft
		s.tx.Prefetch(l.keys[:keyed])
	}
	return l.batch[:count]
}

// runBatch runs the requests parsed from the start of in. It returns the input
// after the last that ran, and whether the turn goes on.
func (s *session) runBatch(batch []request, in []byte) (rest []byte, more bool) {
	guarded := s.guarded()
	used, commands := 0, uint64(0)
	more = len(batch) > 0
	for i := range batch {
		r, k := &batch[i], s.local.keys[i]
		if more = s.conn.Continue(); !more {
			s.parser.rewind(r)
			break
		}
		if !guarded && (r.op != opStore || !s.watchForLogin) && (s.gate == nil || s.runsHere(r)) {
			s.run(r, k)
		} else if more = s.admit(r, k); !more {
			s.anticipate(batch[i:])
			s.parser.rewind(r)
			break
		} else {
			guarded = s.guarded() // the request may have been a login
		}
		used += len(r.raw)
		if !r.has(laterKey) {
			commands++
		}
		if r.has(hangUp) {
			s.conn.CloseAfterReply()
			more = false
			break
		}
		if r.discard > 0 {
			s.discard = r.discard
			s.parser.restart()
			break
		}
	}
	if used > 0 {
		s.conn.EndDraft()
	}
	s.conn.Commands.Add(commands)
	s.worker.Traffic[wire.Memcache].Commands.Add(commands)
	return in[used:], more
}

// run carries out a request and appends its reply. k is its key, if it has one.
func (s *session) run(r *request, k engine.Key) {
	switch r.op {
	case opGet, opTouch:
		s.get(r, k)
	case opStore:
		s.store(r, k)
	case opDelete:
		s.delete(r, k)
	case opIncr, opDecr:
		s.count(r, k)
	case opInspect:
		s.inspect(r, k)
	case opReject:
		s.reject(r)
	case opEndList:
		s.line("END")
	case opNoop:
		s.replyText(r, "MN", "")
	case opVersion:
		s.replyText(r, "VERSION "+version.Memcached, version.Memcached)
	case opQuit:
		s.replyText(r, "", "")
	case opFlush:
		s.flush(r)
	case opDeletePrefix:
		s.deletePrefix(r)
	case opStats:
		s.stats(r)
	case opCrawler:
		s.crawler(r)
	case opMemLimit:
		s.setMemLimit(r)
	case opVerbosity:
		s.setVerbosity(r)
	case opShutdown:
		s.line("ERROR: shutdown not enabled")
	case opListMechanisms:
		s.replyText(r, "", saslPlain)
	case opLogin:
		s.saslLogin(r)
	}
}
