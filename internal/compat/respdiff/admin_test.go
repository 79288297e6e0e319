package respdiff

import (
	"regexp"
	"testing"
)

// onlyErrors is for a command whose answer describes the server that gives it.
func onlyErrors(r reply) string {
	if r.raw[0] == '-' {
		return string(r.raw)
	}
	return string(r.raw[:1])
}

func TestConnection(t *testing.T) {
	compare(t, family{
		words: map[string][]string{
			"name":    {"app", `""`, `"a b"`, `"\xff"`},
			"id":      {"0", "-1", "x"},
			"switch":  {"ON", "off", "x"},
			"type":    {"pubsub", "master", "replica", "x"},
			"filter":  {"ID 99999", "ID 0", "ID x", "TYPE {type}", "USER nobody", "ADDR 1.2.3.4:5", "LADDR x", "MAXAGE 99999", "MAXAGE {oddint}", "SKIPME x", "x y"},
			"version": {"2", "3", "1", "4", "x"},
			"option":  {"SETNAME {name}", "AUTH default any", "AUTH nobody x", "AUTH default", "x"},
		},
		templates: []string{
			"CLIENT SETNAME {name}", "CLIENT GETNAME", "CLIENT SETINFO lib-name {name}", "CLIENT SETINFO LIB-VER {name}", "CLIENT SETINFO x y",
			"CLIENT NO-EVICT {switch}", "CLIENT NO-TOUCH {switch}", "CLIENT REPLY ON", "CLIENT REPLY x", "CLIENT NOSUCH",
			"CLIENT LIST TYPE {type}", "CLIENT LIST ID 99999 {id}?", "CLIENT LIST x y", "CLIENT KILL {filter} {filter}?",
			"CLIENT UNBLOCK 99999 {switch}?", "CLIENT UNBLOCK x ERROR", "CLIENT PAUSE 0 WRITE", "CLIENT PAUSE -1 {switch}?", "CLIENT PAUSE x", "CLIENT UNPAUSE",
			"HELLO {version} {option}*", "AUTH x", "AUTH default x", "AUTH nobody x", "AUTH a b c", "RESET", "GET {key}", "TIME x y", "ROLE x y",
		},
		loose: map[string]func(reply) string{"hello": onlyErrors},
	})
}

func TestAdministration(t *testing.T) {
	compare(t, family{
		words: map[string][]string{
			"number":  {"slowlog-max-len", "latency-monitor-threshold", "acllog-max-len", "lua-time-limit"},
			"size":    {"hash-max-listpack-value", "zset-max-ziplist-value"},
			"count":   {"0", "1", "2", "-1", "100", "x"},
			"amount":  {"0", "10", "1kb", "2M", "x"},
			"policy":  {"noeviction", "ALLKEYS-LRU", "volatile-ttl", "volatile-random"},
			"percent": {`""`, "50", `"0 99.5 100"`, "101", "x"},
			"change": {
				"{number} 128", "{number} 5000", "{number} x", "{size} {amount}", "maxmemory-policy {policy}", "latency-tracking yes", "latency-tracking x",
				"latency-tracking-info-percentiles {percent}", `save ""`, "save 1", "nosuch 1",
			},
			"call": {
				"GET {key}", "SET {key} v", "MSET a 1 b 2", "DEL a b c", "RENAME a b", "EVAL x {count} {key}*", "ZUNIONSTORE a {count} {key}*", "LMPOP {count} {key}* LEFT",
				"BITOP AND a b c", "SORT a STORE b", "OBJECT ENCODING a", "BLPOP a b 0", "COPY a b", "PING", "PUBLISH a b", "NOSUCH", "GET",
			},
		},
		templates: []string{
			"CONFIG SET {change} {change}?", "CONFIG GET {number}", "CONFIG GET {size}", "CONFIG GET nosuch", "CONFIG GET latency-tracking-info-percentiles",
			"CONFIG SET databases 1", "CONFIG RESETSTAT", "CONFIG REWRITE", "CONFIG NOSUCH", "COMMAND GETKEYS {call}", "COMMAND INFO nosuch none", "COMMAND DOCS nosuch none", "COMMAND LIST FILTERBY PATTERN hget*x",
			"SET {key} {value}", "DEL {key}", "OBJECT ENCODING none", "OBJECT REFCOUNT none", "MEMORY USAGE none", "MEMORY USAGE none SAMPLES {int}",
			"SLOWLOG RESET", "SLOWLOG GET 0 1", "LATENCY HISTORY none", "LATENCY GRAPH none", "LATENCY RESET none other", "LATENCY HISTOGRAM nosuch none",
			"FUNCTION LIST WITHCODE", "FUNCTION LIST x", "FUNCTION FLUSH {value}?", "FUNCTION DELETE lib", "SHUTDOWN ABORT NOW", "SHUTDOWN x y", "INFO nosuch nosuch",
		},
	})
}

func TestAccessRules(t *testing.T) {
	// Tandem leaves passwords out of errors.
	password := regexp.MustCompile(`([<>]).*': `)
	compare(t, family{
		words: map[string][]string{
			"user":     {"ann", "bob"},
			"channels": {"allchannels", "resetchannels"},
			"permission": {
				"~a", "~[b-c]", "%R~*", "%W~b", "%RW~d", "%X~a", "allkeys", "resetkeys", "&a", "&b*", "allchannels", "resetchannels",
				"+@all", "-@all", "+@read", "+@write", "-@string", "+@keyspace", "-@dangerous", "+@pubsub", "+@fast", "-@slow", "+@nosuch",
				"+get", "-get", "+set", "+config", "-config|set", "+config|get", "+select|1", "+eval", "+nosuch", "+config|nosuch",
			},
			"rule": {
				"{permission}", "{permission}", "{permission}", "{permission}", "on", "off", "nopass", ">pw", "<pw", "#abc", "resetpass", "reset", "clearselectors",
				`"(+get ~d)"`, "(+@write %W~c)", "(", "x",
			},
			"call": {
				"GET {key}", "SET {key} v", "SET {key} v GET", "MGET {key} {key}", "DEL {key}", "EXISTS {key}", "TTL {key}", "EXPIRE {key} 1", "APPEND {key} v", "INCR {key}",
				"RENAME {key} {key}", "COPY {key} {key}", "GETDEL {key}", "STRLEN {key}", "BITOP AND {key} {key}", "SETBIT {key} 1 1", "BITFIELD {key} GET u1 0", "HSET {key} f v",
				"LMOVE {key} {key} LEFT LEFT", "SUNIONSTORE {key} {key}", "EVAL x 1 {key}", "EVAL_RO x 1 {key}", "WATCH {key}", "KEYS *", "FLUSHALL", "INFO", "PING",
				"CONFIG GET x", "CONFIG SET x y", "SELECT 1", "SELECT 2", "PUBLISH {key} m", "SUBSCRIBE {key} {key}", "PSUBSCRIBE b*", "NOSUCH",
			},
		},
		templates: []string{
			"ACL SETUSER {user} {rule}*", "ACL SETUSER {user} {permission}*", "ACL GETUSER {user}", "ACL DELUSER ann nobody", "ACL USERS", "ACL LIST", "ACL WHOAMI",
			"CONFIG SET acl-pubsub-default {channels}",
			"ACL DRYRUN {user} {call}", "ACL DRYRUN {user} {call}", "ACL DRYRUN {user} {call}", "ACL CAT nosuch x", "ACL GENPASS 0 1", "ACL LOG RESET", "ACL LOG x",
		},
		loose: map[string]func(reply) string{"acl": func(r reply) string { return password.ReplaceAllString(string(r.raw), "$1") }},
	})
}
