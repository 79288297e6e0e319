package respdiff

import "testing"

// Lifetimes are far apart, so that no comparison depends on timing.
func lifetimeWords() map[string][]string {
	return map[string][]string{
		"seconds": {"10000", "20000", "50000", "0", "-1", "x", "9223372036854775807", "-9223372036854775808"},
		"millis":  {"30000000", "70000000", "0", "-1", "9223372036854775807"},
		"unix":    {"4000000000", "4100000000", "1", "0", "-1", "9223372036854776"},
		"unixms":  {"4000000000499", "4200000000500", "1", "0", "9223372036854775807"},
		"expiry":  {"EX {seconds}", "px {millis}", "EXAT {unix}", "PXAT {unixms}"},
	}
}

func TestStrings(t *testing.T) {
	words := lifetimeWords()
	words["digest"] = []string{"9555e8555c62dcfd", "9555E8555C62DCFD", "0000000000000000"} // the first is of "hello"
	words["test"] = []string{"IFEQ {value}", "IFNE {value}", "IFDEQ {digest}", "IFDNE {digest}"}
	words["option"] = []string{"NX", "xx", "GET", "KEEPTTL", "PERSIST", "{expiry}", "{expiry}", "nonsense"}
	words["pair"] = []string{"{key} {value}"}
	words["float"] = []string{"0.1", "-2.5", "1e3", "3", ".5", "5.", "1e-20", "1e30", "0x10", "inf", "nan", "1e5000", `" 1"`, "1_0", "x"}
	words["offset"] = []string{"0", "1", "5", "300", "40000", "-1", "536870912", "x"}
	words["bound"] = []string{"BYINT {int}", "BYFLOAT {float}", "LBOUND {int}", "UBOUND {int}", "SATURATE", "ENX", "PERSIST", "{expiry}"}
	words["lcs"] = []string{"LEN", "IDX", "WITHMATCHLEN", "MINMATCHLEN {int}"}
	words["text"] = []string{"ohmytext", "mynewtext", "abcabcabba", "cbabacbcab"}
	compare(t, family{
		words: words,
		templates: []string{
			"SET {key} {value}", "SET {key} {int}", "SET {key} {value} {option}*", "SET {key} {value} {option}? {test} {expiry}?",
			"GET {key}", "GET {key}", "MGET {key} {key}*", "GETDEL {key}", "GETEX {key} {option}?", "GETEX {key} {option}*",
			"GETSET {key} {value}", "SETNX {key} {value}", "SETEX {key} {seconds} {value}", "PSETEX {key} {millis} {value}",
			"MSET {pair} {pair}*", "MSETNX {pair} {pair}?", "MSETEX {int} {pair} {pair}? {option}*", "MSETEX 2 {pair} {pair} {option}?",
			"DELEX {key} {test}?", "DELEX {key} {value} {value}", "DIGEST {key}",
			"DELEX {key} IFDEQ abc", "SET {key} v IFDNE abc", "STRLEN {key}", "APPEND {key} {value}",
			"GETRANGE {key} {index} {index}", "SUBSTR {key} {index} {index}", "SETRANGE {key} {offset} {value}",
			"INCR {key}", "DECR {key}", "INCRBY {key} {int}", "DECRBY {key} {int}", "INCRBYFLOAT {key} {float}",
			"INCREX {key} {bound}*", "INCREX n {bound}*", "GET n", "TTL n", "SET n {int}",
			"SET x {text}", "SET y {text}", "LCS x y {lcs}*", "LCS {key} x {lcs}?",
			"DEL {key}", "TTL {key}", "HSET {key} f v",
		},
		loose: map[string]func(reply) string{"ttl": roughly(1000)},
	})
}

func TestKeys(t *testing.T) {
	words := lifetimeWords()
	words["db"] = []string{"0", "1", "1", "15", "16", "-1", "x", "99999999999"}
	words["when"] = []string{"NX", "XX", "gt", "LT", "never"}
	words["absence"] = []string{"NX", "XX"}
	words["copy"] = []string{"REPLACE", "DB {db}", "x"}
	words["pattern"] = []string{"*", "[a-c]", "[^a]", "?", "a*", `""`, `\a`}
	words["scan"] = []string{"MATCH {pattern}", "TYPE string", "TYPE HASH", "TYPE none", "COUNT 0", "COUNT x", "NOVALUES"}
	words["mode"] = []string{"SYNC", "async", "x"}
	compare(t, family{
		words: words,
		templates: []string{
			"SET {key} {value} {expiry}?", "SET {key} {value}", "SET {key} {value}", "HSET {key} f v", "GET {key}",
			"DEL {key} {key}?", "UNLINK {key}", "EXISTS {key} {key}*", "TOUCH {key} {key}*", "TYPE {key}",
			"EXPIRE {key} {seconds} {absence}*", "PEXPIRE {key} {millis} {absence}?",
			"EXPIREAT {key} {unix} {when}*", "PEXPIREAT {key} {unixms} {when}?", "PERSIST {key}",
			"TTL {key}", "PTTL {key}", "PEXPIREAT at {unixms} {when}?", "SET at v EXAT {unix}", "EXPIRETIME at", "PEXPIRETIME at",
			"RENAME {key} {key}", "RENAMENX {key} {key}", "MOVE {key} {db}", "COPY {key} {key} {copy}*",
			"SELECT {db}", "SWAPDB {db} {db}", "DBSIZE", "KEYS {pattern}", "SCAN 0 COUNT 1000 {scan}*", "SCAN x",
			"FLUSHDB {mode}*", "PING {value}*", "ECHO {value}", "NOSUCH {value}*",
		},
		loose: map[string]func(reply) string{
			"ttl": roughly(1000), "pttl": roughly(1000_000), "keys": inAnyOrder(1),
			"scan": func(r reply) string {
				if len(r.elements) != 2 {
					return string(r.raw)
				}
				return string(r.elements[0].raw) + inAnyOrder(1)(r.elements[1])
			},
		},
	})
}

func TestBitmaps(t *testing.T) {
	compare(t, family{
		words: map[string][]string{
			"bit":      {"0", "1", "1", "0", "2", "x"},
			"offset":   {"0", "1", "7", "8", "13", "63", "100", "270001", "-1", "4294967296", "x"},
			"position": {"{offset}", "{offset}", "#0", "#3", "#-1"},
			"unit":     {"BIT", "byte", "x"},
			"ones":     {`"\xff\xff\xff"`, `"\x00\x00"`, `"\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xf0"`},
			"op":       {"AND", "or", "XOR", "NOT", "DIFF", "diff1", "ANDOR", "ONE", "x"},
			"type":     {"u1", "u8", "i8", "i1", "u13", "i32", "u63", "i64", "u64", "i0", "U8", "x"},
			"operand":  {"{int}", "{int}", "127", "-128", "255", "9223372036854775807", "-9223372036854775807"},
			"stored":   {"0", "1", "-1", "100", "127", "-128", "255", "4294967296", "9223372036854775807", "x"},
			"policy":   {"WRAP", "sat", "FAIL", "x"},
			"field":    {"GET {type} {position}", "SET {type} {position} {stored}", "INCRBY {type} {position} {operand}", "OVERFLOW {policy}"},
		},
		templates: []string{
			"SET {key} {value}", "SET {key} {ones}", "DEL {key}", "GET {key}", "HSET d f v",
			"SETBIT {key} {offset} {bit}", "GETBIT {key} {offset}",
			"BITCOUNT {key}", "BITCOUNT {key} {index} {index} {unit}?",
			"BITPOS {key} {bit} {index}?", "BITPOS {key} {bit} {index} {index} {unit}?",
			"BITOP {op} {key} {key} {key}*", "BITFIELD {key} {field}*", "BITFIELD {key} OVERFLOW {policy} {field} {field}", "BITFIELD_RO {key} {field}?",
		},
	})
}
