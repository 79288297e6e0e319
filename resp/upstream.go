package resp

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tandemcache/tandem/internal/mcclient"
	"github.com/tandemcache/tandem/internal/upstream"
	"github.com/tandemcache/tandem/store/engine"
)

const errUpstream = replyError("TRYAGAIN " + upstream.RefusalMessage)

// readThrough fetches what r depends on from the old fleet. If r is not to run
// now, finished says whether it has been answered.
func (c *conn) readThrough(r *request) (run, finished bool) {
	var few [4]upstream.Need
	needs := appendNeeds(few[:0], r, c.db)
	if t := c.transaction; t != nil && !t.spoiled && r.command.name == "exec" {
		needs = appendQueuedNeeds(needs, c.queued(), c.db)
	}
	if !strings.HasPrefix(r.command.name, "eval") {
		c.undeclared = undeclaredKeys{}
	}
	for name, use := range c.undeclared.asked {
		needs = append(needs, upstream.Need{Key: []byte(name), Use: use})
	}
	switch c.wire.Fetch(needs) {
	case upstream.Wait:
		c.anticipate(r)
		return false, false
	case upstream.Refuse:
		c.undeclared = undeclaredKeys{}
		c.reject(r, errUpstream)
		return false, true
	}
	return true, false
}

// anticipate fetches for the reads that directly follow r in its batch.
func (c *conn) anticipate(r *request) {
	b, behind := &c.loop.batch, false
	for i := 0; i < b.count && c.db == 0 && c.user.Unrestricted(); i++ {
		switch next := &b.requests[i]; {
		case !behind:
			behind = next == r && r.command.flags&reads != 0
		case next.command == nil || next.command.flags&reads == 0:
			return
		default:
			for _, need := range appendNeeds(nil, next, 0) {
				c.wire.Anticipate(need.Key)
			}
		}
	}
}

func appendNeeds(needs []upstream.Need, r *request, db int) []upstream.Need {
	use, depends := upstreamUse(r)
	if depends && (db == 0 || crossesDatabases(r)) {
		for _, k := range r.keys {
			needs = append(needs, upstream.Need{Key: k.Name, Use: use})
		}
	}
	return needs
}

func appendQueuedNeeds(needs []upstream.Need, queue iter.Seq[*request], db int) []upstream.Need {
	for r := range queue {
		if r.command.name != "select" {
			needs = appendNeeds(needs, r, db)
		} else if n, ok := parseInt(r.args[1]); ok && n >= 0 && n < engine.Databases {
			db = int(n)
		}
	}
	return needs
}

// undeclaredKeys are those that a script depends on beyond its KEYS, and that
// were missing here. The script is undone, and runs again once they are fetched.
type undeclaredKeys struct {
	asked  map[string]upstream.Use
	grew   bool // in this attempt
	rounds uint8
}

// maxFetchRounds ends a script that makes up new names each time.
const maxFetchRounds = 8

const errUndeclared = replyError("ERR the script uses keys that may still be on the upstream: pass them in KEYS")

// noteUndeclared comes before a script's command, with its locks held.
func (h *scriptRun) noteUndeclared(r *request) {
	c, u := h.conn, &h.conn.undeclared
	use, depends := upstreamUse(r)
	if !depends || c.db != 0 && !crossesDatabases(r) || !c.server.hub.Upstream.Reading() {
		return
	}
	defer c.tx.Select(c.db)
	c.tx.Select(0)
	for _, k := range r.keys {
		if _, here := c.tx.Peek(k); here || !mcclient.LegalKey(k.Name) || h.keysFetched && h.declares(k.Name) {
			continue
		}
		if earlier, asked := u.asked[string(k.Name)]; !asked || use == upstream.Update && earlier != use {
			if u.asked == nil {
				u.asked = map[string]upstream.Use{}
			}
			u.asked[string(k.Name)], u.grew = use, true
		}
	}
}

func (h *scriptRun) declares(name []byte) bool {
	return slices.ContainsFunc(h.job.Keys, func(key []byte) bool { return bytes.Equal(key, name) })
}

// retryAfterFetch has the request dispatched again, which fetches the undeclared keys.
func (c *conn) retryAfterFetch() bool {
	if c.undeclared.rounds++; c.undeclared.rounds > maxFetchRounds {
		return false
	}
	c.wire.Suspend()
	c.wire.Resume(nil)
	return true
}

func (s *Server) migrationInfo(i *info) {
	status, wrote := s.hub.Upstream.Status(), int64(0)
	if s.hub.Upstream.ClientsWrote() {
		wrote = 1
	}
	i.int("clients_wrote", wrote)
	i.text("upstream_state", string(status.State))
	i.text("upstream_reason", status.Reason)
	i.uint("upstream_hits", status.Hits)
	i.uint("upstream_misses", status.Misses)
	i.uint("upstream_failures", status.Failures)
	i.uint("upstream_invalidations", status.Invalidations)
	i.uint("upstream_pending_invalidations", status.Pending)
	i.uint("upstream_queue_overflows", status.Overflows)
	for n, node := range status.Nodes {
		i.text(fmt.Sprint("upstream", n), fmt.Sprintf("addr=%s,pending=%d,problem=%s", node.Addr, node.Pending, node.Problem))
	}
}

// crossesDatabases reports whether r may have database 0 as its destination.
func crossesDatabases(r *request) bool {
	switch r.command.name {
	case "move":
		return is(r.args[2], "0")
	case "copy":
		return slices.ContainsFunc(r.args[3:], func(arg []byte) bool { return is(arg, "0") })
	}
	return false
}

// upstreamUse takes a write to depend on its keys unless it is known not to.
func upstreamUse(r *request) (use upstream.Use, depends bool) {
	switch name := r.command.name; name {
	case "setex", "psetex", "mset":
		return 0, false
	case "set":
		return upstream.Update, dependsOnOldValue(r.args[3:])
	case "msetex":
		return upstream.Update, dependsOnOldValue(r.args[2+2*len(r.keys):])
	case "del", "unlink", "getdel":
		return upstream.Remove, true
	case "getex":
		return upstream.Read, true
	case "watch", "eval", "evalsha": // a miss would decide a later write
		return upstream.Update, true
	case "eval_ro", "evalsha_ro":
		return upstream.Read, true
	default:
		if r.command.flags&writes != 0 {
			return upstream.Update, !strings.HasPrefix(name, "import.")
		}
		return upstream.Read, r.command.flags&reads != 0 && name != "import.has"
	}
}

func dependsOnOldValue(options [][]byte) bool {
	var o setOptions
	return o.parse(options, setCommandOptions) == nil && o.given&^optionExpiry != 0
}
