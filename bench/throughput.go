package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/tandemcache/tandem/bench/load"
	"github.com/tandemcache/tandem/bench/report"
)

const (
	usualConns    = 32
	usualPipeline = 32
	usualKeyLen   = 20
	longTTL       = 3600
)

// A dataset is a set of items that is loaded once into a server and shared by
// the rows that name its prefix.
type dataset struct {
	load.Shape
	fill verb // stores one item or element; nil leaves the server empty
}

// stringItems returns a dataset of strings with 20-byte keys and a TTL.
func stringItems(prefix string, keys, valueLen int) dataset {
	return dataset{load.Shape{Prefix: prefix, Keys: keys, KeyLen: usualKeyLen, ValueLen: valueLen, TTL: longTTL}, set}
}

// A row is one kind of traffic.
type row struct {
	name     string
	protocol protocol
	setup    setup
	data     dataset
	verbs    []verb // sent in rotation
	access   load.Access
	conns    int    // 32 if zero
	pipeline int    // 32 if zero
	prelude  string // an inline RESP command for each new connection
	mayMiss  bool
	alone    bool   // it leaves work or garbage behind, so its servers are not reused
	mean     string // see report.Line
}

// on returns each row once for each protocol, with that in its name.
func on(protocols []protocol, rows ...row) []row {
	var all []row
	for _, p := range protocols {
		for _, r := range rows {
			r.protocol, r.name = p, fmt.Sprintf("%s: %s", p, r.name)
			if r.mean != "" {
				r.mean = fmt.Sprintf("%s: %s", p, r.mean)
			}
			all = append(all, r)
		}
	}
	return all
}

func bothPorts() []protocol { return []protocol{text, resp2} }

func (r row) workload() load.Workload {
	w := load.Workload{
		Shape: r.data.Shape, Access: r.access, MayMiss: r.mayMiss, Greet: greeting(r.protocol, r.prelude),
		Conns: cmp.Or(r.conns, usualConns), Pipeline: cmp.Or(r.pipeline, usualPipeline),
	}
	for _, v := range r.verbs {
		w.Ops = append(w.Ops, v(r.protocol, w.Shape))
	}
	return w
}

// drive connects to a server with a row's traffic, and calls use on the client's core.
func (s *session) drive(srv *server, r row, use func(*load.Client) error) error {
	return s.onClientCore(func() error {
		client, err := load.Dial(srv.target(r.protocol), r.workload(), s.seed)
		if err != nil {
			return err
		}
		return errors.Join(use(client), client.Close())
	})
}

// filling returns the traffic that stores a dataset in order.
func filling(p protocol, d dataset) row {
	// The usual items' pipeline must fit one TLS record: see trustCertificate.
	pipeline := min(max(64<<10/(d.ValueLen+1), 1), 64)
	return row{protocol: p, data: d, verbs: []verb{d.fill}, access: load.Sequential, conns: 2, pipeline: pipeline}
}

// fill loads a dataset, unless the server has it.
func (s *session) fill(srv *server, d dataset) error {
	if d.fill == nil || srv.holds[d.Prefix] {
		return nil
	}
	return s.drive(srv, filling(srv.nativeProtocol(), d), func(c *load.Client) error {
		_, err := c.Send(d.Keys * max(d.Elements, 1))
		srv.holds[d.Prefix] = err == nil
		return err
	})
}

// warmed is like drive, once the row's data is loaded and its traffic has run briefly.
func (s *session) warmed(srv *server, r row, use func(*load.Client) error) error {
	r.data.Keys = s.scaled(r.data.Keys)
	if err := s.fill(srv, r.data); err != nil {
		return fmt.Errorf("loading: %w", err)
	}
	return s.drive(srv, r, func(c *load.Client) error {
		if _, err := c.Run(s.round() / 10); err != nil {
			return err
		}
		return use(c)
	})
}

// The figures that saturate returns.
const (
	perCPUSecond = iota // millions of requests for each second of the servers' CPU time
	perSecond           // requests
	clientShare         // the generator's CPU time, as a share of the servers'
	saturationFigures
)

// saturate runs one round of a row at full speed. The CPU time of the server
// and of any others that work for it is counted.
func (s *session) saturate(srv *server, r row, others ...*server) (figures []float64, err error) {
	spent := func() (client, servers time.Duration, err error) {
		client, err = cpuTime(os.Getpid())
		for _, each := range append(others, srv) {
			t, clockErr := cpuTime(each.pid())
			servers, err = servers+t, errors.Join(err, clockErr)
		}
		return client, servers, err
	}
	err = s.warmed(srv, r, func(c *load.Client) error {
		clientBefore, serversBefore, errBefore := spent()
		result, err := c.Run(s.round())
		client, servers, errAfter := spent()
		cpu := (servers - serversBefore).Seconds()
		figures = []float64{
			perCPUSecond: float64(result.Units) / cpu / 1e6,
			perSecond:    float64(result.Units) / result.Elapsed.Seconds(),
			clientShare:  (client - clientBefore).Seconds() / cpu,
		}
		return errors.Join(err, errBefore, errAfter)
	})
	return figures, err
}

// throughput measures rows on every server that speaks their protocol.
func (s *session) throughput(title, method string, rows []row) report.Table {
	table := report.Table{Title: title, Format: "%#.3g", NoteHeading: "client CPU", Method: method +
		" Millions of requests (keys, for a multi-get) for each second of server CPU." +
		" Client CPU is the load generator's time as a share of the fastest server's."}
	for _, r := range rows {
		if !s.wants(r.name) {
			continue
		}
		if r.alone {
			s.stopServers()
		}
		medians := s.interleave(s.servers(r.protocol, r.setup), s.Rounds, saturationFigures, func(srv *server) ([]float64, error) {
			return s.saturate(srv, r)
		})
		line := report.Line{Name: r.name, Figures: medians[perCPUSecond], Mean: r.mean}
		fastest := 0.0
		for name, figure := range line.Figures {
			if figure > fastest {
				fastest, line.Note = figure, fmt.Sprintf("%.0f%%", 100*medians[clientShare][name])
			}
		}
		table.Lines = append(table.Lines, line)
		if r.alone {
			s.stopServers()
		}
	}
	return table
}
