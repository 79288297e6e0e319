package resp

import (
	"slices"
	"strings"

	"github.com/tandemcache/tandem/internal/auth"
)

// family is a file's worth of commands.
type family struct {
	group    string        // as COMMAND DOCS names it
	category auth.Category // which all of them are in
	commands []command
}

func families() []family {
	return []family{
		{"string", auth.String, stringCommands()},
		{"string", auth.String, setStringCommands()},
		{"string", auth.String, counterCommands()},
		{"string", auth.String, lcsCommands()},
		{"bitmap", auth.Bitmap, bitmapCommands()},
		{"hash", auth.Hash, hashCommands()},
		{"hash", auth.Hash, fieldExpiryCommands()},
		{"list", auth.List, slices.Concat(listCommands(), popCommands(listHead), listMoveCommands())},
		{"set", auth.Set, setCommands()},
		{"sorted-set", auth.SortedSet, slices.Concat(sortedSetCommands(), sortedRangeCommands(), sortedAlgebraCommands(), popCommands(lowestScore))},
		{"generic", 0, sortCommands()},
		{"generic", auth.Keyspace, keyCommands()},
		{"generic", auth.Keyspace, scanCommands()},
		{"generic", auth.Keyspace, expiryCommands()},
		{"generic", auth.Keyspace, dumpCommands()},
		{"server", 0, saveCommands()},
		{"id", 0, idCommands()},
		{"migration", auth.Keyspace, migrationCommands()},
		{"migration", auth.Keyspace, importCommands()},
		{"transactions", auth.Transaction, transactionCommands()},
		{"scripting", auth.Scripting, scriptCommands()},
		{"pubsub", 0, pubSubCommands()},
		{"cluster", 0, clusterCommands()},

		{"connection", auth.Connection, slices.Concat(connectionCommands(), loginCommands(), clientCommands())},
		{"generic", auth.Keyspace, objectCommands()},
		{"scripting", auth.Scripting, functionCommands()},
		{"server", auth.Connection, introspectionCommands()},
		{"server", 0, slices.Concat(operationCommands(), configCommands(), aclCommands(), memoryCommands(), slowLogCommands())},
		{"server", 0, slices.Concat(monitorCommands(), debugCommands(), moduleCommands())},
	}
}

type table struct {
	all    []*command // subcommands too, sorted by name
	byName map[string]*command
	// short finds the names of up to eight letters, packed into a word, without
	// the cost of a map. It is open-addressed.
	short [1 << shortBits]struct {
		name    uint64
		command *command
	}
}

const (
	shortBits     = 10
	maxNameLength = 64
)

func newTable(families []family) *table {
	t := &table{byName: make(map[string]*command)}
	for _, f := range families {
		for i := range f.commands {
			t.add(&f.commands[i], f)
		}
	}
	slices.SortFunc(t.all, func(a, b *command) int { return strings.Compare(a.name, b.name) })
	for i, cmd := range t.all {
		cmd.index = i
	}
	return t
}

func (t *table) add(cmd *command, f family) {
	if t.byName[cmd.name] != nil {
		panic("resp: command is declared twice: " + cmd.name)
	}
	t.byName[cmd.name] = cmd
	t.all = append(t.all, cmd)
	cmd.group = f.group
	cmd.categories |= f.category | cmd.flags.categories()
	if f.category == auth.Scripting {
		cmd.categories &^= auth.Read // the commands that a script calls are checked instead
	}
	if len(cmd.keys) == 1 && cmd.findKeys == nil {
		if k := cmd.keys[0]; k.first == k.last && !k.counted && !cmd.takes(k.first) {
			cmd.soleKey = k.first
		}
	}
	if len(cmd.name) <= 8 && strings.Trim(cmd.name, "abcdefghijklmnopqrstuvwxyz") == "" {
		name := packName([]byte(cmd.name))
		slot := shortSlot(name)
		for t.short[slot].command != nil {
			slot = (slot + 1) % len(t.short)
		}
		t.short[slot].name, t.short[slot].command = name, cmd
	}
	for i := range cmd.subcommands {
		cmd.subcommands[i].name = cmd.name + "|" + cmd.subcommands[i].name
		t.add(&cmd.subcommands[i], f)
	}
}

// categories returns the ACL categories that Redis derives from flags.
func (f commandFlags) categories() auth.Category {
	categories := auth.Slow
	if f&fast != 0 {
		categories = auth.Fast
	}
	for _, rule := range []struct {
		flag    commandFlags
		implied auth.Category
	}{{reads, auth.Read}, {writes, auth.Write}, {admin, auth.Admin | auth.Dangerous}, {pubSub, auth.PubSub}, {blocks, auth.Blocking}} {
		if f&rule.flag != 0 {
			categories |= rule.implied
		}
	}
	return categories
}

// packName folds the case of letters. Nothing else folds to a letter.
func packName(name []byte) (packed uint64) {
	for _, b := range name {
		packed = packed<<8 | uint64(b|0x20)
	}
	return packed
}

func shortSlot(name uint64) int { return int(name * 0x9e3779b97f4a7c15 >> (64 - shortBits)) }

// find returns the top-level command with a name in any case, or nil.
func (t *table) find(name []byte) *command {
	if len(name) <= 8 {
		packed := packName(name)
		for slot := shortSlot(packed); t.short[slot].command != nil; slot = (slot + 1) % len(t.short) {
			if t.short[slot].name == packed {
				return t.short[slot].command
			}
		}
	}
	if slices.Contains(name, '|') {
		return nil
	}
	return t.findUnder("", name)
}

// findUnder looks up a subcommand of parent, or a command if that is empty.
func (t *table) findUnder(parent string, name []byte) *command {
	if len(name) > maxNameLength {
		return nil
	}
	full := make([]byte, 0, 2*maxNameLength)
	if parent != "" {
		full = append(append(full, parent...), '|')
	}
	for _, b := range name {
		full = append(full, lower(b))
	}
	return t.byName[string(full)]
}

// match returns the command or subcommand that args are a valid call of, or nil.
func (t *table) match(args [][]byte) *command {
	if len(args) == 0 {
		return nil
	}
	cmd := t.find(args[0])
	if cmd != nil && cmd.subcommands != nil && len(args) > 1 {
		cmd = t.findUnder(cmd.name, args[1])
	}
	if cmd == nil || !cmd.takes(len(args)) {
		return nil
	}
	return cmd
}

// mismatch explains why match found nothing. It returns the command too, if
// only the number of arguments was wrong.
func (t *table) mismatch(args [][]byte) (*command, error) {
	const shown = 128
	cmd := t.find(args[0])
	if cmd == nil {
		message, listed := "ERR unknown command '"+quotable(args[0], shown)+"'", ""
		for _, arg := range args[1:] {
			if len(listed) >= shown {
				break
			}
			listed += "'" + quotable(arg, shown-len(listed)) + "' "
		}
		if len(args) > 1 {
			message += ", with args beginning with: " + listed
		}
		return nil, replyError(message)
	}
	if cmd.subcommands != nil && len(args) > 1 {
		parent := cmd.name
		if cmd = t.findUnder(parent, args[1]); cmd == nil {
			return nil, replyError("ERR unknown subcommand '" + quotable(args[1], shown) + "'. Try " + strings.ToUpper(parent) + " HELP.")
		}
	}
	return cmd, arityError(cmd)
}
