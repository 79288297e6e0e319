package resp

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/redcon"

	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/store/engine"
)

// maxTimeOnLoop is how long a script may keep an event loop from its other clients.
const maxTimeOnLoop = 50 * time.Millisecond

const errBusy = replyError("BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.")

// slowScript is a script that runs on a goroutine of its own. There is at most
// one. Requests that need its locks wait for it without holding up their loops.
type slowScript struct {
	client       uint64        // whose writes they are
	shards       atomic.Uint64 // the engine.ShardSet that it holds
	busy, killed atomic.Bool

	mu      sync.Mutex
	waiting []*wire.Conn
	ended   bool
}

// await suspends c until the script ends or turns busy.
func (s *slowScript) await(c *conn) {
	c.wire.Suspend()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		c.wire.Resume(nil)
	} else {
		s.waiting = append(s.waiting, c.wire)
	}
}

func (s *slowScript) wake() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.waiting {
		c.Resume(nil)
	}
	s.waiting = nil
}

func (s *slowScript) end() {
	s.mu.Lock()
	s.ended = true
	s.mu.Unlock()
	s.wake()
}

// admit decides on a request that arrives while the script runs. If r is not to
// run now, finished says whether it has been answered.
func (s *slowScript) admit(c *conn, r *request) (run, finished bool) {
	if c.slow == s {
		return true, false
	}
	flags, needed := r.command.flags, c.server.nestedShards(r)
	switch {
	case s.busy.Load() && flags&(whileBusy|noAuth) == 0:
		c.reject(r, errBusy)
		return false, true
	case c.transaction != nil && flags&immediate == 0:
		needed = 0
	case r.command.name == "exec":
		needed = c.execShards()
	case r.command.group == "scripting":
		needed = c.server.shards(r)
	}
	if needed&engine.ShardSet(s.shards.Load()) == 0 {
		return true, false
	}
	s.await(c)
	return false, false
}

// awaitSlowScript suspends c if another client's slow script is running.
func (c *conn) awaitSlowScript() bool {
	slow := c.server.scripts.slow.Load()
	if slow == nil || slow == c.slow {
		return false
	}
	slow.await(c)
	return true
}

func (c *conn) lockForScript(shards engine.ShardSet) {
	if c.slow != nil {
		c.slow.shards.Store(uint64(shards))
		c.tx.Origin.Client = c.slow.client
	}
	c.tx.LockShards(shards)
}

// moveOffLoop has a stand-in for c send r again, on a loop that serves nobody
// else. It passes all of the dispatcher's checks anew.
func (c *conn) moveOffLoop(r *request) error {
	s, slow := c.server, &slowScript{client: c.wire.ID}
	slow.shards.Store(uint64(c.tx.Held()))
	for !s.scripts.slow.CompareAndSwap(nil, slow) {
		if c.awaitSlowScript() {
			return errAgain
		}
	}
	s.scripts.restarted.Add(1)
	if s.scripts.slowLoop == nil {
		s.scripts.slowLoop = s.hub.NewLoop()
	}
	pipe := s.scripts.slowLoop.Dial(s, c.wire.Endpoints)
	standIn := pipe.Conn.Handler.(*conn)
	standIn.setUser(c.user)
	standIn.db, standIn.resp3, standIn.slow = c.db, c.resp3, slow
	standIn.labels, standIn.noTouch = c.labels, c.noTouch
	standIn.readsCopies = c.readsCopies
	if c.tracker != nil {
		borrowed := *c.tracker
		standIn.tracker = &borrowed
	}
	frame := redcon.AppendArray(nil, len(r.args))
	for _, arg := range r.args {
		frame = redcon.AppendBulk(frame, arg)
	}
	c.wire.Suspend()
	s.scripts.background.Go(func() {
		pipe.Send(frame)
		for pipe.CloseWrite(); !pipe.Closed(); s.scripts.slowLoop.Run() {
			<-s.scripts.slowLoop.Posted
		}
		reply := pipe.Receive()
		s.scripts.slow.Store(nil)
		slow.end()
		c.wire.Resume(func() {
			if c.w.Out = append(c.w.Out, reply...); len(reply) == 0 {
				c.wire.CloseAfterReply() // as the stand-in was
			}
		})
	})
	return nil
}

// handedOver reports whether r starts again off the loop, to be counted and timed there.
func (c *conn) handedOver(r *request) bool { return c.wire.Waiting() && r.command.group == "scripting" }

func (c *conn) scriptKill(*request) error {
	slow := c.server.scripts.slow.Load()
	if slow == nil {
		return replyError("NOTBUSY No scripts in execution right now.")
	}
	slow.killed.Store(true)
	slow.busy.Store(false) // what the client sends next can wait the moment that is left
	c.ok()
	return nil
}
