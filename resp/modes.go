package resp

import "fmt"

// modeChanged must follow any change to whether c is in a transaction,
// subscribed or tracking. Other connections skip intercept.
func (c *conn) modeChanged() {
	c.modal = c.transaction != nil || c.subscriptions != nil || c.tracker != nil
}

// intercept reports whether the connection's mode has dealt with r.
func (c *conn) intercept(r *request) (answered bool) {
	if (c.tracker != nil || c.subscriptions != nil) && !c.wire.Muted {
		c.wire.TakePushes() // what an earlier command caused comes before this one's reply
	}
	var err error
	switch flags := r.command.flags; {
	case c.transaction != nil && flags&immediate == 0:
		err = c.enqueue(r)
	case c.subscriptions != nil && !c.resp3 && flags&whileSubscribed == 0:
		err = replyError("ERR Can't execute '" + r.command.name +
			"': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context")
	default:
		return false
	}
	if err != nil {
		c.reject(r, err)
	}
	return true
}

// leaveModes ends c's transaction, watches, subscriptions, tracking and monitoring.
func (c *conn) leaveModes() {
	c.setMonitoring(false)
	c.endTransaction()
	c.stopTracking()
	c.unsubscribeAll()
}

// setProtocol switches c between RESP2 and RESP3.
func (c *conn) setProtocol(resp3 bool) {
	c.resp3 = resp3
	c.takesPushes.Store(resp3)
}

// overLimit counts and words the refusal of a client that would hold too many
// of something.
func (s *Server) overLimit(format string, limit int) error {
	s.limitRefusals.Add(1)
	return replyError(fmt.Sprintf(format, limit))
}
