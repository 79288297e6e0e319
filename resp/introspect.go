package resp

import (
	"slices"
	"strings"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/glob"
)

func introspectionCommands() []command {
	return []command{{
		name: "command", arity: -1, run: (*conn).commandInfo, summary: "Describes every command.",
		subcommands: []command{
			{name: "count", arity: 2, run: (*conn).commandCount, summary: "Returns the number of commands."},
			{
				name: "info", arity: -2, run: (*conn).commandInfo,
				syntax: "[name [name ...]]", summary: "Returns the arity, flags and key positions of commands.",
			},
			{
				name: "docs", arity: -2, run: (*conn).commandDocs,
				syntax: "[name [name ...]]", summary: "Returns the summary and arguments of commands.",
			},
			{
				name: "list", arity: -2, run: (*conn).commandList,
				syntax: "[FILTERBY MODULE|ACLCAT|PATTERN value]", summary: "Returns the names of commands.",
			},
			{
				name: "getkeys", arity: -3, run: (*conn).commandGetKeys,
				syntax: "command [arg [arg ...]]", summary: "Returns the keys among a command's arguments.",
			},
			{
				name: "getkeysandflags", arity: -3, run: (*conn).commandGetKeys,
				syntax: "command [arg [arg ...]]", summary: "Returns the keys among a command's arguments, and what it does with each.",
			},
			helpCommand(),
		},
	}}
}

// named returns the commands with these names, which may be like "config|get",
// and nil for any unknown. With no names it returns all but the subcommands.
func (t *table) named(names [][]byte) (found []*command) {
	if len(names) == 0 {
		return slices.DeleteFunc(slices.Clone(t.all), func(cmd *command) bool { return strings.Contains(cmd.name, "|") })
	}
	for _, name := range names {
		found = append(found, t.findUnder("", name))
	}
	return found
}

func (c *conn) commandCount(*request) error {
	c.count(len(c.server.commands.named(nil)))
	return nil
}

func (c *conn) commandInfo(r *request) error {
	commands := c.server.commands.named(r.args[min(2, len(r.args)):])
	c.array(len(commands))
	for _, cmd := range commands {
		if cmd == nil {
			c.null()
		} else if c.describeCommand(cmd); c.w.Overflowed() {
			break
		}
	}
	return nil
}

func (c *conn) describeCommand(cmd *command) {
	span, movable := cmd.keySpan()
	c.array(10)
	c.bulkString(cmd.name)
	c.count(cmd.arity)
	c.statusSet(cmd.flagNames(movable))
	c.count(span.first)
	c.count(span.last)
	c.count(span.step)
	categories := cmd.categories.Names()
	for i := range categories {
		categories[i] = "@" + categories[i]
	}
	c.statusSet(categories)
	c.statusSet(cmd.routingTips())
	c.setOf(len(cmd.keys))
	for _, keys := range cmd.keys {
		if cmd.access != nil { // the most that its options can ask for
			keys.access = readWriteKey
		}
		c.describeKeyRange(keys)
	}
	c.setOf(len(cmd.subcommands))
	for i := range cmd.subcommands {
		c.describeCommand(&cmd.subcommands[i])
	}
}

// keySpan merges the key ranges into the one that cluster clients route by.
// movable says that there are keys outside it.
func (cmd *command) keySpan() (span keyRange, movable bool) {
	movable = cmd.findKeys != nil
	for _, keys := range cmd.keys {
		switch {
		case !keys.counted && span.step == 0:
			span = keys
		case !keys.counted && keys.step == 1 && span.step == 1 && keys.first == span.last+1:
			span.last = keys.last
		default:
			movable = true
		}
	}
	return span, movable
}

func (cmd *command) flagNames(movable bool) (names []string) {
	for _, known := range []struct {
		flag commandFlags
		name string
	}{
		{writes, "write"}, {reads, "readonly"}, {grows, "denyoom"}, {admin, "admin"}, {pubSub, "pubsub"},
		{noScript, "noscript"}, {blocks, "blocking"}, {fast, "fast"}, {noAuth, "no_auth"}, {noMulti, "no_multi"},
	} {
		if cmd.flags&known.flag != 0 {
			names = append(names, known.name)
		}
	}
	if movable {
		names = append(names, "movablekeys")
	}
	return names
}

// routingTips tell a cluster client where to send a command that concerns more
// than one node, and how to join the answers.
func (cmd *command) routingTips() []string {
	switch cmd.name {
	case "dbsize":
		return []string{"request_policy:all_shards", "response_policy:agg_sum"}
	case "flushall", "flushdb", "ping":
		return []string{"request_policy:all_shards", "response_policy:all_succeeded"}
	case "keys":
		return []string{"request_policy:all_shards", "nondeterministic_output_order"}
	case "script|load", "script|flush", "config|set", "config|resetstat", "acl|setuser", "acl|deluser":
		return []string{"request_policy:all_nodes", "response_policy:all_succeeded"}
	case "del", "unlink", "exists", "touch":
		return []string{"request_policy:multi_shard", "response_policy:agg_sum"}
	case "mset":
		return []string{"request_policy:multi_shard", "response_policy:all_succeeded"}
	case "mget":
		return []string{"request_policy:multi_shard"}
	}
	return nil
}

func accessFlags(access auth.Access) []string {
	return [...][]string{
		inspectKey: {"RO"}, readKey: {"RO", "access"}, writeKey: {"RW", "update"}, readWriteKey: {"RW", "access", "update"},
	}[access]
}

func (c *conn) describeKeyRange(keys keyRange) {
	search := func(name, kind string, fields int) {
		c.bulkString(name)
		c.mapOf(2)
		c.textField("type", kind)
		c.bulkString("spec")
		c.mapOf(fields)
	}
	c.mapOf(3)
	c.bulkString("flags")
	c.statusSet(accessFlags(keys.access))
	search("begin_search", "index", 1)
	if keys.counted {
		c.intField("index", int64(keys.first-1))
		search("find_keys", "keynum", 3)
		c.intField("keynumidx", 0)
		c.intField("firstkey", 1)
		c.intField("keystep", int64(keys.step))
		return
	}
	c.intField("index", int64(keys.first))
	search("find_keys", "range", 3)
	if keys.last > 0 {
		keys.last -= keys.first
	}
	c.intField("lastkey", int64(keys.last))
	c.intField("keystep", int64(keys.step))
	c.intField("limit", 0)
}

func (c *conn) commandList(r *request) error {
	args := r.args[2:]
	switch {
	case len(args) == 0:
		c.commandNames(func(*command) bool { return true })
	case len(args) != 3 || !is(args[0], "filterby"):
		return errSyntax
	case is(args[1], "module"):
		c.array(0)
	case is(args[1], "aclcat"):
		category, _ := auth.ParseCategory(quotable(args[2], quotedLength))
		c.commandNames(func(cmd *command) bool { return cmd.categories&category != 0 })
	case is(args[1], "pattern"):
		pattern := []byte(strings.ToLower(string(args[2])))
		c.commandNames(func(cmd *command) bool { return glob.Match(pattern, []byte(cmd.name)) })
	default:
		return errSyntax
	}
	return nil
}

func (c *conn) commandNames(wanted func(*command) bool) {
	var names []string
	for _, cmd := range c.server.commands.all {
		if wanted(cmd) {
			names = append(names, cmd.name)
		}
	}
	c.bulks(names)
}

func (c *conn) commandGetKeys(r *request) error {
	args := r.args[2:]
	cmd := c.server.commands.match(args)
	fits := cmd != nil
	if !fits {
		cmd, _ = c.server.commands.mismatch(args)
	}
	switch {
	case cmd == nil:
		return replyError("ERR Invalid command specified")
	case cmd.keys == nil && cmd.findKeys == nil || cmd.flags&pubSub != 0:
		return replyError("ERR The command has no key arguments")
	case !fits:
		return replyError("ERR Invalid number of arguments specified for command")
	}
	var keys []auth.Key
	for position, access := range cmd.keyPositions(args) {
		keys = append(keys, auth.Key{Name: args[position], Access: access})
	}
	miscounted := slices.ContainsFunc(cmd.keys, func(keys keyRange) bool { return keys.counted && keys.lastIn(args) < keys.first })
	if (len(keys) == 0 || miscounted) && cmd.categories&auth.Scripting == 0 {
		return replyError("ERR Invalid arguments specified for command")
	}
	withFlags := is(r.args[1], "getkeysandflags")
	c.array(len(keys))
	for _, key := range keys {
		if withFlags {
			c.array(2)
		}
		if c.bulk(key.Name); withFlags {
			c.statusSet(accessFlags(key.Access))
		}
	}
	return nil
}

func (c *conn) commandDocs(r *request) error {
	commands := slices.DeleteFunc(c.server.commands.named(r.args[2:]), func(cmd *command) bool { return cmd == nil })
	c.mapOf(len(commands))
	for _, cmd := range commands {
		if c.documentCommand(cmd); c.w.Overflowed() {
			break
		}
	}
	return nil
}

// documentCommand appends one pair of a map.
func (c *conn) documentCommand(cmd *command) {
	arguments := parseSyntax(cmd.syntax)
	c.bulkString(cmd.name)
	c.mapOf(2 + min(len(arguments), 1) + min(len(cmd.subcommands), 1))
	c.textField("summary", cmd.summary)
	c.textField("group", cmd.group)
	c.documentArguments(arguments)
	if len(cmd.subcommands) > 0 {
		c.bulkString("subcommands")
		c.mapOf(len(cmd.subcommands))
		for i := range cmd.subcommands {
			c.documentCommand(&cmd.subcommands[i])
		}
	}
}

// documentArguments appends one pair of a map, or nothing if there are none.
func (c *conn) documentArguments(arguments []argument) {
	if len(arguments) == 0 {
		return
	}
	c.bulkString("arguments")
	c.array(len(arguments))
	for _, a := range arguments {
		var flags []string
		if a.optional {
			flags = append(flags, "optional")
		}
		if a.multiple {
			flags = append(flags, "multiple")
		}
		c.mapOf(2 + min(len(a.token), 1) + min(len(flags), 1) + min(len(a.parts), 1))
		c.textField("name", a.name)
		c.textField("type", a.kind)
		if a.token != "" {
			c.textField("token", a.token)
		}
		if flags != nil {
			c.bulkString("flags")
			c.statusSet(flags)
		}
		c.documentArguments(a.parts)
	}
}
