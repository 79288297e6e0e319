package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/tandemcache/tandem/internal/placement"
	"github.com/tandemcache/tandem/internal/upstream"
	"github.com/tandemcache/tandem/server"
)

type upstreamFlags struct {
	Upstream         []string      `group:"Migration" placeholder:"HOST:PORT" help:"The memcached nodes to fetch missing keys from, as their clients list them. All writers must move to Tandem first."`
	UpstreamHash     string        `group:"Migration" placeholder:"NAME" help:"How those clients placed keys: ${hashes}."`
	UpstreamTimeout  time.Duration `group:"Migration" placeholder:"TIME" default:"250ms" help:"The longest that a request waits for a node (${default})."`
	UpstreamUser     string        `group:"Migration" placeholder:"NAME" help:"The user for nodes that ask for a login."`
	UpstreamPassword string        `group:"Migration" placeholder:"PASSWORD" help:"That user's password."`
	UpstreamTLS      bool          `group:"Migration" help:"Connect to the nodes with TLS."`
	UpstreamTrust    clientTLS     `group:"Migration" embed:"" prefix:"upstream-" envprefix:"TANDEM_UPSTREAM_"`
}

func (f *upstreamFlags) attach(l *launch) error {
	if _, err := placement.New(f.UpstreamHash, f.Upstream); err != nil {
		return fmt.Errorf("--upstream, --upstream-hash: %w", err)
	}
	if f.UpstreamTimeout <= 0 {
		return errors.New("--upstream-timeout must be above 0")
	}
	options := upstream.Options{User: f.UpstreamUser, Password: f.UpstreamPassword, Timeout: f.UpstreamTimeout}
	if l.keeper != nil {
		options.Dir = l.keeper.Path()
	}
	if f.UpstreamTLS || f.UpstreamTrust != (clientTLS{}) {
		var err error
		if options.TLS, err = f.UpstreamTrust.config(); err != nil {
			return fmt.Errorf("--upstream-tls: %w", err)
		}
	}
	l.beforeServing(func(srv *server.Server) error {
		options.Name = l.member
		srv.Upstream().Configure(options)
		return srv.Upstream().Attach(f.Upstream, f.UpstreamHash)
	})
	return nil
}
