package resp

import "github.com/tandemcache/tandem/internal/wire"

// mayIdleOut spares clients whose silence is their job: subscribers, monitors and waiters.
func (s *Server) mayIdleOut() (conns []*wire.Conn) {
	for _, v := range s.visitors() {
		if !v.waiting && !v.monitoring && !v.isSubscriber() {
			conns = append(conns, v.conn.wire)
		}
	}
	return conns
}
