package resp

import (
	"math"

	"github.com/tandemcache/tandem/store/collection"
	"github.com/tandemcache/tandem/store/engine"
)

// maxFieldDeadline is the latest that Redis lets a field expire, in Unix milliseconds.
const maxFieldDeadline = 1<<46 - 1

// What the commands on fields' deadlines answer for a field.
const (
	fieldMissing   = -2
	fieldPermanent = -1
	fieldUnchanged = 0
	fieldChanged   = 1
	fieldDeleted   = 2
)

func fieldExpiryCommands() []command {
	const (
		fields   = "FIELDS numfields field [field ...]"
		lifetime = "EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds"
	)
	setter := func(name string, unit timeUnit, argument, summary string) command {
		return command{
			name: name, arity: -6, flags: writes | fast, keys: oneKey(writeKey),
			run:    func(c *conn, r *request) error { return c.hexpire(r, unit) },
			syntax: "key " + argument + " [NX|XX|GT|LT] " + fields, summary: "Makes fields expire " + summary,
		}
	}
	getter := func(name string, unit timeUnit, summary string) command {
		return command{
			name: name, arity: -5, flags: reads | fast, keys: oneKey(readKey),
			run:    func(c *conn, r *request) error { return c.httl(r, unit) },
			syntax: "key " + fields, summary: summary,
		}
	}
	return []command{
		setter("hexpire", inSeconds(), "seconds", "after some seconds."),
		setter("hpexpire", inMillis(), "milliseconds", "after some milliseconds."),
		setter("hexpireat", atSeconds(), "unix-seconds", "at a Unix time in seconds."),
		setter("hpexpireat", atMillis(), "unix-milliseconds", "at a Unix time in milliseconds."),
		getter("httl", inSeconds(), "Returns the seconds that fields have left."),
		getter("hpttl", inMillis(), "Returns the milliseconds that fields have left."),
		getter("hexpiretime", atSeconds(), "Returns when fields expire, in Unix seconds."),
		getter("hpexpiretime", atMillis(), "Returns when fields expire, in Unix milliseconds."),
		{
			name: "hpersist", arity: -5, flags: writes | fast, keys: oneKey(writeKey), run: (*conn).hpersist,
			syntax: "key " + fields, summary: "Stops fields from expiring.",
		},
		{
			name: "hgetdel", arity: -5, flags: writes | fast, keys: oneKey(readWriteKey), run: (*conn).hgetDel,
			syntax: "key " + fields, summary: "Returns the values of fields and deletes them.",
		},
		{
			name: "hgetex", arity: -5, flags: writes | fast, keys: oneKey(readWriteKey), run: (*conn).hgetEx,
			syntax: "key [" + lifetime + "|PERSIST] " + fields, summary: "Returns the values of fields and changes when they expire.",
		},
		{
			name: "hsetex", arity: -6, flags: writes | grows | fast, keys: oneKey(writeKey), run: (*conn).hsetEx,
			syntax:  "key [FNX|FXX] [" + lifetime + "|KEEPTTL] FIELDS numfields field value [field value ...]",
			summary: "Sets fields and when they expire.",
		},
	}
}

// trailingFields reads "FIELDS n field..." where nothing else may follow the key.
func trailingFields(r *request) ([][]byte, error) {
	if !is(r.args[2], "fields") {
		return nil, replyError("ERR Mandatory argument FIELDS is missing or not at the right position")
	}
	n, err := intAtLeast(r.args[3], 1, replyError("ERR Number of fields must be a positive integer"))
	if err == nil && n != int64(len(r.args)-4) {
		err = replyError("ERR The `numfields` parameter must match the number of arguments")
	}
	return r.args[4:], err
}

// fieldsAmong reads "FIELDS n ..." from anywhere in args, where each field takes
// width arguments. It passes the rest to option, which says how many it has used.
// count reads n from the arguments after FIELDS.
func fieldsAmong(args [][]byte, width int, count func([][]byte) (int64, error), option func([][]byte) (int, error)) (fields [][]byte, err error) {
	var used int
	for ; len(args) > 0; args = args[used:] {
		if !is(args[0], "fields") {
			if used, err = option(args); err != nil {
				return nil, err
			}
			if used == 0 {
				return nil, replyError("ERR unknown argument: " + quotable(args[0], maxLine))
			}
			continue
		}
		if fields != nil {
			return nil, replyError("ERR FIELDS keyword specified multiple times")
		}
		n, err := count(args[1:])
		if err != nil {
			return nil, err
		}
		if n > int64((len(args)-2)/width) {
			return nil, replyError("ERR wrong number of arguments")
		}
		used = 2 + int(n)*width
		fields = args[2:used]
	}
	if fields == nil {
		return nil, replyError("ERR missing FIELDS argument")
	}
	return fields, nil
}

// fieldCount reads the number after FIELDS, or fails with problem.
func fieldCount(arg []byte, problem error) (int64, error) {
	if n, ok := parseInt(arg); ok && n > 0 && n <= math.MaxInt32 {
		return n, nil
	}
	return 0, problem
}

// fieldDeadline reads when a field is to expire.
func (c *conn) fieldDeadline(r *request, arg []byte, unit timeUnit) (engine.Time, error) {
	n, err := intArg(arg)
	if err != nil {
		return 0, err
	}
	if n < 0 {
		return 0, replyError("ERR invalid expire time, must be >= 0")
	}
	deadline, ok := c.deadline(n, unit)
	if !ok || c.millisOf(deadline, atMillis()) > maxFieldDeadline {
		return 0, expireTimeError(r)
	}
	return deadline, nil
}

// fieldEvent names what giving fields a deadline does to them.
func (c *conn) fieldEvent(deadline engine.Time) string {
	switch {
	case deadline == engine.Never:
		return "hpersist"
	case deadline.Passed(c.tx.Now()):
		return "hdel"
	}
	return "hexpire"
}

// expireField gives a field a deadline, or deletes it if that has passed.
func (c *conn) expireField(ed *collection.Editor, e collection.Entry, deadline engine.Time) int64 {
	if deadline.Passed(c.tx.Now()) {
		ed.Remove(e.Key)
		return fieldDeleted
	}
	e.Order = uint64(deadline)
	ed.Put(e)
	return fieldChanged
}

func (c *conn) hexpire(r *request, unit timeUnit) error {
	if _, _, err := c.peekKind(r.keys[0], engine.KindHash); err != nil {
		return err
	}
	deadline, err := c.fieldDeadline(r, r.args[2], unit)
	if err != nil {
		return err
	}
	var condition, last expiryCondition
	fields, err := fieldsAmong(r.args[3:], 1, func(args [][]byte) (int64, error) {
		if len(args) < 2 {
			return 0, replyError("ERR FIELDS requires at least numfields and one field argument")
		}
		return fieldCount(args[0], replyError("ERR Parameter `numFields` should be greater than 0"))
	}, func(args [][]byte) (int, error) {
		if last = (expiryCondition{}); !last.parse(args[0]) {
			return 0, nil
		}
		condition.parse(args[0])
		return 1, nil
	})
	if err != nil {
		return err
	}
	if condition != last {
		return replyError("ERR Multiple condition flags specified")
	}
	return c.update(r.keys[0], engine.KindHash, func(ed *collection.Editor) error {
		c.array(len(fields))
		for _, field := range fields {
			switch e, found := ed.Get(field); {
			case !found:
				c.integer(fieldMissing)
			case !condition.allows(e.Deadline(), deadline):
				c.integer(fieldUnchanged)
			default:
				c.integer(c.expireField(ed, e, deadline))
			}
		}
		return nil
	}, c.fieldEvent(deadline))
}

// eachExpiring answers for the fields that a request names: by itself for those
// that have no deadline, and with what answer returns for the others.
func (c *conn) eachExpiring(r *request, hash *collection.Collection, answer func(collection.Entry) int64) error {
	fields, err := trailingFields(r)
	if err != nil {
		return err
	}
	c.array(len(fields))
	for _, field := range fields {
		switch e, found := hash.Get(field); {
		case !found:
			c.integer(fieldMissing)
		case e.Deadline() == engine.Never:
			c.integer(fieldPermanent)
		default:
			c.integer(answer(e))
		}
	}
	return nil
}

func (c *conn) httl(r *request, unit timeUnit) error {
	hash, err := c.view(r.keys[0], engine.KindHash)
	if err != nil {
		return err
	}
	return c.eachExpiring(r, &hash, func(e collection.Entry) int64 {
		return (c.millisOf(e.Deadline(), unit) + unit.millis - 1) / unit.millis
	})
}

func (c *conn) hpersist(r *request) error {
	return c.update(r.keys[0], engine.KindHash, func(ed *collection.Editor) error {
		return c.eachExpiring(r, &ed.Collection, func(e collection.Entry) int64 { return c.expireField(ed, e, engine.Never) })
	}, "hpersist")
}

func (c *conn) hgetDel(r *request) error {
	if _, _, err := c.peekKind(r.keys[0], engine.KindHash); err != nil {
		return err
	}
	fields, err := trailingFields(r)
	if err != nil {
		return err
	}
	return c.getAndExpire(r.keys[0], fields, &fieldOptions{timed: true, deadline: c.tx.Now()})
}

// fieldOptions is the options of HGETEX and HSETEX.
type fieldOptions struct {
	timed    bool // deadline was given
	deadline engine.Time
	untimed  bool // PERSIST or KEEPTTL was given
	ifNone   bool
	ifAll    bool
}

// parseFieldOptions reads the arguments of HSETEX if sets, or else of HGETEX.
func (c *conn) parseFieldOptions(r *request, o *fieldOptions, sets bool) (fields [][]byte, err error) {
	width, untimed, conflict := 1, "persist", replyError("ERR Only one of EX, PX, EXAT, PXAT or PERSIST arguments can be specified")
	if sets {
		width, untimed, conflict = 2, "keepttl", "ERR Only one of EX, PX, EXAT, PXAT or KEEPTTL arguments can be specified"
	}
	return fieldsAmong(r.args[2:], width, func(args [][]byte) (int64, error) {
		if len(args) == 0 {
			return 0, arityError(r.command)
		}
		return fieldCount(args[0], replyError("ERR invalid number of fields"))
	}, func(args [][]byte) (used int, err error) {
		unit, timed := expiryOption(args[0])
		switch {
		case sets && (is(args[0], "fnx") || is(args[0], "fxx")):
			if o.ifNone || o.ifAll {
				return 0, replyError("ERR Only one of FXX or FNX arguments can be specified")
			}
			o.ifNone, o.ifAll = is(args[0], "fnx"), is(args[0], "fxx")
			return 1, nil
		case !timed && !is(args[0], untimed):
			return 0, nil
		case o.timed || o.untimed:
			return 0, conflict
		case !timed:
			o.untimed = true
			return 1, nil
		case len(args) == 1:
			return 0, replyError("ERR missing expire time")
		}
		o.timed = true
		o.deadline, err = c.fieldDeadline(r, args[1], unit)
		return 2, err
	})
}

func (c *conn) hgetEx(r *request) error {
	if _, _, err := c.peekKind(r.keys[0], engine.KindHash); err != nil {
		return err
	}
	var o fieldOptions
	fields, err := c.parseFieldOptions(r, &o, false)
	if err != nil {
		return err
	}
	return c.getAndExpire(r.keys[0], fields, &o)
}

func (c *conn) getAndExpire(k engine.Key, fields [][]byte, o *fieldOptions) error {
	return c.update(k, engine.KindHash, func(ed *collection.Editor) error {
		// The reply must be known to fit before anything is deleted.
		room := c.server.hub.Budget.Load()
		for _, field := range fields {
			e, _ := ed.Get(field)
			if room -= int64(len(e.Value)); room < 0 {
				return errReplyTooLarge
			}
		}
		c.array(len(fields))
		for _, field := range fields {
			e, found := ed.Get(field)
			answerValue(c, e, found)
			if found && (o.timed || o.untimed && e.Deadline() != engine.Never) {
				c.expireField(ed, e, o.deadline)
			}
		}
		return nil
	}, c.fieldEvent(o.deadline))
}

func (c *conn) hsetEx(r *request) error {
	var o fieldOptions
	pairs, err := c.parseFieldOptions(r, &o, true)
	if err != nil {
		return err
	}
	events := []string{"hset", c.fieldEvent(o.deadline)}
	if !o.timed {
		events = events[:1]
	}
	return c.update(r.keys[0], engine.KindHash, func(ed *collection.Editor) error {
		for i := 0; i < len(pairs) && (o.ifNone || o.ifAll); i += 2 {
			if ed.Has(pairs[i]) != o.ifAll {
				c.flag(false)
				return nil
			}
		}
		for i := 0; i < len(pairs); i += 2 {
			e := collection.Entry{Key: pairs[i], Value: pairs[i+1], Order: uint64(o.deadline)}
			if o.untimed {
				old, _ := ed.Get(e.Key)
				e.Order = old.Order
			}
			if ed.Put(e); e.Deadline().Passed(c.tx.Now()) {
				ed.Remove(e.Key)
			}
		}
		c.flag(true)
		return nil
	}, events...)
}
