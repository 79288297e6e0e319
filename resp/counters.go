package resp

import (
	"math"
	"math/big"
	"strconv"

	"github.com/tandemcache/tandem/store/engine"
)

func counterCommands() []command {
	counter := func(name string, arity int, run func(*conn, *request) error, syntax, summary string) command {
		return command{
			name: name, arity: arity, flags: writes | grows | fast, keys: oneKey(readWriteKey), run: run,
			syntax: syntax, summary: summary,
		}
	}
	return []command{
		counter("incr", 2, (*conn).incr, "key", "Adds one to an integer, which starts at zero."),
		counter("decr", 2, (*conn).decr, "key", "Takes one from an integer, which starts at zero."),
		counter("incrby", 3, (*conn).incrBy, "key increment", "Adds to an integer, which starts at zero."),
		counter("decrby", 3, (*conn).decrBy, "key decrement", "Takes from an integer, which starts at zero."),
		counter("incrbyfloat", 3, (*conn).incrByFloat, "key increment", "Adds to a decimal number, which starts at zero."),
		counter("increx", -2, (*conn).incrEx,
			"key [BYFLOAT float|BYINT integer] [SATURATE] [LBOUND lowerbound] [UBOUND upperbound] "+
				"[EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds|PERSIST] [ENX]",
			"Adds to a number within bounds, and changes when it expires."),
	}
}

func (c *conn) incr(r *request) error { return c.add(r.keys[0], 1) }
func (c *conn) decr(r *request) error { return c.add(r.keys[0], -1) }

func (c *conn) incrBy(r *request) error {
	n, err := intArg(r.args[2])
	if err != nil {
		return err
	}
	return c.add(r.keys[0], n)
}

func (c *conn) decrBy(r *request) error {
	n, err := intArg(r.args[2])
	if err != nil {
		return err
	}
	if n == math.MinInt64 {
		return replyError("ERR decrement would overflow")
	}
	return c.add(r.keys[0], -n)
}

// number returns the text of the number at k, which is "0" if there is none,
// and the attributes that its next value is to have.
func (c *conn) number(k engine.Key) (text []byte, a engine.Attrs, err error) {
	it, ok, err := c.peekKind(k, engine.KindString)
	if !ok {
		return append(c.loop.scratch[:0], '0'), a, err
	}
	return it.Range(0, min(it.Len(), maxFloatText)), it.Retained(), nil
}

func (c *conn) storeNumber(k engine.Key, text []byte, a engine.Attrs, event string) error {
	c.loop.scratch = text
	_, err := c.tx.Set(k, text, a)
	if err == nil {
		c.notify(eventString, event, k)
	}
	return err
}

// addInts returns a sum, or errOverflow.
func addInts(a, b int64) (int64, error) {
	sum := a + b
	if sum < a != (b < 0) {
		return 0, errOverflow
	}
	return sum, nil
}

func (c *conn) add(k engine.Key, increment int64) error {
	text, attrs, err := c.number(k)
	if err != nil {
		return err
	}
	n, err := intArg(text)
	if err != nil {
		return err
	}
	if n, err = addInts(n, increment); err != nil {
		return err
	}
	if err = c.storeNumber(k, strconv.AppendInt(c.loop.scratch[:0], n, 10), attrs, "incrby"); err == nil {
		c.integer(n)
	}
	return err
}

func (c *conn) incrByFloat(r *request) error {
	text, attrs, err := c.number(r.keys[0])
	if err != nil {
		return err
	}
	old, oldOK := parseLongDouble(text)
	increment, incrementOK := parseLongDouble(r.args[2])
	if !oldOK || !incrementOK {
		return errNotFloat
	}
	var sum *big.Float
	if sum, err = addLongDoubles(old, increment); err != nil {
		return err
	}
	text = appendLongDouble(c.loop.scratch[:0], sum)
	if err = c.storeNumber(r.keys[0], text, attrs, "incrbyfloat"); err == nil {
		c.bulk(text)
	}
	return err
}
