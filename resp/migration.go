package resp

import (
	"bytes"
	"math"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/store/engine"
)

func migrationCommands() []command {
	return []command{
		{
			name: "flags.get", arity: 2, flags: reads | fast, keys: oneKey(readKey), run: (*conn).flagsGet,
			syntax: "key", summary: "Returns the memcached flags of a string.",
		},
		{
			name: "flags.set", arity: 3, flags: writes | fast, keys: oneKey(writeKey), run: (*conn).flagsSet,
			syntax: "key flags", summary: "Changes the memcached flags of a string, and keeps its value and expiry.",
		},
		{
			name: "delprefix", arity: 2, flags: writes | needsAll, categories: auth.Dangerous, run: (*conn).delPrefix,
			syntax: "prefix", summary: "Deletes the keys that begin with a prefix, in steps that hold up no other client.",
		},
	}
}

func flagsArg(arg []byte) (uint32, error) {
	n, ok := parseInt(arg)
	if !ok || n < 0 || n > math.MaxUint32 {
		return 0, replyError("ERR flags must be an integer from 0 to 4294967295")
	}
	return uint32(n), nil
}

func (c *conn) flagsGet(r *request) error {
	it, ok, err := c.peekKind(r.keys[0], engine.KindString)
	switch {
	case ok:
		c.integer(int64(it.Flags()))
	case err == nil:
		c.null()
	}
	return err
}

func (c *conn) flagsSet(r *request) error {
	flags, err := flagsArg(r.args[2])
	if err != nil {
		return err
	}
	it, ok, err := c.peekKind(r.keys[0], engine.KindString)
	if err != nil {
		return err
	}
	if ok {
		// Flags change what the value means to its client, so the CAS token is renewed.
		attrs := it.Attrs()
		attrs.Flags, attrs.CAS = flags, 0
		c.tx.SetAttrs(r.keys[0], attrs)
		c.notify(eventGeneric, "flags.set", r.keys[0])
	}
	c.flag(ok)
	return nil
}

func (c *conn) delPrefix(r *request) error {
	prefix := bytes.Clone(r.args[1])
	if len(prefix) == 0 {
		return replyError("ERR the prefix is empty: use FLUSHDB to delete every key")
	}
	if !c.user.Unrestricted() && !c.user.MayWritePrefix(r.command.identity(), prefix) {
		return replyError("NOPERM No permissions to access every key with this prefix")
	}
	var cursor engine.Cursor
	total, stillOwner := 0, c.ownerCheck()
	c.stepwise(func() bool {
		if wait, err := stillOwner(); err != nil {
			c.fail(err)
			return true
		} else if wait {
			return false
		}
		var deleted int
		cursor, deleted = c.tx.DeletePrefixAmong(prefix, cursor, c.server.lists)
		if total += deleted; cursor == 0 {
			c.count(total)
		}
		return cursor == 0
	})
	return nil
}
