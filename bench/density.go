package main

import (
	"fmt"

	"github.com/tandemcache/tandem/bench/load"
	"github.com/tandemcache/tandem/bench/report"
)

func densitySuite(s *session) []report.Table {
	limit := max(s.scaled(256), 16)
	table := report.Table{Title: "Density", Format: "%.1f", LowerIsBest: true, NoteHeading: "Tandem's items",
		Method: fmt.Sprintf("Bytes of overhead an item: process RSS over live items, less key and value bytes."+
			" A %d MiB limit is overfilled, until a third of the items written have been evicted, with 20-byte keys, a TTL and incompressible values.", limit)}
	for _, valueLen := range []int{32, 100, 273} {
		line := report.Line{Name: fmt.Sprintf("%d-byte values", valueLen), Figures: map[string]float64{}}
		if !s.wants(line.Name) {
			continue
		}
		for _, p := range s.products {
			s.onNewServer(p, setup{mebibytes: limit}, func(srv *server) error {
				live, err := s.overfill(srv, valueLen)
				if err != nil {
					return err
				}
				resident, err := residentBytes(srv.pid())
				if err != nil {
					return err
				}
				line.Figures[p.name] = float64(resident)/float64(live) - float64(usualKeyLen+valueLen)
				if p.name == report.Tandem {
					line.Note = fmt.Sprint(live)
				}
				return nil
			})
		}
		table.Lines = append(table.Lines, line)
	}
	return []report.Table{table}
}

// overfill writes new keys until the server has dropped a third of them, and returns how many it holds.
func (s *session) overfill(srv *server, valueLen int) (live int, err error) {
	most := srv.setup.mebibytes << 20 / (usualKeyLen + valueLen) // that could fit
	traffic := filling(srv.nativeProtocol(), stringItems("key", 1e8, valueLen))
	traffic.verbs, traffic.mayMiss = []verb{srv.setUnderEviction}, true
	err = s.drive(srv, traffic, func(c *load.Client) error {
		for written := 0; 2*written <= 3*live; written += most / 20 {
			if live > most {
				return fmt.Errorf("%d items cannot fit in the limit", live)
			}
			if _, err := c.Send(most / 20); err != nil {
				return err
			}
			if live, err = srv.liveItems(); err != nil {
				return err
			}
		}
		return nil
	})
	return live, err
}
