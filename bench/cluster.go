package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tandemcache/tandem/bench/report"
)

const clusterKeys = 1_000_000

func clusterSuite(s *session) (tables []report.Table) {
	ours, found := s.product(report.Tandem)
	if !found {
		return nil
	}
	for _, measure := range []func(product) report.Table{s.ownedKeys, s.forwardedKeys, s.resharding, s.failover} {
		tables = append(tables, measure(ours))
		s.stopServers()
	}
	return tables
}

func (s *session) product(name string) (product, bool) {
	i := slices.IndexFunc(s.products, func(p product) bool { return p.name == name })
	if i < 0 {
		return product{}, false
	}
	return s.products[i], true
}

func (srv *server) respAddress() string { return net.JoinHostPort(loopback, srv.respPort) }

// member starts a Tandem that founds a cluster, or joins the seed's, and waits
// until it has its share.
func (s *session) member(p product, seed *server, flags ...string) (*server, error) {
	bus, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	if seed != nil {
		flags = append(flags, "--join", seed.respAddress())
	}
	flags = append(flags, "--cluster", "--cluster-secret", "the secret of a benchmark", "--dir", "data", "--cluster-port", bus[0])
	srv, err := s.start(p.with(flags...), setup{})
	if err != nil {
		return nil, err
	}
	return srv, s.operate(srv, "status", "--wait")
}

func (s *session) operate(srv *server, args ...string) error {
	return s.execute(srv.path, slices.Concat([]string{"cluster"}, args, []string{"--server", srv.respAddress(), "--timeout", "2m"})...)
}

func (s *session) execute(program string, args ...string) error {
	if output, err := exec.CommandContext(s.ctx, program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, output[max(len(output)-1000, 0):])
	}
	return nil
}

// compare adds a line for each row that is wanted, and calls prepare before the
// first. It returns the servers to send to, and those that work for each.
func (s *session) compare(table report.Table, rows []row, prepare func() (fronts []*server, behind map[*server][]*server, err error)) report.Table {
	var fronts []*server
	var behind map[*server][]*server
	table.Format = "%#.3g"
	for _, r := range rows {
		if !s.wants(r.name) {
			continue
		}
		if fronts == nil {
			var err error
			if fronts, behind, err = prepare(); s.failed(table.Title, err) {
				break
			}
		}
		medians := s.interleave(fronts, s.Rounds*closeCall, saturationFigures, func(srv *server) ([]float64, error) {
			return s.saturate(srv, r, behind[srv]...)
		})
		table.Lines = append(table.Lines, report.Line{Name: r.name, Figures: medians[perCPUSecond]})
	}
	return table
}

func (s *session) ownedKeys(ours product) report.Table {
	data := stringItems("key", clusterKeys, 100)
	return s.compare(report.Table{
		Title:  "Cluster: owned keys",
		Method: "A cluster's only node beside a standalone Tandem. Millions of requests for each second of server CPU, on 1M keys with 100-byte values.",
	}, on(bothPorts(),
		row{name: "owned get, unpipelined", data: data, verbs: []verb{get}, pipeline: 1},
		row{name: "owned get, pipeline 32", data: data, verbs: []verb{get}},
		row{name: "owned set, pipeline 32", data: data, verbs: []verb{set}},
	), func() ([]*server, map[*server][]*server, error) {
		alone := ours
		alone.name = "standalone"
		standalone, err := s.start(alone, setup{})
		node, nodeErr := s.member(ours, nil)
		return []*server{node, standalone}, nil, errors.Join(err, nodeErr)
	})
}

func (s *session) forwardedKeys(ours product) report.Table {
	data := stringItems("key", clusterKeys, 100)
	return s.compare(report.Table{
		Title: "Cluster: forwarded keys",
		Method: "A node that owns nothing in front of one that owns everything, over the encrypted bus, beside twemproxy (nutcracker) in front of memcached." +
			" Each pair shares one core. Millions of requests (keys, for a multi-get) for each second of the CPU time of both.",
	}, on([]protocol{text},
		row{name: "forwarded get, unpipelined", data: data, verbs: []verb{get}, pipeline: 1},
		row{name: "forwarded get, pipeline 32", data: data, verbs: []verb{get}},
		row{name: "forwarded set, pipeline 32", data: data, verbs: []verb{set}},
		row{name: "forwarded multi-get of 32", data: data, verbs: []verb{multiGet}, pipeline: 1},
	), func() (fronts []*server, behind map[*server][]*server, err error) {
		behind = map[*server][]*server{}
		for _, pair := range []func() (*server, *server, error){func() (*server, *server, error) { return s.forwarder(ours) }, s.twemproxy} {
			front, back, err := pair()
			if err != nil {
				return nil, nil, err
			}
			if front != nil {
				fronts, behind[front] = append(fronts, front), []*server{back}
			}
		}
		return fronts, behind, nil
	})
}

func (s *session) forwarder(ours product) (front, owner *server, err error) {
	if owner, err = s.member(ours, nil); err != nil {
		return nil, nil, err
	}
	if front, err = s.member(ours, owner); err != nil {
		return nil, nil, err
	}
	front.resp = false // RESP would be redirected, so the keys are loaded as memcached's
	return front, owner, s.operate(owner, "remove", front.respAddress())
}

// twemproxy returns nils unless it and memcached are installed.
func (s *session) twemproxy() (proxy, cache *server, err error) {
	memcached, found := s.product("memcached")
	path, missing := exec.LookPath("nutcracker")
	if !found || missing != nil {
		return nil, nil, nil
	}
	if cache, err = s.start(memcached, setup{}); err != nil {
		return nil, nil, err
	}
	var writeErr error
	proxy, err = s.start(product{name: "twemproxy", path: path, memcache: true, arguments: func(srv *server) []string {
		file := filepath.Join(s.dir, "nutcracker.yml")
		writeErr = os.WriteFile(file, fmt.Appendf(nil, "pool:\n  listen: %s:%s\n  servers:\n    - %[1]s:%[3]s:1\n", loopback, srv.memcachePort, cache.memcachePort), 0o600)
		return []string{"--conf-file", file, "--stats-addr", loopback, "--stats-port", srv.respPort}
	}}, setup{})
	return proxy, cache, errors.Join(err, writeErr)
}
