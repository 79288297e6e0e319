package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tandemcache/tandem/bench/report"
)

const largeKeyspace = 10_000_000

func snapshotSuite(s *session) []report.Table {
	if !s.wants("snapshot save and load") {
		return nil
	}
	data := stringItems("key", s.scaled(largeKeyspace), 100)
	save, load := report.Line{Name: "save", Figures: map[string]float64{}}, report.Line{Name: "load", Figures: map[string]float64{}}
	for _, p := range s.products {
		if !p.resp {
			continue
		}
		dir := filepath.Join(s.dir, "snapshot")
		if s.failed(p.name, os.Mkdir(dir, 0o700)) {
			continue
		}
		p = p.with("--dir", dir)
		s.onNewServer(p, setup{}, func(srv *server) (err error) {
			if err = s.fill(srv, data); err == nil {
				save.Figures[p.name], err = timed(func() error { return srv.await("SAVE", "+OK") })
			}
			return err
		})
		if p.isTandem() {
			p = p.with("--restore", filepath.Join(dir, "backup.snapshot"))
		}
		start := time.Now()
		s.onNewServer(p, setup{}, func(srv *server) error {
			err := srv.await("DBSIZE", fmt.Sprint(":", data.Keys))
			if err == nil {
				load.Figures[p.name] = time.Since(start).Seconds()
			}
			return err
		})
		s.failed(p.name, os.RemoveAll(dir))
	}
	return []report.Table{{Title: "Snapshots", Format: "%.2f", LowerIsBest: true, Lines: []report.Line{save, load}, Method: fmt.Sprintf(
		"Seconds, on one core, for %d items with 100-byte values and a TTL: for SAVE to answer, which includes syncing the file,"+
			" and from starting a process until it serves them all. One run each.", data.Keys)}}
}

// with returns p with more arguments.
func (p product) with(more ...string) product {
	usual := p.arguments
	p.arguments = func(srv *server) []string { return slices.Concat(usual(srv), more) }
	return p
}

func timed(work func() error) (seconds float64, err error) {
	start := time.Now()
	err = work()
	return time.Since(start).Seconds(), err
}

// await sends a RESP command, again for as long as the server is loading, and checks the reply.
func (srv *server) await(request, want string) error {
	return srv.converse(resp2, func(c *conversation) error {
		for c.ask(request); strings.HasPrefix(c.Text(), "-LOADING") && c.err == nil; c.ask(request) {
			time.Sleep(5 * time.Millisecond)
		}
		if c.Text() != want {
			return fmt.Errorf("%s answered %q, want %q", request, c.Text(), want)
		}
		return nil
	})
}
