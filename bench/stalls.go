package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tandemcache/tandem/bench/load"
	"github.com/tandemcache/tandem/bench/report"
)

const probeInterval = 500 * time.Microsecond

func stallsSuite(s *session) []report.Table {
	keys := s.scaled(largeKeyspace)
	stalls := report.Table{Title: "Stalls", Format: "%.2f", LowerIsBest: true, NoteHeading: "worst; seconds taken", Method: fmt.Sprintf(
		"p99.9, in milliseconds, of a client that sends a GET every %v to a one-thread server, while something else goes through %d keys."+
			" A stall counts once for every request that it delayed. The first row is the machine's own noise.", probeInterval, keys)}
	growth := report.Table{Title: "Growth", Format: "%.0f", LowerIsBest: true,
		Method: "The cost of one item with a 20-byte key and a 100-byte value, as the keyspace grows tenfold. Times are server CPU, in pipelines."}
	for _, p := range s.products {
		if p.name != report.Tandem {
			continue
		}
		if s.wants("stalls") {
			s.onNewServer(p.with("--dir", s.dir), setup{}, func(srv *server) (err error) {
				stalls.Lines, err = s.measureStalls(srv, stringItems("key", keys, 100))
				return err
			})
		}
		for _, n := range []int{largeKeyspace / 10, largeKeyspace} {
			if s.wants("growth") {
				s.onNewServer(p, setup{}, func(srv *server) error {
					lines, err := s.measureGrowth(srv, n)
					growth.Lines = append(growth.Lines, lines...)
					return err
				})
			}
		}
	}
	return []report.Table{stalls, growth}
}

func tandemLine(name string, figure float64) report.Line {
	return report.Line{Name: name, Figures: map[string]float64{report.Tandem: figure}}
}

func (s *session) measureGrowth(srv *server, unscaled int) ([]report.Line, error) {
	keys := s.scaled(unscaled)
	if err := s.fill(srv, stringItems("key", keys, 100)); err != nil {
		return nil, err
	}
	spent, cpuErr := cpuTime(srv.pid())
	resident, sizeErr := residentBytes(srv.pid())
	figures, err := s.saturate(srv, row{protocol: resp2, data: stringItems("key", unscaled, 100), verbs: []verb{get}})
	if err := errors.Join(cpuErr, sizeErr, err); err != nil {
		return nil, err
	}
	size := fmt.Sprint(keys, " keys: ")
	return []report.Line{
		tandemLine(size+"ns to add", float64(spent)/float64(keys)),
		tandemLine(size+"ns to get", 1000/figures[perCPUSecond]),
		tandemLine(size+"bytes of RSS", float64(resident)/float64(keys)),
	}, nil
}

// Memory is given back in the background, so a probe outlasts the command that frees it.
const aftermath = time.Second

// A stallLog makes a line for each piece of work on a server. Its first error ends it.
type stallLog struct {
	*session
	srv   *server
	lines []report.Line
	err   error
}

func (l *stallLog) during(name string, work func() error) (took time.Duration) {
	if l.err != nil {
		return 0
	}
	start := time.Now()
	var latencies load.Latencies
	if latencies, l.err = l.probe(work); l.err == nil {
		line := tandemLine(name, latencies.Quantile(0.999).Seconds()*1000)
		line.Note = fmt.Sprintf("%.2f; %.1f", slices.Max(latencies).Seconds()*1000, time.Since(start).Seconds())
		l.lines = append(l.lines, line)
	}
	return time.Since(start)
}

func (s *session) measureStalls(srv *server, data dataset) ([]report.Line, error) {
	stalls := stallLog{session: s, srv: srv}
	during := stalls.during
	during("nothing", func() error { time.Sleep(aftermath); return nil })
	filling := during("index growth", func() error { return s.fill(srv, data) })
	during("SCAN", func() error { return srv.scanAll(data.Keys) })
	during("metadump", func() error { return srv.dumpAll(data.Keys) })
	during("SAVE", func() error { return srv.await("SAVE", "+OK") })
	during("FLUSHALL", func() error { defer time.Sleep(aftermath); return srv.await("FLUSHALL", "+OK") })
	if stalls.err != nil {
		return stalls.lines, stalls.err
	}

	// The keys must all be in before they are due. On a busy machine that can take a second try.
	var deadline time.Time
	for margin := filling*3/2 + time.Second; !time.Now().Before(deadline); margin *= 2 {
		deadline = time.Now().Add(margin)
		data.Prefix, data.fill = "due", calls(fmt.Sprint("SET {key} {value} PXAT ", deadline.UnixMilli()), respOK)
		delete(srv.holds, data.Prefix)
		if err := s.fill(srv, data); err != nil {
			return stalls.lines, err
		}
	}
	if err := srv.await("DBSIZE", fmt.Sprint(":", data.Keys)); err != nil {
		return stalls.lines, err
	}
	time.Sleep(time.Until(deadline))
	during("all expiring at once", func() error {
		return srv.converse(resp2, func(c *conversation) error {
			for c.ask("DBSIZE"); c.Text() != ":0" && c.err == nil; c.ask("DBSIZE") {
				time.Sleep(50 * time.Millisecond)
			}
			return nil
		})
	})
	return stalls.lines, stalls.err
}

// probe times another client's requests for as long as work runs.
func (l *stallLog) probe(work func() error) (latencies load.Latencies, err error) {
	done := make(chan error, 1)
	go func() { done <- l.onClientCore(work) }()
	err = l.onClientCore(func() error {
		// Without the privilege, the times include waiting for work to leave the core.
		// A real-time policy is worse: it gives this process pauses of 50 ms.
		_ = unix.SchedSetAttr(0, &unix.SchedAttr{Nice: -20}, 0)
		return l.srv.converse(resp2, func(c *conversation) error {
			for c.err == nil && len(done) == 0 {
				start := time.Now()
				c.ask("GET probe")
				for took := time.Since(start); ; took -= probeInterval {
					if latencies = append(latencies, took); took < 2*probeInterval {
						break
					}
				}
				rest := unix.NsecToTimespec(max(probeInterval-time.Since(start), 0).Nanoseconds())
				_ = unix.Nanosleep(&rest, nil) // a signal only brings the next request forward
			}
			return nil
		})
	})
	slices.Sort(latencies)
	return latencies, errors.Join(err, <-done)
}

func (srv *server) scanAll(keys int) error {
	return srv.converse(resp2, func(c *conversation) error {
		seen := 0
		for cursor := ""; cursor != "0" && c.err == nil; {
			c.ask("SCAN " + cmp.Or(cursor, "0") + " COUNT 1000")
			c.skip(2)
			cursor = c.Text()
			c.skip(1)
			n, err := strconv.Atoi(strings.TrimPrefix(c.Text(), "*"))
			if err != nil {
				return err
			}
			c.skip(2 * n)
			seen += n
		}
		return sawAll(seen, keys)
	})
}

func (srv *server) dumpAll(keys int) error {
	return srv.converse(text, func(c *conversation) error {
		seen := 0
		for c.ask("lru_crawler metadump all"); bytes.HasPrefix(c.Bytes(), []byte("key=")) && c.err == nil; c.skip(1) {
			seen++
		}
		return sawAll(seen, keys)
	})
}

func sawAll(seen, keys int) error {
	if seen != keys {
		return fmt.Errorf("listed %d keys of %d", seen, keys)
	}
	return nil
}
