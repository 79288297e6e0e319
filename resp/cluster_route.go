package resp

import (
	"bytes"
	"cmp"
	"strconv"

	"github.com/tandemcache/tandem/cluster/route"
	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/cluster/topology"
	"github.com/tandemcache/tandem/internal/script"
	"github.com/tandemcache/tandem/store/engine"
)

// The refusals of a cluster, with Redis's codes.
const (
	errCrossSlot   = replyError("CROSSSLOT Keys in request don't hash to the same slot")
	errClusterDown = replyError("CLUSTERDOWN The cluster is down")
	errNotServed   = replyError("CLUSTERDOWN Hash slot not served")
	errSlotBusy    = replyError("TRYAGAIN The hash slot is changing hands")
	errReplica     = replyError("READONLY You can't write against a read only replica.")
)

// A claim is what one or more commands need of this node.
type claim struct {
	slot     slot.Slot
	keyed    bool // slot is set
	crossed  bool // the keys are in several slots
	writes   bool // a replica will not do
	readsAll bool
	// writesAll is for a write that names no keys, such as a flush.
	writesAll bool
	// channels means that the keys are only shard channels, which a replica serves too.
	channels bool
}

func (cl *claim) add(r *request) {
	flags := r.command.flags
	if len(r.keys) == 0 {
		cl.readsAll = cl.readsAll || flags&reads != 0
		cl.writesAll = cl.writesAll || flags&writes != 0
		return
	}
	cl.channels = flags&pubSub != 0 && (cl.channels || !cl.keyed)
	cl.writes = cl.writes || flags&writes != 0 || r.command.group == "scripting" && flags&reads == 0
	for _, k := range r.keys {
		s := slot.Of(k.Name)
		cl.crossed = cl.crossed || cl.keyed && s != cl.slot
		cl.slot, cl.keyed = s, true
	}
}

// route decides whether r may run on this node. If it is not to run now,
// finished says whether it has been answered.
func (c *conn) route(r *request) (run, finished bool) {
	if len(r.keys) == 1 && c.server.hub.Gate.Serves(slot.Of(r.keys[0].Name), c.tx.Now()) {
		return true, false // what judge would find, for the commonest request
	}
	var cl claim
	executes := c.transaction != nil && r.command.name == "exec"
	if executes {
		for queued := range c.queued() {
			cl.add(queued)
		}
	} else {
		cl.add(r)
	}
	wait, err := c.judge(cl)
	if executes && err == nil && !wait {
		wait = c.judgeWatches()
	}
	switch {
	case wait && cl.keyed && !cl.writesAll && !executes:
		c.wire.AwaitSlot(cl.slot)
	case wait:
		c.awaitChange()
	case err == nil:
		return true, false
	case executes:
		c.endTransaction()
		c.refuse(r, err)
	default:
		c.reject(r, err)
	}
	return false, !wait
}

func (c *conn) awaitChange() {
	c.wire.Suspend()
	c.server.hub.Gate.AwaitAny(func() { c.wire.Resume(nil) })
}

const errSlotsLeft = replyError("TRYAGAIN Slots left this node before all of their keys were reached")

// ownerCheck returns what a long write to all of the node's keys must ask before
// each step. It suspends c if that is to wait.
func (c *conn) ownerCheck() func() (wait bool, err error) {
	if c.server.hub.Gate == nil || c.nested {
		return func() (bool, error) { return false, nil }
	}
	owned := c.server.self().Slots
	return func() (wait bool, err error) {
		if wait, err = c.judge(claim{writesAll: true}); wait {
			c.awaitChange()
		} else if !owned.Minus(c.server.self().Slots).Empty() {
			err = errSlotsLeft
		}
		return wait, err
	}
}

// judge returns whether a claim must wait, or else why it is refused, if it is.
func (c *conn) judge(cl claim) (wait bool, err error) {
	gate, now := c.server.hub.Gate, c.tx.Now()
	if cl.crossed {
		return false, errCrossSlot
	}
	if cl.keyed {
		verdict, owner := gate.Route(cl.slot, now)
		copied := c.readsCopies && !cl.writes && gate.ServesCopy(cl.slot, now) ||
			cl.channels && verdict == route.Moved && c.server.self().Primary == owner.ID
		if verdict != route.Serve && !copied {
			return c.refusalOf(verdict, cl.slot, owner)
		}
	}
	if cl.writesAll || cl.readsAll && !gate.Leased(now) {
		if verdict := gate.RouteAll(now); verdict == route.Moved {
			return false, errReplica
		} else if verdict != route.Serve {
			return c.refusalOf(verdict, 0, nil)
		}
	}
	return false, nil
}

func (c *conn) refusalOf(verdict route.Verdict, s slot.Slot, owner *topology.Node) (wait bool, err error) {
	switch {
	case verdict == route.Wait:
		return true, nil
	case verdict == route.Moved:
		return false, replyError("MOVED " + strconv.Itoa(int(s)) + " " + endpoint(owner))
	case verdict == route.Busy:
		return false, errSlotBusy
	case c.server.hub.Gate.Leased(c.tx.Now()):
		return false, errNotServed
	}
	return false, errClusterDown
}

// endpoint has no brackets around an IPv6 address: clients split at the last colon.
func endpoint(n *topology.Node) string { return n.Host + ":" + strconv.Itoa(n.Port) }

// judgeWatches fails the transaction if a watched key may have been written on
// another node.
func (c *conn) judgeWatches() (wait bool) {
	if c.watching == nil {
		return false
	}
	for k := range c.watching.watches {
		wait, err := c.judge(claim{slot: slot.Of([]byte(k.name)), keyed: true})
		if wait {
			return true
		} else if err != nil {
			c.watching.changed.Store(true)
		}
	}
	return false
}

// clusterRefusal returns why a script may not run r on this node, or nil. A
// script cannot wait, or be redirected once it has begun.
func (h *scriptRun) clusterRefusal(r *request) error {
	var cl claim
	cl.add(r)
	if cl.crossed {
		return replyError("ERR Command '" + r.command.name + "' in script attempted to access keys that don't hash to the same slot")
	}
	switch wait, err := h.conn.judge(cl); {
	case wait:
		return errSlotBusy
	case err != nil && cl.keyed && h.conn.server.hub.Gate.Leased(h.conn.tx.Now()):
		return replyError("ERR Script attempted to access a non local key in a cluster node")
	case err != nil:
		return err
	}
	confined := h.job.Script.Flags&(script.Declared|script.AllowCrossSlot) == script.Declared
	if confined && cl.keyed && len(h.job.Keys) > 0 && slot.Of(h.job.Keys[0]) != cl.slot {
		return replyError("ERR Script attempted to access keys that do not hash to the same slot")
	}
	return nil
}

// turnsAway deals with the first waiter of a ready queue, if its key cannot be
// served here now.
func (c *conn) turnsAway(q *waitQueue, w *waiter) bool {
	gate, room, s := c.server.hub.Gate, &c.server.waiting, slot.Of(q.key.Name)
	switch wait, err := c.judge(claim{slot: s, keyed: true, writes: true}); {
	case wait:
		room.settle(q)
		gate.Await(s, func() { room.markReady(q) })
	case err != nil:
		room.dismiss(w, err)
	default:
		return false
	}
	return true
}

// rouse has every waiter looked at again.
func (room *waitingRoom) rouse() {
	room.mu.Lock()
	queues := make([]*waitQueue, 0, len(room.queues))
	for _, q := range room.queues {
		queues = append(queues, q)
	}
	room.mu.Unlock()
	for _, q := range queues {
		room.markReady(q)
	}
}

// onlyStandalone refuses, in a cluster, what needs a second database.
func (s *Server) onlyStandalone(what string) error {
	if s.hub.Gate == nil {
		return nil
	}
	return replyError("ERR " + what + " is not allowed in cluster mode")
}

// checkPatternSlot refuses a pattern of SORT that could name keys of another slot.
func (c *conn) checkPatternSlot(r *request, option string, pattern []byte) error {
	fixed, _, varies := bytes.Cut(pattern, []byte("*"))
	if c.server.hub.Gate == nil || !varies || slot.HasTag(fixed) && slot.Of(fixed) == slot.Of(r.keys[0].Name) {
		return nil
	}
	return replyError("ERR " + option + " option of SORT denied in Cluster mode when keys formed by the pattern may be in different slots.")
}

// lists reports whether a key in the store is one for clients to see.
func (s *Server) lists(key []byte) bool { return s.hub.Gate == nil || s.hub.Gate.Holds(key) }

// hasStrays reports whether lists could be false for any key.
func (s *Server) hasStrays() bool { return s.hub.Gate != nil && s.hub.Gate.HasStrays() }

// eachListed visits the keys that clients may see, in steps, until visit returns
// false. Then it calls reply.
func (c *conn) eachListed(visit func(key []byte) (more bool), reply func()) {
	const step = 2048
	cursor, more := engine.Cursor(0), true
	c.stepwise(func() bool {
		cursor = c.tx.Scan(cursor, step, func(it engine.Item) {
			more = more && (!c.server.lists(it.Key()) || visit(it.Key()))
		})
		if more = more && cursor != 0; !more {
			reply()
		}
		return !more
	})
}

// countListed replies with the number of keys that clients may see and that match.
func (c *conn) countListed(match func(key []byte) bool) {
	total := 0
	c.eachListed(func(key []byte) bool {
		if match(key) {
			total++
		}
		return true
	}, func() { c.count(total) })
}

// anyListed replies with a key that clients may see, or null.
func (c *conn) anyListed() {
	const tries = 16
	for range tries {
		if key, ok := c.tx.RandomKey(nil); ok && c.server.lists(key) {
			c.bulk(key)
			return
		}
	}
	reply := c.null
	c.eachListed(func(key []byte) bool {
		name := string(key)
		reply = func() { c.bulkString(name) }
		return false
	}, func() { reply() })
}

// self returns this node, which is blank when standalone or not yet admitted.
func (s *Server) self() *topology.Node {
	if gate := s.hub.Gate; gate != nil {
		return cmp.Or(gate.State().Node(gate.Self()), &topology.Node{ID: gate.Self()})
	}
	return &topology.Node{}
}
