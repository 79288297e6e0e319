package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/tandemcache/tandem/bench/load"
	"github.com/tandemcache/tandem/bench/report"
)

const (
	footprintElement = 100 // bytes
	overfillFactor   = 5
)

func footprintSuite(s *session) []report.Table {
	limit := max(s.scaled(64), 16)
	allowed := 1.25*float64(limit) + 24
	table := report.Table{Title: "Footprint", Format: "%.1f", LowerIsBest: true, NoteHeading: "keys left", Method: fmt.Sprintf(
		"Peak RSS, in MiB, while %d times a limit of %d MiB is written as elements of %d bytes. More than %.0f fails the run.",
		overfillFactor, limit, footprintElement, allowed)}
	elements := overfillFactor * limit << 20 / footprintElement
	for _, r := range footprintRows(elements) {
		for _, p := range s.products {
			if p.name != report.Tandem || !s.wants(r.name) {
				continue
			}
			s.onNewServer(p, setup{mebibytes: limit}, func(srv *server) error {
				peak, keys, err := s.measureFootprint(srv, r, elements)
				if err != nil {
					return err
				}
				line := tandemLine(r.name, peak)
				line.Note = fmt.Sprint(keys)
				if table.Lines = append(table.Lines, line); peak > allowed {
					return fmt.Errorf("RSS reached %.1f MiB", peak)
				}
				return nil
			})
		}
	}
	return []report.Table{table}
}

func footprintRows(elements int) (rows []row) {
	element := "{elem}" + strings.Repeat("e", footprintElement-8)
	for _, family := range []struct{ name, add string }{
		{"hashes", "HSET {key} {elem} " + element[len("{elem}"):]},
		{"sets", "SADD {key} " + element},
		{"sorted sets", "ZADD {key} {elem} " + element},
		{"lists", "RPUSH {key} " + element},
	} {
		add := func(shape string, keys, size int, access load.Access) {
			r := filling(resp2, dataset{load.Shape{Prefix: "k", Keys: keys, Elements: size, KeyLen: usualKeyLen}, calls(family.add, anyInteger)})
			r.name, r.access = family.name+" "+shape, access
			rows = append(rows, r)
		}
		const distinct = 90_000_000 // as many as {elem} can be
		add("of 10 elements", elements/10+1, 10, load.Sequential)
		add("of 1,000 elements", elements/1000+1, 1000, load.Sequential)
		add("of half the limit", 2*overfillFactor, elements/(2*overfillFactor)+1, load.Sequential)
		add("that grow together, 3", 3, distinct, load.Uniform)
		add("that grow together, 10,000", 10_000, distinct, load.Uniform)
	}
	return rows
}

func (s *session) measureFootprint(srv *server, r row, elements int) (peakMebibytes float64, keys int, err error) {
	if err := s.drive(srv, r, func(c *load.Client) error { _, err := c.Send(elements); return err }); err != nil {
		return 0, 0, err
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", srv.pid()))
	if err != nil {
		return 0, 0, err
	}
	kibibytes, err := scanNumber(strings.NewReader(string(status)), "VmHWM: %d")
	if err == nil {
		keys, err = srv.liveItems()
	}
	return float64(kibibytes) / 1024, keys, err
}
