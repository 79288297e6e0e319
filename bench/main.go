// Command bench measures Tandem beside whichever of memcached, Valkey and Redis
// are on PATH, and prints Markdown tables. It runs on Linux.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/tandemcache/tandem/bench/report"
)

// A suite is a named group of rows that share servers. It skips the rows that
// session.wants refuses, and its servers are stopped when it returns.
type suite struct {
	name string
	run  func(*session) []report.Table
}

func suites() []suite {
	return []suite{
		{"speed", speedSuite},
		{"density", densitySuite},
		{"interfaces", interfacesSuite},
		{"collections", collectionsSuite},
		{"footprint", footprintSuite},
		{"shapes", shapesSuite},
		{"latency", latencySuite},
		{"traces", tracesSuite},
		{"embedded", embeddedSuite},
		{"snapshot", snapshotSuite},
		{"import", importSuite},
		{"stalls", stallsSuite},
		{"huge", hugeSuite},
		{"cluster", clusterSuite},
	}
}

type options struct {
	Suites  []string       `arg:"" optional:"" enum:"${suites}" help:"Suites to run (default: all): ${suites}."`
	Rows    *regexp.Regexp `default:"." placeholder:"REGEXP" help:"Run only the rows whose names match."`
	Servers []string       `default:"tandem,memcached,valkey,redis" enum:"tandem,memcached,valkey,redis" help:"Servers to measure."`
	Seconds float64        `default:"0.3" help:"Length of one round on one server."`
	Rounds  int            `default:"3" help:"Rounds for each row. Servers take turns, and the median is reported."`
	Scale   float64        `default:"1" help:"Multiply key counts and the density limit by this, for a trial run."`
	Traces  string         `type:"existingdir" placeholder:"DIR" help:"Traces to replay: one key a line, gzipped, named *.gz."`
	Chart   string         `type:"path" placeholder:"FILE" help:"Draw the ratios in this SVG file."`

	Tandem      string `default:"../bin/tandem" type:"path" help:"The binary to measure."`
	TandemArgs  string `placeholder:"ARGS" help:"More arguments for it."`
	Variant     string `type:"existingfile" placeholder:"FILE" help:"Also measure this Tandem binary, in turns with the first."`
	VariantArgs string `placeholder:"ARGS" help:"Also measure a Tandem with these arguments, such as --variant-args='--http-port 0'."`
	PidFile     string `type:"path" placeholder:"FILE" help:"Write Tandem's process id here whenever a round on it begins, for perf."`

	Plan string `hidden:""` // see measureInChild
}

// Validate is called by kong.
func (o *options) Validate() error {
	if o.Seconds <= 0 || o.Rounds <= 0 || o.Scale <= 0 {
		return errors.New("--seconds, --rounds and --scale must be above 0")
	}
	return nil
}

func main() {
	var names []string
	for _, s := range suites() {
		names = append(names, s.name)
	}
	var o options
	cli := kong.Parse(&o, kong.Name("bench"), kong.Vars{"suites": strings.Join(names, ", ")},
		kong.Description("Measure Tandem beside the memcached, Valkey and Redis on PATH."))
	cli.FatalIfErrorf(run(o))
}

func run(o options) error {
	if o.Plan != "" {
		return runAsChild(o.Plan)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	s, err := newSession(ctx, o)
	if err != nil {
		return err
	}
	fmt.Printf("%s\n\n", s.describe())
	var tables []report.Table
	for _, suite := range suites() {
		if len(o.Suites) > 0 && !slices.Contains(o.Suites, suite.name) {
			continue
		}
		for _, t := range suite.run(s) {
			if len(t.Lines) > 0 {
				fmt.Println(t.Markdown())
				tables = append(tables, t)
			}
		}
		s.stopServers()
	}
	if o.Chart != "" && ctx.Err() == nil {
		err = os.WriteFile(o.Chart, []byte(report.Chart(tables)), 0o644)
	}
	return errors.Join(err, ctx.Err(), s.close())
}
