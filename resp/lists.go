package resp

import (
	"bytes"
	"slices"

	"github.com/tandemcache/tandem/store/collection"
	"github.com/tandemcache/tandem/store/engine"
)

func listCommands() []command {
	pusher := func(name string, e end, creates bool, summary string) command {
		return command{
			name: name, arity: -3, flags: writes | grows | fast, keys: oneKey(writeKey),
			run:    func(c *conn, r *request) error { return c.pushElements(r, e, creates) },
			syntax: "key element [element ...]", summary: summary,
		}
	}
	return []command{
		pusher("lpush", listHead, true, "Adds elements at the head of a list."),
		pusher("rpush", listTail, true, "Adds elements at the tail of a list."),
		pusher("lpushx", listHead, false, "Adds elements at the head of a list that exists."),
		pusher("rpushx", listTail, false, "Adds elements at the tail of a list that exists."),
		{
			name: "llen", arity: 2, flags: reads | fast, keys: oneKey(inspectKey), run: lengthCommand(engine.KindList),
			syntax: "key", summary: "Returns the length of a list.",
		},
		{
			name: "lindex", arity: 3, flags: reads | quick, keys: oneKey(readKey), run: (*conn).lindex,
			syntax: "key index", summary: "Returns an element of a list.",
		},
		{
			name: "lrange", arity: 4, flags: reads | quick, keys: oneKey(readKey), run: (*conn).lrange,
			syntax: "key start stop", summary: "Returns a range of a list.",
		},
		{
			name: "lpos", arity: -3, flags: reads, keys: oneKey(readKey), run: (*conn).lpos,
			syntax: "key element [RANK rank] [COUNT matches] [MAXLEN length]", summary: "Returns where an element is in a list.",
		},
		{
			name: "lset", arity: 4, flags: writes | grows | quick, keys: oneKey(writeKey), run: (*conn).lset,
			syntax: "key index element", summary: "Replaces an element of a list.",
		},
		{
			name: "linsert", arity: 5, flags: writes | grows, keys: oneKey(writeKey), run: (*conn).linsert,
			syntax: "key BEFORE|AFTER pivot element", summary: "Adds an element beside another.",
		},
		{
			name: "lrem", arity: 4, flags: writes, keys: oneKey(writeKey), run: (*conn).lrem,
			syntax: "key count element", summary: "Removes the elements that equal one given.",
		},
		{
			name: "ltrim", arity: 4, flags: writes | quick, keys: oneKey(writeKey), run: (*conn).ltrim,
			syntax: "key start stop", summary: "Keeps only a range of a list.",
		},
	}
}

// pushAt adds an element at one end of a list.
func pushAt(list *collection.Editor, e end, element []byte) {
	if e.isLast() {
		list.Insert(list.Len(), element)
	} else {
		list.Insert(0, element)
	}
}

func (c *conn) pushElements(r *request, e end, creates bool) error {
	return c.update(r.keys[0], engine.KindList, func(ed *collection.Editor) error {
		if creates || ed.Len() > 0 {
			for _, element := range r.args[2:] {
				pushAt(ed, e, element)
			}
		}
		c.count(ed.Len())
		return nil
	}, e.pushEvent())
}

// elementIndex reads an index, which counts from the end if it is negative, and
// reports whether a list of that length has it.
func elementIndex(arg []byte, length int) (index int, within bool, err error) {
	n, err := intArg(arg)
	if n < 0 {
		n += int64(length)
	}
	return int(n), err == nil && n >= 0 && n < int64(length), err
}

func (c *conn) lindex(r *request) error {
	list, err := c.view(r.keys[0], engine.KindList)
	var index int
	var within bool
	if list.Len() > 0 {
		index, within, err = elementIndex(r.args[2], list.Len())
	}
	if within {
		c.bulk(list.At(index).Key)
	} else if err == nil {
		c.null()
	}
	return err
}

func (c *conn) lrange(r *request) error {
	start, stop, err := intPair(r.args[2:])
	if err != nil {
		return err
	}
	list, err := c.view(r.keys[0], engine.KindList)
	if err != nil {
		return err
	}
	return c.replySpan(&list, indexSpan(start, stop, list.Len(), false), showKey)
}

func (c *conn) lset(r *request) error {
	return c.update(r.keys[0], engine.KindList, func(ed *collection.Editor) error {
		index, within, err := elementIndex(r.args[2], ed.Len())
		switch {
		case ed.Len() == 0:
			return errNoSuchKey
		case err != nil:
			return err
		case !within:
			return replyError("ERR index out of range")
		}
		ed.Cut(index, index+1)
		ed.Insert(index, r.args[3])
		c.ok()
		return nil
	}, "lset")
}

// eachMatch yields the indexes within s of the elements that equal element.
func eachMatch(list *collection.Collection, s span, element []byte, yield func(index int) bool) {
	index, step := s.from, 1
	if s.reverse {
		index, step = s.to-1, -1
	}
	for e := range list.Range(s.from, s.to, s.reverse) {
		if bytes.Equal(e.Key, element) && !yield(index) {
			return
		}
		index += step
	}
}

func (c *conn) linsert(r *request) error {
	after := is(r.args[2], "after")
	if !after && !is(r.args[2], "before") {
		return errSyntax
	}
	return c.update(r.keys[0], engine.KindList, func(ed *collection.Editor) error {
		pivot := -1
		eachMatch(&ed.Collection, span{to: ed.Len()}, r.args[3], func(index int) bool {
			pivot = index
			return false
		})
		switch {
		case pivot >= 0 && after:
			ed.Insert(pivot+1, r.args[4])
		case pivot >= 0:
			ed.Insert(pivot, r.args[4])
		case ed.Len() > 0:
			c.count(-1)
			return nil
		}
		c.count(ed.Len())
		return nil
	}, "linsert")
}

func (c *conn) lrem(r *request) error {
	count, err := signedCount(r.args[2])
	if err != nil {
		return err
	}
	return c.update(r.keys[0], engine.KindList, func(ed *collection.Editor) error {
		runs, removed := make([]span, 0, 8), int64(0)
		eachMatch(&ed.Collection, span{0, ed.Len(), count < 0}, r.args[3], func(index int) bool {
			if last := len(runs) - 1; last >= 0 && (index == runs[last].to || index == runs[last].from-1) {
				runs[last] = span{from: min(runs[last].from, index), to: max(runs[last].to, index+1)}
			} else {
				runs = append(runs, span{from: index, to: index + 1})
			}
			removed++
			return removed != max(count, -count)
		})
		if count >= 0 {
			slices.Reverse(runs) // so that each cut leaves the indexes of the rest as they are
		}
		for _, run := range runs {
			ed.Cut(run.from, run.to)
		}
		c.integer(removed)
		return nil
	}, "lrem")
}

func (c *conn) ltrim(r *request) error {
	start, stop, err := intPair(r.args[2:])
	if err != nil {
		return err
	}
	return c.update(r.keys[0], engine.KindList, func(ed *collection.Editor) error {
		kept := indexSpan(start, stop, ed.Len(), false)
		if ed.Len() > 0 && kept.len() == ed.Len() {
			c.notify(eventList, "ltrim", r.keys[0]) // as Redis does, though nothing changes
		}
		ed.Cut(kept.to, ed.Len())
		ed.Cut(0, kept.from)
		c.ok()
		return nil
	}, "ltrim")
}

// positionQuery is the options of LPOS. A count or length of 0 is no limit.
type positionQuery struct {
	rank, count, length int64
	many                bool // COUNT was given
}

func (q *positionQuery) parse(args [][]byte) (err error) {
	for ; len(args) > 0 && err == nil; args = args[2:] {
		switch {
		case len(args) < 2:
			return errSyntax
		case is(args[0], "rank"):
			if q.rank, err = signedCount(args[1]); err == nil && q.rank == 0 {
				err = replyError("ERR RANK can't be zero: use 1 to start from the first match, " +
					"2 from the second ... or use negative to start from the end of the list")
			}
		case is(args[0], "count"):
			q.many = true
			q.count, err = intAtLeast(args[1], 0, replyError("ERR COUNT can't be negative"))
		case is(args[0], "maxlen"):
			q.length, err = intAtLeast(args[1], 0, replyError("ERR MAXLEN can't be negative"))
		default:
			return errSyntax
		}
	}
	return err
}

func (c *conn) lpos(r *request) error {
	q := positionQuery{rank: 1, count: 1}
	if err := q.parse(r.args[3:]); err != nil {
		return err
	}
	list, err := c.view(r.keys[0], engine.KindList)
	if err != nil {
		return err
	}
	searched := span{0, list.Len(), q.rank < 0}
	if q.length > 0 {
		searched = searched.limit(0, q.length)
	}
	mark, found, skip := len(c.w.Out), 0, max(q.rank, -q.rank)-1
	eachMatch(&list, searched, r.args[2], func(index int) bool {
		if skip--; skip >= 0 {
			return true
		}
		c.count(index)
		found++
		return int64(found) != q.count && !c.tooLarge()
	})
	if q.many {
		c.prefix(mark, func() { c.array(found) })
	} else if found == 0 {
		c.null()
	}
	return c.endReply(mark)
}
