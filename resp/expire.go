package resp

import "github.com/tandemcache/tandem/store/engine"

func expiryCommands() []command {
	setter := func(name string, unit timeUnit, argument, summary string) command {
		return command{
			name: name, arity: -3, flags: writes | fast, keys: oneKey(writeKey),
			run:    func(c *conn, r *request) error { return c.expire(r, unit) },
			syntax: "key " + argument + " [NX|XX|GT|LT]", summary: summary,
		}
	}
	getter := func(name string, unit timeUnit, summary string) command {
		return command{
			name: name, arity: 2, flags: reads | fast, keys: oneKey(readKey),
			run:    func(c *conn, r *request) error { return c.timeToLive(r, unit) },
			syntax: "key", summary: summary,
		}
	}
	return []command{
		setter("expire", inSeconds(), "seconds", "Makes a key expire after some seconds."),
		setter("pexpire", inMillis(), "milliseconds", "Makes a key expire after some milliseconds."),
		setter("expireat", atSeconds(), "unix-seconds", "Makes a key expire at a Unix time in seconds."),
		setter("pexpireat", atMillis(), "unix-milliseconds", "Makes a key expire at a Unix time in milliseconds."),
		getter("ttl", inSeconds(), "Returns the seconds that a key has left."),
		getter("pttl", inMillis(), "Returns the milliseconds that a key has left."),
		getter("expiretime", atSeconds(), "Returns when a key expires, in Unix seconds."),
		getter("pexpiretime", atMillis(), "Returns when a key expires, in Unix milliseconds."),
		{
			name: "persist", arity: 2, flags: writes | fast, keys: oneKey(writeKey), run: (*conn).persist,
			syntax: "key", summary: "Stops a key from expiring.",
		},
	}
}

// expiryCondition is the options that make a new deadline depend on the old.
type expiryCondition struct{ nx, xx, gt, lt bool }

// parse takes in one option, and reports whether it is one.
func (e *expiryCondition) parse(arg []byte) bool {
	switch {
	case is(arg, "nx"):
		e.nx = true
	case is(arg, "xx"):
		e.xx = true
	case is(arg, "gt"):
		e.gt = true
	case is(arg, "lt"):
		e.lt = true
	default:
		return false
	}
	return true
}

// allows reports whether the deadline old may become next. Never is the latest.
func (e expiryCondition) allows(old, next engine.Time) bool {
	if old == engine.Never {
		return !e.xx && !e.gt
	}
	return !e.nx && (!e.gt || next > old) && (!e.lt || next < old)
}

func (c *conn) expire(r *request, unit timeUnit) error {
	var condition expiryCondition
	for _, arg := range r.args[3:] {
		if !condition.parse(arg) {
			return replyError("ERR Unsupported option " + quotable(arg, maxLine))
		}
	}
	if condition.nx && (condition.xx || condition.gt || condition.lt) {
		return replyError("ERR NX and XX, GT or LT options at the same time are not compatible")
	}
	if condition.gt && condition.lt {
		return replyError("ERR GT and LT options at the same time are not compatible")
	}
	n, err := intArg(r.args[2])
	if err != nil {
		return err
	}
	deadline, ok := c.deadline(n, unit)
	if !ok {
		return expireTimeError(r)
	}
	it, ok := c.tx.Peek(r.keys[0])
	if !ok {
		c.tx.SetDeadline(r.keys[0], deadline) // for those who are loading the key
	}
	if ok = ok && condition.allows(it.Deadline(), deadline); ok {
		c.expireAt(r.keys[0], deadline)
	}
	c.flag(ok)
	return nil
}

// expireAt gives the item at k a deadline, or deletes it if that has passed.
func (c *conn) expireAt(k engine.Key, deadline engine.Time) {
	if deadline.Passed(c.tx.Now()) {
		c.remove(k)
		return
	}
	c.tx.SetDeadline(k, deadline)
	c.notify(eventGeneric, "expire", k)
}

func (c *conn) persist(r *request) error {
	it, ok := c.tx.Peek(r.keys[0])
	c.flag(ok && c.persistItem(r.keys[0], it))
	return nil
}

// persistItem removes the deadline of it, the item at k, if it has one.
func (c *conn) persistItem(k engine.Key, it engine.Item) bool {
	if it.Deadline() == engine.Never {
		return false
	}
	c.tx.SetDeadline(k, engine.Never)
	c.notify(eventGeneric, "persist", k)
	return true
}

func (c *conn) timeToLive(r *request, unit timeUnit) error {
	switch it, ok := c.inspect(r.keys[0]); {
	case !ok:
		c.integer(-2)
	case it.Deadline() == engine.Never:
		c.integer(-1)
	default:
		ms := c.millisOf(it.Deadline(), unit)
		c.integer(ms/unit.millis + ms%unit.millis*2/unit.millis) // to the nearest, without overflow
	}
	return nil
}

// millisOf returns a deadline as a Unix time or as the time left.
func (c *conn) millisOf(deadline engine.Time, unit timeUnit) int64 {
	if unit.absolute {
		return c.server.engine.Timeline().UnixMilli(deadline)
	}
	return int64(deadline - c.tx.Now())
}
