// Tandem is an in-memory cache server that serves one keyspace to memcached and
// Redis clients. Run "tandem --help" for its flags and subcommands.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/tandemcache/tandem/internal/placement"
	"github.com/tandemcache/tandem/internal/version"
)

// commands is the command line. Each subcommand has a file of its own, and a
// Run method that may take a context.Context and a console.
type commands struct {
	// Images often set TANDEM_VERSION for their own ends.
	Version kong.VersionFlag `short:"V" env:"-" help:"Print the version and exit."`

	Serve   serveCommand   `cmd:"" default:"withargs" help:"Run the server. This is the default."`
	Cluster clusterCommand `cmd:"" help:"Show, rebalance, shrink or fail over a cluster."`
	Top     topCommand     `cmd:"" help:"Watch one or several servers in a terminal."`
	ID      idCommand      `cmd:"" name:"id" help:"Make unique IDs that sort by time, or take some apart."`
	Import  importCommand  `cmd:"" help:"Copy running memcached or Redis servers into Tandem."`
}

// console is where a subcommand writes.
type console struct{ Out, Err io.Writer }

// Exit statuses.
const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process without waiting for the clean stop.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], console{os.Stdout, os.Stderr}))
}

func run(ctx context.Context, args []string, out console) (status int) {
	fail := func(status int, err error) int {
		_, _ = fmt.Fprintln(out.Err, "tandem:", strings.ReplaceAll(err.Error(), "\n", "; "))
		return status
	}
	dropAccidentalVariables()
	parser := newParser(&commands{}, out)
	parsed, err := parser.Parse(args)
	if err != nil {
		return fail(exitUsage, reword(err, parser.Model.Node, args))
	}
	parsed.BindTo(ctx, (*context.Context)(nil))
	if err := parsed.Run(out); err != nil {
		return fail(exitFailure, err)
	}
	return 0
}

// dropAccidentalVariables unsets those that nobody meant as flags: an empty one,
// as a template leaves it, and the TANDEM_PORT=tcp://... that Kubernetes gives
// every pod beside a service named tandem.
func dropAccidentalVariables() {
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "TANDEM_") && (value == "" || strings.HasSuffix(name, "_PORT") && strings.HasPrefix(value, "tcp://")) {
			_ = os.Unsetenv(name) // it fails only for a malformed name
		}
	}
}

// reword mends the parser's complaints where they would mislead or tell a secret.
func reword(err error, model *kong.Node, args []string) error {
	flag, complaint, _ := strings.Cut(err.Error(), ": ")
	isPassword := func(arg string) bool { return strings.Contains(arg, "pass") || strings.Contains(arg, "secret") }
	switch {
	case strings.HasPrefix(flag, "unexpected argument") && slices.ContainsFunc(args, isPassword):
		return errors.New("an argument belongs to no flag; put a password that has spaces in quotes")
	case strings.HasPrefix(flag, "unexpected argument") && strings.HasSuffix(flag, ".conf"):
		return fmt.Errorf("%w: there is no configuration file, so use flags or TANDEM_* variables", err)
	case strings.Contains(complaint, " value but got "):
		// The parser would quote the next word, which may be a password.
		return fmt.Errorf("%s needs a value; write one that starts with a dash as %s=VALUE", asTyped(flag, model, args), flag)
	case strings.HasPrefix(flag, "--") && complaint != "":
		return errors.New(asTyped(flag, model, args) + ": " + complaint)
	}
	return explainRefusal(err)
}

// asTyped turns the long name of a flag into the short one, if args have that.
func asTyped(long string, model *kong.Node, args []string) string {
	for _, flag := range model.DefaultCmd.Flags {
		short := "-" + string(flag.Short)
		if "--"+flag.Name == long && slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, short) }) {
			return short
		}
	}
	return long
}

func newParser(cli *commands, out console) *kong.Kong {
	for _, p := range parts() {
		cli.Serve.Plugins = append(cli.Serve.Plugins, p)
	}
	return kong.Must(cli,
		kong.Name("tandem"),
		kong.Description("An in-memory cache that serves one keyspace to memcached and Redis clients."),
		kong.Vars{"version": "tandem " + version.Tandem, "hashes": strings.Join(placement.Names(), ", ")},
		kong.DefaultEnvars("TANDEM"),
		kong.Writers(out.Out, out.Err),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 120}),
		kong.Help(printHelp),
	)
}

// printHelp follows the list of subcommands with the server's flags, which
// are what most readers of "tandem --help" came for.
func printHelp(options kong.HelpOptions, ctx *kong.Context) error {
	if err := kong.DefaultHelpPrinter(options, ctx); err != nil || ctx.Selected() != nil {
		return err
	}
	serve, err := kong.Trace(ctx.Kong, []string{"serve"})
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintln(ctx.Stdout); err != nil {
		return err
	}
	return kong.DefaultHelpPrinter(options, serve)
}
