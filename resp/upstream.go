package resp

import (
	"slices"
	"strings"

	"github.com/tandemcache/tandem/internal/upstream"
)

const errUpstream = replyError("TRYAGAIN " + upstream.RefusalMessage)

// readThrough fetches what r depends on from the old fleet. If r is not to run
// now, finished says whether it has been answered.
func (c *conn) readThrough(r *request) (run, finished bool) {
	var few [4]upstream.Need
	switch c.wire.Fetch(appendNeeds(few[:0], r, c.db)) {
	case upstream.Wait:
		c.anticipate(r)
		return false, false
	case upstream.Refuse:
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
	case "del", "unlink", "getdel", "getex":
		return upstream.Remove, true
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
