package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/tandemcache/tandem/internal/monitor"
	"github.com/tandemcache/tandem/internal/monitor/top"
)

const minTopInterval = 100 * time.Millisecond

type topCommand struct {
	Nodes    []string      `arg:"" optional:"" default:"127.0.0.1" help:"HOST, HOST:PORT or URL of each server's --http-port (${default})."`
	User     string        `env:"-" placeholder:"NAME" help:"An ACL user to log in as."`
	Password string        `short:"a" env:"TANDEM_PASSWORD,TANDEM_REQUIREPASS" placeholder:"PASSWORD" help:"The password to log in with."`
	TLS      bool          `env:"-" help:"Connect with TLS."`
	Trust    clientTLS     `embed:"" envprefix:"TANDEM_CLIENT_"`
	Interval time.Duration `default:"1s" env:"-" help:"The time between frames."`
	Once     bool          `env:"-" help:"Print one frame and exit, as happens anyway without a terminal."`
}

// Run watches until ctx ends or the user quits.
func (c *topCommand) Run(ctx context.Context, out console) (err error) {
	if c.Interval < minTopInterval {
		return fmt.Errorf("--interval: %v is less than %v", c.Interval, minTopInterval)
	}
	options := top.Options{Nodes: c.Nodes, DefaultPort: strconv.Itoa(defaultHTTPPort), User: c.User, Password: c.Password}
	if c.TLS || c.Trust != (clientTLS{}) {
		if options.TLS, err = c.Trust.config(); err != nil {
			return err
		}
	}
	watcher, err := top.NewWatcher(options)
	if err != nil {
		return err
	}
	defer watcher.Close()
	if screen, ok := out.Out.(*os.File); ok && !c.Once && term.IsTerminal(int(screen.Fd())) && term.IsTerminal(int(os.Stdin.Fd())) {
		return watcher.Show(ctx, os.Stdin, screen, c.Interval)
	}

	nodes := watcher.Fetch(ctx)
	var frames []string
	for _, n := range nodes {
		if n.Err != nil {
			err = errors.Join(err, errors.New(monitor.Printable(n.Name+": "+n.Err.Error())))
		} else {
			frames = append(frames, strings.Join(top.Render([]top.Node{n}, 0, top.LongestList), "\n")+"\n")
		}
	}
	if len(nodes) > 1 {
		frames = append(frames, top.Summary(nodes))
	}
	_, printErr := fmt.Fprint(out.Out, strings.Join(frames, "\n"))
	return errors.Join(err, printErr)
}
