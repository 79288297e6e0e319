package main

import (
	"crypto/sha1"
	"fmt"
	"slices"

	"github.com/tandemcache/tandem/bench/report"
)

func speedSuite(s *session) []report.Table {
	data := stringItems("key", 2_000_000, 100)
	const batched = "geometric mean of the batched cases"
	return []report.Table{s.throughput("Speed",
		"One server thread on one core, the client on another, 32 connections, 2M keys of 20 bytes, 100-byte values with a TTL, uniform access.",
		on(bothPorts(),
			row{name: "get, unpipelined", data: data, verbs: []verb{get}, pipeline: 1},
			row{name: "set, unpipelined", data: data, verbs: []verb{set}, pipeline: 1},
			row{name: "get, pipeline 32", data: data, verbs: []verb{get}, mean: batched},
			row{name: "set, pipeline 32", data: data, verbs: []verb{set}, mean: batched},
			row{name: "multi-get of 32", data: data, verbs: []verb{multiGet}, pipeline: 1, mean: batched},
		))}
}

func interfacesSuite(s *session) []report.Table {
	data := stringItems("key", 500_000, 100)
	getAndSet := func(suffix string, over transport) []row {
		return []row{
			{name: "get" + suffix, data: data, verbs: []verb{get}, setup: setup{transport: over}},
			{name: "set" + suffix, data: data, verbs: []verb{set}, setup: setup{transport: over}},
		}
	}
	const script = "return redis.call('GET', KEYS[1])"
	transaction := byPort(nil, exchange(
		command("MULTI")+command(fmt.Sprint("SET {key} {value} EX ", longTTL))+command("GET {key}")+command("EXEC"),
		respOK+"+QUEUED\r\n+QUEUED\r\n*2\r\n"+respOK+bulkValue))
	return []report.Table{s.throughput("Interfaces",
		"As for speed, with 500,000 keys and a pipeline of 32. A transaction counts as one request.",
		slices.Concat(
			on([]protocol{meta, binaryProtocol, resp3}, getAndSet("", overTCP)...),
			on([]protocol{resp2},
				row{name: "MULTI, SET, GET, EXEC", data: data, verbs: []verb{transaction}},
				row{name: "EVALSHA of one GET", data: data, prelude: fmt.Sprintf("SCRIPT LOAD %q", script),
					verbs: []verb{calls(fmt.Sprintf("EVALSHA %x 1 {key}", sha1.Sum([]byte(script))), bulkValue)}},
			),
			on(bothPorts(), getAndSet(" over TLS", overTLS)...),
			on(bothPorts(), getAndSet(" over a Unix socket", overUnix)...),
		))}
}
