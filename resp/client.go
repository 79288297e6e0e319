package resp

import (
	"slices"
	"strings"
)

func clientCommands() []command {
	return []command{{
		name: "client", arity: -2, summary: "Inspects and changes connections.",
		subcommands: append([]command{
			{name: "id", arity: 2, flags: noScript, run: (*conn).clientID, summary: "Returns the connection's ID."},
			{name: "getname", arity: 2, flags: noScript, run: (*conn).clientGetName, summary: "Returns the connection's name."},
			{
				name: "setname", arity: 3, flags: noScript, run: (*conn).clientSetName,
				syntax: "name", summary: "Names the connection.",
			},
			{
				name: "setinfo", arity: 4, flags: noScript, run: (*conn).clientSetInfo,
				syntax: "LIB-NAME|LIB-VER value", summary: "Records which library the client uses.",
			},
			{name: "info", arity: 2, flags: noScript, run: (*conn).clientInfo, summary: "Describes the connection."},
			{
				name: "list", arity: -2, flags: admin | noScript, run: (*conn).clientList,
				syntax: "[TYPE type|ID id [id ...]]", summary: "Describes the RESP connections.",
			},
			{
				name: "kill", arity: -3, flags: admin | noScript, run: (*conn).clientKill,
				syntax:  "[address] [ID id] [TYPE type] [USER username] [ADDR address] [LADDR address] [SKIPME YES|NO] [MAXAGE seconds]",
				summary: "Closes the RESP connections that match every filter.",
			},
			{
				name: "unblock", arity: -3, flags: admin | noScript, run: (*conn).clientUnblock,
				syntax: "id [TIMEOUT|ERROR]", summary: "Ends another client's blocking pop.",
			},
			helpCommand(),
		}, slices.Concat(controlSubcommands(), trackingSubcommands())...),
	}}
}

func (c *conn) clientID(*request) error {
	c.integer(int64(c.wire.ID))
	return nil
}

func (c *conn) clientGetName(*request) error {
	if name := c.labels.orNone().name; name != "" {
		c.bulkString(name)
	} else {
		c.null()
	}
	return nil
}

func (c *conn) clientSetName(r *request) error {
	return c.setLabel("Client names", r.args[2], func(l *labels) *string { return &l.name })
}

func (c *conn) clientSetInfo(r *request) error {
	switch attribute := r.args[2]; {
	case is(attribute, "lib-name"):
		return c.setLabel(string(attribute), r.args[3], func(l *labels) *string { return &l.library })
	case is(attribute, "lib-ver"):
		return c.setLabel(string(attribute), r.args[3], func(l *labels) *string { return &l.libraryVersion })
	default:
		return replyError("ERR Unrecognized option '" + quotable(attribute, quotedLength) + "'")
	}
}

func (c *conn) setLabel(what string, arg []byte, field func(*labels) *string) error {
	label, err := labelArg(what, arg)
	if err != nil {
		return err
	}
	c.relabel(func(l *labels) { *field(l) = label })
	c.ok()
	return nil
}

func (c *conn) clientInfo(*request) error {
	c.text([]byte(c.describeSelf() + "\n"))
	return nil
}

type visitorFilter func(visitor) bool

func (c *conn) clientList(r *request) (err error) {
	wanted := visitorFilter(func(visitor) bool { return true })
	switch args := r.args[2:]; {
	case len(args) == 2 && is(args[0], "type"):
		wanted, err = kindFilter(args[1])
	case len(args) >= 2 && is(args[0], "id"):
		wanted, err = idFilter(args[1:])
	case len(args) > 0:
		err = errSyntax
	}
	if err != nil {
		return err
	}
	var lines []byte
	for _, v := range c.visitors() {
		if wanted(v) {
			lines = append(c.appendVisitor(lines, v), '\n')
		}
	}
	c.text(lines)
	return nil
}

func kindFilter(arg []byte) (visitorFilter, error) {
	kind := strings.ToLower(quotable(arg, quotedLength))
	if !slices.Contains([]string{"normal", "pubsub", "master", "replica", "slave"}, kind) {
		return nil, replyError("ERR Unknown client type '" + quotable(arg, quotedLength) + "'")
	}
	return func(v visitor) bool { return v.kind() == kind }, nil
}

func idFilter(args [][]byte) (visitorFilter, error) {
	ids := map[uint64]bool{}
	for _, arg := range args {
		id, ok := parseInt(arg)
		if !ok {
			return nil, replyError("ERR Invalid client ID")
		}
		ids[uint64(id)] = true
	}
	return func(v visitor) bool { return ids[v.conn.wire.ID] }, nil
}

func (c *conn) clientKill(r *request) error {
	if len(r.args) == 3 {
		if c.killWhere(func(v visitor) bool { return v.addr() == string(r.args[2]) }) == 0 {
			return replyError("ERR No such client")
		}
		c.ok()
		return nil
	}
	// As in Redis, a repeated filter replaces the earlier one.
	filters := map[string]visitorFilter{"skipme": func(v visitor) bool { return v.conn != c }}
	for pair := range slices.Chunk(r.args[2:], 2) {
		if len(pair) < 2 {
			return errSyntax
		}
		name := strings.ToLower(quotable(pair[0], quotedLength))
		filter, err := c.killFilter(name, pair[1])
		if err != nil {
			return err
		}
		filters[name] = filter
	}
	c.count(c.killWhere(func(v visitor) bool {
		for _, passes := range filters {
			if !passes(v) {
				return false
			}
		}
		return true
	}))
	return nil
}

func (c *conn) killWhere(doomed visitorFilter) (killed int) {
	for _, v := range c.visitors() {
		if doomed(v) {
			c.disconnect(v)
			killed++
		}
	}
	return killed
}

func (c *conn) killFilter(name string, value []byte) (visitorFilter, error) {
	n, isNumber := parseInt(value)
	switch name {
	case "id":
		if !isNumber || n < 1 {
			return nil, replyError("ERR client-id should be greater than 0")
		}
		return idFilter([][]byte{value})
	case "maxage":
		if !isNumber {
			return nil, replyError("ERR maxage is not an integer or out of range")
		} else if n < 1 {
			return nil, replyError("ERR maxage should be greater than 0")
		}
		return func(v visitor) bool { return v.age(c) >= n }, nil
	case "type":
		return kindFilter(value)
	case "addr":
		return func(v visitor) bool { return v.addr() == string(value) }, nil
	case "laddr":
		return func(v visitor) bool { return v.localAddr() == string(value) }, nil
	case "user":
		user := c.server.auth.User(string(value))
		if user == nil {
			return nil, replyError("ERR No such user '" + quotable(value, quotedLength) + "'")
		}
		return func(v visitor) bool { return v.user == user }, nil
	case "skipme":
		if skip := is(value, "yes"); skip || is(value, "no") {
			return func(v visitor) bool { return !skip || v.conn != c }, nil
		}
	}
	return nil, errSyntax
}

func (c *conn) clientUnblock(r *request) error {
	var outcome error
	switch {
	case len(r.args) > 4:
		return subcommandError(r)
	case len(r.args) == 3 || is(r.args[3], "timeout"):
	case is(r.args[3], "error"):
		outcome = replyError("UNBLOCKED client unblocked via CLIENT UNBLOCK")
	default:
		return replyError("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
	}
	id, err := intArg(r.args[2])
	if err == nil {
		c.flag(c.server.endWait(uint64(id), outcome))
	}
	return err
}
