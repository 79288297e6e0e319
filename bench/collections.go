package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tandemcache/tandem/bench/load"
	"github.com/tandemcache/tandem/bench/report"
)

func collectionsSuite(s *session) []report.Table {
	return []report.Table{s.throughput("Collections",
		"20,000 collections of 10 elements, or one of 1M; elements of 8 or 9 bytes, hash values of 16; 32 connections, pipeline 32. Writes leave the size as it was.",
		slices.Concat(collectionRows("10", 20_000, 10), collectionRows("1M", 1, s.scaled(1_000_000))))}
}

func collectionRows(size string, keys, elements int) []row {
	family := func(name, add, reply string) dataset {
		return dataset{load.Shape{Prefix: name + size, Keys: keys, Elements: elements, KeyLen: usualKeyLen, ValueLen: 16}, calls(add, reply)}
	}
	const (
		zero, one  = ":0\r\n", ":1\r\n"
		element    = "$8\r\n{elem}\r\n"
		anyElement = "$8\r\n{int}\r\n"
	)
	hashes := family("hash", "HSET {key} {elem} {value}", one)
	sets := family("set", "SADD {key} m{elem}", one)
	sorted := family("zset", "ZADD {key} {elem} {elem}", one)
	lists := family("list", "RPUSH {key} {elem}", anyInteger)

	var rows []row
	add := func(name string, d dataset, commandsAndReplies ...string) {
		rows = append(rows, row{name: fmt.Sprintf("%s, %s elements", name, size), protocol: resp2, data: d, verbs: []verb{calls(commandsAndReplies...)}})
	}
	add("HGET", hashes, "HGET {key} {elem}", bulkValue)
	add("HSET", hashes, "HSET {key} {elem} {value}", zero)
	if elements <= 10 {
		add("HGETALL", hashes, "HGETALL {key}", "*20\r\n"+strings.Repeat(anyElement+"$16\r\n{any8}{any8}\r\n", 10))
	}
	add("SISMEMBER", sets, "SISMEMBER {key} m{elem}", one)
	// Two connections may add and remove the same member at once, so either count is right.
	add("SADD and SREM", sets, "SADD {key} n{elem}", anyInteger, "SREM {key} n{elem}", anyInteger)
	add("ZSCORE", sorted, "ZSCORE {key} {elem}", element)
	add("ZRANK", sorted, "ZRANK {key} {elem}", anyInteger)
	add("ZRANGE BYSCORE", sorted, "ZRANGE {key} {elem} {elem} BYSCORE", "*1\r\n"+element)
	add("ZADD and ZREM", sorted, "ZADD {key} {elem} n{elem}", anyInteger, "ZREM {key} n{elem}", anyInteger)
	add("LRANGE of 10", lists, "LRANGE {key} 0 9", "*10\r\n"+strings.Repeat(anyElement, 10))
	add("LPUSH and RPOP", lists, "LPUSH {key} {elem}", anyInteger, "RPOP {key}", anyElement)
	return rows
}
