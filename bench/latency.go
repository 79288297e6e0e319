package main

import (
	"fmt"
	"slices"

	"github.com/tandemcache/tandem/bench/load"
	"github.com/tandemcache/tandem/bench/report"
)

func latencySuite(s *session) []report.Table {
	table := report.Table{Title: "Latency", Format: "%.0f", LowerIsBest: true, NoteHeading: "requests a second",
		Method: "Microseconds from the time a request was due to be sent, at a fixed rate: half of the best peer's peak, measured just before." +
			" Unpipelined, 32 connections, 500,000 keys, 100-byte values."}
	data := stringItems("key", 500_000, 100)
	quantiles := []float64{0.5, 0.99, 0.999}
	for _, r := range on(bothPorts(),
		row{name: "get", data: data, verbs: []verb{get}, pipeline: 1},
		row{name: "set", data: data, verbs: []verb{set}, pipeline: 1},
	) {
		if !s.wants(r.name + " latency") {
			continue
		}
		servers := s.servers(r.protocol, r.setup)
		rate := s.peakRate(servers, r) / 2
		if rate == 0 {
			continue
		}
		medians := s.interleave(servers, s.Rounds*closeCall, len(quantiles), func(srv *server) (micros []float64, err error) {
			err = s.warmed(srv, r, func(c *load.Client) error {
				latencies, err := c.Pace(rate, s.round())
				if err != nil {
					return err
				}
				for _, q := range quantiles {
					micros = append(micros, latencies.Quantile(q).Seconds()*1e6)
				}
				return nil
			})
			return micros, err
		})
		for i, q := range quantiles {
			table.Lines = append(table.Lines, report.Line{Name: fmt.Sprintf("%s, p%.3g", r.name, 100*q), Figures: medians[i], Note: fmt.Sprintf("%.0f", rate)})
		}
	}
	return []report.Table{table}
}

// peakRate returns the most requests a second that a peer serves, or that Tandem does if it is alone.
func (s *session) peakRate(servers []*server, r row) (peak float64) {
	if peers := slices.DeleteFunc(slices.Clone(servers), func(srv *server) bool { return srv.isTandem() }); len(peers) > 0 {
		servers = peers
	}
	for _, srv := range servers {
		if figures, err := s.saturate(srv, r); !s.failed(srv.name, err) {
			peak = max(peak, figures[perSecond])
		}
	}
	return peak
}
