package script

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/tandemcache/tandem/internal/double"
)

// A callMode says how redis.call and its kin deliver a reply.
type callMode uint8

const (
	raiseErrors callMode = 1 << iota
	resultUnseen
)

const replicateAll = 3

func (m *machine) redisTable(l *lua.LState, version string) *lua.LTable {
	t := library{
		"call":          func(l *lua.LState) int { return m.command(l, raiseErrors) },
		"pcall":         func(l *lua.LState) int { return m.command(l, 0) },
		"error_reply":   func(l *lua.LState) int { return m.lineReply(l, m.errorTable) },
		"status_reply":  func(l *lua.LState) int { return m.lineReply(l, m.statusTable) },
		"acl_check_cmd": m.checkCommand, "log": m.writeLog, "setresp": m.setProtocol, "set_repl": m.setReplication,
		"sha1hex": func(l *lua.LState) int {
			if l.GetTop() != 1 {
				m.raiseReply(l, "ERR wrong number of arguments")
			}
			s, _ := asString(l.Get(1))
			m.allocate(l, len(s))
			digest := Sum([]byte(s))
			return results(l, lua.LString(digest[:]))
		},
		// A script's effects are what is replicated, always.
		"replicate_commands": func(l *lua.LState) int { return results(l, lua.LTrue) },
		// These two act only under Redis's debugger.
		"breakpoint": func(l *lua.LState) int { return results(l, lua.LFalse) },
		"debug":      func(*lua.LState) int { return 0 },
	}.table(l)
	number := 0
	for part := range strings.SplitSeq(version, ".") {
		n, _ := strconv.Atoi(part)
		number = number<<8 | n
	}
	for name, n := range map[string]int{
		"LOG_DEBUG": 0, "LOG_VERBOSE": 1, "LOG_NOTICE": 2, "LOG_WARNING": 3,
		"REPL_NONE": 0, "REPL_AOF": 1, "REPL_SLAVE": 2, "REPL_REPLICA": 2, "REPL_ALL": replicateAll,
		"REDIS_VERSION_NUM": number,
	} {
		t.RawSetString(name, lua.LNumber(n))
	}
	t.RawSetString("REDIS_VERSION", lua.LString(version))
	return t
}

// commandArgs lays the arguments out in a buffer that the next call reuses,
// or returns what is wrong with them.
func (m *machine) commandArgs(l *lua.LState) (args [][]byte, problem string) {
	if l.GetTop() == 0 {
		return nil, "ERR Please specify at least one argument for this redis lib call"
	}
	defer m.release(m.held)
	buffer, args := m.argBytes[:0], m.argList[:0]
	for i := range l.GetTop() {
		start := len(buffer)
		switch v := l.Get(i + 1).(type) {
		case lua.LString:
			buffer = m.write(l, buffer, string(v))
		case lua.LNumber:
			buffer = double.Append(buffer, float64(v)+0) // the sum has no negative zero
		default:
			return nil, "ERR Lua redis lib command arguments must be strings or integers"
		}
		args = append(args, buffer[start:len(buffer):len(buffer)])
	}
	m.argBytes, m.argList = buffer, args
	return args, ""
}

func (m *machine) command(l *lua.LState, mode callMode) int {
	args, problem := m.commandArgs(l)
	if problem != "" {
		return m.refuse(l, mode, problem)
	}
	reply, kept, err := m.host.Call(args, m.resp3)
	if err != nil {
		m.stop(l, err)
	}
	m.allocate(l, kept)
	m.kept += kept
	switch {
	case reply[0] == '-':
		return m.refuse(l, mode, string(reply[1:]))
	case mode&resultUnseen != 0 && string(reply) == "+OK\r\n":
		return results(l, m.okReply)
	}
	mark := m.held
	value, _ := m.parseReply(l, reply)
	m.release(mark)
	return results(l, value)
}

func (m *machine) refuse(l *lua.LState, mode callMode, message string) int {
	if mode&raiseErrors != 0 {
		m.raiseReply(l, message)
	}
	return results(l, m.errorTable(l, message))
}

func (m *machine) raiseReply(l *lua.LState, message string) { l.Error(m.errorTable(l, message), 0) }

// errorTable gives a message of one word the code ERR.
func (m *machine) errorTable(l *lua.LState, message string) *lua.LTable {
	m.allocate(l, len(message))
	code, rest, found := strings.Cut(strings.TrimPrefix(message, "-"), " ")
	if !found {
		code, rest = "ERR", code
	}
	return m.record(l, "err", lua.LString(code+" "+strings.Trim(rest, "\r\n")))
}

func (m *machine) statusTable(l *lua.LState, status string) *lua.LTable {
	return m.record(l, "ok", lua.LString(status))
}

func (m *machine) lineReply(l *lua.LState, wrap func(*lua.LState, string) *lua.LTable) int {
	s, ok := l.Get(1).(lua.LString)
	if !ok || l.GetTop() != 1 {
		return results(l, m.errorTable(l, "ERR wrong number or type of arguments"))
	}
	return results(l, wrap(l, string(s)))
}

func (m *machine) checkCommand(l *lua.LState) int {
	args, problem := m.commandArgs(l)
	if problem != "" {
		m.raiseReply(l, problem)
	}
	permitted, err := m.host.Permitted(args)
	if err != nil {
		m.raiseReply(l, "ERR "+err.Error())
	}
	return results(l, lua.LBool(permitted))
}

// maxLogLine is where a message of redis.log is cut.
const maxLogLine = 1024

func (m *machine) writeLog(l *lua.LState) int {
	if l.GetTop() < 2 {
		m.raiseReply(l, "ERR redis.log() requires two arguments or more.")
	}
	level, ok := asNumber(l.Get(1))
	if !ok {
		m.raiseReply(l, "ERR First argument must be a number (log level).")
	}
	levels := [...]slog.Level{slog.LevelDebug, slog.LevelDebug, slog.LevelInfo, slog.LevelWarn}
	if !(level > -1 && level < float64(len(levels))) {
		m.raiseReply(l, "ERR Invalid log level.")
	}
	var message []byte
	for i := 2; i <= l.GetTop() && len(message) < maxLogLine; i++ {
		if s, ok := asString(l.Get(i)); ok {
			message = fmt.Appendf(message, " %s", s[:min(len(s), maxLogLine-len(message))])
		}
	}
	m.log.Log(context.Background(), levels[int(level)], "script", "message", strings.TrimPrefix(string(message), " "))
	return 0
}

func (m *machine) setProtocol(l *lua.LState) int {
	if l.GetTop() != 1 {
		m.raiseReply(l, "ERR redis.setresp() requires one argument.")
	}
	version, _ := asNumber(l.Get(1))
	if version != 2 && version != 3 {
		m.raiseReply(l, "ERR RESP version must be 2 or 3.")
	}
	m.resp3 = version == 3
	return 0
}

// setReplication only checks its argument. Replicas get every write, because
// one that missed some would serve other data after a failover.
func (m *machine) setReplication(l *lua.LState) int {
	if l.GetTop() != 1 {
		m.raiseReply(l, "ERR redis.set_repl() requires one argument.")
	}
	if flags, _ := asNumber(l.Get(1)); truncate(flags)&^replicateAll != 0 {
		m.raiseReply(l, "ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
	}
	return 0
}
