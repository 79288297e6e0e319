package main

import (
	"fmt"
	"slices"

	"github.com/tandemcache/tandem/bench/load"
	"github.com/tandemcache/tandem/bench/report"
)

func shapesSuite(s *session) []report.Table {
	return []report.Table{s.throughput("Shapes",
		"Unless a row says otherwise: nine gets to one set, 20-byte keys, 100-byte values, 32 connections, a pipeline of 32 (less for values over 4 KB),"+
			" and 300,000 keys or 128 MiB of values, whichever is less. The Twitter rows have the key and value sizes of four of its published cache clusters."+
			" On two cores, two server threads share theirs with the client.",
		slices.Concat(on(bothPorts(), sizeRows()...), on(bothPorts(), trafficRows()...), churnRows()))}
}

const shapeKeys = 300_000

func mostlyGets() []verb { return append(slices.Repeat([]verb{get}, 9), set) }

func sizeRows() []row {
	sized := func(name string, keyLen, valueLen int) row {
		data := stringItems(fmt.Sprint(keyLen, ":", valueLen), min(shapeKeys, 128<<20/valueLen), valueLen)
		data.KeyLen = keyLen
		return row{name: name, data: data, verbs: mostlyGets(), pipeline: min(max(128<<10/valueLen, 1), usualPipeline)}
	}
	onlySets := func(r row) row {
		r.name, r.verbs = r.name+", sets only", []verb{set}
		return r
	}
	large, huge := sized("100 KB values", 20, 100_000), sized("1 MB values", 20, 1_000_000)
	mixed := stringItems("mixed", 60_000, 10)
	mixed.MaxValueLen = 16_000
	return []row{
		sized("10-byte values", 20, 10),
		large, onlySets(large), huge, onlySets(huge),
		{name: "values of 10 bytes to 16 KB", data: mixed, verbs: mostlyGets()},
		sized("200-byte keys", 200, 100),
		sized("Twitter, 20 and 273 bytes", 20, 273),
		sized("Twitter, 18 and 37 bytes", 18, 37),
		sized("Twitter, 44 and 1,030 bytes", 44, 1030),
		sized("Twitter, 23 and 9,497 bytes", 23, 9497),
	}
}

func trafficRows() []row {
	data := stringItems("key", shapeKeys, 100)
	counters := stringItems("counter", shapeKeys, 0)
	counters.fill = byPort(exchange("set {key} 0 0 7\r\n1000000\r\n", "STORED\r\n"), exchange(command("SET {key} 1000000"), respOK))
	increment := byPort(exchange("incr {key} 1\r\n", "{int}\r\n"), exchange(command("INCR {key}"), anyInteger))
	return []row{
		{name: "Zipf", data: data, verbs: mostlyGets(), access: load.Zipf},
		{name: "one hot key", data: data, verbs: mostlyGets(), access: load.OneKey},
		{name: "counters", data: counters, verbs: []verb{increment}},
		{name: "1 connection, unpipelined", data: data, verbs: mostlyGets(), conns: 1, pipeline: 1},
		{name: "5,000 connections, unpipelined", data: data, verbs: mostlyGets(), conns: 5000, pipeline: 1},
		{name: "two threads", data: data, verbs: mostlyGets(), setup: setup{threads: 2}},
	}
}

// churnRows are writes that make a server free and find memory all the time.
func churnRows() []row {
	// Several times what fits, so that most writes are of absent keys.
	overflowing := stringItems("evict", 1_000_000, 100)
	resized := stringItems("resize", shapeKeys, 20)
	resized.MaxValueLen, resized.Resize = 2000, true
	brief := stringItems("brief", 1_000_000, 100)
	brief.TTL = 1
	appendValue := byPort(exchange("append {key} 0 0 {len}\r\n{value}\r\n", "STORED\r\n"), exchange(command("APPEND {key} {value}"), anyInteger))
	return on(bothPorts(),
		row{name: "sets under eviction", data: overflowing, verbs: []verb{set}, setup: setup{mebibytes: 32}, alone: true},
		row{name: "sets that change the size", data: resized, verbs: []verb{set}, alone: true},
		row{name: "1 s TTLs, a get to each set", data: brief, verbs: []verb{get, set}, mayMiss: true, alone: true},
		row{name: "appends of 16 bytes", data: stringItems("append", shapeKeys, 16), verbs: []verb{appendValue}, alone: true},
	)
}
