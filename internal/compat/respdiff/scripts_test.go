package respdiff

import (
	"bytes"
	"math/rand/v2"
	"regexp"
	"strconv"
	"testing"
)

func TestTransactions(t *testing.T) {
	compare(t, family{
		words: map[string][]string{"db": {"0", "1"}},
		templates: []string{
			"MULTI", "MULTI", "EXEC", "EXEC", "EXEC", "DISCARD", "WATCH {key} {key}?", "WATCH {key}", "UNWATCH", "EXEC now",
			"SET {key} {value}", "GET {key}", "INCR {key}", "DEL {key}", "EXPIRE {key} 10000 NX", "PERSIST {key}", "APPEND {key} {value}",
			"HSET {key} f v", "HDEL {key} f", "RPUSH {key} x", "LPOP {key}", "RENAME {key} {key}", "MOVE {key} {db}",
			"SELECT {db}", "FLUSHDB", "DBSIZE", "PING", `EVAL "return redis.pcall('incr',ARGV[1])" 0 {key}`,
		},
	})
}

func TestScripts(t *testing.T) {
	quoted := func(scripts ...string) []string {
		for i, s := range scripts {
			scripts[i] = strconv.Quote(s)
		}
		return scripts
	}
	compare(t, family{
		words: map[string][]string{
			"eval": {"EVAL", "EVAL", "EVAL_RO"},
			"relay": quoted(
				`return redis.call(unpack(ARGV))`,
				`return redis.pcall(unpack(ARGV))`,
				`redis.setresp(3) return redis.call(unpack(ARGV))`,
				`redis.setresp(3) return cjson.encode({redis.call(unpack(ARGV))})`,
				`return cmsgpack.pack(redis.call(unpack(ARGV)))`,
				`local ok,r=pcall(redis.call,unpack(ARGV)) return {ok,type(r),r}`,
				"#!lua\nredis.call(unpack(ARGV)) return redis.call('type','a')",
				"#!lua flags=no-writes\nreturn redis.call(unpack(ARGV))",
			),
			"call": {
				"SET {key} {value}", "GET {key}", "MGET {key} {key}", "INCRBY {key} {int}", "DEL {key}", "TYPE {key}",
				"HSET {key} f {value}", "HGETALL {key}", "SADD {key} m", "SMEMBERS {key}", "ZADD {key} 1.5 m", "ZSCORE {key} m",
				"ZRANGE {key} 0 -1 WITHSCORES", "RPUSH {key} {value}", "LPOP {key} 2", "BLPOP {key} 0", "SELECT 1", "DBSIZE", "FLUSHDB",
				"PUBLISH c m", "MULTI", "NOSUCH", "GET",
			},
			"constant": quoted(
				`return 1`, `return {true,false,{double=0.1},{big_number='1'},{map={a=1}},{set={a=1}},{ok='x'},{err='y z'}}`,
				`redis.setresp(3) return {true,false,{verbatim_string={format='txt',string='v'}}}`, `return {#KEYS,#ARGV,KEYS[1]}`,
			),
			"sha":  {"e0e1f9fabfc9d4800c877a703b823ac0578ff8db", "E0E1F9FABFC9D4800C877A703B823AC0578FF8DB", "e0e1"}, // of "return 1"
			"mode": {"SYNC", "async", "x"},
		},
		templates: []string{
			"{eval} {relay} 0 {call}", "{eval} {relay} 1 {key} {call}", "{eval} {relay} 2 {key} {key} {call}", "{eval} {constant} {int} {key}*",
			"EVALSHA {sha} {int} {key}*", "EVALSHA_RO {sha} 0", "SCRIPT LOAD {constant}", "SCRIPT EXISTS {sha}*", "SCRIPT FLUSH {mode}*", "SCRIPT KILL",
		},
	})
}

// luaGrammar makes programs that cannot fail or run for ever. <name> stands for
// one of the rule's choices, the first of which needs no more depth.
func luaGrammar() map[string][]string {
	return map[string][]string{
		"var": {"a", "b", "c"},
		"key": {"1", "2", "3", "70", "71", "1e6", "'x'", "0", "1.5", "n(<any>)"},
		"num": {
			"2", "n(<any>)", "<num>+<num>", "<num>-(<num>)", "(<num>)*3", "(<num>)%7", "- (<num>)", "#s(<any>)", "select('#',<list>)",
			"((<any>) and 1 or 2)", "s(<any>):len()",
		},
		"any": {
			"<var>", "<var>", "nil", "true", "false", "'s'", "<num>", "t[<key>]", "t.x", "not (<any>)", "(<any>)", "(...)",
			"<any> and <any>", "<any> or <any>", "(<any> or <any>) and <any>", "(<any> and <any>) or <any>", "(<any>)==(<any>)", "(<num>)<(<num>)",
			"s(<any>)..<num> ..s(<any>)", "(id(<list>))", "({<list>})[2]", "({x=<any>,<list>})[1]", "({<any>,x=id(<list>)}).x", "(keep())",
		},
		"list":   {"<any>", "<any>,<list>", "id(<list>)", "...", "<any>,nil"},
		"target": {"<var>", "<var>", "t[<key>]", "t.x"},
		"block":  {"log(a,b,c)", "<stmt> <block>", "<stmt> <stmt> <block>"},
		"stmt": {
			"log(<list>)", "<target>=<any>;", "<var>=<list>;", "<var>,<target>=<list>;", "a,b,c=c,a,b;", "local <var>=<any>;", "local a,b=<list>;", "local <var>;",
			"if <any> then <block> end", "if <any> then <block> elseif <any> then <block> else <block> end", "do <block> end",
			"for <var>=1,2 do <block> end", "for <var> in ipairs({1,2}) do <block> end", "for <var> in next,{5} do <block> if <any> then break end end",
			"for i=1,2 do if <any> then local c=<any> keep=function() return c end break end end", "keep=function() return <var> end;",
			"while true do <block> break end", "do local i=0 while (<any>) and i<2 or i<1 do <stmt> i=i+1 end end",
			"repeat local <var>=<any>; <block> until <any> or true;",
			"log(pcall(function(...) <block> if <any> then error('e',0) end return <list> end,<list>))",
			"log(id(function(<var>,...) <block> return <list> end)(<list>))",
			"log(coroutine.wrap(function(...) <block> coroutine.yield(<list>) end)(<list>))",
		},
	}
}

const luaPrelude = `local out,t,a,b,c={},{},1,'b',false
local keep=function() end
local function id(...) return ... end
local function n(v) return type(v)=='number' and v%5 or 3 end
local function s(v) return tostring(v==0 and 0 or v):sub(1,20) end
local function log(...) for i=1,select('#',...) do out[#out+1]=s((select(i,...))) end out[#out+1]='/' end
`

// TestLuaPrograms looks for Lua that gopher-lua runs differently from Lua 5.1.
func TestLuaPrograms(t *testing.T) {
	oursAt, theirsAt := startBoth(t)
	ours, theirs := connect(t, oursAt), connect(t, theirsAt)
	random, grammar, rule := rand.New(rand.NewPCG(*seed, 0)), luaGrammar(), regexp.MustCompile(`<[a-z]+>`)
	var expand func(text string, depth int) string
	expand = func(text string, depth int) string {
		return rule.ReplaceAllStringFunc(text, func(name string) string {
			choices := grammar[name[1:len(name)-1]]
			if random.IntN(7) < depth-1 && name != "<var>" {
				choices = choices[:1]
			}
			return expand(choices[random.IntN(len(choices))], depth+1)
		})
	}
	for range *steps / 5 {
		body := expand("<stmt> <stmt> <block>", 0)
		program := luaPrelude + body + " log(keep()) return table.concat(out,' ')"
		if got, want := ours.do("EVAL", program, "0"), theirs.do("EVAL", program, "0"); !bytes.Equal(got.raw, want.raw) || want.raw[0] == '-' {
			t.Fatalf("seed %d: %s\n got %q\nwant %q", *seed, body, got.raw, want.raw)
		}
	}
}
