package resp

import "strings"

// quotedLength is how much of an argument an error repeats.
const quotedLength = 128

// helpCommand is the HELP of a command with subcommands.
func helpCommand() command {
	return command{name: "help", arity: 2, run: (*conn).help, summary: "Lists the subcommands."}
}

func (c *conn) help(r *request) error {
	parent := c.server.commands.find(r.args[0])
	c.array(1 + 2*len(parent.subcommands))
	c.status(strings.ToUpper(parent.name) + " <subcommand> [<arg> [value] [opt] ...]. Subcommands are:")
	for _, sub := range parent.subcommands {
		c.status(strings.TrimSpace(strings.ToUpper(sub.name[len(parent.name)+1:]) + " " + sub.syntax))
		c.status("    " + sub.summary)
	}
	return nil
}

// subcommandError is Redis's answer to arguments that pass the arity check but
// fit no form of a subcommand.
func subcommandError(r *request) error {
	return replyError("ERR unknown subcommand or wrong number of arguments for '" + quotable(r.args[1], quotedLength) +
		"'. Try " + strings.ToUpper(string(r.args[0])) + " HELP.")
}

// textField and intField append one pair of a map.

func (p *reply) textField(name, value string) {
	p.bulkString(name)
	p.bulkString(value)
}

func (p *reply) intField(name string, n int64) {
	p.bulkString(name)
	p.integer(n)
}

// bulks appends an array of strings.
func (p *reply) bulks(list []string) {
	p.array(len(list))
	for _, s := range list {
		p.bulkString(s)
	}
}

// statusSet appends a set of flags.
func (p *reply) statusSet(list []string) {
	p.setOf(len(list))
	for _, s := range list {
		p.status(s)
	}
}

// stringArgs copies arguments out of the input.
func stringArgs(args [][]byte) []string {
	list := make([]string, len(args))
	for i, arg := range args {
		list[i] = string(arg)
	}
	return list
}
