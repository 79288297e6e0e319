package script

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestEndlessScriptsAreStopped(t *testing.T) {
	for _, source := range []string{
		`while true do end`,
		`while true do pcall(function() while true do end end) end`,
		`while true do xpcall(function() while true do end end, function() while true do end end) end`,
		`while true do coroutine.resume(coroutine.create(function() while true do end end)) end`,
		`local function f() return f() end f()`,
		`string.find(string.rep('a',40), string.rep('a*',40)..'b')`,
		`string.rep('(',1e5):gsub('%b()','')`,
		`table.insert({}, -2^50, 1)`,
	} {
		if reply, err := evaluate(newTestMachine(), &fakeHost{checksLeft: 200}, source); !errors.Is(err, errTooLong) || reply != "" {
			t.Errorf("%s: got %q, %v", source, reply, err)
		}
	}
}

func TestGrowingScriptsAreStopped(t *testing.T) {
	const big, web = `local s=string.rep('x',1e6) `, `local t={} for i=1,40 do t={t,t,t,t} end `
	for _, source := range []string{
		`string.rep('x',2^40)`,
		`pcall(string.rep,'xx',2^62) return 1`,
		`local s='x' while true do s=s..s end`,
		`local t={} for i=1,1e9 do t[i]=i end`,
		`local t={} for i=1,1e9 do t[i*1000]=i end`,
		`local t while true do t={t} end`,
		`local t while true do t={next=t} end`,
		`local f while true do local g=f f=function() return g end end`,
		`local t={} while true do t[#t+1]=coroutine.create(function() end) end`,
		`local t={} while true do t[#t+1]=loadstring('return 1') end`,
		`pcall(coroutine.wrap(function() local t while true do t={t} end end))`,
		big + `while true do KEYS[#KEYS+1]=s:upper() end`,
		big + `local t={} while true do t[#t+1]=s:sub(2):gmatch('x') end`,
		big + `local function f(...) return f(s:sub(2),...) end f()`,
		big + `local function f() local c=s:sub(2) error(select(2,pcall(f))) end f()`,
		big + `s:gsub('x',s)`,
		big + `table.concat({s,s,s,s,s,s,s,s,s},s)`,
		big + `string.format(string.rep('%s',9),s,s,s,s,s,s,s,s,s)`,
		big + `struct.pack('sssssssss',s,s,s,s,s,s,s,s,s)`,
		big + `redis.call(s,s,s,s,s,s,s,s,s)`,
		big + `return {s,s,s,s,s,s,s,s,s}`,
		`cjson.decode('['..string.rep('{},',1e6)..'1]')`,
		`cmsgpack.unpack('\221\0\16\0\0'..string.rep('\144',2^20))`,
		web + `cjson.encode(t)`,
		web + `cmsgpack.pack(t)`,
		web + `return t`,
	} {
		if reply, err := evaluate(newTestMachine(), &fakeHost{checksLeft: 1 << 20}, source); !errors.Is(err, ErrMemory) || reply != "" {
			t.Errorf("%s: got %.80q, %v", source, reply, err)
		}
	}
}

func TestGarbageAndSharedStringsAreFree(t *testing.T) {
	m := newTestMachine()
	expect(t, m, `local s='' for i=1,2000 do s=s..string.rep('x',50) end return #s`, ":100000\r\n")
	expect(t, m, `local s,t=string.rep('x',1e6),{} for i=1,50000 do t[i]=s local junk={i} end return #t`, ":50000\r\n")
}

func TestRecursionEndsInAnError(t *testing.T) {
	m := newTestMachine()
	for source, want := range map[string]string{
		`local t={} t[1]=t return t`:                                                       "reached lua stack limit",
		`local function f() return coroutine.wrap(f)() end f()`:                            "stack overflow",
		`local function f() ('x'):gsub('x',f) end f()`:                                     "stack overflow",
		`return setmetatable({},{__index=function(t,k) return t[k]+1 end}).x`:              "stack overflow",
		`string.rep('a',1e4):find(string.rep('a?',1e4))`:                                   "pattern too complex",
		`cmsgpack.unpack(string.rep('\145',1e5))`:                                          "stack overflow",
		`cjson.decode_max_depth(2^30) cjson.decode(string.rep('[',1e6))`:                   "too many nested",
		`return select(2,loadstring('return '..string.rep('{',1e5)..string.rep('}',1e5)))`: "too many syntax levels",
	} {
		if reply, err := evaluate(m, &fakeHost{checksLeft: 1 << 20}, source); err != nil || !strings.Contains(reply, want) {
			t.Errorf("%s: got %.200q, %v", source, reply, err)
		}
	}
}

func TestALongListCompilesToFewConstants(t *testing.T) {
	s, err := Compile("return {" + strings.Repeat("1,", 100_000) + "}")
	if err != nil || len(s.proto.Constants) > 10 {
		t.Fatalf("%v, or too many constants", err)
	}
}

func TestHostileSourceIsRefused(t *testing.T) {
	var constants strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&constants, "%d,", i)
	}
	for source, want := range map[string]string{
		strings.Repeat(" ", MaxSource+1):                               "longer than",
		"return " + strings.Repeat("not ", 50_000) + "1":               "syntax levels",
		"return 1" + strings.Repeat("+1", 50_000):                      "syntax levels",
		strings.Repeat("do ", 50_000) + strings.Repeat("end ", 50_000): "syntax levels",
		"return {" + constants.String() + "}":                          "too many constants",
		"return {" + strings.Repeat("function() end,", 10_000) + "}":   "too many constants, expressions, functions",
		"local a " + strings.Repeat("a=a..a ", 100_000):                "too many constants, expressions",
	} {
		if _, err := Compile(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v", source, err)
		}
	}
}

func TestArithmeticOnVariablesCostsNoConstants(t *testing.T) {
	if _, err := Compile("local x=0 " + strings.Repeat("x=x+1 ", 20_000)); err != nil {
		t.Error(err)
	}
}
