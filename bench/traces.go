package main

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/tandemcache/tandem/bench/load"
	"github.com/tandemcache/tandem/bench/report"
)

const traceMebibytes = 64

// traceValueLen returns a value size at which the limit holds a useful part of a trace's keys.
func traceValueLen(name string, distinct int) int {
	known := map[string]int{"oltp": 3000, "web07": 20_000, "orm-busy": 12_000}
	return cmp.Or(known[name], min(max(8*traceMebibytes<<20/distinct, 10), 100_000))
}

func tracesSuite(s *session) []report.Table {
	if s.Traces == "" {
		log.Print("no traces to replay: name their directory with --traces")
		return nil
	}
	table := report.Table{Title: "Misses on traces", Format: "%.4f", LowerIsBest: true, NoteHeading: "first touch",
		Method: "The share of requests that miss, beyond each key's first. Look-aside replay (get; on a miss, set) with 20-byte keys and a 64 MiB limit." +
			" Valkey and Redis show the better of LRU and LFU."}
	files, err := os.ReadDir(s.Traces)
	s.failed(s.Traces, err)
	for _, file := range files {
		name, isTrace := strings.CutSuffix(file.Name(), ".gz")
		if !isTrace || !s.wants(name) {
			continue
		}
		keys, distinct, err := readTrace(filepath.Join(s.Traces, file.Name()))
		if !s.failed(file.Name(), err) {
			table.Lines = append(table.Lines, s.replay(name, keys, distinct))
		}
	}
	return []report.Table{table}
}

func (s *session) replay(name string, keys []uint32, distinct int) report.Line {
	data := stringItems("key", distinct, traceValueLen(name, distinct))
	data.TTL = 0
	requests := float64(len(keys))
	line := report.Line{Name: fmt.Sprintf("%s, %d-byte values", name, data.ValueLen), Mean: "geometric mean",
		Figures: map[string]float64{}, Note: fmt.Sprintf("%.4f", float64(distinct)/requests)}
	for _, p := range s.products {
		policies := []string{""}
		if p.resp && !p.isTandem() {
			policies = []string{"allkeys-lru", "allkeys-lfu"}
		}
		for _, policy := range policies {
			s.onNewServer(p, setup{mebibytes: traceMebibytes, redisPolicy: policy}, func(srv *server) error {
				lookAside := row{protocol: srv.nativeProtocol(), data: data, verbs: []verb{get, srv.setUnderEviction}, conns: 1, mayMiss: true}
				return s.drive(srv, lookAside, func(c *load.Client) error {
					result, err := c.Replay(keys)
					misses := float64(int(result.Misses)-distinct) / requests
					if best, tried := line.Figures[p.name]; err == nil && (!tried || misses < best) {
						line.Figures[p.name] = misses
					}
					return err
				})
			})
		}
	}
	return line
}

// readTrace numbers the keys of a gzipped trace from 0, in order of first use.
func readTrace(path string) (keys []uint32, distinct int, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	defer func() { _ = file.Close() }()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, 0, err
	}
	numbers := map[string]uint32{}
	lines := bufio.NewScanner(unzipped)
	for lines.Scan() {
		key := strings.TrimSpace(strings.TrimPrefix(lines.Text(), "\ufeff"))
		if key == "" {
			continue
		}
		if _, seen := numbers[key]; !seen {
			numbers[key] = uint32(len(numbers))
		}
		keys = append(keys, numbers[key])
	}
	if lines.Err() == nil && len(keys) == 0 {
		return nil, 0, errors.New("it holds no keys")
	}
	return keys, len(numbers), lines.Err()
}
