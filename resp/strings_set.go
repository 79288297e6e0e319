package resp

import (
	"math"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/store/engine"
)

func setStringCommands() []command {
	const lifetime = "[EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds|KEEPTTL]"
	const comparison = "IFEQ value|IFNE value|IFDEQ digest|IFDNE digest"
	pairs := []keyRange{{first: 1, last: -1, step: 2, access: writeKey}}
	return []command{
		{
			name: "set", arity: -3, flags: writes | grows | quick, keys: oneKey(writeKey), access: setAccess, run: (*conn).set,
			syntax:  "key value [NX|XX|" + comparison + "] [GET] " + lifetime,
			summary: "Stores a string, whatever the key held, and resets its memcached flags.",
		},
		{
			name: "setnx", arity: 3, flags: writes | grows | fast, keys: oneKey(writeKey), run: (*conn).msetNX,
			syntax: "key value", summary: "Stores a string if the key does not exist.",
		},
		{
			name: "setex", arity: 4, flags: writes | grows | quick, keys: oneKey(writeKey), run: setExpiring(inSeconds()),
			syntax: "key seconds value", summary: "Stores a string that expires after some seconds.",
		},
		{
			name: "psetex", arity: 4, flags: writes | grows | quick, keys: oneKey(writeKey), run: setExpiring(inMillis()),
			syntax: "key milliseconds value", summary: "Stores a string that expires after some milliseconds.",
		},
		{
			name: "getset", arity: 3, flags: writes | grows | fast, keys: oneKey(readWriteKey), run: (*conn).getSet,
			syntax: "key value", summary: "Stores a string and returns the one before.",
		},
		{
			name: "mset", arity: -3, flags: writes | grows, keys: pairs, run: (*conn).mset,
			syntax: "key value [key value ...]", summary: "Stores several strings at once.",
		},
		{
			name: "msetnx", arity: -3, flags: writes | grows, keys: pairs, run: (*conn).msetNX,
			syntax: "key value [key value ...]", summary: "Stores several strings if none of the keys exists.",
		},
		{
			name: "msetex", arity: -4, flags: writes | grows, run: (*conn).msetEx,
			keys:    []keyRange{{first: 2, step: 2, counted: true, access: writeKey}},
			syntax:  "numkeys key value [key value ...] [NX|XX] " + lifetime,
			summary: "Stores several strings at once, with one condition and lifetime.",
		},
		{
			name: "delex", arity: -2, flags: writes | fast, keys: oneKey(writeKey), access: delExAccess, run: (*conn).delEx,
			syntax: "key [" + comparison + "]", summary: "Deletes a key if its value passes a test.",
		},
		{
			name: "digest", arity: 2, flags: reads | fast, keys: oneKey(readKey), run: (*conn).digest,
			syntax: "key", summary: "Returns the XXH3 hash of a string.",
		},
	}
}

const setCommandOptions = conditionOptions | optionGet | optionExpiry | optionKeepTTL

// setAccess adds reading for the options that reveal something of the old value.
func setAccess(args [][]byte) auth.Access {
	var o setOptions
	if o.parse(args[3:], setCommandOptions) == nil && o.given&(optionGet|comparisonOptions) != 0 {
		return readKey
	}
	return 0
}

func delExAccess(args [][]byte) auth.Access {
	if len(args) > 2 {
		return readKey
	}
	return 0
}

func (c *conn) set(r *request) error {
	var o setOptions
	if err := o.parse(r.args[3:], setCommandOptions); err != nil {
		return err
	}
	return c.setWith(r, r.args[2], &o)
}

func setExpiring(unit timeUnit) func(*conn, *request) error {
	return func(c *conn, r *request) error {
		return c.setWith(r, r.args[3], &setOptions{given: optionExpiry, unit: unit, expiry: r.args[2]})
	}
}

func (c *conn) getSet(r *request) error {
	return c.setWith(r, r.args[2], &setOptions{given: optionGet})
}

func (c *conn) setWith(r *request, value []byte, o *setOptions) error {
	deadline, err := o.deadline(c, r)
	if err != nil {
		return err
	}
	k, mark := r.keys[0], len(c.w.Out)
	passes := true
	if o.given&(conditionOptions|optionGet) != 0 {
		if passes, err = o.holds(c.tx.Peek(k)); err != nil {
			return err
		}
	}
	switch {
	case o.given&optionGet != 0:
		err = c.get(r)
	case passes:
		c.ok()
	default:
		c.null()
	}
	if !passes && o.given&optionXX != 0 {
		c.tx.Delete(k) // which is missing: the client holds a newer value than any that is being loaded
	}
	if err == nil && passes {
		if err = c.store(k, r.draft, value, deadline, o.given); err != nil {
			c.w.Rewind(mark)
		}
	}
	return err
}

// store replaces whatever is at k with a string.
func (c *conn) store(k engine.Key, draft *engine.Draft, value []byte, deadline engine.Time, options setOption) error {
	if deadline.Passed(c.tx.Now()) {
		c.remove(k)
		return nil
	}
	if options&optionKeepTTL != 0 {
		if old, ok := c.tx.Peek(k); ok {
			deadline = old.Deadline()
		}
	}
	if _, err := c.tx.SetDrafted(k, draft, value, engine.Attrs{Deadline: deadline}); err != nil {
		return err
	}
	c.notify(eventString, "set", k)
	if options&optionExpiry != 0 {
		c.notify(eventGeneric, "expire", k)
	}
	return nil
}

func (c *conn) mset(r *request) error {
	_, err := c.storeAll(r, r.args[1:], &setOptions{})
	if err == nil {
		c.ok()
	}
	return err
}

func (c *conn) msetNX(r *request) error {
	return c.replyStored(c.storeAll(r, r.args[1:], &setOptions{given: optionNX}))
}

func (c *conn) msetEx(r *request) error {
	count, ok := parseInt(r.args[1])
	if !ok || count < 1 || count > math.MaxInt32 {
		return replyError("ERR invalid numkeys value")
	}
	if len(r.keys) == 0 {
		return replyError("ERR wrong number of key-value pairs")
	}
	end := 2 + 2*len(r.keys)
	var o setOptions
	if err := o.parse(r.args[end:], optionNX|optionXX|optionExpiry|optionKeepTTL); err != nil {
		return err
	}
	return c.replyStored(c.storeAll(r, r.args[2:end], &o))
}

func (c *conn) replyStored(stored bool, err error) error {
	if err == nil {
		c.flag(stored)
	}
	return err
}

// storeAll stores every pair of key and value, or none.
func (c *conn) storeAll(r *request, pairs [][]byte, o *setOptions) (stored bool, err error) {
	if len(pairs)%2 != 0 {
		return false, arityError(r.command)
	}
	deadline, err := o.deadline(c, r)
	if err != nil {
		return false, err
	}
	for i, k := range r.keys {
		if err := c.tx.CheckWrite(k, len(pairs[2*i+1])); err != nil {
			return false, err
		}
		if o.given&conditionOptions != 0 {
			if passes, _ := o.holds(c.tx.Peek(k)); !passes {
				return false, nil
			}
		}
	}
	c.eachKey(r, func(i int, k engine.Key) {
		if err == nil {
			err = c.store(k, nil, pairs[2*i+1], deadline, o.given)
		}
	})
	return true, err
}

func (c *conn) delEx(r *request) error {
	if len(r.args) != 2 && len(r.args) != 4 {
		return arityError(r.command)
	}
	k := r.keys[0]
	it, exists := c.tx.Peek(k)
	passes := true
	if exists && len(r.args) == 4 {
		if it.Kind() != engine.KindString {
			return replyError("ERR Key should be of string type if conditions are specified")
		}
		var o setOptions
		err := o.parse(r.args[2:], comparisonOptions)
		if err != nil {
			return replyError("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")
		}
		if passes, err = o.holds(it, true); err != nil {
			return err
		}
	}
	c.flag(passes && c.remove(k))
	return nil
}

func (c *conn) digest(r *request) error {
	it, ok, err := c.readKind(r.keys[0], engine.KindString)
	switch {
	case ok:
		c.bulkString(digestOf(it))
	case err == nil:
		c.null()
	}
	return err
}
