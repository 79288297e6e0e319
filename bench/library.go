package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"github.com/tandemcache/tandem/bench/embedded"
	"github.com/tandemcache/tandem/bench/report"
)

func embeddedSuite(s *session) []report.Table {
	plan := embedded.Plan{Keys: s.scaled(2_000_000), Rounds: s.Rounds, Round: s.round()}
	plan.Cases = slices.DeleteFunc(embedded.Cases(), func(c embedded.Case) bool { return !s.wants("embedded " + c.String()) })
	if len(plan.Cases) == 0 {
		return nil
	}
	results := map[string]embedded.Result{}
	for _, name := range embedded.Names() {
		mine := plan
		if mine.Cache = name; name != report.Tandem {
			mine.Cases = unbatched(plan.Cases)
		}
		if result, err := s.measureInChild(mine); !s.failed(name, err) {
			results[name] = result
		}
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
			" the hot set is 10,000 of them, by Zipf's law. Batches are of 32; the peers have no batched calls, so their plain figures are repeated.", plan.Keys)}
	for _, c := range plan.Cases {
		speed.Lines = append(speed.Lines, line(c.String(), func(cache string, r embedded.Result) float64 {
			measured := c
			measured.Batched = c.Batched && cache == report.Tandem
			return median(r.Rates[measured.String()])
		}))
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

func unbatched(cases []embedded.Case) (plain []embedded.Case) {
	for _, c := range cases {
		if c.Batched = false; !slices.Contains(plain, c) {
			plain = append(plain, c)
		}
	}
	return plain
}

// measureInChild runs this program again, so that no cache pays for another's heap.
func (s *session) measureInChild(plan embedded.Plan) (result embedded.Result, err error) {
	encoded, err := json.Marshal(plan)
	if err != nil {
		return result, err
	}
	child := exec.CommandContext(s.ctx, "/proc/self/exe", "--plan", string(encoded))
	child.Stderr = os.Stderr
	output, err := child.Output()
	if err == nil {
		err = json.Unmarshal(output, &result)
	}
	return result, err
}

// runAsChild is the other end of measureInChild.
func runAsChild(encoded string) error {
	var plan embedded.Plan
	if err := json.Unmarshal([]byte(encoded), &plan); err != nil {
		return err
	}
	result, err := embedded.Measure(plan, func() (int, error) { return residentBytes(os.Getpid()) })
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}
