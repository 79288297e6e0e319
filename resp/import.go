package resp

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/tandemcache/tandem/internal/upstream"
	"github.com/tandemcache/tandem/store/engine"
)

// importCommands are what "tandem import" sends. They never replace a key, and
// do not count as a client's writes.
func importCommands() []command {
	const alone = noMulti | noScript
	return []command{
		{
			name: "import.set", arity: -5, flags: writes | grows | fast | alone, keys: oneKey(writeKey), run: importing((*conn).importSet),
			syntax: "key milliseconds flags value [FORCE]", summary: "Stores an imported string if the key does not exist. A lifetime of 0 is for ever.",
		},
		{
			name: "import.stage", arity: -5, flags: writes | grows | alone, keys: oneKey(writeKey), run: importing((*conn).importStage),
			syntax:  "staging part HSET|HPEXPIRE|SADD|ZADD|RPUSH argument [argument ...]",
			summary: "Adds a part, counted from 0, to a collection that is being imported.",
		},
		{
			name: "import.commit", arity: -4, flags: writes | alone, run: importing((*conn).importCommit),
			keys:   []keyRange{keyAt(1, readWriteKey), keyAt(2, writeKey)},
			syntax: "staging key milliseconds [FORCE]", summary: "Gives an imported collection its key, or drops it if the key exists.",
		},
		{
			name: "import.discard", arity: 2, flags: writes | alone, keys: oneKey(writeKey), run: importing((*conn).importDiscard),
			syntax: "staging", summary: "Drops a collection that is being imported.",
		},
		{
			name: "import.has", arity: 2, flags: reads | fast, keys: oneKey(inspectKey), run: (*conn).importHas,
			syntax: "key", summary: "Tells whether a key exists, without asking the upstream.",
		},
		{
			name: "import.warm", arity: -2, flags: writes | ownLocks | alone, keys: allKeys(writeKey), run: (*conn).importWarm,
			syntax:  "key [key ...]",
			summary: "Fetches keys from the upstream, and returns for each its flags, or -1 if it was not there, -2 if it was here, -3 on failure, -4 if the store is full.",
		},
	}
}

// importing unlocks early, since observers look at the origin on unlocking.
func importing(run func(*conn, *request) error) func(*conn, *request) error {
	return func(c *conn, r *request) error {
		client := c.tx.Origin
		c.tx.Origin = upstream.ImportOrigin()
		err := run(c, r)
		c.tx.Unlock()
		c.tx.Origin = client
		return err
	}
}

func (c *conn) lifetimeArg(r *request, arg []byte) (engine.Time, error) {
	if is(arg, "0") {
		return engine.Never, nil
	}
	return c.deadlineArg(r, arg, inMillis())
}

// checkUnwritten runs under the key's lock, so no client's delete of it goes unnoticed.
func (c *conn) checkUnwritten(options [][]byte) error {
	switch {
	case len(options) > 1 || len(options) == 1 && !is(options[0], "force"):
		return errSyntax
	case len(options) == 0 && c.server.hub.Upstream.ClientsWrote():
		return replyError("ERR clients have written here, and may have deleted this key")
	}
	return nil
}

func (c *conn) importSet(r *request) error {
	if err := c.checkUnwritten(r.args[5:]); err != nil {
		return err
	}
	deadline, err := c.lifetimeArg(r, r.args[2])
	if err != nil {
		return err
	}
	flags, err := flagsArg(r.args[3])
	if err != nil {
		return err
	}
	_, exists := c.tx.Peek(r.keys[0])
	if !exists {
		_, err = c.tx.Set(r.keys[0], r.args[4], engine.Attrs{Deadline: deadline, Flags: flags})
	}
	return c.replyStored(!exists, err)
}

// stagingMillis is how long the parts of an interrupted import stay.
const stagingMillis = 60_000

const errNotStaged = replyError("ERR the collection was evicted or expired while it was being imported")

func (c *conn) importStage(r *request) error {
	k := r.keys[0]
	inner := request{args: slices.Concat(r.args[3:4], r.args[1:2], r.args[4:]), keys: r.keys, size: r.size}
	inner.command = c.server.commands.match(inner.args)
	if inner.command == nil || !slices.Contains([]string{"hset", "hpexpire", "sadd", "zadd", "rpush"}, inner.command.name) {
		return errSyntax
	}
	switch _, exists := c.tx.Peek(k); {
	case exists && is(r.args[2], "0"):
		return replyError("ERR the staging key exists")
	case !exists && !is(r.args[2], "0"):
		return errNotStaged
	}
	if err := inner.command.run(c, &inner); err != nil {
		return err
	}
	c.tx.SetDeadline(k, c.tx.Now().Add(stagingMillis))
	return nil
}

func (c *conn) importCommit(r *request) error {
	if err := c.checkUnwritten(r.args[4:]); err != nil {
		return err
	}
	deadline, err := c.lifetimeArg(r, r.args[3])
	if err != nil {
		return err
	}
	staging, k := r.keys[0], r.keys[1]
	if _, exists := c.tx.Peek(k); exists {
		c.tx.Delete(staging)
		return c.replyStored(false, nil)
	}
	moved, err := c.tx.Move(staging, c.db, k)
	if !moved {
		return cmp.Or[error](err, errNotStaged)
	}
	c.tx.SetDeadline(k, deadline)
	return c.replyStored(true, nil)
}

func (c *conn) importDiscard(r *request) error {
	c.flag(c.tx.Delete(r.keys[0]))
	return nil
}

func (c *conn) importHas(r *request) error {
	_, exists := c.tx.Peek(r.keys[0])
	c.flag(exists)
	return nil
}

func (c *conn) importWarm(r *request) error {
	if c.db != 0 {
		return replyError("ERR only database 0 has an upstream")
	}
	keys := make([][]byte, len(r.keys))
	for i, k := range r.keys {
		keys[i] = bytes.Clone(k.Name)
	}
	c.wire.Suspend()
	go func() {
		outcomes := c.server.hub.Upstream.Warm(keys)
		c.wire.Resume(func() {
			c.array(len(outcomes))
			for _, outcome := range outcomes {
				c.integer(int64(outcome))
			}
		})
	}()
	return nil
}
