package memcache

import "github.com/tandemcache/tandem/internal/upstream"

// readThrough fetches r's key from the old fleet if r depends on it, and
// refuses r rather than let it guess. It returns false if r has to wait.
func (s *session) readThrough(r *request) bool {
	use := upstream.Update
	switch {
	case !r.op.hasKey() || !s.worker.Hub.Upstream.Active():
		return true
	case r.op == opStore && (r.mode == modeSet && !r.has(compareCAS) || r.problem == errTooLarge):
		return true
	case !r.writes():
		use = upstream.Read
	case r.op == opDelete && !r.has(compareCAS), r.op == opGet && !r.has(vivify):
		use = upstream.Remove
	}
	verdict := s.conn.Fetch([]upstream.Need{{Key: r.key, Use: use}})
	if verdict == upstream.Refuse {
		r.refuse(errUpstream)
	}
	return verdict != upstream.Wait
}

// anticipate fetches for the reads that directly follow a request that waits,
// such as the other keys of a get line.
func (s *session) anticipate(behind []request) {
	for i := 0; i < len(behind) && behind[i].op == opGet && s.user.Unrestricted(); i++ {
		s.conn.Anticipate(behind[i].key)
	}
}
