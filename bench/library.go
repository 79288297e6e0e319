package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"

	"github.com/tandemcache/tandem/bench/embedded"
	"github.com/tandemcache/tandem/bench/report"
)

func embeddedSuite(s *session) []report.Table {
	plan := embedded.Plan{Keys: s.scaled(2_000_000), Rounds: s.Rounds, Round: s.round()}
	cases := slices.DeleteFunc(embedded.Cases(), func(c embedded.Case) bool { return !s.wants("embedded " + c.String()) })
	if len(cases) == 0 {
		return nil
	}
	rates, results, err := s.measureLibraries(plan, cases)
	if s.failed("embedded", err) {
		return nil
	}
	line := func(title string, figure func(cache string, r embedded.Result) float64) report.Line {
		l := report.Line{Name: title, Figures: map[string]float64{}}
		for name, result := range results {
			l.Figures[name] = figure(name, result)
		}
		return l
	}

	speed := report.Table{Title: "Embedded speed", Format: "%#.3g", Method: fmt.Sprintf(
		"Millions of operations a second on 20-byte keys and 100-byte values with a TTL (fastcache has none). The large set is %d keys, used uniformly;"+
			" the hot set is 10,000 of them, by Zipf's law. Batches are of 32; the peers have no batched calls, so they make plain ones.", plan.Keys)}
	for _, c := range cases {
		speed.Lines = append(speed.Lines, line(c.String(), func(cache string, _ embedded.Result) float64 { return median(rates[c][cache]) }))
	}
	return []report.Table{speed, {
		Title: "Embedded cost", Format: "%.1f", LowerIsBest: true, Method: "Of each cache's own process, after those runs.",
		Lines: []report.Line{
			line("RSS, MiB", func(_ string, r embedded.Result) float64 { return float64(r.Resident) / (1 << 20) }),
			line("one GC cycle, ms", func(_ string, r embedded.Result) float64 { return median(r.Collections) }),
			line("reads that missed, %", func(_ string, r embedded.Result) float64 { return 100 - r.HitRate }),
		},
	}}
}

// A child is this program run again for one cache, so that none pays for another's heap.
type child struct {
	name    string
	process *exec.Cmd
	asks    io.WriteCloser
	answers *json.Decoder
}

func (s *session) startChild(plan embedded.Plan) (*child, error) {
	encoded, err := json.Marshal(plan)
	c := &child{name: plan.Cache, process: exec.CommandContext(s.ctx, "/proc/self/exe", "--plan", string(encoded))}
	c.process.Stderr = os.Stderr
	asks, inErr := c.process.StdinPipe()
	answers, outErr := c.process.StdoutPipe()
	c.asks, c.answers = asks, json.NewDecoder(answers)
	return c, errors.Join(err, inErr, outErr, c.process.Start())
}

func (c *child) round(traffic embedded.Case) (rate float64, err error) {
	err = errors.Join(json.NewEncoder(c.asks).Encode(traffic), c.answers.Decode(&rate))
	return rate, err
}

// measureLibraries has the caches take turns, and returns each one's rate in each round.
func (s *session) measureLibraries(plan embedded.Plan, cases []embedded.Case) (
	rates map[embedded.Case]map[string][]float64, results map[string]embedded.Result, err error,
) {
	rates, results = map[embedded.Case]map[string][]float64{}, map[string]embedded.Result{}
	var children []*child
	defer func() {
		for _, c := range children {
			var result embedded.Result
			err = errors.Join(err, c.asks.Close(), c.answers.Decode(&result), c.process.Wait())
			results[c.name] = result
		}
	}()
	for _, plan.Cache = range embedded.Names() {
		c, err := s.startChild(plan)
		if err != nil {
			return rates, results, err
		}
		children = append(children, c)
		if _, err := c.round(cases[0]); err != nil { // which waits for it to fill
			return rates, results, err
		}
	}
	for _, traffic := range cases {
		rates[traffic] = map[string][]float64{}
		for range plan.Rounds {
			for _, c := range children {
				rate, err := c.round(traffic)
				if err != nil {
					return rates, results, err
				}
				rates[traffic][c.name] = append(rates[traffic][c.name], rate)
			}
		}
	}
	return rates, results, nil
}

// runAsChild is the other end of startChild.
func runAsChild(encoded string) error {
	var plan embedded.Plan
	if err := json.Unmarshal([]byte(encoded), &plan); err != nil {
		return err
	}
	return embedded.Serve(plan, json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout), func() (int, error) { return residentBytes(os.Getpid()) })
}
