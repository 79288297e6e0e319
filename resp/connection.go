package resp

import (
	"bytes"

	"github.com/tandemcache/tandem/store/engine"
)

func connectionCommands() []command {
	return []command{
		{
			name: "ping", arity: -1, flags: fast | whileSubscribed, run: (*conn).ping,
			syntax: "[message]", summary: "Answers PONG, or repeats the message.",
		},
		{
			name: "echo", arity: 2, flags: fast, run: (*conn).echo,
			syntax: "message", summary: "Repeats the message.",
		},
		{
			name: "select", arity: 2, flags: fast, run: (*conn).selectDB,
			syntax: "index", summary: "Chooses the connection's database.",
		},
		{
			name: "quit", arity: -1, flags: fast | noAuth | noScript | immediate | whileSubscribed, run: (*conn).quit,
			summary: "Closes the connection once its replies are sent.",
		},
	}
}

func (c *conn) ping(r *request) error {
	switch {
	case len(r.args) > 2:
		return arityError(r.command)
	case c.subscriptions != nil && !c.resp3 && !c.tx.Journaling():
		c.array(2)
		c.bulkString("pong")
		c.bulk(bytes.Join(r.args[1:], nil))
	case len(r.args) == 1:
		c.raw("+PONG\r\n")
	default:
		c.bulk(r.args[1])
	}
	return nil
}

func (c *conn) echo(r *request) error {
	c.bulk(r.args[1])
	return nil
}

const errDatabaseRange = replyError("ERR DB index is out of range")

// databaseArg reads the index of a database.
func databaseArg(arg []byte) (int, error) {
	n, err := intArg(arg)
	switch {
	case err != nil:
		return 0, err
	case n != int64(int32(n)):
		return 0, replyError("ERR value is out of range, value must between -2147483648 and 2147483647")
	case n < 0 || n >= engine.Databases:
		return 0, errDatabaseRange
	}
	return int(n), nil
}

func (c *conn) selectDB(r *request) error {
	db, err := databaseArg(r.args[1])
	if db != 0 {
		err = c.server.onlyStandalone("SELECT")
	}
	if err != nil {
		return err
	}
	c.useDatabase(db)
	c.ok()
	return nil
}

func (c *conn) useDatabase(db int) {
	c.db = db
	c.tx.Select(db)
}

func (c *conn) quit(*request) error {
	c.ok()
	c.wire.CloseAfterReply()
	return nil
}
