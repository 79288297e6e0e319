package script

import (
	"reflect"
	"unsafe"

	lua "github.com/yuin/gopher-lua"
)

// tableParts mirrors lua.LTable, whose methods can neither tell what a table
// holds nor shrink it. TestLayout fails if the library's struct changes.
type tableParts struct {
	Metatable lua.LValue
	array     []lua.LValue
	dict      map[lua.LValue]lua.LValue
	strdict   map[string]lua.LValue
	keys      []lua.LValue // every key that the maps ever held, in order
	k2i       map[lua.LValue]int
}

func parts(t *lua.LTable) *tableParts { return (*tableParts)(unsafe.Pointer(t)) }

// registers returns a thread's whole value stack: its length is the part in use.
func registers(thread *lua.LState) []lua.LValue {
	reg := reflect.ValueOf(thread).Elem().FieldByName("reg").Elem()
	array := *(*[]lua.LValue)(reg.FieldByName("array").Addr().UnsafePointer())
	return array[:reg.FieldByName("top").Int()]
}

// address tells strings that share their bytes from equal copies.
func address(s lua.LString) *byte { return unsafe.StringData(string(s)) }

// own makes a Lua string of b, which the caller gives up.
func own(b []byte) lua.LString { return lua.LString(unsafe.String(unsafe.SliceData(b), len(b))) }
