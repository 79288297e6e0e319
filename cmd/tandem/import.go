package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/tandemcache/tandem/internal/importer"
)

type importCommand struct {
	From         []string      `required:"" placeholder:"SOURCE" help:"memcached nodes as HOST:PORT, or Redis servers as redis://[USER:PASSWORD@]HOST[:PORT][/DB]."`
	To           string        `required:"" placeholder:"HOST:PORT" help:"Tandem's RESP port, or that of any node of a cluster."`
	Rate         count         `placeholder:"N" help:"Copy at most N keys a second."`
	DryRun       bool          `help:"Count what would be copied, and write nothing."`
	Force        bool          `help:"Copy even into a target that clients write to. That can bring back keys that they deleted."`
	Timeout      time.Duration `placeholder:"TIME" default:"5s" help:"How long to wait for a silent or busy server (${default})."`
	FromUser     string        `group:"Access" placeholder:"NAME" help:"The user at the sources."`
	FromPassword string        `group:"Access" placeholder:"PASSWORD" help:"The password at the sources."`
	FromTLS      bool          `group:"Access" help:"Connect to the sources with TLS."`
	ToUser       string        `group:"Access" placeholder:"NAME" help:"The user at the target."`
	ToPassword   string        `group:"Access" placeholder:"PASSWORD" help:"The password at the target."`
	ToTLS        bool          `group:"Access" help:"Connect to the target with TLS."`
	Trust        clientTLS     `group:"Access" embed:"" envprefix:"TANDEM_CLIENT_"`
}

// Run imports, and reports what was done even if it did not finish.
func (c *importCommand) Run(ctx context.Context, out console) error {
	options, err := c.options()
	if err != nil {
		return err
	}
	file, isFile := out.Err.(*os.File)
	bar := &progress{out: out.Err, terminal: isFile && term.IsTerminal(int(file.Fd())), logged: time.Now()}
	options.Progress = bar.add
	report, err := importer.Run(ctx, options)
	bar.finish()
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted: run the same command again to go on")
	}
	if report != nil {
		_, printErr := fmt.Fprint(out.Out, report)
		err = errors.Join(err, printErr)
	}
	return err
}

func (c *importCommand) options() (importer.Options, error) {
	options := importer.Options{Rate: int(c.Rate), DryRun: c.DryRun, Force: c.Force}
	if c.Timeout <= 0 {
		return options, errors.New("--timeout must be above 0")
	}
	secure, err := c.Trust.config()
	if err != nil {
		return options, err
	}
	endpoint := func(text, user, password string, useTLS bool) (importer.Endpoint, error) {
		e := importer.Endpoint{User: user, Password: password, Timeout: c.Timeout}
		if useTLS {
			e.TLS = secure
		}
		return e.Parse(strings.TrimSpace(text), secure)
	}
	if len(c.From) == 0 {
		return options, errors.New("--from names no source")
	}
	for _, text := range c.From {
		from, err := endpoint(text, c.FromUser, c.FromPassword, c.FromTLS)
		if err != nil {
			return options, fmt.Errorf("--from: %w", err)
		}
		options.From = append(options.From, from)
	}
	if options.To, err = endpoint(c.To, c.ToUser, c.ToPassword, c.ToTLS); err != nil {
		return options, fmt.Errorf("--to: %w", err)
	}
	return options, nil
}

// progress is a bar whose end moves as the sources tell how many keys they have.
// A log gets a line now and then instead.
type progress struct {
	mu              sync.Mutex
	out             io.Writer
	terminal        bool
	logged          time.Time
	bar             *progressbar.ProgressBar
	found, finished int
}

func (p *progress) add(found, finished int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.found, p.finished = p.found+found, p.finished+finished
	total := max(p.found, p.finished, 1)
	if !p.terminal {
		if time.Since(p.logged) >= 10*time.Second {
			p.logged = time.Now()
			_, _ = fmt.Fprintf(p.out, "%d of %d keys\n", p.finished, total)
		}
		return
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(p.out), progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("keys"), progressbar.OptionSetWidth(25))
	} else if total != p.bar.GetMax() {
		p.bar.ChangeMax(total)
	}
	// The bar stops for good when it is full, and another source may yet add to it.
	_ = p.bar.Set(min(p.finished, total-1))
}

// finish ignores errors, as add does: a bar that cannot be drawn does not fail an import.
func (p *progress) finish() {
	if p.bar == nil {
		return
	}
	if p.finished >= p.found {
		_ = p.bar.Finish()
	}
	_, _ = fmt.Fprintln(p.out)
}
