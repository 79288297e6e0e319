package resp

import (
	"strconv"

	"github.com/tandemcache/tandem/store/collection"
	"github.com/tandemcache/tandem/store/engine"
)

func hashCommands() []command {
	const hash = engine.KindHash
	return []command{
		{
			name: "hset", arity: -4, flags: writes | grows | fast, keys: oneKey(writeKey), members: memberRange{2, 2}, run: (*conn).hset,
			syntax: "key field value [field value ...]", summary: "Sets fields of a hash.",
		},
		{
			name: "hmset", arity: -4, flags: writes | grows | fast, keys: oneKey(writeKey), members: memberRange{2, 2}, run: (*conn).hset,
			syntax: "key field value [field value ...]", summary: "Is an old form of HSET that answers OK.",
		},
		{
			name: "hsetnx", arity: 4, flags: writes | grows | fast, keys: oneKey(writeKey), members: memberRange{2, 2}, run: (*conn).hsetNX,
			syntax: "key field value", summary: "Sets a field unless it exists.",
		},
		{
			name: "hget", arity: 3, flags: reads | fast, keys: oneKey(readKey), members: memberRange{2, 1}, run: lookupCommand(hash, answerValue),
			syntax: "key field", summary: "Returns the value of a field.",
		},
		{
			name: "hmget", arity: -3, flags: reads | fast, keys: oneKey(readKey), members: memberRange{2, 1}, run: lookupCommand(hash, answerValue),
			syntax: "key field [field ...]", summary: "Returns the values of several fields.",
		},
		{
			name: "hexists", arity: 3, flags: reads | fast, keys: oneKey(inspectKey), members: memberRange{2, 1}, run: lookupCommand(hash, answerFound),
			syntax: "key field", summary: "Says whether a field exists.",
		},
		{
			name: "hstrlen", arity: 3, flags: reads | fast, keys: oneKey(inspectKey), members: memberRange{2, 1}, run: lookupCommand(hash, answerLength),
			syntax: "key field", summary: "Returns the length of a field's value.",
		},
		{
			name: "hlen", arity: 2, flags: reads | fast, keys: oneKey(inspectKey), run: lengthCommand(hash),
			syntax: "key", summary: "Returns the number of fields.",
		},
		{
			name: "hdel", arity: -3, flags: writes | fast, keys: oneKey(writeKey), members: memberRange{2, 1}, run: removeCommand(hash),
			syntax: "key field [field ...]", summary: "Deletes fields.",
		},
		{
			name: "hgetall", arity: 2, flags: reads | quick, keys: oneKey(readKey), run: wholeCommand(hash, showKey|showValue, (*reply).mapOf),
			syntax: "key", summary: "Returns all fields and their values.",
		},
		{
			name: "hkeys", arity: 2, flags: reads | quick, keys: oneKey(readKey), run: wholeCommand(hash, showKey, (*reply).array),
			syntax: "key", summary: "Returns all fields.",
		},
		{
			name: "hvals", arity: 2, flags: reads | quick, keys: oneKey(readKey), run: wholeCommand(hash, showValue, (*reply).array),
			syntax: "key", summary: "Returns all values.",
		},
		{
			name: "hincrby", arity: 4, flags: writes | grows | fast, keys: oneKey(readWriteKey), members: memberRange{2, 2}, run: (*conn).hincrBy,
			syntax: "key field increment", summary: "Adds to the integer in a field.",
		},
		{
			name: "hincrbyfloat", arity: 4, flags: writes | grows | fast, keys: oneKey(readWriteKey), run: (*conn).hincrByFloat,
			syntax: "key field increment", summary: "Adds to the decimal number in a field.",
		},
		{
			name: "hrandfield", arity: -2, flags: reads, keys: oneKey(readKey), run: randomCommand(hash, "withvalues", showValue),
			syntax: "key [count [WITHVALUES]]", summary: "Returns random fields.",
		},
		{
			name: "hscan", arity: -3, flags: reads, keys: oneKey(readKey), run: scanCommand(hash),
			syntax: "key cursor [MATCH pattern] [COUNT count] [NOVALUES]", summary: "Goes through a hash in steps.",
		},
	}
}

func answerValue(c *conn, e collection.Entry, found bool) {
	if found {
		c.bulk(e.Value)
	} else {
		c.null()
	}
}

func answerLength(c *conn, e collection.Entry, _ bool) { c.count(len(e.Value)) }

func (c *conn) hset(r *request) error {
	if len(r.args)%2 != 0 {
		return arityError(r.command)
	}
	return c.update(r.keys[0], engine.KindHash, func(ed *collection.Editor) error {
		c.prefetchMembers(r, &ed.Collection)
		before := ed.Len()
		for i := 2; i < len(r.args); i += 2 {
			ed.Put(collection.Entry{Key: r.args[i], Value: r.args[i+1]})
		}
		if r.command.name == "hmset" {
			c.ok()
		} else {
			c.count(ed.Len() - before)
		}
		return nil
	}, "hset")
}

func (c *conn) hsetNX(r *request) error {
	return c.update(r.keys[0], engine.KindHash, func(ed *collection.Editor) error {
		c.prefetchMembers(r, &ed.Collection)
		c.flag(!ed.Has(r.args[2]) && ed.Put(collection.Entry{Key: r.args[2], Value: r.args[3]}))
		return nil
	}, "hset")
}

// rewriteField gives a field the value that next makes of its old one, which is
// "0" if it has none. The field keeps its deadline.
func (c *conn) rewriteField(r *request, next func(old []byte) ([]byte, error)) error {
	return c.update(r.keys[0], engine.KindHash, func(ed *collection.Editor) error {
		c.prefetchMembers(r, &ed.Collection)
		old, found := ed.Get(r.args[2])
		if !found {
			old.Value = append(c.loop.scratch[:0], '0')
		}
		value, err := next(old.Value)
		if err == nil {
			ed.Put(collection.Entry{Key: r.args[2], Value: value, Order: old.Order})
		}
		return err
	}, r.command.name)
}

func (c *conn) hincrBy(r *request) error {
	increment, err := intArg(r.args[3])
	if err != nil {
		return err
	}
	return c.rewriteField(r, func(old []byte) ([]byte, error) {
		n, ok := parseInt(old)
		if !ok {
			return nil, replyError("ERR hash value is not an integer")
		}
		sum, err := addInts(n, increment)
		if err != nil {
			return nil, err
		}
		c.integer(sum)
		return strconv.AppendInt(c.loop.scratch[:0], sum, 10), nil
	})
}

func (c *conn) hincrByFloat(r *request) error {
	increment, ok := parseLongDouble(r.args[3])
	if !ok {
		return errNotFloat
	}
	if increment.IsInf() {
		return replyError("ERR value is NaN or Infinity")
	}
	return c.rewriteField(r, func(old []byte) ([]byte, error) {
		n, ok := parseLongDouble(old)
		if !ok {
			return nil, replyError("ERR hash value is not a float")
		}
		sum, err := addLongDoubles(n, increment)
		if err != nil {
			return nil, err
		}
		text := appendLongDouble(c.loop.scratch[:0], sum)
		c.bulk(text)
		return text, nil
	})
}
