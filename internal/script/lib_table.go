package script

import (
	"slices"
	"sort"

	lua "github.com/yuin/gopher-lua"
)

// maxResults is Lua 5.1's limit on the values that a library function returns.
const maxResults = 8000

func (m *machine) tableLibrary() library {
	return library{
		"concat": m.tableConcat,
		"insert": m.tableInsert,
		"remove": m.tableRemove,
		"sort":   m.tableSort,
		"getn":   func(l *lua.LState) int { return results(l, lua.LNumber(tableArg(l, 1).Len())) },
		"setn": func(l *lua.LState) int {
			l.RaiseError("'setn' is obsolete")
			return 0
		},
		"maxn": func(l *lua.LState) int {
			var largest lua.LNumber
			for key := range pairs(tableArg(l, 1)) {
				if n, ok := key.(lua.LNumber); ok {
					largest = max(largest, n)
				}
				m.step(l, 1)
			}
			return results(l, largest)
		},
		"foreach": func(l *lua.LState) int {
			for key, value := range pairs(tableArg(l, 1)) {
				m.step(l, 1)
				if result := apply(l, functionArg(l, 2), key, value); result != lua.LNil {
					return results(l, result)
				}
			}
			return 0
		},
		"foreachi": func(l *lua.LState) int {
			t := tableArg(l, 1)
			for i := range t.Len() {
				m.step(l, 1)
				if result := apply(l, functionArg(l, 2), lua.LNumber(i+1), item(t, i+1)); result != lua.LNil {
					return results(l, result)
				}
			}
			return 0
		},
	}
}

func (m *machine) tableConcat(l *lua.LState) int {
	defer m.release(m.held)
	t, separator := tableArg(l, 1), ""
	if l.Get(2) != lua.LNil {
		separator = stringArg(l, 2)
	}
	var joined []byte
	for i, last := optIntArg(l, 3, 1), optIntArg(l, 4, t.Len()); i <= last; i++ {
		s, ok := asString(item(t, i))
		if !ok {
			l.RaiseError("invalid value (%s) at index %d in table for 'concat'", item(t, i).Type().String(), i)
		}
		if joined = m.write(l, joined, s); i < last {
			joined = m.write(l, joined, separator)
		}
	}
	return results(l, own(joined))
}

func (m *machine) tableInsert(l *lua.LState) int {
	t := m.writableArg(l)
	at := t.Len() + 1
	switch l.GetTop() {
	case 2:
	case 3:
		i := at
		for at = intArg(l, 2); i > at; i-- {
			m.step(l, 1)
			m.setItem(l, t, i, item(t, i-1))
		}
	default:
		l.RaiseError("wrong number of arguments to 'insert'")
	}
	m.setItem(l, t, at, l.Get(-1))
	return 0
}

func (m *machine) tableRemove(l *lua.LState) int {
	t := m.writableArg(l)
	last := t.Len()
	at := optIntArg(l, 2, last)
	if at < 1 || at > last {
		return 0
	}
	removed := item(t, at)
	for i := at; i < last; i++ {
		m.setItem(l, t, i, item(t, i+1))
	}
	m.step(l, last-at)
	m.setItem(l, t, last, lua.LNil)
	return results(l, removed)
}

func (m *machine) tableSort(l *lua.LState) int {
	defer m.release(m.held)
	t := m.writableArg(l)
	less := l.LessThan
	if l.Get(2) != lua.LNil {
		order := functionArg(l, 2)
		less = func(a, b lua.LValue) bool { return lua.LVAsBool(apply(l, order, a, b)) }
	}
	// The order function may change the table, so sort a copy, which stays on
	// the stack for a census to find.
	m.hold(l, slotSize*t.Len())
	items := slices.Clone(parts(t).array[:t.Len()])
	l.Push(newList(l, items))
	sort.Slice(items, func(i, j int) bool {
		m.step(l, 1)
		return less(items[i], items[j])
	})
	for i, v := range items {
		m.setItem(l, t, i+1, v)
	}
	return 0
}

// newList makes a table of items, which the caller gives up.
func newList(l *lua.LState, items []lua.LValue) *lua.LTable {
	t := l.CreateTable(0, 0)
	parts(t).array = items
	return t
}

func unpack(l *lua.LState) int {
	t := tableArg(l, 1)
	first, last := optIntArg(l, 2, 1), optIntArg(l, 3, t.Len())
	if last-first >= maxResults {
		l.RaiseError("too many results to unpack")
	}
	for i := first; i <= last; i++ {
		l.Push(item(t, i))
	}
	return max(0, last-first+1)
}
