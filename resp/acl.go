package resp

import (
	"crypto/rand"
	"encoding/hex"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/pubsub"
	"github.com/tandemcache/tandem/internal/wire"
)

func aclCommands() []command {
	const manage = admin | noScript
	return []command{{
		name: "acl", arity: -2, summary: "Manages users and their permissions.",
		subcommands: []command{
			{
				name: "setuser", arity: -3, flags: manage, run: (*conn).aclSetUser,
				syntax: "username [rule [rule ...]]", summary: "Creates or changes a user.",
			},
			{
				name: "getuser", arity: 3, flags: manage, run: (*conn).aclGetUser,
				syntax: "username", summary: "Returns a user's rules.",
			},
			{
				name: "deluser", arity: -3, flags: manage, run: (*conn).aclDelUser,
				syntax: "username [username ...]", summary: "Deletes users and closes their connections.",
			},
			{name: "list", arity: 2, flags: manage, run: (*conn).aclList, summary: "Returns every user as a line of an ACL file."},
			{name: "users", arity: 2, flags: manage, run: (*conn).aclUsers, summary: "Returns the names of the users."},
			{name: "whoami", arity: 2, flags: noScript, run: (*conn).aclWhoAmI, summary: "Returns the name of the connection's user."},
			{
				name: "cat", arity: -2, flags: noScript, run: (*conn).aclCat,
				syntax: "[category]", summary: "Lists the categories, or the commands in one.",
			},
			{
				name: "dryrun", arity: -4, flags: manage, run: (*conn).aclDryRun,
				syntax: "username command [arg [arg ...]]", summary: "Says whether a user may run a command.",
			},
			{
				name: "genpass", arity: -2, flags: noScript, run: (*conn).aclGenPass,
				syntax: "[bits]", summary: "Returns a random password.",
			},
			{
				name: "log", arity: -2, flags: manage, run: (*conn).aclLog,
				syntax: "[count|RESET]", summary: "Returns or clears the latest denials and failed logins, from all ports.",
			},
			{name: "load", arity: 2, flags: manage, run: (*conn).aclLoad, summary: "Replaces the users by those of the ACL file."},
			{name: "save", arity: 2, flags: manage, run: (*conn).aclSave, summary: "Writes the users to the ACL file."},
			helpCommand(),
		},
	}}
}

const errNoACLFile = replyError("ERR This Redis instance is not configured to use an ACL file. Start it with --aclfile.")

func (c *conn) aclSetUser(r *request) error {
	if err := c.server.auth.SetUser(string(r.args[2]), stringArgs(r.args[3:])...); err != nil {
		return err
	}
	c.enforceUsers(c.ok)
	return nil
}

// enforceUsers closes the connections that a change of users has left with no
// right to stay, and then answers. A memcached connection closes at its next request.
func (c *conn) enforceUsers(answer func()) {
	workers, closing := map[*wire.Worker]bool{}, false // a closing connection cannot wait
	for _, v := range c.visitors() {
		switch {
		case v.user == nil || v.user.Unrestricted():
		case v.user.Removed() || v.conn == c && !c.maySubscribe():
			c.disconnect(v)
			closing = closing || v.conn == c
		case v.conn != c && v.conn.subscribed.Load():
			v.conn.wire.Post(func() {
				if !v.conn.maySubscribe() {
					v.conn.wire.Kill()
				}
			})
			workers[v.conn.wire.Worker] = true
		}
	}
	if len(workers) == 0 || c.nested || closing {
		answer()
		return
	}
	c.wire.Suspend()
	var checked atomic.Int64
	for w := range workers {
		w.Post(func() {
			if checked.Add(1) == int64(len(workers)) {
				c.wire.Resume(answer)
			}
		})
	}
}

// maySubscribe reports whether c's user is still allowed all its subscriptions.
func (c *conn) maySubscribe() bool {
	if c.subscriptions == nil {
		return true
	}
	for kind, names := range c.subscriptions {
		for name := range names {
			if !c.user.MayUseChannel([]byte(name), pubsub.Kind(kind) == pubsub.Pattern) {
				return false
			}
		}
	}
	return true
}

func (c *conn) aclDelUser(r *request) error {
	deleted, err := c.server.auth.DeleteUsers(stringArgs(r.args[2:])...)
	if err != nil {
		return err
	}
	c.enforceUsers(func() { c.count(deleted) })
	return nil
}

func (c *conn) aclLoad(*request) error { return c.useACLFile(c.server.auth.Load) }
func (c *conn) aclSave(*request) error { return c.useACLFile(c.server.auth.Save) }

func (c *conn) useACLFile(use func() error) error {
	if c.server.auth.File() == "" {
		return errNoACLFile
	}
	if err := use(); err != nil {
		return err
	}
	c.enforceUsers(c.ok)
	return nil
}

func (c *conn) aclGetUser(r *request) error {
	user := c.server.auth.User(string(r.args[2]))
	if user == nil {
		c.null()
		return nil
	}
	d := user.Describe()
	c.mapOf(6)
	c.bulkString("flags")
	c.setOf(len(d.Flags))
	for _, flag := range d.Flags {
		c.bulkString(flag)
	}
	c.bulkString("passwords")
	c.bulks(d.Passwords)
	c.permissionFields(d.Permissions)
	c.bulkString("selectors")
	c.array(len(d.Selectors))
	for _, selector := range d.Selectors {
		c.mapOf(3)
		c.permissionFields(selector)
	}
	return nil
}

func (c *conn) permissionFields(p auth.Permissions) {
	c.textField("commands", p.Commands)
	c.textField("keys", p.Keys)
	c.textField("channels", p.Channels)
}

func (c *conn) aclList(*request) error  { return c.listUsers((*auth.User).String) }
func (c *conn) aclUsers(*request) error { return c.listUsers((*auth.User).Name) }

func (c *conn) listUsers(show func(*auth.User) string) error {
	users := c.server.auth.Users()
	c.array(len(users))
	for _, user := range users {
		c.bulkString(show(user))
	}
	return nil
}

func (c *conn) aclWhoAmI(*request) error {
	c.bulkString(c.user.Name())
	return nil
}

func (c *conn) aclCat(r *request) error {
	switch len(r.args) {
	case 2:
		c.bulks(auth.All.Names())
	case 3:
		name := quotable(r.args[2], quotedLength)
		category, ok := auth.ParseCategory(name)
		if !ok {
			return replyError("ERR Unknown category '" + name + "'")
		}
		c.commandNames(func(cmd *command) bool { return cmd.categories&category != 0 })
	default:
		return subcommandError(r)
	}
	return nil
}

func (c *conn) aclDryRun(r *request) error {
	user := c.server.auth.User(string(r.args[2]))
	if user == nil {
		return replyError("ERR User '" + quotable(r.args[2], quotedLength) + "' not found")
	}
	trial := request{args: r.args[3:], command: c.server.commands.match(r.args[3:])}
	if trial.command == nil {
		if cmd, err := c.server.commands.mismatch(trial.args); cmd != nil {
			return err
		}
		return replyError("ERR Command '" + quotable(trial.args[0], quotedLength) + "' not found")
	}
	if denial := user.Check(accessRequest(&trial)); denial != nil && trial.command.flags&noAuth == 0 {
		c.bulkString(denial.Detail())
	} else {
		c.ok()
	}
	return nil
}

// optionalNumber reads the one argument that a subcommand may have.
func optionalNumber(r *request, otherwise int64) (int64, error) {
	switch len(r.args) {
	case 2:
		return otherwise, nil
	case 3:
		return intArg(r.args[2])
	}
	return 0, subcommandError(r)
}

func (c *conn) aclGenPass(r *request) error {
	bits, err := optionalNumber(r, 256)
	if err != nil {
		return err
	}
	if bits < 1 || bits > 4096 {
		return replyError("ERR ACL GENPASS argument must be the number of bits for the output password, a positive number up to 4096")
	}
	random := make([]byte, (bits+7)/8)
	_, _ = rand.Read(random) // it never fails
	c.bulkString(hex.EncodeToString(random)[:(bits+3)/4])
	return nil
}

func (c *conn) aclLog(r *request) error {
	if len(r.args) == 3 && is(r.args[2], "reset") {
		c.server.auth.Log.Clear()
		c.ok()
		return nil
	}
	count, err := optionalNumber(r, 10)
	if err != nil {
		return err
	}
	entries := c.server.auth.Log.Entries(int(count))
	c.array(len(entries))
	for _, e := range entries {
		c.mapOf(10)
		c.intField("count", e.Count)
		c.textField("reason", e.Reason.String())
		c.textField("context", e.Context)
		c.textField("object", e.Object)
		c.textField("username", e.User)
		c.decimalField("age-seconds", time.Since(e.Updated).Seconds())
		c.textField("client-info", e.Client)
		c.intField("entry-id", e.ID)
		c.intField("timestamp-created", e.Created.UnixMilli())
		c.intField("timestamp-last-updated", e.Updated.UnixMilli())
	}
	return nil
}

// decimalField appends a pair whose value is a double, to three places.
func (p *reply) decimalField(name string, f float64) {
	digits := strconv.FormatFloat(f, 'f', 3, 64)
	if !p.resp3 {
		p.textField(name, digits)
		return
	}
	p.bulkString(name)
	p.raw("," + digits + "\r\n")
}
