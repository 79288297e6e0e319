package memcache

import (
	"bytes"

	"github.com/tandemcache/tandem/internal/upstream"
)

// readThrough fetches r's key from the old fleet if r depends on it, and
// refuses r rather than let it guess. It returns false if r has to wait.
func (s *session) readThrough(r *request) bool {
	use := upstream.Update
	switch {
	case !r.op.hasKey() || !s.worker.Hub.Upstream.Active():
		return true
	case r.op == opStore && (r.mode == modeSet && !r.has(compareCAS) || r.problem == errTooLarge):
		return true
	case !r.writes(), r.op == opGet && !r.has(vivify):
		use = upstream.Read
	case r.op == opDelete && !r.has(compareCAS):
		use = upstream.Remove
	}
	verdict := s.conn.Fetch([]upstream.Need{{Key: r.key, Use: use}})
	if verdict == upstream.Refuse {
		r.refuse(errUpstream)
	}
	return verdict != upstream.Wait
}

// anticipate fetches for the reads that directly follow the first of batch, which
// waits: other requests, and the other keys of a get line.
func (s *session) anticipate(batch []request) {
	if !s.user.Unrestricted() || !s.worker.Hub.Upstream.Active() {
		return
	}
	for i := 1; i < len(batch); i++ {
		if batch[i].op != opGet {
			return
		}
		s.conn.Anticipate(batch[i].key)
	}
	last := &batch[len(batch)-1]
	line := bytes.TrimRight(last.raw[len(last.raw):][:last.lineRest], crlf)
	for range upstream.MaxAnticipated - len(batch) {
		var key []byte
		if key, line = cutKey(line); len(key) > 0 {
			s.conn.Anticipate(key)
		}
	}
}
