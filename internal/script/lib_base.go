package script

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

func (m *machine) baseLibrary(l *lua.LState) library {
	nextPair := func(l *lua.LState) int {
		key, value := next(tableArg(l, 1), l.Get(2))
		if key == lua.LNil {
			return results(l, key)
		}
		return results(l, key, value)
	}
	pairsStep := l.NewFunction(nextPair)
	ipairsStep := l.NewFunction(func(l *lua.LState) int {
		i := intArg(l, 2) + 1
		if v := item(tableArg(l, 1), i); v != lua.LNil {
			return results(l, lua.LNumber(i), v)
		}
		return 0
	})
	return library{
		"assert": assert, "error": raise, "select": selectArgs, "tonumber": toNumber, "unpack": unpack,
		"pcall": m.pcall, "xpcall": m.xpcall, "load": m.load, "next": nextPair,
		"getmetatable": m.getMetatable, "setmetatable": m.setMetatable, "collectgarbage": m.collectGarbage,
		"gcinfo":     func(l *lua.LState) int { return results(l, lua.LNumber(int(m.kilobytes(l)))) },
		"loadstring": func(l *lua.LState) int { return m.loadChunk(l, stringArg(l, 1)) },
		"pairs":      func(l *lua.LState) int { return results(l, pairsStep, tableArg(l, 1), lua.LNil) },
		"ipairs":     func(l *lua.LState) int { return results(l, ipairsStep, tableArg(l, 1), lua.LNumber(0)) },
		"rawequal":   func(l *lua.LState) int { return results(l, lua.LBool(anyArg(l, 1) == anyArg(l, 2))) },
		"rawget":     func(l *lua.LState) int { return results(l, rawGet(tableArg(l, 1), anyArg(l, 2))) },
		"rawset": func(l *lua.LState) int {
			m.rawSet(l, m.writableArg(l), anyArg(l, 2), anyArg(l, 3))
			return results(l, l.Get(1))
		},
		"type": func(l *lua.LState) int { return results(l, lua.LString(anyArg(l, 1).Type().String())) },
		"tostring": func(l *lua.LState) int {
			if t, ok := anyArg(l, 1).(*lua.LTable); ok {
				if handler := l.GetMetaField(t, "__tostring"); handler != lua.LNil {
					return results(l, apply(l, handler, t))
				}
			}
			return results(l, lua.LString(toString(l.Get(1))))
		},
	}
}

func assert(l *lua.LState) int {
	switch {
	case lua.LVAsBool(anyArg(l, 1)):
	case l.Get(2) == lua.LNil:
		l.RaiseError("assertion failed!")
	default:
		l.RaiseError("%s", stringArg(l, 2))
	}
	return l.GetTop()
}

// raise is Lua's error.
func raise(l *lua.LState) int {
	l.Error(positioned(l, l.Get(1), optIntArg(l, 2, 1)), 0)
	return 0
}

// positioned starts a message with the place of the caller at level.
func positioned(l *lua.LState, value lua.LValue, level int) lua.LValue {
	if message, ok := asString(value); ok && level > 0 {
		if _, fn := frameAt(l, level); fn != nil && !fn.IsG {
			return lua.LString(l.Where(level) + " " + message)
		}
		return lua.LString(message)
	}
	return value
}

func selectArgs(l *lua.LState) int {
	top := l.GetTop()
	if s, ok := l.Get(1).(lua.LString); ok && strings.HasPrefix(string(s), "#") {
		return results(l, lua.LNumber(top-1))
	}
	i := intArg(l, 1)
	if i < 0 {
		i += top
	}
	if i < 1 {
		argError(l, 1, "index out of range")
	}
	return max(0, top-i)
}

func (m *machine) getMetatable(l *lua.LState) int {
	v := anyArg(l, 1)
	if meta := l.GetMetatable(v); meta != m.frozenMark && (v.Type() == lua.LTTable || v.Type() == lua.LTString) {
		return results(l, meta)
	}
	return results(l, lua.LNil)
}

func (m *machine) setMetatable(l *lua.LState) int {
	t, meta := m.writableArg(l), l.Get(2)
	if l.GetTop() < 2 || meta != lua.LNil && meta.Type() != lua.LTTable {
		argError(l, 2, "nil or table expected")
	}
	if l.GetMetaField(t, "__metatable") != lua.LNil {
		l.RaiseError("cannot change a protected metatable")
	}
	t.Metatable = meta
	return results(l, t)
}

func (m *machine) kilobytes(l *lua.LState) float64 {
	bytes := m.inUse()
	m.step(l, lightInterval)
	return float64(bytes) / 1024
}

// collectGarbage only counts: Go's collector is not the script's to steer.
func (m *machine) collectGarbage(l *lua.LState) int {
	if l.Get(1) == lua.LNil {
		return results(l, lua.LNumber(0))
	}
	switch option := stringArg(l, 1); option {
	case "count":
		return results(l, lua.LNumber(m.kilobytes(l)))
	case "step":
		return results(l, lua.LTrue)
	case "collect", "stop", "restart", "setpause", "setstepmul":
	default:
		argError(l, 1, "invalid option '"+option+"'")
	}
	return results(l, lua.LNumber(0))
}

func (m *machine) load(l *lua.LState) int {
	defer m.release(m.held)
	reader := functionArg(l, 1)
	var source []byte
	for len(source) <= MaxSource {
		value := apply(l, reader)
		piece, ok := asString(value)
		if !ok && value != lua.LNil {
			return results(l, lua.LNil, lua.LString("reader function must return a string"))
		}
		if piece == "" {
			break
		}
		source = m.write(l, source, piece)
	}
	return m.loadChunk(l, string(source))
}

func (m *machine) loadChunk(l *lua.LState, source string) int {
	name := source
	if l.Get(2) != lua.LNil {
		name = stringArg(l, 2)
	}
	if name, _, _ = strings.Cut(name[:min(len(name), 60)], "\n"); strings.IndexAny(name, "@=") == 0 {
		name = name[1:]
	} else {
		name = `[string "` + name + `"]`
	}
	proto, size, err := compileChunk(source, name)
	m.step(l, lightInterval)
	if err != nil {
		return results(l, lua.LNil, lua.LString(err.Error()))
	}
	m.allocate(l, int(size))
	m.kept += int(size) // a census does not look into code
	return results(l, l.NewFunctionFromProto(proto))
}
