package script

import (
	"fmt"
	"regexp"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// rewordings turn the interpreter's own errors into those of Lua 5.1.
var rewordings = [...]struct {
	pattern *regexp.Regexp
	wording string
}{
	{regexp.MustCompile(`(?s)attempt to index a non-table object\((\w+)\) with key .*`), "attempt to index a $1 value"},
	{regexp.MustCompile(`cannot perform \w+ operation between (?:number and (\w+)|(\w+) and \w+)$`), "attempt to perform arithmetic on a $1$2 value"},
	{regexp.MustCompile(`attempt to compare (?:(table) with table|(nil) with nil|(boolean) with boolean|(function) with function)$`), "attempt to compare two $1$2$3$4 values"},
	{regexp.MustCompile(`attempt to call a non-function object$`), "attempt to call a table value"},
	{regexp.MustCompile(`__unm undefined$`), "attempt to perform arithmetic on a table value"},
	{regexp.MustCompile(`registry overflow$`), "stack overflow"},
	{regexp.MustCompile(`can not yield from outside of a coroutine$`), "attempt to yield across metamethod/C-call boundary"},
}

// onError runs where an error is raised, with the stack still whole.
func (m *machine) onError(l *lua.LState) {
	value := l.Get(-1)
	if s, ok := value.(lua.LString); ok && len(s) < 1024 {
		for _, r := range rewordings {
			s = lua.LString(r.pattern.ReplaceAllString(string(s), r.wording))
		}
		value = s
	}
	for level := range 3 {
		if frame, fn := frameAt(l, level); fn != nil && !fn.IsG {
			m.errorFrom, m.errorLine = fn.Proto.SourceName, frame.CurrentLine
			break
		}
	}
	// A stack trace that is already set spares the library from building one.
	panic(&lua.ApiError{Type: lua.ApiErrorRun, Object: value, StackTrace: "-"})
}

// frameAt describes the function that is level calls up, or returns nil.
func frameAt(l *lua.LState, level int) (*lua.Debug, *lua.LFunction) {
	frame, ok := l.GetStack(level)
	if !ok {
		return frame, nil
	}
	value, _ := l.GetInfo("fln", frame, lua.LNil) // fails only for other letters
	fn, _ := value.(*lua.LFunction)
	return frame, fn
}

// appendFailure appends the reply of a script that raised value.
func (m *machine) appendFailure(out []byte, value lua.LValue) []byte {
	message := "ERR " + toString(value)
	if t, ok := value.(*lua.LTable); ok {
		if message, ok = asString(t.RawGetString("err")); !ok {
			message = "ERR unknown error"
		}
	}
	return appendLine(out, '-', fmt.Sprintf("%s script: %s, on @%s:%d.",
		message, m.request.Script.Digest[:], m.errorFrom, m.errorLine))
}

func argError(l *lua.LState, n int, problem string) {
	frame, _ := frameAt(l, 0)
	l.RaiseError("bad argument #%d to '%s' (%s)", n, strings.Replace(frame.Name, "(anonymous)", "?", 1), problem)
}

func typeError(l *lua.LState, n int, want string) {
	got := "no value"
	if n <= l.GetTop() {
		got = l.Get(n).Type().String()
	}
	argError(l, n, want+" expected, got "+got)
}

func anyArg(l *lua.LState, n int) lua.LValue {
	if n > l.GetTop() {
		argError(l, n, "value expected")
	}
	return l.Get(n)
}

func stringArg(l *lua.LState, n int) string {
	s, ok := asString(l.Get(n))
	if !ok {
		typeError(l, n, "string")
	}
	return s
}

func numberArg(l *lua.LState, n int) float64 {
	f, ok := asNumber(l.Get(n))
	if !ok {
		typeError(l, n, "number")
	}
	return f
}

// intArg clamps to a range in which sums and differences cannot overflow.
func intArg(l *lua.LState, n int) int {
	return int(max(-1<<53, min(truncate(numberArg(l, n)), 1<<53)))
}

func optIntArg(l *lua.LState, n, absent int) int {
	if l.Get(n) == lua.LNil {
		return absent
	}
	return intArg(l, n)
}

func tableArg(l *lua.LState, n int) *lua.LTable {
	t, ok := l.Get(n).(*lua.LTable)
	if !ok {
		typeError(l, n, "table")
	}
	return t
}

func functionArg(l *lua.LState, n int) *lua.LFunction {
	fn, ok := l.Get(n).(*lua.LFunction)
	if !ok {
		typeError(l, n, "function")
	}
	return fn
}

// results returns values from a Go function.
func results(l *lua.LState, values ...lua.LValue) int {
	for _, v := range values {
		l.Push(v)
	}
	return len(values)
}

// apply calls fn for one result.
func apply(l *lua.LState, fn lua.LValue, args ...lua.LValue) lua.LValue {
	l.Push(fn)
	l.Call(results(l, args...), 1)
	result := l.Get(-1)
	l.Pop(1)
	return result
}
