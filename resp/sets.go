package resp

import (
	"github.com/tidwall/redcon"

	"github.com/tandemcache/tandem/store/collection"
	"github.com/tandemcache/tandem/store/engine"
)

func setCommands() []command {
	const set = engine.KindSet
	combiner := func(name string, op setOperation, result string) command {
		return command{
			name: name, arity: -2, flags: reads, keys: allKeys(readKey),
			run:    func(c *conn, r *request) error { return c.combineSets(r, op) },
			syntax: "key [key ...]", summary: "Returns " + result,
		}
	}
	storer := func(name string, op setOperation, result string) command {
		return command{
			name: name, arity: -3, flags: writes | grows, keys: []keyRange{keyAt(1, writeKey), {first: 2, last: -1, step: 1, access: readKey}},
			run:    func(c *conn, r *request) error { return c.storeSets(r, op) },
			syntax: "destination key [key ...]", summary: "Stores " + result,
		}
	}
	return []command{
		{
			name: "sadd", arity: -3, flags: writes | grows | fast, keys: oneKey(writeKey), members: memberRange{2, 1}, run: (*conn).sadd,
			syntax: "key member [member ...]", summary: "Adds members to a set.",
		},
		{
			name: "srem", arity: -3, flags: writes | fast, keys: oneKey(writeKey), members: memberRange{2, 1}, run: removeCommand(set),
			syntax: "key member [member ...]", summary: "Removes members from a set.",
		},
		{
			name: "scard", arity: 2, flags: reads | fast, keys: oneKey(inspectKey), run: lengthCommand(set),
			syntax: "key", summary: "Returns the number of members of a set.",
		},
		{
			name: "sismember", arity: 3, flags: reads | fast, keys: oneKey(inspectKey), members: memberRange{2, 1}, run: lookupCommand(set, answerFound),
			syntax: "key member", summary: "Says whether a set has a member.",
		},
		{
			name: "smismember", arity: -3, flags: reads | fast, keys: oneKey(readKey), members: memberRange{2, 1}, run: lookupCommand(set, answerFound),
			syntax: "key member [member ...]", summary: "Says which of several members a set has.",
		},
		{
			name: "smembers", arity: 2, flags: reads | quick, keys: oneKey(readKey), run: wholeCommand(set, showKey, (*reply).setOf),
			syntax: "key", summary: "Returns all members of a set.",
		},
		{
			name: "srandmember", arity: -2, flags: reads, keys: oneKey(readKey), run: randomCommand(set, "", 0),
			syntax: "key [count]", summary: "Returns random members of a set.",
		},
		{
			name: "spop", arity: -2, flags: writes | fast, keys: oneKey(readWriteKey), run: (*conn).spop,
			syntax: "key [count]", summary: "Removes random members from a set and returns them.",
		},
		{
			name: "smove", arity: 4, flags: writes | fast, keys: []keyRange{keyAt(1, readWriteKey), keyAt(2, writeKey)}, run: (*conn).smove,
			syntax: "source destination member", summary: "Moves a member from one set to another.",
		},
		{
			name: "sscan", arity: -3, flags: reads, keys: oneKey(readKey), run: scanCommand(set),
			syntax: "key cursor [MATCH pattern] [COUNT count]", summary: "Goes through a set in steps.",
		},
		combiner("sinter", intersection, "the members that are in all of the sets."),
		combiner("sunion", union, "the members that are in any of the sets."),
		combiner("sdiff", difference, "the members of the first set that are in no other."),
		storer("sinterstore", intersection, "what SINTER returns."),
		storer("sunionstore", union, "what SUNION returns."),
		storer("sdiffstore", difference, "what SDIFF returns."),
		{
			name: "sintercard", arity: -3, flags: reads, keys: []keyRange{countedKeys(2, readKey)}, run: (*conn).sinterCard,
			syntax: "numkeys key [key ...] [LIMIT limit]", summary: "Counts the members that are in all of the sets.",
		},
	}
}

func (c *conn) sadd(r *request) error {
	return c.update(r.keys[0], engine.KindSet, func(ed *collection.Editor) error {
		c.prefetchMembers(r, &ed.Collection)
		before := ed.Len()
		for _, member := range r.args[2:] {
			ed.Put(collection.Entry{Key: member})
		}
		c.count(ed.Len() - before)
		return nil
	}, "sadd")
}

func (c *conn) spop(r *request) error {
	count, err := popCount(r)
	if err != nil {
		return err
	}
	return c.update(r.keys[0], engine.KindSet, func(ed *collection.Editor) error {
		n := int(min(count, int64(ed.Len())))
		switch {
		case len(r.args) == 3:
			c.setOf(n)
		case n == 0:
			c.null()
		}
		// Nothing is removed until the reply is known to fit. By then the members
		// are in the output, where removals cannot move them.
		members := len(c.w.Out)
		for e := range ed.Sample(n) {
			if !c.entry(e, showKey) {
				return errReplyTooLarge
			}
		}
		for rest := c.w.Out[members:]; len(rest) > 0; {
			size, member := redcon.ReadNextRESP(rest)
			ed.Remove(member.Data)
			rest = rest[size:]
		}
		return nil
	}, "spop")
}

func (c *conn) smove(r *request) error {
	source, destination, member := r.keys[0], r.keys[1], r.args[3]
	from, err := c.peekView(source, engine.KindSet)
	if from.Len() > 0 {
		_, _, err = c.peekKind(destination, engine.KindSet)
	}
	if err != nil {
		return err
	}
	found := from.Has(member)
	if !found || string(source.Name) == string(destination.Name) {
		c.flag(found)
		return nil
	}
	// The member must not leave one set unless it can enter the other.
	if err := c.tx.CheckWrite(destination, len(member)); err != nil {
		return err
	}
	err = c.update(source, engine.KindSet, func(ed *collection.Editor) error {
		ed.Remove(member)
		return nil
	}, "srem")
	if err != nil {
		return err
	}
	return c.update(destination, engine.KindSet, func(ed *collection.Editor) error {
		ed.Put(collection.Entry{Key: member})
		c.flag(true)
		return nil
	}, "sadd")
}

func (c *conn) combineSets(r *request, op setOperation) error {
	sets, err := c.operands(r.keys, engine.KindSet)
	if err != nil {
		return err
	}
	if op != intersection {
		result := &c.loop.editor
		result.Replace(c.tx, engine.Key{}, engine.KindSet)
		defer result.Discard()
		sets.combine(op, result)
		return c.replyAll(&result.Collection, showKey, (*reply).setOf)
	}
	mark, n := len(c.w.Out), 0
	sets.intersect(func(e collection.Entry) bool {
		n++
		return c.entry(e, showKey)
	})
	c.prefix(mark, func() { c.setOf(n) })
	return c.endReply(mark)
}

func (c *conn) storeSets(r *request, op setOperation) error {
	sets, err := c.operands(r.keys[1:], engine.KindSet)
	if err != nil {
		return err
	}
	return c.storeCombined(r, sets, op)
}

func (c *conn) sinterCard(r *request) error {
	if _, err := intAtLeast(r.args[1], 1, errNumKeys); err != nil {
		return err
	}
	if len(r.keys) == 0 {
		return replyError("ERR Number of keys can't be greater than number of args")
	}
	limit, err := cardinalityLimit(r.args[2+len(r.keys):])
	if err != nil {
		return err
	}
	sets, err := c.operands(r.keys, engine.KindSet)
	if err == nil {
		c.integer(sets.countCommon(limit))
	}
	return err
}
