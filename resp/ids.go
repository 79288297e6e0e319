package resp

import (
	"strconv"

	"github.com/tandemcache/tandem/store/id"
)

// maxIDs keeps one reply to about 300 KB.
const maxIDs = 10_000

func idCommands() []command {
	return []command{
		{
			name: "id.next", arity: -1, flags: fast, run: (*conn).idNext,
			syntax: "[count]", summary: "Returns a new unique ID that sorts by time, or an array of so many.",
		},
		{
			name: "id.info", arity: 2, flags: fast, run: (*conn).idInfo,
			syntax: "id", summary: "Returns the time, machine, process and counter in an ID.",
		},
	}
}

func (c *conn) idNext(r *request) error {
	if m := c.server.cluster; m != nil && !m.numbered.Load() {
		return errClusterDown
	}
	n := int64(1)
	if len(r.args) > 2 {
		return arityError(r.command)
	} else if len(r.args) == 2 {
		var ok bool
		if n, ok = parseInt(r.args[1]); !ok || n < 1 || n > maxIDs {
			return replyError("ERR count must be an integer from 1 to " + strconv.Itoa(maxIDs))
		}
		c.array(int(n))
	}
	ids := c.server.IDs.Load()
	for range n {
		c.bulkString(ids.Next().String())
	}
	return nil
}

func (c *conn) idInfo(r *request) error {
	parsed, err := id.Parse(string(r.args[1]))
	if err != nil {
		return err
	}
	c.mapOf(4)
	c.bulkString("time")
	c.integer(parsed.Time().Unix())
	c.bulkString("machine")
	c.bulkString(parsed.Machine().String())
	c.bulkString("process")
	c.integer(int64(parsed.Process()))
	c.bulkString("counter")
	c.integer(int64(parsed.Counter()))
	return nil
}
