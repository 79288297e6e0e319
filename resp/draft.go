package resp

import (
	"slices"
	"strconv"

	"github.com/tandemcache/tandem/store/engine"
)

// maxDraftedHead bounds what is parsed again to see which command has a large value.
const maxDraftedHead = 1 << 10

// draftedPosition returns which argument of a command may be drafted, or 0.
// These commands do nothing with it but pass it to store.
func draftedPosition(name []byte) int {
	switch {
	case is(name, "set"):
		return 2
	case is(name, "setex"), is(name, "psetex"):
		return 3
	}
	return 0
}

// draftValue has the argument in which an unfinished request ends received into
// the store, if it may be. The request then declares only the rest of it.
func (c *conn) draftValue(request []byte) {
	f := &c.framer
	if f.checked > maxDraftedHead || c.transaction != nil {
		return
	}
	length, start, _ := anyLength(request, f.checked, "", "")
	arrived := request[start:]
	if !c.wire.WorthDrafting(length, len(arrived)) {
		return
	}
	var room [4][]byte
	if before, _, _ := new(framer).next(request[:f.checked], room[:0], false); len(before) == 0 || len(before) != draftedPosition(before[0]) {
		return
	}
	rest := length % engine.DraftUnit
	line := append(strconv.AppendInt([]byte("$"), int64(rest), 10), "\r\n"...)
	c.wire.StartDraft(length, arrived, len(request)-f.checked-len(line))
	f.expected = f.checked + copy(request[f.checked:], line) + rest + len("\r\n")
}

// wholeArgs returns the arguments as the client sent them.
func (r *request) wholeArgs() [][]byte {
	if r.draft == nil {
		return r.args
	}
	args, at := slices.Clone(r.args), draftedPosition(r.args[0])
	args[at] = r.draft.Join(args[at])
	return args
}
