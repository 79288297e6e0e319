package resp

import (
	"bytes"
	"errors"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/store/collection"
	"github.com/tandemcache/tandem/store/engine"
)

func keyCommands() []command {
	renamed := []keyRange{keyAt(1, readWriteKey), keyAt(2, writeKey)}
	return []command{
		{
			name: "del", arity: -2, flags: writes | quick, keys: allKeys(writeKey), run: (*conn).del,
			syntax: "key [key ...]", summary: "Deletes keys.",
		},
		{
			name: "unlink", arity: -2, flags: writes | fast, keys: allKeys(writeKey), run: (*conn).del,
			syntax: "key [key ...]", summary: "Deletes keys, as DEL does: neither waits for a large value to be freed.",
		},
		{
			name: "exists", arity: -2, flags: reads | fast, keys: allKeys(inspectKey), run: countKeys((*conn).inspect),
			syntax: "key [key ...]", summary: "Counts the keys that exist.",
		},
		{
			name: "touch", arity: -2, flags: reads | fast, keys: allKeys(inspectKey), run: countKeys((*conn).touch),
			syntax: "key [key ...]", summary: "Counts the keys that exist, and marks them as used.",
		},
		{
			name: "type", arity: 2, flags: reads | fast, keys: oneKey(inspectKey), run: (*conn).typeOf,
			syntax: "key", summary: "Names the type of a key's value.",
		},
		{
			name: "rename", arity: 3, flags: writes, keys: renamed, run: (*conn).rename,
			syntax: "key newkey", summary: "Renames a key, replacing any that has the new name.",
		},
		{
			name: "renamenx", arity: 3, flags: writes | fast, keys: renamed, run: (*conn).renameNX,
			syntax: "key newkey", summary: "Renames a key if the new name is free.",
		},
		{
			name: "move", arity: 3, flags: writes | fast, keys: oneKey(readWriteKey), run: (*conn).move,
			syntax: "key db", summary: "Moves a key to another database, if its name is free there.",
		},
		{
			name: "copy", arity: -3, flags: writes | grows, keys: []keyRange{keyAt(1, readKey), keyAt(2, writeKey)}, run: (*conn).copyKey,
			syntax: "source destination [DB destination-db] [REPLACE]", summary: "Copies a value, with its lifetime and flags.",
		},
		{
			name: "dbsize", arity: 1, flags: reads | fast | needsAll, run: (*conn).dbSize,
			summary: "Counts the keys of the database.",
		},
		{
			name: "randomkey", arity: 1, flags: reads | needsAll, run: (*conn).randomKey,
			summary: "Returns any one key.",
		},
		{
			name: "flushdb", arity: -1, flags: writes | locksAll, categories: auth.Dangerous, run: (*conn).flushDB,
			syntax: "[ASYNC|SYNC]", summary: "Deletes every key of the database at once.",
		},
		{
			name: "flushall", arity: -1, flags: writes | locksAll, categories: auth.Dangerous, run: (*conn).flushAll,
			syntax: "[ASYNC|SYNC]", summary: "Deletes every key of every database at once.",
		},
		{
			name: "swapdb", arity: 3, flags: writes | fast | locksAll, categories: auth.Dangerous, run: (*conn).swapDB,
			syntax: "index1 index2", summary: "Exchanges the contents of two databases.",
		},
	}
}

const errSameObject = replyError("ERR source and destination objects are the same")

func (c *conn) del(r *request) error {
	deleted := 0
	c.eachKey(r, func(_ int, k engine.Key) {
		if c.remove(k) {
			deleted++
		}
	})
	c.count(deleted)
	return nil
}

func countKeys(look func(*conn, engine.Key) (engine.Item, bool)) func(*conn, *request) error {
	return func(c *conn, r *request) error {
		found := 0
		c.eachKey(r, func(_ int, k engine.Key) {
			if _, ok := look(c, k); ok {
				found++
			}
		})
		c.count(found)
		return nil
	}
}

// touch is read, whatever CLIENT NO-TOUCH says.
func (c *conn) touch(k engine.Key) (engine.Item, bool) {
	it, ok := c.read(k)
	if ok && c.noTouch {
		it.Use()
	}
	return it, ok
}

func (c *conn) typeOf(r *request) error {
	if it, ok := c.inspect(r.keys[0]); ok {
		c.status(it.Kind().String())
	} else {
		c.status("none")
	}
	return nil
}

// exists reports whether database db has k.
func (c *conn) exists(db int, k engine.Key) bool {
	c.tx.Select(db)
	_, ok := c.tx.Peek(k)
	c.tx.Select(c.db)
	return ok
}

func (c *conn) rename(r *request) error {
	_, err := c.renameKey(r.keys[0], r.keys[1], true)
	if err == nil {
		c.ok()
	}
	return err
}

func (c *conn) renameNX(r *request) error {
	return c.replyStored(c.renameKey(r.keys[0], r.keys[1], false))
}

func (c *conn) renameKey(from, to engine.Key, replace bool) (bool, error) {
	if !c.exists(c.db, from) {
		return false, errNoSuchKey
	}
	taken := c.exists(c.db, to)
	if bytes.Equal(from.Name, to.Name) || taken && !replace {
		return false, nil
	}
	moved, err := c.tx.Move(from, c.db, to)
	if moved {
		c.notifyReplaced(taken, c.db, to)
		c.notify(eventGeneric, "rename_from", from)
		c.notify(eventGeneric, "rename_to", to)
	}
	return moved, err
}

func (c *conn) move(r *request) error {
	if err := c.server.onlyStandalone("MOVE"); err != nil {
		return err
	}
	db, err := databaseArg(r.args[2])
	if err != nil {
		return err
	}
	if db == c.db {
		return errSameObject
	}
	k, moved := r.keys[0], false
	if !c.exists(db, k) {
		moved, err = c.tx.Move(k, db, k)
	}
	if moved {
		c.notify(eventGeneric, "move_from", k)
		c.notifyIn(db, eventGeneric, "move_to", k)
	}
	return c.replyStored(moved, err)
}

func (c *conn) copyKey(r *request) (err error) {
	db, replace := c.db, false
	for i := 3; i < len(r.args) && err == nil; i++ {
		switch {
		case is(r.args[i], "replace"):
			replace = true
		case is(r.args[i], "db") && i+1 < len(r.args):
			i++
			db, err = databaseArg(r.args[i])
		default:
			err = errSyntax
		}
	}
	if err == nil && db != c.db {
		err = c.server.onlyStandalone("Copying to another database")
	}
	if err != nil {
		return err
	}
	from, to := r.keys[0], r.keys[1]
	if db == c.db && bytes.Equal(from.Name, to.Name) {
		return errSameObject
	}
	it, ok := c.read(from)
	taken := ok && c.exists(db, to)
	if ok = ok && (replace || !taken); ok {
		c.tx.Select(db)
		err = c.storeCopy(to, it)
		c.tx.Select(c.db)
	}
	if ok && err == nil {
		c.notifyReplaced(taken, db, to)
		c.notifyIn(db, eventGeneric, "copy_to", to)
	}
	return c.replyStored(ok, err)
}

func (c *conn) storeCopy(k engine.Key, it engine.Item) (err error) {
	if it.Object() == nil {
		_, err = c.tx.Set(k, it.Value(), it.Retained())
		return err
	}
	if c.tx.Grown()+it.Size() > c.server.engine.MaxGrowth() {
		return errOutOfMemory
	}
	clone := collection.New(it.Kind())
	for patch := range it.Object().Export {
		if err := clone.Apply(patch); err != nil {
			return err
		}
	}
	_, err = c.tx.SetObject(k, clone, it.Retained())
	return err
}

func (c *conn) dbSize(*request) error {
	if c.server.hasStrays() {
		c.countListed(func([]byte) bool { return true })
	} else {
		c.integer(c.tx.Len())
	}
	return nil
}

func (c *conn) randomKey(*request) error {
	if c.server.hasStrays() {
		c.anyListed()
	} else if key, ok := c.tx.RandomKey(nil); ok {
		c.bulk(key)
	} else {
		c.null()
	}
	return nil
}

func (c *conn) flushDB(r *request) error  { return c.flush(r, c.db, c.db) }
func (c *conn) flushAll(r *request) error { return c.flush(r, 0, engine.Databases-1) }

// flush treats SYNC and ASYNC alike: the keys go at once, and their memory soon.
func (c *conn) flush(r *request, first, last int) error {
	if len(r.args) > 2 || len(r.args) == 2 && !is(r.args[1], "sync") && !is(r.args[1], "async") {
		return errSyntax
	}
	for db := first; db <= last; db++ {
		c.tx.Flush(db)
	}
	c.ok()
	return nil
}

func (c *conn) swapDB(r *request) error {
	if err := c.server.onlyStandalone("SWAPDB"); err != nil {
		return err
	}
	first, firstErr := databaseArg(r.args[1])
	second, secondErr := databaseArg(r.args[2])
	switch {
	case firstErr != nil && !errors.Is(firstErr, errDatabaseRange):
		return replyError("ERR invalid first DB index")
	case secondErr != nil && !errors.Is(secondErr, errDatabaseRange):
		return replyError("ERR invalid second DB index")
	case firstErr != nil || secondErr != nil:
		return errDatabaseRange
	}
	c.tx.Swap(first, second)
	c.ok()
	return nil
}
