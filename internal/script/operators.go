package script

import (
	"fmt"
	"math"

	lua "github.com/yuin/gopher-lua"
)

// operations are the functions that rewritten code calls.
func (m *machine) operations() library {
	return library{
		opGet: func(l *lua.LState) int { return results(l, index(l, l.Get(1), l.Get(2))) },
		opSet: func(l *lua.LState) int {
			m.assign(l, l.Get(1), l.Get(2), l.Get(3))
			return 0
		},
		opSetGlobal: func(l *lua.LState) int {
			l.RaiseError(readOnlyMessage)
			return 0
		},
		opForBound: func(l *lua.LState) int {
			n, ok := asNumber(l.Get(1))
			if !ok {
				l.RaiseError("'for' %s must be a number", l.Get(2).String())
			}
			return results(l, lua.LNumber(n))
		},
		opModulo: arithmetic("__mod", modulo),
		opConcat: m.concat,
		opTable:  m.construct,
		opCall:   func(l *lua.LState) int { return m.command(l, raiseErrors|resultUnseen) },
	}
}

// concat joins its arguments from the right, a run of strings at a time.
func (m *machine) concat(l *lua.LState) int {
	for top := l.GetTop(); top > 1; top = l.GetTop() {
		first, size := top+1, 0
		for ; first > 1 && lua.LVCanConvToString(l.Get(first-1)); first-- {
			if s, ok := l.Get(first - 1).(lua.LString); ok {
				size += len(s)
			} else {
				size += luaDigits
			}
		}
		var result lua.LValue
		if first < top {
			m.allocate(l, size)
			result = join(l, first, size)
		} else {
			first = top - 1
			result = concatObjects(l, l.Get(first), l.Get(top))
		}
		l.SetTop(first)
		l.Replace(first, result)
	}
	return 1
}

func join(l *lua.LState, first, size int) lua.LString {
	joined := make([]byte, 0, size)
	for i := first; i <= l.GetTop(); i++ {
		switch v := l.Get(i).(type) {
		case lua.LString:
			joined = append(joined, v...)
		case lua.LNumber:
			joined = appendNumber(joined, float64(v), luaDigits)
		}
	}
	return own(joined)
}

func concatObjects(l *lua.LState, left, right lua.LValue) lua.LValue {
	for _, operand := range [...]lua.LValue{left, right} {
		if handler := l.GetMetaField(operand, "__concat"); handler != lua.LNil {
			return apply(l, handler, left, right)
		}
	}
	if lua.LVCanConvToString(left) {
		left = right
	}
	l.RaiseError("attempt to concatenate a %s value", left.Type().String())
	return nil
}

// construct builds a table from what rewriter.constructor lays out.
func (m *machine) construct(l *lua.LState) int {
	t, next, noKey := l.CreateTable(0, 0), 1, m.chunk.Env.RawGetString(opTable)
	for _, list := range parts(tableArg(l, 1)).array {
		pairs := parts(list.(*lua.LTable)).array
		for i := 0; i < len(pairs); i += 2 {
			key := pairs[i]
			if key == noKey {
				key = lua.LNumber(next)
				next++
			}
			m.rawSet(l, t, key, pairs[i+1])
		}
	}
	for i := 2; i <= l.GetTop(); i, next = i+1, next+1 {
		m.setItem(l, t, next, l.Get(i))
	}
	return results(l, t)
}

// scalarEvents are the metamethods of every type but table. They word errors
// as Lua does, and keep gopher-lua from reading the string "010" as octal.
func scalarEvents() library {
	events := library{
		"__call": func(l *lua.LState) int {
			l.RaiseError("attempt to call %s", describeCallee(l))
			return 0
		},
		"__len": func(l *lua.LState) int {
			l.RaiseError("attempt to get length of a %s value", l.Get(1).Type().String())
			return 0
		},
		"__unm": func(l *lua.LState) int { return results(l, lua.LNumber(-operand(l, 1))) },
	}
	for event, compute := range map[string]func(a, b float64) float64{
		"__add": func(a, b float64) float64 { return a + b },
		"__sub": func(a, b float64) float64 { return a - b },
		"__mul": func(a, b float64) float64 { return a * b },
		"__div": func(a, b float64) float64 { return a / b },
		"__pow": math.Pow,
	} {
		events[event] = arithmetic(event, compute)
	}
	return events
}

// modulo rounds the product, which some processors would fuse with the difference.
func modulo(a, b float64) float64 { return a - float64(math.Floor(a/b)*b) }

// arithmetic computes on numbers and numeric strings, unless a table takes the event.
func arithmetic(event string, compute func(a, b float64) float64) lua.LGFunction {
	return func(l *lua.LState) int {
		for n := 1; n <= 2; n++ {
			if t, ok := l.Get(n).(*lua.LTable); ok {
				if handler := l.GetMetaField(t, event); handler != lua.LNil {
					return results(l, apply(l, handler, l.Get(1), l.Get(2)))
				}
			}
		}
		return results(l, lua.LNumber(compute(operand(l, 1), operand(l, 2))))
	}
}

func operand(l *lua.LState, n int) float64 {
	f, ok := asNumber(l.Get(n))
	if !ok {
		l.RaiseError("attempt to perform arithmetic on a %s value", l.Get(n).Type().String())
	}
	return f
}

// describeCallee names the value that a script tried to call, from the
// instruction that loaded it.
func describeCallee(l *lua.LState) string {
	value := fmt.Sprintf("a %s value", l.Get(1).Type())
	callee, _ := frameAt(l, 0)
	caller, fn := frameAt(l, 1)
	if fn == nil || fn.IsG || callee.Name == "?" {
		return value
	}
	// An instruction has its operation in the top 6 bits, then 8 of target register.
	const operationShift, targetMask = 26, 0xff << 18
	kinds := map[int]string{
		lua.OP_GETTABLEKS: "field", lua.OP_SELF: "method", lua.OP_GETUPVAL: "upvalue",
		lua.OP_MOVE: "local", lua.OP_MOVEN: "local",
	}
	code := fn.Proto.Code
	for _, call := range fn.Proto.DbgCalls {
		if call.Name != callee.Name || fn.Proto.DbgSourcePositions[call.Pc] != caller.CurrentLine {
			continue
		}
		for pc := call.Pc - 1; pc >= 0; pc-- {
			if kind, ok := kinds[int(code[pc]>>operationShift)]; ok && code[pc]&targetMask == code[call.Pc]&targetMask {
				return fmt.Sprintf("%s '%s' (%s)", kind, call.Name, value)
			}
		}
	}
	return value
}
