package resp

import "github.com/tandemcache/tandem/internal/version"

func loginCommands() []command {
	return []command{
		{
			name: "auth", arity: -2, flags: fast | noAuth | noScript, run: (*conn).authenticate,
			syntax: "[username] password", summary: "Logs in.",
		},
		{
			name: "hello", arity: -1, flags: fast | noAuth | noScript, run: (*conn).hello,
			syntax:  "[protover [AUTH username password] [SETNAME name]]",
			summary: "Chooses RESP2 or RESP3, may log in, and describes the server.",
		},
		{
			name: "reset", arity: 1, flags: fast | noAuth | noScript | immediate | whileSubscribed, run: (*conn).reset,
			summary: "Returns the connection to the state in which it was opened.",
		},
	}
}

const (
	errWrongPassword = replyError("WRONGPASS invalid username-password pair or user is disabled.")
	errNoPassword    = replyError("ERR AUTH <password> called without any password configured for the default user. " +
		"Are you sure your configuration is correct?")
	errHelloNoAuth = replyError("NOAUTH HELLO must be called with the client already authenticated, otherwise the " +
		"HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP " +
		"protocol version at the same time")
)

// logIn leaves the connection as it was if the credentials are wrong.
func (c *conn) logIn(name, password []byte) error {
	user := c.server.auth.Login(c.peer(), name, password)
	if user == nil {
		c.server.auth.Log.AddFailedLogin(name, c.describeSelf())
		return errWrongPassword
	}
	c.setUser(user)
	return nil
}

func (c *conn) authenticate(r *request) error {
	var name []byte
	switch {
	case len(r.args) > 3:
		return errSyntax
	case len(r.args) == 3:
		name = r.args[1]
	case !c.server.auth.HasPassword():
		return errNoPassword
	}
	if err := c.logIn(name, r.args[len(r.args)-1]); err != nil {
		return err
	}
	c.ok()
	return nil
}

func (c *conn) hello(r *request) error {
	resp3 := c.resp3
	if len(r.args) > 1 {
		protocol, ok := parseInt(r.args[1])
		if !ok {
			return replyError("ERR Protocol version is not an integer or out of range")
		}
		if protocol != 2 && protocol != 3 {
			return replyError("NOPROTO unsupported protocol version")
		}
		resp3 = protocol == 3
	}
	credentials, name, err := helloOptions(r.args[min(2, len(r.args)):])
	if err == nil && credentials != nil {
		err = c.logIn(credentials[0], credentials[1])
	}
	if err != nil {
		return err
	}
	if c.user == nil {
		return errHelloNoAuth
	}
	if name != nil {
		c.relabel(func(l *labels) { l.name = *name })
	}
	c.setProtocol(resp3)
	c.describeServer()
	return nil
}

func helloOptions(args [][]byte) (credentials [][]byte, name *string, err error) {
	for len(args) > 0 {
		switch {
		case is(args[0], "auth") && len(args) >= 3:
			credentials, args = args[1:3], args[3:]
		case is(args[0], "setname") && len(args) >= 2:
			label, err := labelArg("Client names", args[1])
			if err != nil {
				return nil, nil, err
			}
			name, args = &label, args[2:]
		default:
			return nil, nil, replyError("ERR Syntax error in HELLO option '" + quotable(args[0], quotedLength) + "'")
		}
	}
	return credentials, name, nil
}

// describeServer says "redis", since clients choose their behaviour by the name.
func (c *conn) describeServer() {
	c.mapOf(7)
	c.textField("server", "redis")
	c.textField("version", version.Redis)
	c.intField("proto", protocolVersion(c.resp3))
	c.intField("id", int64(c.wire.ID))
	c.textField("mode", c.server.mode())
	c.textField("role", roleOf(c.server.self(), "replica"))
	c.bulkString("modules")
	c.array(0)
}

func protocolVersion(resp3 bool) int64 {
	if resp3 {
		return 3
	}
	return 2
}

func (c *conn) reset(*request) error {
	c.leaveModes()
	c.unmute()
	c.noTouch = false
	c.wire.SetSpared(false)
	c.useDatabase(0)
	c.readsCopies = false
	c.setProtocol(false)
	c.relabel(func(l *labels) { l.name = "" })
	c.setUser(c.server.auth.Admit(c.peer()))
	c.status("RESET")
	return nil
}
