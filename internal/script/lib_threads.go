package script

import lua "github.com/yuin/gopher-lua"

// nest counts a level of pcall or resume. The caller defers unnest.
func (m *machine) nest(l *lua.LState) (held int) {
	if m.depth >= maxProtectedDepth {
		l.RaiseError("C stack overflow")
	}
	m.depth++
	return m.held
}

func (m *machine) unnest(held int) {
	m.depth--
	m.release(held)
}

// spawn has create make a thread from l, with room for depth calls.
func (m *machine) spawn(l *lua.LState, depth int, create func() *lua.LState) *lua.LState {
	m.allocate(l, depth*frameSize+l.Options.RegistrySize*slotSize)
	// With a context in place the library would derive another, which does not count steps.
	options, meter := l.Options, l.RemoveContext()
	l.Options.CallStackSize = depth
	thread := create()
	l.Options = options
	l.SetContext(meter)
	thread.SetContext(meter)
	return thread
}

// try calls the function and arguments that make up l's stack, and leaves the
// results there. It returns what was raised, or nil.
//
// An error makes gopher-lua detach every closure on the thread from its
// locals, even those of the frames that catch it. So the call runs on a thread
// of its own.
func (m *machine) try(l *lua.LState) lua.LValue {
	defer m.unnest(m.nest(l))
	for len(m.threads) <= m.depth {
		m.threads = append(m.threads, m.spawn(l, maxCallDepth, func() *lua.LState {
			thread, _ := l.NewThread()
			return thread
		}))
	}
	thread, args := m.threads[m.depth], l.GetTop()
	thread.Push(m.trampoline)
	l.XMoveTo(thread, args)
	failure := m.protect(thread, args)
	defer thread.SetTop(0)
	if m.stopped != nil {
		m.stop(l, m.stopped)
	}
	thread.XMoveTo(l, thread.GetTop())
	return failure
}

func (m *machine) pcall(l *lua.LState) int {
	anyArg(l, 1)
	failure := m.try(l)
	if failure == nil {
		l.Insert(lua.LTrue, 1)
		return l.GetTop()
	}
	// Redis hands a script the message of an error table.
	if t, ok := failure.(*lua.LTable); ok && lua.LVCanConvToString(t.RawGetString("err")) {
		failure = t.RawGetString("err")
	}
	return results(l, lua.LFalse, failure)
}

func (m *machine) xpcall(l *lua.LState) int {
	handler := anyArg(l, 2)
	l.SetTop(1)
	failure := m.try(l)
	if failure != nil {
		results(l, handler, failure)
		if m.try(l) != nil {
			l.Push(lua.LString("error in error handling"))
		}
		l.SetTop(1)
	}
	l.Insert(lua.LBool(failure == nil), 1)
	return l.GetTop()
}

func (m *machine) coroutineLibrary(l *lua.LState) library {
	lua.OpenCoroutine(l)
	stock := l.Get(-1).(*lua.LTable)
	l.Pop(1)
	builtin := func(name string) lua.LGFunction { return stock.RawGetString(name).(*lua.LFunction).GFunction }

	create := func(l *lua.LState) int {
		if fn, ok := l.Get(1).(*lua.LFunction); !ok || fn.IsG {
			argError(l, 1, "Lua function expected")
		}
		m.spawn(l, maxCoroutineDepth, func() *lua.LState {
			builtin("create")(l)
			return l.ToThread(-1)
		})
		return 1
	}
	resume := func(l *lua.LState) int {
		thread := l.ToThread(1)
		switch {
		case thread == nil:
			argError(l, 1, "coroutine expected")
		case thread.Dead:
			return results(l, lua.LFalse, lua.LString("cannot resume dead coroutine"))
		case thread.Parent != nil:
			return results(l, lua.LFalse, lua.LString("cannot resume non-suspended coroutine"))
		}
		defer m.unnest(m.nest(l))
		current := l.G.CurrentThread // not l, inside a pcall
		defer func() { l.G.CurrentThread = current }()
		return builtin("resume")(l)
	}
	resumeWrapped := func(l *lua.LState) int {
		l.Insert(l.Get(lua.UpvalueIndex(1)), 1)
		n := resume(l)
		if l.Get(-n) == lua.LFalse {
			l.Error(positioned(l, l.Get(-1), 1), 0)
		}
		return n - 1
	}
	return library{
		"create": create, "resume": resume, "yield": builtin("yield"), "status": builtin("status"),
		"running": func(l *lua.LState) int {
			if l.G.CurrentThread == m.main {
				return results(l, lua.LNil)
			}
			return results(l, l.G.CurrentThread)
		},
		"wrap": func(l *lua.LState) int {
			create(l)
			return results(l, l.NewClosure(resumeWrapped, l.Get(-1)))
		},
	}
}
