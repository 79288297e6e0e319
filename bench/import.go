package main

import (
	"fmt"
	"os/exec"
	"slices"

	"github.com/tandemcache/tandem/bench/report"
)

const importedItems = 1_000_000

func importSuite(s *session) []report.Table {
	at := slices.IndexFunc(s.products, product.isTandem)
	if at < 0 {
		return nil
	}
	data := stringItems("key", s.scaled(importedItems), 100)
	var lines []report.Line
	for _, p := range s.products {
		line := report.Line{Name: "import from " + p.name, Figures: map[string]float64{}}
		if p.isTandem() || !s.wants(line.Name) {
			continue
		}
		s.onNewServer(p, setup{}, func(from *server) error {
			if err := s.fill(from, data); err != nil {
				return err
			}
			s.onNewServer(s.products[at], setup{}, func(to *server) error {
				seconds, err := timed(func() error { return s.runImport(from, to) })
				if err == nil {
					err = to.await("DBSIZE", fmt.Sprint(":", data.Keys))
				}
				if err == nil {
					line.Figures[to.name] = seconds
				}
				return err
			})
			return nil
		})
		lines = append(lines, line)
	}
	return []report.Table{{Title: "Import", Format: "%.2f", LowerIsBest: true, Lines: lines, Method: fmt.Sprintf(
		"Seconds for `tandem import` to copy %d items with 100-byte values and a TTL from one node."+
			" The source and the target share one core. One run each.", data.Keys)}}
}

func (s *session) runImport(from, to *server) error {
	source := from.target(from.nativeProtocol()).Address
	if from.resp {
		source = "redis://" + source
	}
	output, err := exec.CommandContext(s.ctx, to.path, "import", "--from", source, "--to", to.target(resp2).Address).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}
