package script

import (
	"iter"
	"math"

	lua "github.com/yuin/gopher-lua"
)

// gopher-lua keeps every positive whole key in the array part, so t[2e7] = 1
// would take 320 MB. Here an index goes there only if it is at most
// alwaysDense or follows an item that is there. Any other is hashed, as a
// sparseIndex, until the array reaches it.
const alwaysDense = 64

type sparseIndex int

func (i sparseIndex) String() string       { return lua.LNumber(i).String() }
func (i sparseIndex) Type() lua.LValueType { return lua.LTNumber }

const (
	readOnlyMessage = "Attempt to modify a readonly table"
	maxMetaChain    = 100
)

// asIndex returns key as a positive whole number, or 0.
func asIndex(key lua.LValue) int {
	if n, ok := key.(lua.LNumber); ok && n >= 1 && n <= 1<<53 && n == lua.LNumber(int(n)) {
		return int(n)
	}
	return 0
}

func item(t *lua.LTable, i int) lua.LValue {
	v := t.RawGetInt(i)
	switch {
	case v != lua.LNil || len(parts(t).dict) == 0:
		return v
	case i < 1:
		return t.RawGetH(lua.LNumber(i))
	}
	return t.RawGetH(sparseIndex(i))
}

func rawGet(t *lua.LTable, key lua.LValue) lua.LValue {
	if i := asIndex(key); i > 0 {
		return item(t, i)
	}
	return t.RawGetH(key)
}

func (m *machine) setItem(l *lua.LState, t *lua.LTable, i int, v lua.LValue) {
	p := parts(t)
	switch {
	case i < 1:
		m.setHashed(l, t, lua.LNumber(i), v)
	case t.RawGetInt(i) != lua.LNil:
		p.array[i-1] = v
		for n := len(p.array); n > 0 && p.array[n-1] == lua.LNil; n-- {
			p.array = p.array[:n-1] // or # would walk over the nils each time
		}
	case v == lua.LNil:
		delete(p.dict, sparseIndex(i))
	case i > alwaysDense && t.RawGetInt(i-1) == lua.LNil:
		m.setHashed(l, t, sparseIndex(i), v)
	default:
		m.extend(l, p, i, v)
	}
}

// extend puts v in an empty slot of the array, and the sparse items that
// follow it behind it.
func (m *machine) extend(l *lua.LState, p *tableParts, i int, v lua.LValue) {
	for ; v != nil; i++ {
		m.allocate(l, valueSize*max(1, i-len(p.array)))
		for len(p.array) < i {
			p.array = append(p.array, lua.LNil)
		}
		p.array[i-1] = v
		if p.dict == nil {
			return
		}
		delete(p.dict, sparseIndex(i))
		if at, ok := p.k2i[sparseIndex(i)]; ok {
			delete(p.k2i, sparseIndex(i))
			p.keys[at] = lua.LNil
		}
		v = p.dict[sparseIndex(i+1)]
	}
}

func (m *machine) setHashed(l *lua.LState, t *lua.LTable, key, v lua.LValue) {
	p := parts(t)
	size := entrySize
	if p.keys == nil {
		size += mapsSize
	}
	m.allocate(l, size)
	if p.strdict == nil && key.Type() == lua.LTString {
		p.strdict = map[string]lua.LValue{} // the library would make room for 32
	}
	t.RawSetH(key, v)
}

func (m *machine) rawSet(l *lua.LState, t *lua.LTable, key, v lua.LValue) {
	if i := asIndex(key); i > 0 {
		m.setItem(l, t, i, v)
		return
	}
	if n, ok := key.(lua.LNumber); ok && math.IsNaN(float64(n)) {
		l.RaiseError("table index is NaN")
	} else if key == lua.LNil {
		l.RaiseError("table index is nil")
	}
	m.setHashed(l, t, key, v)
}

// next returns the pair that follows key, or two nils.
func next(t *lua.LTable, key lua.LValue) (lua.LValue, lua.LValue) {
	p := parts(t)
	i, from := asIndex(key), 0
	if i > alwaysDense {
		// k2i still has a key that the traversal has just cleared.
		if _, hashed := p.k2i[sparseIndex(i)]; hashed {
			key, i = sparseIndex(i), 0
		}
	}
	if i == 0 && key != lua.LNil {
		from = p.k2i[key] + 1
	} else {
		for ; i < len(p.array); i++ {
			if p.array[i] != lua.LNil {
				return lua.LNumber(i + 1), p.array[i]
			}
		}
	}
	for _, key := range p.keys[min(from, len(p.keys)):] {
		if v := t.RawGetH(key); v != lua.LNil {
			if i, ok := key.(sparseIndex); ok {
				key = lua.LNumber(i)
			}
			return key, v
		}
	}
	return lua.LNil, lua.LNil
}

// pairs ranges over t in the order of next.
func pairs(t *lua.LTable) iter.Seq2[lua.LValue, lua.LValue] {
	return func(yield func(key, value lua.LValue) bool) {
		for k, v := next(t, lua.LNil); k != lua.LNil && yield(k, v); {
			k, v = next(t, k)
		}
	}
}

// index is object[key].
func index(l *lua.LState, object, key lua.LValue) lua.LValue {
	for range maxMetaChain {
		t, isTable := object.(*lua.LTable)
		if isTable {
			if v := rawGet(t, key); v != lua.LNil || t.Metatable == lua.LNil {
				return v
			}
		}
		handler := indexHandler(l, object, "__index")
		switch handler.Type() {
		case lua.LTNil:
			return handler
		case lua.LTFunction:
			return apply(l, handler, object, key)
		}
		object = handler
	}
	l.RaiseError("loop in gettable")
	return nil
}

// assign is object[key] = v.
func (m *machine) assign(l *lua.LState, object, key, v lua.LValue) {
	for range maxMetaChain {
		t, isTable := object.(*lua.LTable)
		handler := lua.LNil
		if isTable && m.isFrozen(t) {
			l.RaiseError(readOnlyMessage)
		}
		if !isTable || t.Metatable != lua.LNil && rawGet(t, key) == lua.LNil {
			handler = indexHandler(l, object, "__newindex")
		}
		switch handler.Type() {
		case lua.LTNil:
			m.rawSet(l, t, key, v)
			return
		case lua.LTFunction:
			apply(l, handler, object, key, v)
			return
		}
		object = handler
	}
	l.RaiseError("loop in settable")
}

// indexHandler returns nil only for a table.
func indexHandler(l *lua.LState, object lua.LValue, event string) lua.LValue {
	handler := l.GetMetaField(object, event)
	if handler == lua.LNil && object.Type() != lua.LTTable {
		l.RaiseError("attempt to index a %s value", object.Type().String())
	}
	return handler
}

// freeze makes t read-only. A frozen table always has a metatable, so that a
// plain table costs no look-up.
func (m *machine) freeze(t *lua.LTable) *lua.LTable {
	if t.Metatable == lua.LNil {
		t.Metatable = m.frozenMark
	}
	m.frozen[t] = struct{}{}
	return t
}

func (m *machine) isFrozen(t *lua.LTable) bool {
	if t.Metatable == lua.LNil {
		return false
	}
	_, ok := m.frozen[t]
	return ok
}

// writableArg is the first argument, as a table that may be changed.
func (m *machine) writableArg(l *lua.LState) *lua.LTable {
	t := tableArg(l, 1)
	if m.isFrozen(t) {
		l.Error(lua.LString(readOnlyMessage), 0)
	}
	return t
}

// record returns {[key] = v}.
func (m *machine) record(l *lua.LState, key string, v lua.LValue) *lua.LTable {
	t := l.CreateTable(0, 0)
	m.setHashed(l, t, lua.LString(key), v)
	return t
}
