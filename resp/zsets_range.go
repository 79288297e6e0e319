package resp

import (
	"bytes"
	"math"

	"github.com/tandemcache/tandem/store/collection"
	"github.com/tandemcache/tandem/store/engine"
)

// rangeKind is what the ends of a range of a sorted set are.
type rangeKind uint8

const (
	byIndex rangeKind = iota
	byScore
	byLex
)

func sortedRangeCommands() []command {
	const limit = " [LIMIT offset count]"
	reader := func(name string, q rangeQuery, syntax, summary string) command {
		return command{
			name: name, arity: -4, flags: reads | quick, keys: oneKey(readKey),
			run:    func(c *conn, r *request) error { return c.zrange(r, q) },
			syntax: "key " + syntax, summary: summary,
		}
	}
	counter := func(name string, kind rangeKind, summary string) command {
		return command{
			name: name, arity: 4, flags: reads | fast, keys: oneKey(readKey),
			run:    func(c *conn, r *request) error { return c.zcount(r, kind) },
			syntax: "key min max", summary: summary,
		}
	}
	remover := func(name string, kind rangeKind, syntax, summary string) command {
		return command{
			name: name, arity: 4, flags: writes, keys: oneKey(writeKey),
			run:    func(c *conn, r *request) error { return c.zremRange(r, kind) },
			syntax: "key " + syntax, summary: summary,
		}
	}
	return []command{
		reader("zrange", rangeQuery{open: true}, "start stop [BYSCORE|BYLEX] [REV]"+limit+" [WITHSCORES]", "Returns a range of a sorted set."),
		reader("zrevrange", rangeQuery{reverse: true}, "start stop [WITHSCORES]", "Is ZRANGE with REV."),
		reader("zrangebyscore", rangeQuery{kind: byScore}, "min max [WITHSCORES]"+limit, "Is ZRANGE with BYSCORE."),
		reader("zrevrangebyscore", rangeQuery{kind: byScore, reverse: true}, "max min [WITHSCORES]"+limit, "Is ZRANGE with BYSCORE and REV."),
		reader("zrangebylex", rangeQuery{kind: byLex}, "min max"+limit, "Is ZRANGE with BYLEX."),
		reader("zrevrangebylex", rangeQuery{kind: byLex, reverse: true}, "max min"+limit, "Is ZRANGE with BYLEX and REV."),
		{
			name: "zrangestore", arity: -5, flags: writes | grows, keys: []keyRange{keyAt(1, writeKey), keyAt(2, readKey)}, run: (*conn).zrangeStore,
			syntax: "destination source start stop [BYSCORE|BYLEX] [REV]" + limit, summary: "Stores a range of a sorted set.",
		},
		counter("zcount", byScore, "Counts the members between two scores."),
		counter("zlexcount", byLex, "Counts the members between two strings."),
		remover("zremrangebyrank", byIndex, "start stop", "Removes the members between two positions."),
		remover("zremrangebyscore", byScore, "min max", "Removes the members between two scores."),
		remover("zremrangebylex", byLex, "min max", "Removes the members between two strings."),
	}
}

// rangeQuery selects part of a sorted set.
type rangeQuery struct {
	kind       rangeKind
	reverse    bool
	open       bool // options may choose the kind and direction
	stores     bool
	withScores bool

	start, stop   int64            // if byIndex
	low, high     collection.Bound // otherwise
	offset, count int64
}

// parse reads the two ends and the options after them.
func (q *rangeQuery) parse(args [][]byte) (err error) {
	q.count = -1
	for i := 2; i < len(args); i++ {
		switch arg := args[i]; {
		case !q.stores && is(arg, "withscores"):
			q.withScores = true
		case i+2 < len(args) && is(arg, "limit"):
			if q.offset, q.count, err = intPair(args[i+1:]); err != nil {
				return err
			}
			i += 2
		case q.open && !q.reverse && is(arg, "rev"):
			q.reverse = true
		case q.open && q.kind == byIndex && is(arg, "byscore"):
			q.kind = byScore
		case q.open && q.kind == byIndex && is(arg, "bylex"):
			q.kind = byLex
		default:
			return errSyntax
		}
	}
	switch {
	case q.kind == byIndex && q.count != -1:
		return replyError("ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX")
	case q.kind == byLex && q.withScores:
		return replyError("ERR syntax error, WITHSCORES not supported in combination with BYLEX")
	case q.kind == byIndex:
		q.start, q.stop, err = intPair(args)
		return err
	}
	low, high := args[0], args[1]
	if q.reverse {
		low, high = high, low
	}
	if q.low, err = q.kind.bound(low, false); err == nil {
		q.high, err = q.kind.bound(high, true)
	}
	return err
}

// bound reads one end of a range.
func (kind rangeKind) bound(arg []byte, upper bool) (collection.Bound, error) {
	text, exclusive := bytes.CutPrefix(arg, []byte("("))
	after := upper != exclusive
	switch {
	case kind == byScore:
		score, _, ok := strtod(text)
		if !ok {
			return collection.Bound{}, replyError("ERR min or max is not a float")
		}
		b := collection.Bound{Order: collection.ScoreOrder(score)}
		if after {
			b.Order++
		}
		return b, nil
	case string(arg) == "-":
		return collection.Bound{}, nil
	case string(arg) == "+":
		return collection.Bound{Order: math.MaxUint64}, nil
	case exclusive || len(arg) > 0 && arg[0] == '[':
		return collection.Bound{Key: arg[1:], KeyOnly: true, After: after}, nil
	}
	return collection.Bound{}, replyError("ERR min or max not valid string range item")
}

func (q *rangeQuery) span(zset *collection.Collection) span {
	if q.kind == byIndex {
		return indexSpan(q.start, q.stop, zset.Len(), q.reverse)
	}
	return span{zset.Rank(q.low), zset.Rank(q.high), q.reverse}.limit(q.offset, q.count)
}

// selectRange reads a query from args and applies it to the sorted set at k.
func (c *conn) selectRange(k engine.Key, q *rangeQuery, args [][]byte) (collection.Collection, span, error) {
	if err := q.parse(args); err != nil {
		return collection.Collection{}, span{}, err
	}
	zset, err := c.view(k, engine.KindSortedSet)
	return zset, q.span(&zset), err
}

// scoreForm returns the form of members that come with their scores if asked.
func (c *conn) scoreForm(withScores bool) entryForm {
	if withScores {
		return c.paired(showScore)
	}
	return showKey
}

func (c *conn) zrange(r *request, q rangeQuery) error {
	zset, s, err := c.selectRange(r.keys[0], &q, r.args[2:])
	if err != nil {
		return err
	}
	return c.replySpan(&zset, s, c.scoreForm(q.withScores))
}

func (c *conn) zrangeStore(r *request) error {
	zset, s, err := c.selectRange(r.keys[1], &rangeQuery{open: true, stores: true}, r.args[3:])
	if err != nil {
		return err
	}
	return c.storeResult(r.keys[0], engine.KindSortedSet, "zrangestore", func(ed *collection.Editor) error {
		for e := range zset.Range(s.from, s.to, false) {
			ed.Put(e)
		}
		return nil
	})
}

func (c *conn) zcount(r *request, kind rangeKind) error {
	_, s, err := c.selectRange(r.keys[0], &rangeQuery{kind: kind}, r.args[2:])
	if err == nil {
		c.count(s.len())
	}
	return err
}

func (c *conn) zremRange(r *request, kind rangeKind) error {
	q := rangeQuery{kind: kind}
	if err := q.parse(r.args[2:]); err != nil {
		return err
	}
	return c.update(r.keys[0], engine.KindSortedSet, func(ed *collection.Editor) error {
		s := q.span(&ed.Collection)
		ed.Cut(s.from, s.to)
		c.count(s.len())
		return nil
	}, r.command.name)
}
