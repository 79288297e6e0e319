package resp

import "github.com/tandemcache/tandem/store/engine"

func stringCommands() []command {
	return []command{
		{
			name: "get", arity: 2, flags: reads | fast, keys: oneKey(readKey), run: (*conn).get,
			syntax: "key", summary: "Returns a string.",
		},
		{
			name: "mget", arity: -2, flags: reads | fast, keys: allKeys(readKey), run: (*conn).mget,
			syntax: "key [key ...]", summary: "Returns several strings, all as of one moment.",
		},
		{
			name: "getdel", arity: 2, flags: writes | fast, keys: oneKey(readWriteKey), run: (*conn).getDel,
			syntax: "key", summary: "Returns a string and deletes it.",
		},
		{
			name: "getex", arity: -2, flags: writes | fast, keys: oneKey(readWriteKey), run: (*conn).getEx,
			syntax:  "key [EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds|PERSIST]",
			summary: "Returns a string and changes when it expires.",
		},
		{
			name: "strlen", arity: 2, flags: reads | fast, keys: oneKey(inspectKey), run: (*conn).strlen,
			syntax: "key", summary: "Returns the length of a string.",
		},
		{
			name: "getrange", arity: 4, flags: reads, keys: oneKey(readKey), run: (*conn).getRange,
			syntax: "key start end", summary: "Returns part of a string.",
		},
		{
			name: "substr", arity: 4, flags: reads, keys: oneKey(readKey), run: (*conn).getRange,
			syntax: "key start end", summary: "Is an old name for GETRANGE.",
		},
		{
			name: "setrange", arity: 4, flags: writes | grows, keys: oneKey(writeKey), run: (*conn).setRange,
			syntax: "key offset value", summary: "Overwrites part of a string, padding it with zeros as needed.",
		},
		{
			name: "append", arity: 3, flags: writes | grows | fast, keys: oneKey(writeKey), run: (*conn).appendTo,
			syntax: "key value", summary: "Adds to the end of a string.",
		},
	}
}

func (c *conn) get(r *request) error {
	it, ok, err := c.readKind(r.keys[0], engine.KindString)
	if err == nil {
		c.valueOrNull(it, ok)
	}
	return err
}

func (c *conn) mget(r *request) error {
	c.array(len(r.keys))
	c.eachKey(r, func(_ int, k engine.Key) {
		it, ok := c.read(k)
		c.valueOrNull(it, ok && it.Kind() == engine.KindString)
	})
	return nil
}

func (c *conn) getDel(r *request) error {
	err := c.get(r)
	if err == nil {
		c.remove(r.keys[0])
	}
	return err
}

// remove deletes k and announces it. It reports whether k existed.
func (c *conn) remove(k engine.Key) bool {
	existed := c.tx.Delete(k)
	if existed {
		c.notify(eventGeneric, "del", k)
	}
	return existed
}

func (c *conn) getEx(r *request) error {
	var o setOptions
	if err := o.parse(r.args[2:], optionExpiry|optionPersist); err != nil {
		return err
	}
	k := r.keys[0]
	it, ok, err := c.readKind(k, engine.KindString)
	if err != nil {
		return err
	}
	deadline, err := o.deadline(c, r)
	if !ok {
		if c.null(); err == nil {
			c.tx.SetDeadline(k, deadline) // for those who are loading the key
		}
		return nil
	}
	if err != nil {
		return err
	}
	c.value(it)
	if o.given&optionExpiry != 0 {
		c.expireAt(k, deadline)
	} else if o.given&optionPersist != 0 {
		c.persistItem(k, it)
	}
	return nil
}

func (c *conn) strlen(r *request) error {
	it, ok, err := c.readKind(r.keys[0], engine.KindString)
	if err == nil {
		c.count(lengthOf(it, ok))
	}
	return err
}

// lengthOf treats a missing string as an empty one.
func lengthOf(it engine.Item, exists bool) int {
	if !exists {
		return 0
	}
	return it.Len()
}

// clampRange resolves an inclusive range in which negative numbers count from
// the end. The range is empty if first > last.
func clampRange(start, end, length int64) (first, last int64) {
	if start < 0 {
		start = max(start+length, 0)
	}
	if end < 0 {
		end = max(end+length, 0)
	}
	return start, min(end, length-1)
}

func (c *conn) getRange(r *request) error {
	start, err := intArg(r.args[2])
	if err != nil {
		return err
	}
	end, err := intArg(r.args[3])
	if err != nil {
		return err
	}
	it, ok, err := c.readKind(r.keys[0], engine.KindString)
	if err != nil {
		return err
	}
	if first, last := clampRange(start, end, int64(lengthOf(it, ok))); first > last || start < 0 && start > end {
		c.bulk(nil)
	} else {
		c.valueRange(it, int(first), int(last-first+1))
	}
	return nil
}

func (c *conn) setRange(r *request) error {
	offset, err := intArg(r.args[2])
	if err != nil {
		return err
	}
	if offset < 0 {
		return replyError("ERR offset is out of range")
	}
	it, ok, err := c.peekKind(r.keys[0], engine.KindString)
	switch {
	case err != nil:
		return err
	case len(r.args[3]) == 0:
		c.count(lengthOf(it, ok))
		return nil
	case offset > maxBulk:
		return errTooLarge
	}
	return c.writeAt(r, int(offset), r.args[3])
}

func (c *conn) appendTo(r *request) error {
	it, ok, err := c.peekKind(r.keys[0], engine.KindString)
	if err != nil {
		return err
	}
	return c.writeAt(r, lengthOf(it, ok), r.args[2])
}

// writeAt writes part of a string, and replies with its new length.
func (c *conn) writeAt(r *request, offset int, data []byte) error {
	it, err := c.tx.WriteAt(r.keys[0], offset, data)
	if err == nil {
		c.count(it.Len())
		c.notify(eventString, r.command.name, r.keys[0])
	}
	return err
}
