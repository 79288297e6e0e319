package resp

import (
	"bytes"

	"github.com/tandemcache/tandem/store/collection"
)

// prefetchFrom is the length from which a collection is unlikely to be in the processor's cache.
const prefetchFrom = 4096

// memberRange says which of a command's arguments are fields or members of its key.
type memberRange struct{ first, step int }

// prefetchMembers overlaps the cache misses of the members that r names in a large
// collection with those of the requests for the same key that are pipelined behind it.
func (c *conn) prefetchMembers(r *request, all *collection.Collection) {
	if all.Len() < prefetchFrom {
		return
	}
	if r.membersFetched {
		r.membersFetched = false
		return
	}
	members := appendMembers(make([][]byte, 0, collection.PrefetchBatch), r)
	b, behind := &c.loop.batch, false
	for i := 0; i < b.count && len(members) < cap(members); i++ {
		next := &b.requests[i]
		if behind && next.command != nil && next.command.members.step > 0 && bytes.Equal(next.args[1], r.args[1]) {
			members, next.membersFetched = appendMembers(members, next), true
		}
		behind = behind || next == r
	}
	if len(members) > 1 {
		all.Prefetch(members)
	}
}

// appendMembers appends as many of r's members as fit.
func appendMembers(members [][]byte, r *request) [][]byte {
	m := r.command.members
	for i := m.first; m.step > 0 && i < len(r.args) && len(members) < cap(members); i += m.step {
		members = append(members, r.args[i])
	}
	return members
}
