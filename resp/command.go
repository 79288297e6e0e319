package resp

import (
	"iter"

	"github.com/tandemcache/tandem/internal/auth"
)

// command is an entry of the command table. Dispatch, permissions, routing,
// COMMAND and the reference in the manual all read it.
type command struct {
	name string // in lower case; a subcommand's becomes like "config|get"
	// arity counts the name too. A negative arity is a minimum.
	arity int
	flags commandFlags
	// categories lists the ACL categories that do not follow from flags.
	categories auth.Category
	keys       []keyRange
	members    memberRange
	// findKeys, if set, returns a keyAt for each key that depends on an option.
	findKeys func(args [][]byte) []keyRange
	// access, if set, returns what the options add to the access of every key.
	access func(args [][]byte) auth.Access
	// run appends one reply, or else appends nothing and returns an error. The
	// shards of the request's keys are locked.
	run func(*conn, *request) error
	// subcommands are chosen by the first argument. run then serves a request
	// that has none.
	subcommands []command

	syntax  string // the arguments, as the manual shows them
	summary string

	// The table fills these in.
	group   string
	index   int // among all commands and subcommands
	soleKey int // the position of the key, if there is always exactly one
}

type commandFlags uint32

const (
	reads           commandFlags = 1 << iota // reads data and changes none
	writes                                   // may change data
	grows                                    // may add data, so needs room
	fast                                     // takes constant or logarithmic time
	quick                                    // is as cheap as a fast command, though Redis does not class it so
	admin                                    // operates the server
	pubSub                                   // belongs to publish and subscribe
	blocks                                   // may wait for data
	noScript                                 // not allowed in scripts
	noMulti                                  // not allowed in transactions
	noAuth                                   // allowed before login
	locksAll                                 // runs with every shard locked
	needsAll                                 // locks for itself, but when nested needs every shard held
	ownLocks                                 // takes the locks for its keys itself
	immediate                                // runs at once in a transaction
	publishes                                // sends messages, which a read-only script may not
	whileBusy                                // allowed while a script has the server busy
	whileSubscribed                          // allowed to a RESP2 subscriber
)

// keyRange says where some of a command's keys are among its arguments.
type keyRange struct {
	first int
	last  int // if negative, from the end: -1 is the last argument
	step  int
	// counted means that the argument before first says how many keys there
	// are, in place of last.
	counted bool
	access  auth.Access
}

const (
	readKey      = auth.ReadKey
	writeKey     = auth.WriteKey
	readWriteKey = auth.ReadKey | auth.WriteKey
	inspectKey   = auth.Access(0) // the value is neither returned nor changed
)

func keyAt(position int, access auth.Access) keyRange {
	return keyRange{first: position, last: position, step: 1, access: access}
}

func oneKey(access auth.Access) []keyRange { return []keyRange{keyAt(1, access)} }

func allKeys(access auth.Access) []keyRange {
	return []keyRange{{first: 1, last: -1, step: 1, access: access}}
}

// keyPositions yields where the keys are in args, which fit the arity. A count
// that is out of range yields no keys, and is for the handler to report.
func (cmd *command) keyPositions(args [][]byte) iter.Seq2[int, auth.Access] {
	return func(yield func(int, auth.Access) bool) {
		var added auth.Access
		if cmd.access != nil {
			added = cmd.access(args)
		}
		for _, keys := range cmd.keys {
			for position, last := keys.first, keys.lastIn(args); position <= last; position += keys.step {
				if !yield(position, keys.access|added) {
					return
				}
			}
		}
		if cmd.findKeys != nil {
			for _, found := range cmd.findKeys(args) {
				if !yield(found.first, found.access) {
					return
				}
			}
		}
	}
}

func (keys keyRange) lastIn(args [][]byte) int {
	switch {
	case keys.counted:
		count, ok := parseInt(args[keys.first-1])
		if !ok || count < 0 || count > int64((len(args)-keys.first)/keys.step) {
			return 0
		}
		return keys.first + (int(count)-1)*keys.step
	case keys.last < 0:
		return len(args) + keys.last
	}
	return min(keys.last, len(args)-1)
}

func (cmd *command) takes(arguments int) bool {
	return arguments == cmd.arity || cmd.arity < 0 && arguments >= -cmd.arity
}

func (cmd *command) identity() auth.Command {
	return auth.Command{Name: cmd.name, Categories: cmd.categories}
}
