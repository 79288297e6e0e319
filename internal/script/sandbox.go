package script

import (
	"maps"
	"math"
	"time"

	lua "github.com/yuin/gopher-lua"
)

// A library is a set of Go functions, by their names in Lua.
type library map[string]lua.LGFunction

func (lib library) table(l *lua.LState) *lua.LTable {
	return l.SetFuncs(l.CreateTable(0, len(lib)), lib)
}

// openSandbox builds the globals. Compiled code reads them from l.Env, which
// also has the hidden operations and which no script can get hold of. _G is a
// frozen copy without those.
func (m *machine) openSandbox(l *lua.LState, version string) {
	m.frozenMark = l.CreateTable(0, 0)
	m.keys, m.argv = l.CreateTable(0, 0), l.CreateTable(0, 0)
	m.okReply = l.CreateTable(0, 1)
	m.okReply.RawSetString("ok", lua.LString("OK"))
	m.freeze(m.okReply)

	mathTable := m.mathLibrary().table(l)
	mathTable.RawSetString("pi", lua.LNumber(math.Pi))
	mathTable.RawSetString("huge", lua.LNumber(math.Inf(1)))
	stringTable := m.stringLibrary().table(l)
	redisTable := m.redisTable(l, version)
	born := time.Now()
	clock := func(l *lua.LState) int { return results(l, lua.LNumber(time.Since(born).Seconds())) }

	globals := m.baseLibrary(l).table(l)
	for name, t := range map[string]*lua.LTable{
		"_G": globals, "redis": redisTable, "server": redisTable, "math": mathTable, "string": stringTable,
		"table": m.tableLibrary().table(l), "coroutine": m.coroutineLibrary(l).table(l),
		"os": library{"clock": clock}.table(l), "bit": bitLibrary().table(l), "struct": m.structLibrary().table(l),
		"cjson": m.jsonTable(l), "cmsgpack": m.msgpackLibrary().table(l),
	} {
		globals.RawSetString(name, m.freeze(t))
	}
	globals.RawSetString("_VERSION", lua.LString(lua.LuaVersion))
	globals.RawSetString("KEYS", m.keys)
	globals.RawSetString("ARGV", m.argv)
	globals.Metatable = m.freeze(library{"__index": func(l *lua.LState) int {
		l.RaiseError("Script attempted to access nonexistent global variable '%s'", toString(l.Get(2)))
		return 0
	}}.table(l))

	l.Env = m.operations().table(l)
	maps.Copy(parts(l.Env).strdict, parts(globals).strdict)
	l.Env.Metatable = globals.Metatable

	scalar := scalarEvents().table(l)
	for _, v := range []lua.LValue{lua.LNil, lua.LTrue, lua.LNumber(0), globals.RawGetString("type"), l} {
		l.SetMetatable(v, scalar)
	}
	textual := scalarEvents().table(l)
	textual.RawSetString("__index", stringTable)
	l.SetMetatable(lua.LString(""), m.freeze(textual))
}
