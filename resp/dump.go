package resp

import (
	"errors"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/store/engine"
	"github.com/tandemcache/tandem/store/snapshot"
)

func dumpCommands() []command {
	return []command{
		{
			name: "dump", arity: 2, flags: reads, keys: oneKey(readKey), run: (*conn).dump,
			syntax: "key", summary: "Returns a key's value and flags in a form that RESTORE takes.",
		},
		{
			name: "restore", arity: -4, flags: writes | grows, categories: auth.Dangerous, keys: oneKey(writeKey), run: (*conn).restore,
			syntax:  "key milliseconds dump [REPLACE] [ABSTTL] [IDLETIME seconds|FREQ frequency]",
			summary: "Creates a key from the result of DUMP.",
		},
	}
}

func (c *conn) dump(r *request) error {
	if it, ok := c.read(r.keys[0]); ok {
		c.bulk(snapshot.AppendDump(nil, c.server.engine, it))
	} else {
		c.null()
	}
	return nil
}

type restoreOptions struct {
	replace bool
	unit    timeUnit
}

// parseRestoreOptions checks IDLETIME and FREQ but does not keep them. They are
// hints to eviction policies that Tandem does not have, and Redis too ignores
// the one that its policy has no use for.
func parseRestoreOptions(args [][]byte) (restoreOptions, error) {
	o := restoreOptions{unit: inMillis()}
	hinted := false
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case is(arg, "replace"):
			o.replace = true
		case is(arg, "absttl"):
			o.unit = atMillis()
		case (is(arg, "idletime") || is(arg, "freq")) && i+1 < len(args) && !hinted:
			hinted, i = true, i+1
			switch n, err := intArg(args[i]); {
			case err != nil:
				return o, err
			case is(arg, "freq") && (n < 0 || n > 255):
				return o, replyError("ERR Invalid FREQ value, must be >= 0 and <= 255")
			case n < 0:
				return o, replyError("ERR Invalid IDLETIME value, must be >= 0")
			}
		default:
			return o, errSyntax
		}
	}
	return o, nil
}

func (c *conn) restore(r *request) error {
	k := r.keys[0]
	o, err := parseRestoreOptions(r.args[4:])
	if err != nil {
		return err
	}
	if _, exists := c.tx.Peek(k); exists && !o.replace {
		return replyError("BUSYKEY Target key name already exists.")
	}
	deadline, err := c.restoreDeadline(r.args[2], o.unit)
	if err != nil {
		return err
	}
	value, err := snapshot.ParseDump(r.args[3], c.server.engine)
	switch {
	case errors.Is(err, snapshot.ErrDumpChecksum):
		return replyError("ERR DUMP payload version or checksum are wrong")
	case errors.Is(err, snapshot.ErrCorrupt):
		return replyError("ERR Bad data format")
	case err != nil:
		return err
	case deadline.Passed(c.tx.Now()):
		c.remove(k)
	default:
		replaced := c.exists(c.db, k)
		if err := value.Store(c.tx, k, deadline); err != nil {
			return err
		}
		c.notifyReplaced(replaced, c.db, k)
		c.notify(eventGeneric, "restore", k)
	}
	c.ok()
	return nil
}

func (c *conn) restoreDeadline(arg []byte, unit timeUnit) (engine.Time, error) {
	ms, err := intArg(arg)
	switch {
	case err != nil || ms == 0:
		return engine.Never, err
	case ms < 0:
		return engine.Never, replyError("ERR Invalid TTL value, must be >= 0")
	}
	deadline, _ := c.deadline(ms, unit) // one that overflows is as late as can be
	return deadline, nil
}
