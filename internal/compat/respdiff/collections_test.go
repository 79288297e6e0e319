package respdiff

import (
	"fmt"
	"maps"
	"strings"
	"testing"
)

// collectionWords returns the words that the collections share, with some of a
// family's own. crowd is the format of one element of a large collection, given its number.
func collectionWords(crowd string, own map[string][]string) map[string][]string {
	var many strings.Builder
	for i := range 600 {
		fmt.Fprintf(&many, crowd+" ", i)
	}
	words := map[string][]string{
		"member": {"m1", "m2", "m3", "m17", "m400", "1", "-7", "10", "010", `""`, `"\x00\xff"`, "{member}", "{member}", "{long}"},
		"long":   {strings.Repeat("x", 130), strings.Repeat("y", 600), strings.Repeat("z", 3000), "m1", "m2", "m3"},
		"crowd":  {many.String()},
		"other":  {"SET {key} v", "DEL {key}", "DEL {key}", "TYPE {key}", "EXISTS {key}", "COPY {key} {key} REPLACE"},
		// Redis would spend minutes on a large negative count.
		"draws":   {"0", "1", "2", "5", "-1", "-4", "1000", "9223372036854775807", "-9223372036854775808", "x"},
		"scan":    {"MATCH m1*", "MATCH *", `MATCH ""`, "NOVALUES", "COUNT 0", "COUNT x", "TYPE set", "MATCH"},
		"timeout": {"0.001", "0.0001", "1e-3", "-1", "x", "1e30", "inf"},
		"keys":    {"1 {key}", "2 {key} {key}", "2 {key} {key}", "3 {key} {key} {key}", "{int} {key} {key}?"},
	}
	maps.Copy(words, own)
	return words
}

// shape is for random entries: it keeps the types and the numbers of elements.
func shape(r reply) string {
	if r.raw[0] == '$' && r.raw[1] != '-' || r.raw[0] == ',' {
		return string(r.raw[:1])
	}
	text, _, _ := strings.Cut(string(r.raw), "\r")
	for _, e := range r.elements {
		text += shape(e)
	}
	return text
}

// wholeScan is for a scan that ends in one step.
func wholeScan(r reply) string {
	if len(r.elements) != 2 {
		return string(r.raw)
	}
	return string(r.elements[0].raw) + inAnyOrder(1)(r.elements[1])
}

func TestHashes(t *testing.T) { compare(t, hashes()) }

func hashes() family {
	return family{
		words: collectionWords("m%d %[1]d", map[string][]string{
			"pair":  {"{member} {value}", "{member} {int}", "{member} {long}"},
			"float": {"0.1", "-2.5", "1e3", "3", "inf", "nan", "1e4932", "x"},
			"with":  {"WITHVALUES", "withvalues", "x"},
		}),
		templates: []string{
			"{other}", "HSET {key} {pair} {pair}*", "HSET {key} {pair}", "HSET a {crowd}", "HMSET {key} {pair}*", "HSETNX {key} {pair}",
			"HGET {key} {member}", "HMGET {key} {member} {member}*", "HEXISTS {key} {member}", "HSTRLEN {key} {member}", "HLEN {key}",
			"HDEL {key} {member} {member}*", "HGETALL {key}", "HKEYS {key}", "HVALS {key}",
			"HINCRBY {key} {member} {int}", "HINCRBYFLOAT {key} {member} {float}",
			"HRANDFIELD {key}", "HRANDFIELD {key} {draws} {with}?", "HSCAN {key} 0 COUNT 100000 {scan}*", "HSCAN {key} x",
		},
		loose: map[string]func(reply) string{
			"hgetall": inAnyOrder(2), "hkeys": inAnyOrder(1), "hvals": inAnyOrder(1), "hrandfield": shape, "hscan": wholeScan,
		},
	}
}

func TestFieldExpiry(t *testing.T) { compare(t, fieldExpiry()) }

func fieldExpiry() family {
	words := lifetimeWords()
	maps.Copy(words, map[string][]string{
		"member":  {"m1", "m2", "m3", "m4"},
		"fields":  {"FIELDS 1 {member}", "fields 2 {member} {member}", "FIELDS 3 {member} {member} {member}", "FIELDS {int} {member}*"},
		"pairs":   {"FIELDS 1 {member} {value}", "FIELDS 2 {member} v {member} w", "FIELDS 1 m1 {long}", "FIELDS {int} {member}*"},
		"absence": {"NX", "xx", "NX", "never"},
		"when":    {"{absence}", "GT", "lt"},
		"getex":   {"{expiry}", "{expiry}", "PERSIST", "KEEPTTL"},
		"setex":   {"{expiry}", "{expiry}", "KEEPTTL", "FNX", "fxx", "PERSIST"},
	})
	return family{
		words: collectionWords("m%d %[1]d", words),
		templates: []string{
			"{other}", "HSET {key} {member} 1 {member} 2", "HSET {key} {member} v", "HSET a {crowd}", "HINCRBY {key} {member} 1", "HGETALL {key}", "HLEN {key}",
			"HEXPIRE {key} {seconds} {absence}* {fields}", "HPEXPIRE {key} {millis} {fields} {absence}?", "HEXPIRE {key} 10000 {fields} {fields}?",
			"HEXPIREAT {key} {unix} {when}? {fields}", "HPEXPIREAT {key} {unixms} {when}* {fields}",
			"HTTL {key} {fields}", "HPTTL {key} {fields}", "HTTL {key} x 1 m1", "HPERSIST {key} {fields}", "HGETDEL {key} {fields}",
			"HGETEX {key} {getex}* {fields}", "HGETEX {key} {fields} {getex}?", "HSETEX {key} {setex}* {pairs}", "HSETEX {key} {setex}? {pairs} {setex}?",
			"HSETEX at PXAT {unixms} {pairs}", "HEXPIRETIME at {fields}", "HPEXPIRETIME at {fields}",
		},
		loose: map[string]func(reply) string{"hgetall": inAnyOrder(2), "httl": roughly(1000), "hpttl": roughly(1000_000)},
	}
}

func TestSets(t *testing.T) { compare(t, sets()) }

func sets() family {
	unordered := inAnyOrder(1)
	return family{
		words: collectionWords("m%d", map[string][]string{
			"limit": {"LIMIT {int}", "LIMIT", "x"},
			// Only popping all or none leaves both servers with the same members.
			"pops": {"0", "100000", "-1", "x", "1 1"},
		}),
		templates: []string{
			"{other}", "SADD {key} {member} {member}*", "SADD {key} {member}", "SADD {key} {int} {int}", "SADD {key} {crowd}",
			"SREM {key} {member} {member}*", "SCARD {key}", "SISMEMBER {key} {member}", "SMISMEMBER {key} {member} {member}*", "SMEMBERS {key}",
			"SRANDMEMBER {key} {draws}*", "SPOP e {pops}", "SPOP missing", "SUNIONSTORE e {key}", "SMOVE {key} {key} {member}", "SSCAN {key} 0 COUNT 100000 {scan}*",
			"SINTER {key} {key}*", "SUNION {key} {key}*", "SDIFF {key} {key}*", "SINTERCARD {keys} {limit}*",
			"SINTERSTORE {key} {key} {key}*", "SUNIONSTORE {key} {key} {key}*", "SDIFFSTORE {key} {key} {key}*",
		},
		loose: map[string]func(reply) string{
			"smembers": unordered, "spop": shape, "sinter": unordered, "sunion": unordered, "sdiff": unordered, "srandmember": shape, "sscan": wholeScan,
		},
	}
}

func TestLists(t *testing.T) { compare(t, lists()) }

func lists() family {
	return family{
		words: collectionWords("m%d", map[string][]string{
			"end":   {"LEFT", "right", "LEFT", "RIGHT", "MIN"},
			"slot":  {"0", "1", "-1", "-3", "8", "500", "-9999", "x"}, // Redis cuts LSET's index to 32 bits
			"side":  {"BEFORE", "after", "x"},
			"lpos":  {"RANK {int}", "COUNT {int}", "MAXLEN {int}", "RANK -2", "COUNT 0", "x"},
			"count": {"COUNT {int}", "COUNT 2", "x"},
			"lrem":  {"0", "1", "-1", "2", "-3", "x", "9223372036854775807", "-9223372036854775808"},
		}),
		templates: []string{
			"{other}", "LPUSH {key} {member} {member}*", "RPUSH {key} {member} {member}*", "RPUSH {key} m1 m1 m2 m1", "RPUSH {key} {crowd}",
			"LPUSHX {key} {member}*", "RPUSHX {key} {member}", "LLEN {key}", "LINDEX {key} {index}", "LRANGE {key} {index} {index}", "LRANGE {key} 0 -1",
			"LPOS {key} {member} {lpos}*", "LSET {key} {slot} {member}", "LINSERT {key} {side} {member} {member}", "LREM {key} {lrem} {member}",
			"LTRIM {key} {index} {index}", "LPOP {key} {int}*", "RPOP {key} {int}?", "LMPOP {keys} {end} {count}*",
			"LMOVE {key} {key} {end} {end}", "RPOPLPUSH {key} {key}", "BLMOVE {key} {key} {end} {end} {timeout}", "BRPOPLPUSH {key} {key} {timeout}",
			"BLPOP {key} {key}* {timeout} {timeout}", "BRPOP {key} {key}? {timeout} {timeout}", "BLMPOP {timeout} {keys} {end} {count}?",
		},
	}
}

// unsignedZero hides the sign that Redis keeps on a score of 0 in some encodings.
func unsignedZero(text string) string {
	return strings.NewReplacer("$2\r\n-0\r\n", "$1\r\n0\r\n", ",-0\r\n", ",0\r\n").Replace(text)
}

func TestSortedSets(t *testing.T) { compare(t, sortedSets()) }

func sortedSets() family {
	loose := map[string]func(reply) string{
		"zrandmember": shape,
		"zscan": func(r reply) string {
			for _, list := range r.elements {
				for i, e := range list.elements {
					list.elements[i].raw = []byte(unsignedZero(string(e.raw)))
				}
			}
			return wholeScan(r)
		},
	}
	for name := range strings.FieldsSeq("zscore zmscore zrank zrevrank zrange zrevrange zrangebyscore zrevrangebyscore " +
		"zunion zinter zdiff zpopmin zpopmax zmpop bzpopmin bzpopmax bzmpop") {
		loose[name] = func(r reply) string { return unsignedZero(string(r.raw)) }
	}
	return family{
		words: collectionWords("%d m%[1]d", map[string][]string{
			"score":     {"0", "1", "2", "-1", "1.5", "0.1", "1e3", "400", "inf", "-inf", "{oddscore}"},
			"oddscore":  {"+inf", "nan", "1e400", "1e-400", "1e300", "0x10", "5e-324", "+2", ".5", `" 1"`, `""`, "1_0", "x", "9007199254740993"},
			"pair":      {"{score} {member}"},
			"option":    {"NX", "xx", "GT", "LT", "CH", "INCR"},
			"bound":     {"{score}", "{score}", "-inf", "+inf", "(1", "(2", "(0", "(inf", "(-inf", "(", "((1"},
			"lex":       {"-", "+", "-", "+", "[m1", "(m1", "[m3", "(m400", "[", "(", "m1", "+a", `""`},
			"with":      {"WITHSCORES", "withscores", "WITHSCORE"},
			"range":     {"WITHSCORES", "LIMIT {int} {int}", "LIMIT 1 2", "REV", "x"},
			"end":       {"MIN", "max", "MIN", "MAX", "LEFT"},
			"count":     {"COUNT {int}", "COUNT 2", "x"},
			"aggregate": {"SUM", "min", "MAX", "COUNT", "x"},
			"weight":    {"1", "2", "0.5", "3", "inf", "0", "x"},
			"combine":   {"WEIGHTS {weight} {weight}", "WEIGHTS {weight}", "AGGREGATE {aggregate}", "WITHSCORES", "WITHSCORES", "LIMIT {int}"},
		}),
		templates: []string{
			"{other}", "SADD {key} {member}", "ZADD {key} {pair} {pair}*", "ZADD {key} {pair}", "ZADD {key} {option}* {pair} {pair}?", "ZADD {key} {crowd}",
			"ZINCRBY {key} {pair}", "ZREM {key} {member} {member}*", "ZCARD {key}", "ZSCORE {key} {member}", "ZMSCORE {key} {member} {member}*",
			"ZRANK {key} {member} {with}*", "ZREVRANK {key} {member} {with}?", "ZRANDMEMBER {key}", "ZRANDMEMBER {key} {draws} {with}?",
			"ZRANGE {key} {index} {index} {range}*", "ZRANGE {key} 0 -1 WITHSCORES", "ZRANGE {key} {bound} {bound} BYSCORE {range}*", "ZREVRANGE {key} {index} {index} {range}?",
			"ZRANGEBYSCORE {key} {bound} {bound} {range}*", "ZREVRANGEBYSCORE {key} {bound} {bound} {range}?", "ZCOUNT {key} {bound} {bound}",
			"ZRANGESTORE {key} {key} {index} {index} {range}?", "ZRANGESTORE {key} {key} {bound} {bound} BYSCORE {range}*",
			"ZREMRANGEBYRANK {key} {index} {index}", "ZREMRANGEBYSCORE {key} {bound} {bound}",
			// Ranges of strings are defined only where all scores are equal.
			"ZADD l 0 {member} 0 {member}", "ZUNIONSTORE l 1 {key} WEIGHTS 0", "ZRANGE l {lex} {lex} BYLEX {range}*", "ZRANGEBYLEX l {lex} {lex} {range}?",
			"ZREVRANGEBYLEX l {lex} {lex} {range}?", "ZLEXCOUNT l {lex} {lex}", "ZREMRANGEBYLEX l {lex} {lex}", "ZSCAN l 0 COUNT 100000 {scan}*",
			"ZUNION {keys} {combine}*", "ZINTER {keys} {combine}*", "ZDIFF {keys} {combine}?", "ZINTERCARD {keys} {combine}?",
			"ZUNIONSTORE {key} {keys} {combine}?", "ZINTERSTORE {key} {keys} {combine}?", "ZDIFFSTORE {key} {keys}",
			"ZPOPMIN {key} {int}*", "ZPOPMAX {key} {int}?", "ZMPOP {keys} {end} {count}*",
			"BZPOPMIN {key} {key}* {timeout} {timeout}", "BZPOPMAX {key} {timeout} {timeout}", "BZMPOP {timeout} {keys} {end} {count}?",
		},
		loose: loose,
	}
}

func TestSort(t *testing.T) { compare(t, sorts()) }

func sorts() family {
	return family{
		words: map[string][]string{
			"number":  {"1", "2", "3", "10", "-4", "2.5", "1e1", "inf", "1", "2", "3", "x"},
			"source":  {"list", "list", "zset", "set", "missing", "w1"},
			"pattern": {"w*", "h*->f", "h*->g", "h*->", "w*->f", "#", "nokey", "*"},
			"option":  {"ASC", "desc", "ALPHA", "LIMIT {int} {int}", "LIMIT 1 2", "GET {pattern}", "GET {pattern}", "STORE out", "x"},
			"order":   {"ASC", "DESC", "LIMIT 1 3", "GET {pattern}", "STORE out"},
		},
		templates: []string{
			"RPUSH list {number} {number}", "LTRIM list -5 -1", "ZADD zset {int} {number}", "ZPOPMAX zset", "SADD set {number}", "SREM set x",
			"MSET w1 {number} w2 {number} w10 {number}", "DEL w2 h3", "HSET h1 f {number}", "HSET h3 f {number} g " + strings.Repeat("7", 300), "LRANGE out 0 -1",
			"SORT {source} {option}*", "SORT_RO {source} {option}*", "SORT {source} BY w* {order}*", "SORT {source} BY h*->f {order}*",
			"SORT list BY nosort {option}*", "SORT zset BY nosort {option}*", "SORT set BY nosort STORE out {order}?",
		},
		loose: map[string]func(reply) string{"zpopmax": func(r reply) string { return unsignedZero(string(r.raw)) }},
	}
}
