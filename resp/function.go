package resp

// functionCommands answer for a server that has no function libraries, and
// cannot load one.
func functionCommands() []command {
	fails := func(text replyError) func(*conn, *request) error { return func(*conn, *request) error { return text } }
	return []command{{
		name: "function", arity: -2, summary: "Answers for function libraries, of which there are none. Use EVAL.",
		subcommands: []command{
			{
				name: "flush", arity: -2, flags: writes | noScript, run: (*conn).functionFlush,
				syntax: "[ASYNC|SYNC]", summary: "Succeeds, as no library is left.",
			},
			{
				name: "list", arity: -2, flags: noScript, run: (*conn).functionList,
				syntax: "[LIBRARYNAME pattern] [WITHCODE]", summary: "Returns an empty list.",
			},
			{
				name: "delete", arity: 3, flags: writes | noScript, run: fails("ERR Library not found"),
				syntax: "name", summary: "Fails, as there is no such library.",
			},
			{
				name: "load", arity: -3, flags: writes | noScript, run: fails("ERR functions are not supported: use EVAL"),
				syntax: "[REPLACE] code", summary: "Fails, and says to use EVAL.",
			},
			helpCommand(),
		},
	}}
}

func moduleCommands() []command {
	return []command{{
		name: "module", arity: -2, summary: "Answers for modules, of which there are none.",
		subcommands: []command{
			{name: "list", arity: 2, flags: admin | noScript, run: (*conn).moduleList, summary: "Returns an empty list."},
			helpCommand(),
		},
	}}
}

func (c *conn) moduleList(*request) error {
	c.array(0)
	return nil
}

func (c *conn) functionFlush(r *request) error {
	if len(r.args) > 3 {
		return subcommandError(r)
	}
	if len(r.args) == 3 && !is(r.args[2], "sync") && !is(r.args[2], "async") {
		return replyError("ERR FUNCTION FLUSH only supports SYNC|ASYNC option")
	}
	c.ok()
	return nil
}

func (c *conn) functionList(r *request) error {
	for i := 2; i < len(r.args); i++ {
		switch {
		case is(r.args[i], "withcode"):
		case !is(r.args[i], "libraryname"):
			return replyError("ERR Unknown argument " + quotable(r.args[i], quotedLength))
		case i+1 == len(r.args):
			return replyError("ERR library name argument was not given")
		default:
			i++
		}
	}
	c.array(0)
	return nil
}
