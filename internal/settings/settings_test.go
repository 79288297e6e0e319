package settings

import (
	"fmt"
	"strings"
	"testing"
)

func sample() *Table {
	getSize, setSize := Held[int64](0)
	getCount, setCount := Held[int64](5)
	getOn, setOn := Held(false)
	getMode, setMode := Held("a")
	count := Int("count", 1, 9, getCount, setCount)
	count.Alias = "old-count"
	var table Table
	table.Add(count, Bytes("size", 0, 1<<30, getSize, setSize), Bool("on", getOn, setOn),
		Choice("mode", []string{"a", "b"}, getMode, setMode), Fixed("port", "1"), Pinned("aof", "no"))
	return &table
}

func TestSetAndGet(t *testing.T) {
	table := sample()
	if err := table.Set(Pair{"OLD-count", "7"}, Pair{"size", "1kb"}, Pair{"on", "YES"}, Pair{"mode", "B"}, Pair{"aof", "no"}); err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(table.Get("*COUNT", "count", "?n", "size", "mode", "missing"))
	if want := "[{count 7} {mode b} {old-count 7} {on yes} {size 1024}]"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestOneBadChangeStopsAll(t *testing.T) {
	for bad, want := range map[Pair]string{
		{"missing", "1"}:   "Unknown option",
		{"port", "2"}:      "immutable",
		{"old-count", "2"}: "duplicate parameter",
		{"size", "x"}:      "memory value",
		{"size", "2gb"}:    "between 0 and",
		{"on", "1"}:        "'yes' or 'no'",
		{"mode", "c"}:      "following: a, b",
		{"aof", "yes"}:     `only "no"`,
	} {
		table := sample()
		err := table.Set(Pair{"count", "6"}, bad)
		if err == nil || !strings.Contains(err.Error(), want) || table.Get("count")[0].Value != "5" {
			t.Errorf("%v: %v, leaving %v", bad, err, table.Get("count"))
		}
	}
}
