package script

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	lua "github.com/yuin/gopher-lua"
)

// A Host runs a script's commands.
type Host interface {
	// Call runs one command. Its reply, in RESP3 if asked, is valid until the
	// next call, and kept is how many bytes the host now holds on to until the
	// script ends. An error stops the script and is returned by Run.
	Call(args [][]byte, resp3 bool) (reply []byte, kept int, err error)
	// Permitted reports whether the user may run the command. An error is
	// raised in the script.
	Permitted(args [][]byte) (bool, error)
	// Continue is asked now and then while a script runs. An error stops the
	// script and is returned by Run.
	Continue(elapsed time.Duration) error
}

// A Request is one run of a script.
type Request struct {
	Script     *Script
	Keys, Args [][]byte
	Host       Host
	RESP3      bool // the protocol of the reply
	MaxMemory  int  // in bytes

	// Overflowed is set by a run whose reply is the error of calls nested too deeply.
	Overflowed bool
}

// A Runner runs scripts, in parallel if need be, on interpreters that it reuses.
type Runner struct {
	idle sync.Pool
}

// NewRunner returns a Runner whose scripts write to log through redis.log, and
// read version, such as "7.2.0", as redis.REDIS_VERSION.
func NewRunner(log *slog.Logger, version string) *Runner {
	return &Runner{idle: sync.Pool{New: func() any { return newMachine(log, version) }}}
}

// Run appends the script's reply to out; an error that the script raises is
// such a reply. If a limit or the host stops the script, Run returns the
// reason and appends nothing.
func (r *Runner) Run(out []byte, req *Request) ([]byte, error) {
	m := r.idle.Get().(*machine)
	out, err := m.run(out, req)
	// Dead frames and buffers may pin what a large run made.
	if m.allocated < heavyBytes && m.checks < maxChecksToReuse && !m.broken {
		r.idle.Put(m)
	}
	return out, err
}

const (
	maxCallDepth      = 1000
	maxCoroutineDepth = 200
	maxProtectedDepth = 200 // of pcall and coroutine.resume
	maxRegisters      = 1 << 18
	maxChecksToReuse  = 64
)

// A machine is one interpreter and its sandbox. Scripts cannot change anything
// that it keeps between runs.
type machine struct {
	meter
	log *slog.Logger

	main       *lua.LState
	trampoline *lua.LFunction
	entry      *lua.LFunction
	chunk      lua.LFunction
	keys, argv *lua.LTable
	okReply    *lua.LTable
	frozen     map[*lua.LTable]struct{}
	frozenMark *lua.LTable // the metatable of frozen tables that have no other
	broken     bool        // the interpreter itself failed

	// The rest lasts for one run.
	request   *Request
	out       []byte
	depth     int // of pcall and coroutine.resume
	resp3     bool
	json      jsonOptions
	seed      uint64 // of math.random; 0 until the script gives one
	errorLine int
	errorFrom string
	argBytes  []byte
	argList   [][]byte
}

func newMachine(log *slog.Logger, version string) *machine {
	m := &machine{log: log, frozen: map[*lua.LTable]struct{}{}}
	m.Context, m.closed = context.Background(), make(chan struct{})
	close(m.closed)
	l := lua.NewState(lua.Options{
		SkipOpenLibs: true, CallStackSize: maxCallDepth,
		RegistrySize: 256, RegistryGrowStep: 1024, RegistryMaxSize: maxRegisters,
	})
	m.main, m.threads = l, []*lua.LState{l}
	m.openSandbox(l, version)
	m.chunk.Env = l.Env
	onError := m.onError
	m.trampoline = l.NewFunction(func(l *lua.LState) int {
		l.Panic = onError
		l.Call(l.GetTop()-1, lua.MultRet)
		return l.GetTop()
	})
	m.entry = l.NewFunction(func(l *lua.LState) int {
		l.Panic = onError
		return m.enter(l)
	})
	l.SetContext(&m.meter)
	return m
}

func (m *machine) run(out []byte, req *Request) ([]byte, error) {
	m.start(req.Host, req.MaxMemory)
	m.request, m.out, m.chunk.Proto = req, out, req.Script.proto
	m.depth, m.resp3, m.json, m.seed = 0, false, defaultJSONOptions(), 0
	m.main.Push(m.entry)
	failure := m.protect(m.main, 0)
	switch {
	case m.stopped != nil:
	case failure != nil:
		out = m.appendFailure(out, failure)
		text, _ := failure.(lua.LString)
		req.Overflowed = strings.HasSuffix(string(text), "stack overflow")
	default:
		out = m.out
	}
	m.request, m.out, m.host = nil, nil, nil
	return out, m.stopped
}

// enter does all of a run that can raise a Lua error.
func (m *machine) enter(l *lua.LState) int {
	m.fill(l, m.keys, m.request.Keys)
	m.fill(l, m.argv, m.request.Args)
	l.Push(m.keys) // so that a census finds them
	l.Push(m.argv)
	l.Push(&m.chunk)
	l.Call(0, 1)
	m.appendReply(l, l.Get(-1), 0)
	return 0
}

// fill makes t a list of items, whatever the last script did to it.
func (m *machine) fill(l *lua.LState, t *lua.LTable, items [][]byte) {
	array := parts(t).array
	clear(array)
	array = array[:0]
	for _, item := range items {
		m.allocate(l, valueSize+len(item))
		array = append(array, lua.LString(item))
	}
	*parts(t) = tableParts{Metatable: lua.LNil, array: array}
}

// protect calls the function on thread's empty stack. It returns the value
// that was raised, or nil.
func (m *machine) protect(thread *lua.LState, args int) lua.LValue {
	err, _ := errors.AsType[*lua.ApiError](thread.PCall(args, lua.MultRet, nil))
	if err == nil {
		return nil
	}
	if err.Type == lua.ApiErrorPanic {
		m.broken, m.steps = true, 0
		m.stopped = fmt.Errorf("the interpreter failed: %s", err.Object)
	}
	return err.Object
}
