package resp

import (
	"bytes"
	"errors"
	"time"

	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/wire"
)

// errAgain is returned by a handler that has suspended its connection and wants
// the same request run again on resumption.
const errAgain = replyError("ERR request is to be run again")

// dispatch checks, locks for and runs a request from the client. It reports
// whether the request is finished with.
func (c *conn) dispatch(r *request) bool {
	if r.command == nil || !c.user.Unrestricted() {
		if c.hangsUp(r) {
			c.wire.CloseAfterReply()
			return true
		}
		context := "toplevel"
		if c.transaction != nil {
			context = "multi"
		}
		if err := c.check(r, context); err != nil {
			c.reject(r, err)
			return true
		}
	}
	if c.server.hub.Paused() != wire.NotPaused && c.awaitPause(r) {
		return false
	}
	if slow := c.server.scripts.slow.Load(); slow != nil {
		if run, finished := slow.admit(c, r); !run {
			return finished
		}
	}
	if gate := c.server.hub.Gate; gate != nil && (len(r.keys) != 1 || !gate.Serves(slot.Of(r.keys[0].Name), c.tx.Now())) {
		if run, finished := c.route(r); !run {
			return finished
		}
	}
	if c.modal && c.intercept(r) {
		return true
	}
	if c.server.hub.Upstream.Active() {
		if run, finished := c.readThrough(r); !run {
			return finished
		}
	}
	if c.server.waiting.anyReady.Load() {
		c.serveWaiters()
	}
	flags := r.command.flags
	if flags&grows != 0 {
		if err := c.tx.MakeRoom(r.size + r.draft.Len()); err != nil {
			c.reject(r, err)
			return true
		}
	}
	if len(r.keys) == 1 && flags&(locksAll|ownLocks) == 0 {
		c.tx.Lock(r.keys[0])
	} else if flags&ownLocks == 0 {
		c.tx.LockShards(c.server.shards(r))
	}
	done := c.call(r)
	c.tx.Unlock()
	return done
}

// hangsUp reports whether the connection must close rather than run r.
func (c *conn) hangsUp(r *request) bool {
	return r.command == nil && isHTTP(r.args) || c.user != nil && c.user.Removed()
}

// isHTTP recognises a request line or Host header. A web page can make a browser
// send a request whose body is commands.
func isHTTP(args [][]byte) bool {
	return len(args) == 3 && bytes.HasPrefix(args[2], []byte("HTTP/")) || is(args[0], "post") || is(args[0], "host:")
}

// check returns why r may not run, or nil. context is where it comes from, in
// the words of ACL LOG.
func (c *conn) check(r *request, context string) error {
	switch {
	case r.command == nil:
		_, err := c.server.commands.mismatch(r.args)
		return err
	case r.command.flags&noAuth != 0 || c.user.Unrestricted():
		return nil
	case c.user == nil:
		return errNoAuth
	}
	denial := c.user.Check(accessRequest(r))
	if denial == nil {
		return nil
	}
	c.server.auth.Log.Add(denial, context, c.describeSelf())
	return replyError("NOPERM " + denial.Message())
}

func accessRequest(r *request) *auth.Request {
	request := &auth.Request{Command: r.command.identity()}
	if len(r.args) > 1 {
		request.FirstArg = r.args[1]
	}
	if r.command.flags&pubSub != 0 {
		request.Channels, request.ChannelPatterns = channelsOf(r)
		return request
	}
	for position, access := range r.command.keyPositions(r.args) {
		request.Keys = append(request.Keys, auth.Key{Name: r.args[position], Access: access})
	}
	return request
}

// reject answers a request that did not get as far as running.
func (c *conn) reject(r *request, err error) {
	if c.tracker != nil && c.transaction == nil {
		c.tracker.caching = false
	}
	c.refuse(r, c.spoil(r, err))
}

// refuse is reject for a script's request, which leaves the client's state alone.
func (c *conn) refuse(r *request, err error) {
	cmd := r.command
	if cmd == nil {
		cmd, _ = c.server.commands.mismatch(r.args)
	}
	if cmd != nil {
		c.loop.stats[cmd.index].rejected.Add(1)
	}
	c.fail(err)
}

// call runs a checked request whose locks are held, and appends its reply. It
// reports false if the request is to be run again.
func (c *conn) call(r *request) bool {
	stats := &c.loop.stats[r.command.index]
	var err error
	if weight := c.timingWeight(r, stats); weight == 0 {
		err = r.command.run(c, r)
	} else {
		start := time.Now()
		err = r.command.run(c, r)
		c.timed(r, time.Since(start), weight)
	}
	if err != nil {
		if errors.Is(err, errAgain) {
			return false
		}
		stats.failed.Add(1)
		c.fail(err)
	}
	if c.tracker != nil {
		c.track(r)
	}
	if c.wire.Commands.Add(1); !c.handedOver(r) {
		stats.calls.Add(1)
		c.loop.traffic.Commands.Add(1)
	}
	return true
}
