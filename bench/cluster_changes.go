package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tandemcache/tandem/bench/report"
)

const (
	lastSlot      = "16383"
	changeTimeout = 5 * time.Minute
)

// once adds one run of measure to a line, on servers of its own.
func (s *session) once(line report.Line, name string, measure func() (seconds float64, err error)) {
	if seconds, err := measure(); !s.failed(name, err) {
		line.Figures[name] = seconds
	}
	s.stopServers()
}

func (s *session) resharding(ours product) report.Table {
	data := stringItems("key", s.scaled(clusterKeys), 100)
	table := report.Table{Title: "Cluster: resharding", Format: "%.2f", LowerIsBest: true, Method: fmt.Sprintf(
		"Seconds to give a third node its share of %d items with 100-byte values, with no client load and all nodes on one core."+
			" Tandem's time includes starting the process and joining. Valkey moves slots with `valkey-cli --cluster rebalance` at a pipeline of 1,000,"+
			" and atomically with `CLUSTER MIGRATESLOTS`. One run each.", data.Keys)}
	line := report.Line{Name: "resharding from 2 to 3 nodes", Figures: map[string]float64{}}
	if !s.wants(line.Name) {
		return table
	}
	s.once(line, ours.name, func() (float64, error) {
		first, err := s.member(ours, nil)
		if err != nil {
			return 0, err
		}
		if err := s.fill(first, data); err != nil {
			return 0, err
		}
		if _, err := s.member(ours, first); err != nil {
			return 0, err
		}
		return s.timeResharding(data, func() error { _, err := s.member(ours, first); return err })
	})
	if valkey, found := s.product("Valkey"); found {
		s.once(line, "Valkey", func() (float64, error) { return s.reshardValkey(valkey, data, false) })
		s.once(line, "Valkey, atomic", func() (float64, error) { return s.reshardValkey(valkey, data, true) })
	}
	table.Lines = append(table.Lines, line)
	return table
}

// timeResharding also checks that the running servers end with a third of the items each.
func (s *session) timeResharding(data dataset, reshard func() error) (float64, error) {
	seconds, err := timed(reshard)
	if err != nil {
		return 0, err
	}
	return seconds, s.poll("even shares", func() (bool, error) {
		var counts []int
		for _, srv := range s.running {
			count, err := srv.liveItems()
			if counts = append(counts, count); err != nil {
				return false, err
			}
		}
		return counts[0]+counts[1]+counts[2] == data.Keys && slices.Min(counts) > data.Keys/4, nil
	})
}

func (s *session) reshardValkey(valkey product, data dataset, atomic bool) (float64, error) {
	nodes, ids, err := s.valkeyCluster(valkey, 3, "0 "+lastSlot)
	if err != nil {
		return 0, err
	}
	migrate := func(from, to int, slots string) error {
		return nodes[from].await("CLUSTER MIGRATESLOTS SLOTSRANGE "+slots+" NODE "+ids[to], "+OK")
	}
	allSee := func(owner int, slots string) error {
		return s.awaitAll(nodes, "CLUSTER NODES", func(lines []string) bool {
			return slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, ids[owner]) && strings.HasSuffix(line, slots) })
		})
	}
	if err := s.fill(nodes[0], data); err != nil {
		return 0, err
	}
	if err := migrate(0, 1, "8192 "+lastSlot); err != nil {
		return 0, err
	}
	if err := allSee(1, " 8192-"+lastSlot); err != nil {
		return 0, err
	}
	return s.timeResharding(data, func() error {
		if !atomic {
			return s.execute(filepath.Join(filepath.Dir(valkey.path), "valkey-cli"), "--cluster", "rebalance", nodes[0].respAddress(),
				"--cluster-use-empty-masters", "--cluster-pipeline", "1000")
		}
		if err := errors.Join(migrate(0, 2, "5461 8191"), migrate(1, 2, "8192 10922")); err != nil {
			return err
		}
		return allSee(2, " 5461-10922")
	})
}

// valkeyCluster starts nodes that know each other. The first ones get a range of slots each.
func (s *session) valkeyCluster(valkey product, size int, ranges ...string) (nodes []*server, ids []string, err error) {
	buses, err := freePorts(size)
	for i := 0; i < size && err == nil; i++ {
		var srv *server
		if srv, err = s.start(valkey.with("--cluster-enabled", "yes", "--cluster-port", buses[i]), setup{}); err != nil {
			break
		}
		id, idErr := srv.bulkLines("CLUSTER MYID")
		nodes, ids, err = append(nodes, srv), append(ids, id...), errors.Join(idErr, srv.await("CLUSTER SET-CONFIG-EPOCH "+strconv.Itoa(i+1), "+OK"))
		if i < len(ranges) {
			err = errors.Join(err, srv.await("CLUSTER ADDSLOTSRANGE "+ranges[i], "+OK"))
		}
		if i > 0 {
			err = errors.Join(err, srv.await(fmt.Sprint("CLUSTER MEET ", loopback, " ", nodes[0].respPort, " ", buses[0]), "+OK"))
		}
	}
	if err != nil {
		return nil, nil, err
	}
	err = s.awaitAll(nodes, "CLUSTER NODES", func(lines []string) bool {
		return len(lines) == size && !strings.Contains(strings.Join(lines, " "), "handshake")
	})
	return nodes, ids, errors.Join(err, s.awaitAll(nodes, "CLUSTER INFO", hasLine("cluster_state:ok")))
}

func hasLine(want string) func([]string) bool {
	return func(lines []string) bool { return slices.Contains(lines, want) }
}

func (s *session) awaitAll(nodes []*server, request string, done func(lines []string) bool) (err error) {
	for i := 0; i < len(nodes) && err == nil; i++ {
		err = s.poll(request, func() (bool, error) {
			lines, err := nodes[i].bulkLines(request)
			return done(lines), err
		})
	}
	return err
}

// bulkLines returns the lines of a bulk reply that are not empty.
func (srv *server) bulkLines(request string) (lines []string, err error) {
	err = srv.converse(resp2, func(c *conversation) error {
		if c.ask(request + "\r\nPING"); !strings.HasPrefix(c.Text(), "$") {
			return fmt.Errorf("%s answered %q", request, c.Text())
		}
		for c.skip(1); c.Text() != "+PONG" && c.err == nil; c.skip(1) {
			if c.Text() != "" {
				lines = append(lines, c.Text())
			}
		}
		return nil
	})
	return lines, err
}

func (s *session) poll(what string, done func() (bool, error)) error {
	for start := time.Now(); time.Since(start) < changeTimeout && s.ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
	}
	return fmt.Errorf("gave up waiting for %s", what)
}

func (s *session) failover(ours product) report.Table {
	table := report.Table{Title: "Cluster: failover", Format: "%.2f", LowerIsBest: true,
		Method: "Seconds from kill -9 of a primary until a replica takes a write, at default settings and with no client load. One run each."}
	for _, leads := range []bool{false, true} {
		line := report.Line{Name: "failover of a primary", Figures: map[string]float64{}}
		if leads {
			line.Name += " that is the Raft leader"
		}
		if !s.wants(line.Name) {
			continue
		}
		s.once(line, ours.name, func() (float64, error) { return s.failOverTandem(ours, leads) })
		if valkey, found := s.product("Valkey"); found && !leads {
			s.once(line, valkey.name, func() (float64, error) { return s.failOverValkey(valkey) })
		}
		table.Lines = append(table.Lines, line)
	}
	return table
}

func (s *session) failOverTandem(ours product, leads bool) (float64, error) {
	primary, err := s.member(ours, nil)
	for i := 0; i < 2 && err == nil; i++ {
		_, err = s.member(ours, primary, "--replica")
	}
	if err == nil && !leads {
		primary = s.running[1]
		err = errors.Join(s.operate(primary, "failover", primary.respAddress()), s.operate(primary, "status", "--wait"))
	}
	if err != nil {
		return 0, err
	}
	time.Sleep(time.Second) // for the newcomers to be given votes
	return s.timeFailover(primary)
}

func (s *session) failOverValkey(valkey product) (float64, error) {
	nodes, ids, err := s.valkeyCluster(valkey, 4, "2 "+lastSlot, "0 0", "1 1")
	if err != nil {
		return 0, err
	}
	if err := nodes[3].await("CLUSTER REPLICATE "+ids[0], "+OK"); err != nil {
		return 0, err
	}
	if err := s.awaitAll(nodes[3:], "INFO replication", hasLine("master_link_status:up")); err != nil {
		return 0, err
	}
	return s.timeFailover(nodes[0])
}

func (s *session) timeFailover(primary *server) (float64, error) {
	const write = "SET probe 1"
	if err := primary.await(write, "+OK"); err != nil {
		return 0, err
	}
	return timed(func() error {
		s.stop(primary)
		return s.poll("a write", func() (bool, error) {
			return slices.ContainsFunc(s.running, func(srv *server) bool { return srv.await(write, "+OK") == nil }), nil
		})
	})
}
