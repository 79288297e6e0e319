package main

import (
	"fmt"
	"time"

	"github.com/tandemcache/tandem/bench/load"
	"github.com/tandemcache/tandem/bench/report"
)

func hugeSuite(s *session) []report.Table {
	elements := s.scaled(2_000_000)
	table := report.Table{Title: "Huge collections", Format: "%.2f", LowerIsBest: true, NoteHeading: "worst; seconds taken", Method: fmt.Sprintf(
		"Stalls, measured as for the keyspace, while something else goes through one collection of %d elements.", elements)}
	for _, p := range s.products {
		if p.name == report.Tandem && s.wants("huge collections") {
			s.onNewServer(p.with("--dir", s.dir), setup{}, func(srv *server) error {
				stalls := stallLog{session: s, srv: srv}
				s.measureHuge(&stalls, elements)
				table.Lines = stalls.lines
				return stalls.err
			})
		}
	}
	return []report.Table{table}
}

func (s *session) measureHuge(stalls *stallLog, elements int) {
	srv := stalls.srv
	fill := func(prefix string, n int, add string) func() error {
		return func() error {
			return s.fill(srv, dataset{load.Shape{Prefix: prefix, Keys: 1, Elements: n, KeyLen: usualKeyLen, ValueLen: 16}, calls(add, anyInteger)})
		}
	}
	var filling time.Duration
	for _, family := range []struct{ name, add, readAll string }{
		{"list", "RPUSH k {elem}", "LRANGE k 0 -1"},
		{"sorted set", "ZADD k {elem} {elem}", "ZRANGE k 0 -1"},
		{"set", "SADD k {elem}", "SMEMBERS k"},
		{"hash", "HSET k {elem} {value}", "HVALS k"},
	} {
		filling = stalls.during(family.name+": growth", fill(family.name, elements, family.add))
		stalls.during(family.name+": "+family.readAll, func() error {
			return srv.converse(resp2, func(c *conversation) error {
				if c.ask(family.readAll); c.Text() != fmt.Sprint("*", elements) {
					return fmt.Errorf("%s began with %q", family.readAll, c.Text())
				}
				c.skip(2 * elements)
				return nil
			})
		})
		stalls.during(family.name+": SAVE", func() error { return srv.await("SAVE", "+OK") })
		stalls.during(family.name+": DEL", func() error { defer time.Sleep(aftermath); return srv.await("DEL k", ":1") })
	}

	deadline := time.Now().Add(3*filling + time.Second)
	stalls.during("hash: growth with deadlines", fill("due", elements, fmt.Sprint("HSETEX k PXAT ", deadline.UnixMilli(), " FIELDS 1 {elem} v")))
	stalls.during("hash: all fields but one expiring at once", func() error {
		if err := srv.await("HSET k lasting v", ":1"); err != nil {
			return err
		}
		time.Sleep(time.Until(deadline) + aftermath)
		return srv.await("HLEN k", ":1")
	})
}
