package resp

import (
	"math"
	"math/big"

	"github.com/tandemcache/tandem/store/engine"
)

// boundedIncrement is the options of INCREX. A long double holds every 64-bit
// integer exactly, so one arithmetic serves both BYINT and BYFLOAT.
type boundedIncrement struct {
	isFloat, saturate, onlyNewExpiry bool
	by, lower, upper                 *big.Float
	lifetime                         setOptions
}

func (b *boundedIncrement) parse(args [][]byte) (err error) {
	var lower, upper []byte // read last, when the type is known
	for i := 0; i < len(args); i++ {
		arg, hasValue := args[i], i+1 < len(args)
		_, expires := expiryOption(arg)
		switch noLifetime := b.lifetime.given == 0; {
		case (is(arg, "byint") || is(arg, "byfloat")) && hasValue && b.by == nil:
			i++
			b.isFloat = is(arg, "byfloat")
			if b.by, err = b.read(args[i], "Increment"); err != nil {
				return err
			}
			if b.by.IsInf() {
				return replyError("ERR BYFLOAT increment cannot be Infinity")
			}
		case is(arg, "lbound") && hasValue && lower == nil:
			i++
			lower = args[i]
		case is(arg, "ubound") && hasValue && upper == nil:
			i++
			upper = args[i]
		case is(arg, "saturate") && !b.saturate:
			b.saturate = true
		case is(arg, "enx") && !b.onlyNewExpiry && b.lifetime.given != optionPersist:
			b.onlyNewExpiry = true
		case is(arg, "persist") && noLifetime && !b.onlyNewExpiry:
			b.lifetime.given = optionPersist
		case expires && hasValue && noLifetime:
			i++
			_ = b.lifetime.parse(args[i-1:i+1], optionExpiry) // well formed, as just seen
		default:
			return errSyntax
		}
	}
	if b.by == nil {
		b.by = newLongDouble().SetInt64(1)
	}
	return b.readBounds(lower, upper)
}

func (b *boundedIncrement) readBounds(lower, upper []byte) (err error) {
	b.lower, b.upper = b.limits()
	if lower != nil {
		b.lower, err = b.read(lower, "LBOUND")
	}
	if upper != nil && err == nil {
		b.upper, err = b.read(upper, "UBOUND")
	}
	switch {
	case err != nil:
		return err
	case b.lower.Cmp(b.upper) > 0:
		return replyError("ERR LBOUND can't be greater than UBOUND")
	case b.onlyNewExpiry && b.lifetime.given != optionExpiry:
		return replyError("ERR ENX flag requires an expiration")
	}
	return nil
}

// limits returns the range of the type.
func (b *boundedIncrement) limits() (lowest, highest *big.Float) {
	if !b.isFloat {
		return newLongDouble().SetInt64(math.MinInt64), newLongDouble().SetInt64(math.MaxInt64)
	}
	highest = newLongDouble().SetUint64(math.MaxUint64)
	highest.SetMantExp(highest, longDoubleMaxExponent-longDoubleBits)
	return newLongDouble().Neg(highest), highest
}

func (b *boundedIncrement) read(text []byte, what string) (*big.Float, error) {
	if b.isFloat {
		if f, ok := parseLongDouble(text); ok {
			return f, nil
		}
		return nil, replyError("ERR " + what + " is not a valid float")
	}
	if n, ok := parseInt(text); ok {
		return newLongDouble().SetInt64(n), nil
	}
	return nil, replyError("ERR " + what + " is not an integer or out of range")
}

// apply returns the new value and what was added to reach it. next is nil if the
// bounds refuse the increment.
func (b *boundedIncrement) apply(old *big.Float) (next, added *big.Float, err error) {
	if old.IsInf() {
		return nil, nil, replyError("ERR value cannot be Infinity")
	}
	next = newLongDouble().Add(old, b.by)
	switch below, above := next.Cmp(b.lower) < 0, next.Cmp(b.upper) > 0; {
	case (below || above) && !b.saturate:
		return nil, newLongDouble(), nil
	case below:
		next = b.lower
	case above:
		next = b.upper
	}
	added = newLongDouble().Sub(next, old)
	if lowest, highest := b.limits(); added.Cmp(lowest) < 0 || added.Cmp(highest) > 0 {
		if b.isFloat {
			return nil, nil, replyError("ERR applied increment would be Infinity")
		}
		return nil, nil, replyError("ERR applied increment would overflow")
	}
	return next, added, nil
}

func (c *conn) incrEx(r *request) error {
	var b boundedIncrement
	if err := b.parse(r.args[2:]); err != nil {
		return err
	}
	deadline, err := b.lifetime.deadline(c, r)
	if err != nil {
		return err
	}
	k := r.keys[0]
	text, attrs, err := c.number(k)
	if err != nil {
		return err
	}
	value, err := b.read(text, "value")
	if err != nil {
		return err
	}
	next, added, err := b.apply(value)
	if err != nil {
		return err
	}
	event, marker := "incrby", byte(':')
	if b.isFloat {
		event, marker = "incrbyfloat", ','
	}
	if next != nil {
		value = next
		if err := c.storeNumber(k, appendLongDouble(c.loop.scratch[:0], next), attrs, event); err != nil {
			return err
		}
		if b.lifetime.given == optionPersist {
			it, _ := c.tx.Peek(k)
			c.persistItem(k, it)
		} else if deadline != engine.Never && (!b.onlyNewExpiry || attrs.Deadline == engine.Never) {
			c.expireAt(k, deadline)
		}
	}
	c.array(2)
	for _, f := range [...]*big.Float{value, added} {
		if digits := appendLongDouble(c.loop.scratch[:0], f); b.isFloat && !c.resp3 {
			c.bulk(digits)
		} else {
			c.w.Out = append(append(append(c.w.Out, marker), digits...), '\r', '\n')
		}
	}
	return nil
}
