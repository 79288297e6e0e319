package resp

import (
	"bytes"
	"encoding/hex"

	"github.com/zeebo/xxh3"

	"github.com/tandemcache/tandem/store/engine"
)

// setOption is a set of the options of SET and its relatives.
type setOption uint16

const (
	optionNX setOption = 1 << iota
	optionXX
	optionIfEqual
	optionIfNotEqual
	optionIfDigestEqual
	optionIfDigestNotEqual
	optionGet
	optionExpiry
	optionKeepTTL
	optionPersist

	digestOptions     = optionIfDigestEqual | optionIfDigestNotEqual
	comparisonOptions = optionIfEqual | optionIfNotEqual | digestOptions
	conditionOptions  = optionNX | optionXX | comparisonOptions
	lifetimeOptions   = optionExpiry | optionKeepTTL | optionPersist
)

type setOptions struct {
	given  setOption
	unit   timeUnit
	expiry []byte
	match  []byte // the value or digest to compare with
}

func setOptionNamed(arg []byte) setOption {
	for i, name := range [...]string{"nx", "xx", "ifeq", "ifne", "ifdeq", "ifdne", "get", "", "keepttl", "persist"} {
		if name != "" && is(arg, name) {
			return 1 << i
		}
	}
	return 0
}

// parse reads options. As in Redis, one may be repeated, but not contradicted.
func (o *setOptions) parse(args [][]byte, allowed setOption) error {
	for i := 0; i < len(args); i++ {
		option := optionExpiry
		unit, expires := expiryOption(args[i])
		if !expires {
			option = setOptionNamed(args[i])
		}
		others := o.given &^ option
		switch {
		case option&allowed == 0,
			option&conditionOptions != 0 && others&conditionOptions != 0,
			option&lifetimeOptions != 0 && others&lifetimeOptions != 0,
			expires && o.given&optionExpiry != 0 && unit != o.unit,
			option&(optionExpiry|comparisonOptions) != 0 && i+1 == len(args):
			return errSyntax
		case expires:
			i++
			o.unit, o.expiry = unit, args[i]
		case option&comparisonOptions != 0:
			i++
			o.match = args[i]
		}
		o.given |= option
	}
	return nil
}

// deadline returns what the expiry option says, or Never if there is none.
func (o *setOptions) deadline(c *conn, r *request) (engine.Time, error) {
	if o.given&optionExpiry == 0 {
		return engine.Never, nil
	}
	return c.deadlineArg(r, o.expiry, o.unit)
}

// holds reports whether the condition, if any, is true of an item.
func (o *setOptions) holds(it engine.Item, exists bool) (bool, error) {
	switch {
	case o.given&comparisonOptions == 0:
		return exists && o.given&optionNX == 0 || !exists && o.given&optionXX == 0, nil
	case !exists:
		return o.given&(optionIfNotEqual|optionIfDigestNotEqual) != 0, nil
	case it.Kind() != engine.KindString:
		return false, errWrongType
	case o.given&digestOptions == 0:
		equal := it.Len() == len(o.match) && bytes.Equal(it.Value(), o.match)
		return equal == (o.given&optionIfEqual != 0), nil
	case len(o.match) != digestLength:
		return false, replyError("ERR must be exactly 16 hexadecimal characters")
	}
	return is(o.match, digestOf(it)) == (o.given&optionIfDigestEqual != 0), nil
}

const digestLength = 16

// digestOf returns the XXH3 hash of a string, which clients compute too.
func digestOf(it engine.Item) string {
	hash := xxh3.New()
	it.Pieces(0, it.Len(), func(piece []byte) { _, _ = hash.Write(piece) })
	return hex.EncodeToString(hash.Sum(nil))
}
