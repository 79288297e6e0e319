package resp

import (
	"github.com/tandemcache/tandem/store/collection"
	"github.com/tandemcache/tandem/store/engine"
)

// end is one end of a list or of a sorted set. The last follows the first of its kind.
type end uint8

const (
	listHead end = iota
	listTail
	lowestScore
	highestScore
)

func (e end) isLast() bool      { return e&1 != 0 }
func (e end) word() string      { return [...]string{"left", "right", "min", "max"}[e] }
func (e end) popEvent() string  { return [...]string{"lpop", "rpop", "zpopmin", "zpopmax"}[e] }
func (e end) pushEvent() string { return [...]string{"lpush", "rpush"}[e] }

func (e end) kind() engine.Kind {
	if e <= listTail {
		return engine.KindList
	}
	return engine.KindSortedSet
}

// form is how the entries popped at e are shown.
func (e end) form() entryForm {
	if e <= listTail {
		return showKey
	}
	return showKey | showScore
}

// span returns up to count entries at e of a collection of that length.
func (e end) span(length int, count int64) span { return span{0, length, e.isLast()}.limit(0, count) }

// parseEnd reads which end is meant, of the kind whose first end is given.
func parseEnd(arg []byte, first end) (end, error) {
	for e := first; e <= first+1; e++ {
		if is(arg, e.word()) {
			return e, nil
		}
	}
	return 0, errSyntax
}

// popCommands returns the pops of the kind whose first end is given.
func popCommands(first end) []command {
	many, ends, noun := "lmpop", "LEFT|RIGHT", "list"
	var blockingFlags commandFlags
	if first == lowestScore {
		many, ends, noun, blockingFlags = "zmpop", "MIN|MAX", "sorted set", fast
	}
	commands := []command{
		{
			name: many, arity: -4, flags: writes, keys: []keyRange{countedKeys(2, readWriteKey)},
			run:    func(c *conn, r *request) error { return c.popMany(r, first, 1) },
			syntax: "numkeys key [key ...] " + ends + " [COUNT count]", summary: "Pops from the first " + noun + " that exists.",
		},
		{
			name: "b" + many, arity: -5, flags: writes | blocks, keys: []keyRange{countedKeys(3, readWriteKey)},
			run:    func(c *conn, r *request) error { return c.popMany(r, first, 2) },
			syntax: "timeout numkeys key [key ...] " + ends + " [COUNT count]", summary: "Pops from the first " + noun + " that exists, or waits for one.",
		},
	}
	for e := first; e <= first+1; e++ {
		what := [...]string{"the head of a list", "the tail of a list", "the member with the lowest score", "the member with the highest score"}[e]
		commands = append(commands, command{
			name: e.popEvent(), arity: -2, flags: writes | fast, keys: oneKey(readWriteKey),
			run:    func(c *conn, r *request) error { return c.pop(r, e) },
			syntax: "key [count]", summary: "Removes and returns " + what + ".",
		}, command{
			name: "b" + e.popEvent(), arity: -3, flags: writes | blocks | blockingFlags, keys: []keyRange{{first: 1, last: -2, step: 1, access: readWriteKey}},
			run:    func(c *conn, r *request) error { return c.popOrWait(r, e) },
			syntax: "key [key ...] timeout", summary: "Removes and returns " + what + ", waiting for it if need be.",
		})
	}
	return commands
}

func listMoveCommands() []command {
	mover := func(name string, arity int, flags commandFlags, syntax, summary string) command {
		return command{
			name: name, arity: arity, flags: writes | grows | quick | flags, keys: []keyRange{keyAt(1, readWriteKey), keyAt(2, writeKey)},
			run: (*conn).lmove, syntax: "source destination" + syntax, summary: summary,
		}
	}
	return []command{
		mover("lmove", 5, 0, " LEFT|RIGHT LEFT|RIGHT", "Moves an element from one list to another."),
		mover("blmove", 6, blocks, " LEFT|RIGHT LEFT|RIGHT timeout", "Moves an element from one list to another, waiting for it if need be."),
		mover("rpoplpush", 3, 0, "", "Is LMOVE from the right to the left."),
		mover("brpoplpush", 4, blocks, " timeout", "Is BLMOVE from the right to the left."),
	}
}

// popCount reads the count that may follow the key of a pop.
func popCount(r *request) (int64, error) {
	switch len(r.args) {
	case 2:
		return 1, nil
	case 3:
		return intAtLeast(r.args[2], 0, errNotPositive)
	}
	return 0, errSyntax
}

// take removes up to count entries at one end of the collection at k, and
// replies with them. header begins the reply, given the collection's length and
// how many are taken.
func (c *conn) take(k engine.Key, e end, count int64, form entryForm, header func(length, taken int)) error {
	return c.update(k, e.kind(), func(ed *collection.Editor) error {
		s := e.span(ed.Len(), count)
		header(ed.Len(), s.len())
		if c.entries(&ed.Collection, s, form); c.tooLarge() {
			return errReplyTooLarge
		}
		ed.Cut(s.from, s.to)
		return nil
	}, e.popEvent())
}

func (c *conn) pop(r *request, e end) error {
	list, counted := e.kind() == engine.KindList, len(r.args) == 3
	if list && len(r.args) > 3 {
		return arityError(r.command)
	}
	count, err := popCount(r)
	if err != nil {
		return err
	}
	form := e.form()
	if counted && !list {
		form = c.paired(showScore)
	}
	return c.take(r.keys[0], e, count, form, func(length, taken int) {
		if list && length == 0 {
			c.nullFor(counted)
		} else if counted || !list {
			c.entryArray(taken, form)
		}
	})
}

// firstOfKind returns the first of keys that exists, which must be of the given kind.
func (c *conn) firstOfKind(keys []engine.Key, kind engine.Kind) (engine.Key, bool, error) {
	for _, k := range keys {
		if _, exists, err := c.peekKind(k, kind); exists || err != nil {
			return k, exists, err
		}
	}
	return engine.Key{}, false, nil
}

func (c *conn) popOrWait(r *request, e end) error {
	timeout, err := c.timeoutArg(r.args[len(r.args)-1])
	if err != nil {
		return err
	}
	k, found, err := c.firstOfKind(r.keys, e.kind())
	switch {
	case err != nil:
		return err
	case !found:
		c.wait(r, r.keys, e.kind(), timeout)
		return nil
	}
	return c.take(k, e, 1, e.form(), func(int, int) {
		if e.kind() == engine.KindList {
			c.array(2)
		} else {
			c.array(3)
		}
		c.bulk(k.Name)
	})
}

// popMany serves LMPOP, ZMPOP and their blocking forms. The number of keys is argument at.
func (c *conn) popMany(r *request, first end, at int) error {
	if _, err := intAtLeast(r.args[at], 1, errNumKeys); err != nil {
		return err
	}
	options := r.args[at+1+len(r.keys):]
	if len(r.keys) == 0 || len(options) == 0 {
		return errSyntax
	}
	e, err := parseEnd(options[0], first)
	count := int64(1)
	if options = options[1:]; err == nil && len(options) >= 2 && is(options[0], "count") {
		count, err = intAtLeast(options[1], 1, replyError("ERR count should be greater than 0"))
		options = options[2:]
	}
	if err == nil && len(options) > 0 {
		err = errSyntax
	}
	timeout := noWait
	if err == nil && r.command.flags&blocks != 0 {
		timeout, err = c.timeoutArg(r.args[1])
	}
	if err != nil {
		return err
	}
	k, found, err := c.firstOfKind(r.keys, e.kind())
	if !found {
		if err == nil {
			c.wait(r, r.keys, e.kind(), timeout)
		}
		return err
	}
	form := e.form()
	if form != showKey {
		form |= showNested
	}
	return c.take(k, e, count, form, func(_, taken int) {
		c.array(2)
		c.bulk(k.Name)
		c.array(taken)
	})
}

// lmove serves LMOVE, RPOPLPUSH and their blocking forms.
func (c *conn) lmove(r *request) (err error) {
	from, to, timeout := listTail, listHead, noWait
	if len(r.args) > 4 {
		if from, err = parseEnd(r.args[3], listHead); err == nil {
			to, err = parseEnd(r.args[4], listHead)
		}
	}
	if err == nil && r.command.flags&blocks != 0 {
		timeout, err = c.timeoutArg(r.args[len(r.args)-1])
	}
	if err != nil {
		return err
	}
	source, err := c.peekView(r.keys[0], engine.KindList)
	switch {
	case err != nil:
		return err
	case source.Len() == 0 && timeout == noWait:
		c.null()
		return nil
	case source.Len() == 0:
		c.wait(r, r.keys[:1], engine.KindList, timeout)
		return nil
	}
	// Pushing first loses nothing if it is refused, and works on one list as on two.
	err = c.update(r.keys[1], engine.KindList, func(ed *collection.Editor) error {
		element := source.At(from.span(source.Len(), 1).from).Key
		c.bulk(element)
		pushAt(ed, to, element)
		return nil
	}, to.pushEvent())
	if err != nil {
		return err
	}
	return c.update(r.keys[0], engine.KindList, func(ed *collection.Editor) error {
		s := from.span(ed.Len(), 1)
		ed.Cut(s.from, s.to)
		return nil
	}, from.popEvent())
}
