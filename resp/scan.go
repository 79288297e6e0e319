package resp

import (
	"bytes"
	"math"
	"slices"
	"strconv"

	"github.com/tidwall/redcon"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/glob"
	"github.com/tandemcache/tandem/store/engine"
)

func scanCommands() []command {
	return []command{
		{
			name: "scan", arity: -2, flags: reads | needsAll, run: (*conn).scan,
			syntax: "cursor [MATCH pattern] [COUNT count] [TYPE type]", summary: "Lists some of the keys, and where to go on from.",
		},
		{
			name: "keys", arity: 2, flags: reads | needsAll, categories: auth.Dangerous, run: (*conn).keys,
			syntax: "pattern", summary: "Lists the keys that match a pattern, without holding up other clients.",
		},
	}
}

// scanOptions is the arguments of SCAN and of its relatives for collections.
type scanOptions struct {
	cursor   uint64
	count    int
	pattern  []byte // nil matches everything
	kind     []byte // SCAN only
	noValues bool   // HSCAN only
}

// cursorArg reads the cursor, which comes before any other check.
func (o *scanOptions) cursorArg(arg []byte) (err error) {
	digits := bytes.TrimPrefix(bytes.TrimLeft(arg, blanks), []byte("+"))
	if o.cursor, err = strconv.ParseUint(string(digits), 10, 64); err != nil {
		return replyError("ERR invalid cursor")
	}
	return nil
}

// parse reads the options after the cursor.
func (o *scanOptions) parse(r *request, args [][]byte) error {
	o.count = 10
	for i := 0; i < len(args); i += 2 {
		switch hasValue := i+1 < len(args); {
		case is(args[i], "count") && hasValue:
			count, err := intArg(args[i+1])
			if err != nil {
				return err
			}
			if o.count = int(count); count < 1 {
				return errSyntax
			}
		case is(args[i], "match") && hasValue:
			o.pattern = args[i+1]
		case is(args[i], "type") && hasValue && r.command.name == "scan":
			o.kind = args[i+1]
		case is(args[i], "novalues") && r.command.name == "hscan":
			o.noValues = true
			i--
		case is(args[i], "novalues"):
			return replyError("ERR NOVALUES option can only be used in HSCAN")
		default:
			return errSyntax
		}
	}
	return nil
}

func (o *scanOptions) matches(name []byte) bool {
	return o.pattern == nil || string(o.pattern) == "*" || glob.Match(o.pattern, name)
}

func (c *conn) scan(r *request) error {
	var o scanOptions
	if err := o.cursorArg(r.args[1]); err != nil {
		return err
	}
	if err := o.parse(r, r.args[2:]); err != nil {
		return err
	}
	c.listKeys(o, true)
	return nil
}

func (c *conn) keys(r *request) error {
	c.listKeys(scanOptions{pattern: r.args[1], count: math.MaxInt}, false)
	return nil
}

// keptListing is the largest buffer that a loop keeps for listKeys.
const keptListing = 256 << 10

// listKeys replies with the matching keys among about o.count, gathered in steps.
func (c *conn) listKeys(o scanOptions, withCursor bool) {
	// Matching can cost the length of the pattern for each key.
	step := max(2048/(1+len(o.pattern)/32), 1)
	o.pattern, o.kind = bytes.Clone(o.pattern), bytes.Clone(o.kind)
	// The keys are kept as a list of pieces, since one growing slice would be
	// copied over and over.
	var pieces [][]byte
	found, charged := 0, 0
	c.stepwise(func() bool {
		count := min(step, o.count)
		piece := c.loop.listed[:0]
		o.cursor = uint64(c.tx.Scan(engine.Cursor(o.cursor), count, func(it engine.Item) {
			if o.matches(it.Key()) && (o.kind == nil || is(o.kind, it.Kind().String())) && c.server.lists(it.Key()) {
				piece = redcon.AppendBulk(piece, it.Key())
				found++
			}
		}))
		if cap(piece) <= keptListing {
			c.loop.listed = piece
		}
		if o.count -= count; o.count > 0 && o.cursor != 0 {
			if len(piece) > 0 {
				pieces = append(pieces, bytes.Clone(piece))
			}
			charged += len(piece)
			c.wire.Charge(len(piece))
			return false
		}
		if withCursor {
			c.array(2)
			c.bulkUint(o.cursor)
		}
		c.array(found)
		c.wire.Charge(-charged)
		c.w.Out = slices.Grow(c.w.Out, charged+len(piece))
		for _, piece := range append(pieces, piece) {
			c.w.Out = append(c.w.Out, piece...)
		}
		return true
	})
}
