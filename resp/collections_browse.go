package resp

import (
	"math"
	"strconv"

	"github.com/tandemcache/tandem/internal/double"
	"github.com/tandemcache/tandem/store/collection"
	"github.com/tandemcache/tandem/store/engine"
)

// maxDraws bounds the random entries that one command returns with repeats,
// which the size of the collection does not.
const maxDraws = 10_000_000

// randomCommand returns the handler of HRANDFIELD, SRANDMEMBER or ZRANDMEMBER.
// option, if the command has one, adds part to each entry.
func randomCommand(kind engine.Kind, option string, part entryForm) func(*conn, *request) error {
	return func(c *conn, r *request) error {
		if len(r.args) == 2 {
			return c.randomEntry(r.keys[0], kind)
		}
		if option == "" && len(r.args) > 3 {
			return errSyntax
		}
		count, err := signedCount(r.args[2])
		switch {
		case err != nil:
			return err
		case len(r.args) == 3:
			return c.randomEntries(r.keys[0], kind, count, showKey)
		case len(r.args) > 4 || !is(r.args[3], option):
			return errSyntax
		case count < -math.MaxInt64/2 || count > math.MaxInt64/2:
			return replyError("ERR value is out of range")
		}
		return c.randomEntries(r.keys[0], kind, count, c.paired(part))
	}
}

// viewForDraws is view once a hash has freed its expired fields, which would spoil most draws.
func (c *conn) viewForDraws(k engine.Key, kind engine.Kind) (collection.Collection, error) {
	all, err := c.view(k, kind)
	for all.Due().Passed(c.tx.Now()) {
		all, err = c.peekView(k, kind)
	}
	return all, err
}

func (c *conn) randomEntry(k engine.Key, kind engine.Kind) error {
	all, err := c.viewForDraws(k, kind)
	switch {
	case err != nil:
	case all.Len() == 0:
		c.null()
	default:
		c.bulk(all.Random().Key)
	}
	return err
}

// randomEntries replies with count different entries, or if count is negative
// with that many that may repeat.
func (c *conn) randomEntries(k engine.Key, kind engine.Kind, count int64, form entryForm) error {
	all, err := c.viewForDraws(k, kind)
	mark := len(c.w.Out)
	switch {
	case err != nil:
		return err
	case count == 0 || all.Len() == 0:
		c.array(0)
	case count < -maxDraws:
		return replyError("ERR value is out of range, at most " + strconv.Itoa(maxDraws) + " elements can be drawn with repeats")
	case count < 0:
		c.entryArray(int(-count), form)
		for ; count < 0 && c.entry(all.Random(), form); count++ {
		}
	default:
		n := int(min(count, int64(all.Len())))
		c.entryArray(n, form)
		for e := range all.Sample(n) {
			if !c.entry(e, form) {
				break
			}
		}
	}
	return c.endReply(mark)
}

// scanCommand returns the handler of HSCAN, SSCAN or ZSCAN.
func scanCommand(kind engine.Kind) func(*conn, *request) error {
	return func(c *conn, r *request) error {
		var options scanOptions
		if err := options.cursorArg(r.args[2]); err != nil {
			return err
		}
		all, err := c.view(r.keys[0], kind)
		if all.Len() > 0 {
			err = options.parse(r, r.args[3:])
		}
		if err != nil {
			return err
		}
		mark, n := len(c.w.Out), 0
		cursor := all.Scan(options.cursor, options.count, func(e collection.Entry) {
			if c.tooLarge() || !options.matches(e.Key) {
				return
			}
			c.bulk(e.Key)
			switch n++; {
			case kind == engine.KindSortedSet:
				var digits [32]byte
				c.bulk(double.Append(digits[:0], e.Score()))
				n++
			case kind == engine.KindHash && !options.noValues:
				c.bulk(e.Value)
				n++
			}
		})
		c.prefix(mark, func() {
			c.array(2)
			c.bulkUint(cursor)
			c.array(n)
		})
		return c.endReply(mark)
	}
}
