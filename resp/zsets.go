package resp

import (
	"math"

	"github.com/tandemcache/tandem/store/collection"
	"github.com/tandemcache/tandem/store/engine"
)

func sortedSetCommands() []command {
	const zset = engine.KindSortedSet
	return []command{
		{
			name: "zadd", arity: -4, flags: writes | grows | fast, keys: oneKey(writeKey), members: memberRange{3, 2},
			run:    func(c *conn, r *request) error { return c.zadd(r, zaddOptions{}) },
			syntax: "key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...]", summary: "Adds members to a sorted set, or changes their scores.",
		},
		{
			name: "zincrby", arity: 4, flags: writes | grows | fast, keys: oneKey(readWriteKey), members: memberRange{3, 2},
			run:    func(c *conn, r *request) error { return c.zadd(r, zaddOptions{increment: true}) },
			syntax: "key increment member", summary: "Adds to a member's score.",
		},
		{
			name: "zrem", arity: -3, flags: writes | fast, keys: oneKey(writeKey), members: memberRange{2, 1}, run: removeCommand(zset),
			syntax: "key member [member ...]", summary: "Removes members from a sorted set.",
		},
		{
			name: "zcard", arity: 2, flags: reads | fast, keys: oneKey(inspectKey), run: lengthCommand(zset),
			syntax: "key", summary: "Returns the number of members of a sorted set.",
		},
		{
			name: "zscore", arity: 3, flags: reads | fast, keys: oneKey(readKey), members: memberRange{2, 1}, run: lookupCommand(zset, answerScore),
			syntax: "key member", summary: "Returns a member's score.",
		},
		{
			name: "zmscore", arity: -3, flags: reads | fast, keys: oneKey(readKey), members: memberRange{2, 1}, run: lookupCommand(zset, answerScore),
			syntax: "key member [member ...]", summary: "Returns the scores of several members.",
		},
		{
			name: "zrank", arity: -3, flags: reads | fast, keys: oneKey(readKey), members: memberRange{2, 2}, run: (*conn).zrank,
			syntax: "key member [WITHSCORE]", summary: "Returns a member's position, from the lowest score.",
		},
		{
			name: "zrevrank", arity: -3, flags: reads | fast, keys: oneKey(readKey), members: memberRange{2, 2}, run: (*conn).zrank,
			syntax: "key member [WITHSCORE]", summary: "Returns a member's position, from the highest score.",
		},
		{
			name: "zrandmember", arity: -2, flags: reads, keys: oneKey(readKey), run: randomCommand(zset, "withscores", showScore),
			syntax: "key [count [WITHSCORES]]", summary: "Returns random members of a sorted set.",
		},
		{
			name: "zscan", arity: -3, flags: reads, keys: oneKey(readKey), run: scanCommand(zset),
			syntax: "key cursor [MATCH pattern] [COUNT count]", summary: "Goes through a sorted set in steps.",
		},
	}
}

func answerScore(c *conn, e collection.Entry, found bool) {
	if found {
		c.score(e.Score())
	} else {
		c.null()
	}
}

type zaddOptions struct {
	expiryCondition // the same four words, here about scores
	countChanged    bool
	increment       bool
}

// parse reads the options at the front of args, and returns the scores and members after them.
func (o *zaddOptions) parse(args [][]byte) ([][]byte, error) {
	for ; len(args) > 0 && len(args[0]) > 1 && args[0][0] > '9'; args = args[1:] {
		if is(args[0], "ch") {
			o.countChanged = true
		} else if is(args[0], "incr") {
			o.increment = true
		} else if !o.expiryCondition.parse(args[0]) {
			break
		}
	}
	switch {
	case len(args) == 0 || len(args)%2 != 0:
		return nil, errSyntax
	case o.nx && o.xx:
		return nil, replyError("ERR XX and NX options at the same time are not compatible")
	case o.nx && (o.gt || o.lt) || o.gt && o.lt:
		return nil, replyError("ERR GT, LT, and/or NX options at the same time are not compatible")
	case o.increment && len(args) > 2:
		return nil, replyError("ERR INCR option supports a single increment-element pair")
	}
	return args, nil
}

// apply returns the score that member is to have, and whether the options allow it.
func (o *zaddOptions) apply(old collection.Entry, found bool, score float64) (float64, bool) {
	if !found || o.nx {
		return score, !found && !o.xx
	}
	if o.increment {
		score += old.Score()
	}
	refused := o.gt && score <= old.Score() || o.lt && score >= old.Score()
	return score, !refused
}

func (c *conn) zadd(r *request, o zaddOptions) error {
	pairs, err := o.parse(r.args[2:])
	if err != nil {
		return err
	}
	scores := make([]float64, 0, 16)
	for i := 0; i < len(pairs); i += 2 {
		score, ok := parseScore(pairs[i])
		if !ok {
			return errNotFloat
		}
		scores = append(scores, score)
	}
	event := "zadd"
	if o.increment {
		event = "zincr"
	}
	return c.update(r.keys[0], engine.KindSortedSet, func(ed *collection.Editor) error {
		c.prefetchMembers(r, &ed.Collection)
		counted := 0
		for i, given := range scores {
			member := pairs[2*i+1]
			old, found := ed.Get(member)
			score, allowed := o.apply(old, found, given)
			if math.IsNaN(score) {
				return replyError("ERR resulting score is not a number (NaN)")
			}
			e := collection.Entry{Key: member, Order: collection.ScoreOrder(score)}
			if allowed && e.Order != old.Order && (ed.Put(e) || o.countChanged) {
				counted++
			}
			if o.increment {
				answerScore(c, e, allowed)
				return nil
			}
		}
		c.count(counted)
		return nil
	}, event)
}

func (c *conn) zrank(r *request) error {
	withScore := len(r.args) == 4
	if len(r.args) > 4 {
		return arityError(r.command)
	}
	if withScore && !is(r.args[3], "withscore") {
		return errSyntax
	}
	zset, err := c.view(r.keys[0], engine.KindSortedSet)
	if err != nil {
		return err
	}
	c.prefetchMembers(r, &zset)
	e, found := zset.Get(r.args[2])
	if !found {
		c.nullFor(withScore)
		return nil
	}
	rank := zset.Rank(collection.Bound{Order: e.Order, Key: e.Key})
	if r.command.name == "zrevrank" {
		rank = zset.Len() - 1 - rank
	}
	if withScore {
		c.array(2)
	}
	if c.count(rank); withScore {
		c.score(e.Score())
	}
	return nil
}

// nullFor appends the null that stands for a missing array, or else for a missing string.
func (p *reply) nullFor(array bool) {
	if array {
		p.nullArray()
	} else {
		p.null()
	}
}
