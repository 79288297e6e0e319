package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/tandemcache/tandem/internal/bytesize"
	"github.com/tandemcache/tandem/internal/monitor"
	"github.com/tandemcache/tandem/internal/pacer"
	"github.com/tandemcache/tandem/internal/persist"
	"github.com/tandemcache/tandem/internal/version"
	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/resp"
	"github.com/tandemcache/tandem/server"
	"github.com/tandemcache/tandem/store"
	"github.com/tandemcache/tandem/store/engine"
)

// A part is a group of flags, and the optional piece of the server behind them.
type part interface {
	// attach runs when the store is open and the server is yet to be made.
	attach(l *launch) error
}

// parts lists the optional pieces, in the order in which they are attached.
func parts() []part {
	return []part{&persistFlags{}, &clusterFlags{}, &upstreamFlags{}, &monitorFlags{}}
}

type serveCommand struct {
	Listen    listenFlags    `embed:"" group:"Listening"`
	Limits    limitFlags     `embed:"" group:"Limits"`
	Access    accessFlags    `embed:"" group:"Access"`
	TLS       tlsFlags       `embed:"" group:"TLS"`
	Process   processFlags   `embed:"" group:"Process"`
	Memcached memcachedFlags `embed:"" group:"From memcached's command line"`
	kong.Plugins
}

type limitFlags struct {
	Maxmemory        *bytesize.Size `placeholder:"SIZE" help:"Memory for items and their index, such as 256mb or 2G. The default is half of the cgroup's or machine's memory."`
	MaxmemoryPolicy  string         `placeholder:"NAME" help:"What may be evicted, by Redis's names: allkeys-* (the default), volatile-* or noeviction."`
	MaxmemoryClients bytesize.Size  `placeholder:"SIZE" default:"256mb" help:"Memory for the requests and unread replies of all clients, apart from --maxmemory (${default})."`
	Maxclients       count          `short:"c" aliases:"conn-limit" placeholder:"N" help:"Connections on all ports together. The default is 10000, within the limit on open files."`
	Threads          count          `short:"t" placeholder:"N" help:"Event loops. The default is one for each core."`
}

// launch is one run of the server, as its parts see it.
type launch struct {
	flags  *serveCommand
	log    *slog.Logger
	cache  *store.Store
	config server.Config
	keeper *persist.Keeper // holds --dir, if that is given
	member string          // names the node, in a cluster
	// announced is the key and value pairs of the start-up line.
	announced []slog.Attr
	// monitored is where parts that are attached before monitoring offer their status.
	monitored monitor.Options

	// stopping ends when the process is asked to stop, and failed receives if a part must stop it.
	stopping context.Context
	failed   <-chan error
	// beforeDraining, if set, runs when the server is to stop, while it still serves.
	beforeDraining func()

	starts []func(*server.Server) error
	stops  []func() error
}

// beforeServing has start run once the ports are bound, before any client is answered.
func (l *launch) beforeServing(start func(*server.Server) error) { l.starts = append(l.starts, start) }

// afterServing has stop run once the clients have gone, or the start has failed,
// while the store is still open. The last one added runs first.
func (l *launch) afterServing(stop func() error) { l.stops = append(l.stops, stop) }

// announce adds addresses to the start-up line.
func (l *launch) announce(name string, addrs []net.Addr) {
	var where []string
	for _, addr := range addrs {
		where = append(where, addr.String())
	}
	if len(where) > 0 {
		l.announced = append(l.announced, slog.String(name, strings.Join(where, ",")))
	}
}

// Run serves until ctx ends.
func (c *serveCommand) Run(ctx context.Context, out console) (err error) {
	// Neither a closed terminal nor a dead reader of the log is a reason to lose the cache.
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
	l := &launch{stopping: ctx, flags: c, log: c.Process.logger(out.Err)}
	options, err := c.storeOptions()
	if err != nil {
		return err
	}
	if err := l.configure(); err != nil {
		return err
	}
	if l.cache, err = store.Open(options); err != nil {
		return err
	}
	defer func() {
		for _, stop := range slices.Backward(l.stops) {
			err = errors.Join(err, stop())
		}
		err = errors.Join(err, l.cache.Close())
	}()
	if err := c.Memcached.checkItemSize(l); err != nil {
		return err
	}
	for _, plugin := range c.Plugins {
		if err := plugin.(part).attach(l); err != nil {
			return err
		}
	}
	return l.serve(ctx)
}

func (c *serveCommand) storeOptions() (options store.Options, err error) {
	var size bytesize.Size
	flag := "--maxmemory"
	switch {
	case c.Memcached.MemoryLimit != 0:
		flag, size = "-m", bytesize.Size(c.Memcached.MemoryLimit)<<20
	case c.Limits.Maxmemory != nil:
		size = *c.Limits.Maxmemory
	default:
		size, err = defaultMemory()
		size = min(size, engine.MaxLimit)
	}
	if err != nil {
		return options, err
	}
	if size < engine.MinLimit || size > engine.MaxLimit {
		return options, fmt.Errorf("%s: %d bytes is not between 1mb and 224gb", flag, size)
	}
	policies := resp.EvictionPolicies()
	policy, known := policies[c.policyName()]
	if !known {
		return options, fmt.Errorf("--maxmemory-policy: %q is not one of %s", c.policyName(), strings.Join(slices.Sorted(maps.Keys(policies)), ", "))
	}
	return store.Options{MaxMemory: int64(size), Policy: policy}, nil
}

func (c *serveCommand) policyName() string {
	if c.Memcached.DisableEvictions {
		return "noeviction"
	}
	return cmp.Or(strings.ToLower(c.Limits.MaxmemoryPolicy), "allkeys-lfu")
}

// configure turns the flags into a server.Config. What may take root comes
// first; files that are read again later are read as the user who will do that.
func (l *launch) configure() error {
	c := l.flags
	l.config = server.Config{Logger: l.log, LogLevel: &c.Process.level, Settings: map[string]string{"maxmemory-policy": c.policyName()}}
	maps.Copy(l.config.Settings, c.Process.Set)
	for name := range c.Process.Set {
		if strings.HasPrefix(strings.ToLower(name), "upstream") { // the fleet is attached later, by its own flags
			return fmt.Errorf("--set %s: use --upstream and --upstream-hash, or CONFIG SET once the server runs", name)
		}
	}
	if err := c.Memcached.apply(l); err != nil {
		return err
	}
	if err := c.Limits.apply(l); err != nil {
		return err
	}
	if err := c.Access.apply(&l.config); err != nil {
		return err
	}
	if c.Process.User != "" && os.Geteuid() == 0 {
		if err := becomeUser(c.Process.User); err != nil {
			return fmt.Errorf("--user: %w", err)
		}
	}
	if err := c.TLS.load(l.log); err != nil {
		return err
	}
	return c.Listen.apply(l)
}

func (f *limitFlags) apply(l *launch) (err error) {
	if f.MaxmemoryClients < resp.MinClientBudget {
		return fmt.Errorf("--maxmemory-clients: %d bytes is less than 1mb", f.MaxmemoryClients)
	}
	if f.Threads > maxThreads {
		return fmt.Errorf("--threads: %d is more than %d", f.Threads, maxThreads)
	}
	l.config.ClientBudget = int64(f.MaxmemoryClients)
	l.config.Threads = cmp.Or(int(f.Threads), runtime.GOMAXPROCS(0))
	// With no processor to spare, a loop can wait 20 ms for the runtime to take
	// one back from the collector, or from a goroutine in a system call.
	if l.config.Threads >= runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
	}
	wanted := cmp.Or(int(f.Maxclients), wire.DefaultMaxClients)
	if l.config.MaxClients, err = fitClients(wanted, l.config.Threads); err != nil {
		return err
	}
	if l.config.MaxClients < wanted {
		l.log.Warn("the limit on open files lowers --maxclients", "wanted", wanted, "allowed", l.config.MaxClients)
	}
	return nil
}

const maxThreads = 1024

func (l *launch) serve(ctx context.Context) error {
	srv, err := server.New(l.cache, l.config)
	if errors.Is(err, server.ErrUnprotected) {
		return fmt.Errorf("--bind: %w: add --requirepass or --requirepass-file, or name your clients' network with --trust or --memcache-trust", err)
	} else if err != nil {
		return err
	}
	go pacer.Run(ctx, l.cache.Engine(), srv.Hub().TakePeakHeld)
	l.announce("resp", srv.RESPAddrs())
	l.announce("memcache", srv.MemcacheAddrs())
	if l.flags.TLS.config != nil {
		l.announced = append(l.announced, slog.String("tls", cmp.Or(strings.Join(l.flags.TLS.Ports, ","), "all")))
	}
	if largest := l.cache.Engine().MaxValueSize(); l.config.MaxItemSize > largest {
		l.log.Warn("a value stops at 64 MiB or a quarter of the memory limit, which lowers -I", "wanted", l.config.MaxItemSize, "allowed", largest)
	}
	err = l.start(srv)
	if err == nil {
		l.log.LogAttrs(ctx, slog.LevelInfo, "tandem "+version.Tandem+" is listening", append(l.announced,
			slog.String("maxmemory", bytesize.Size(l.cache.Engine().Limit()).String()), slog.Int("threads", l.config.Threads))...)
		served := make(chan error, 1)
		go func() { served <- srv.Serve() }()
		select {
		case err = <-served:
		case err = <-l.failed:
		case <-ctx.Done():
		}
		l.log.Info("stopping")
		if l.beforeDraining != nil {
			l.beforeDraining()
		}
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), server.DrainTime)
	defer cancel()
	if srv.Shutdown(draining) != nil {
		l.log.Warn("closed the clients that had not taken their replies", "after", server.DrainTime)
	}
	return err
}

func (l *launch) start(srv *server.Server) error {
	// Only now, so that a second server cannot take the file from the first.
	if path := l.flags.Process.Pidfile; path != "" {
		if err := writePIDFile(path); err != nil {
			return fmt.Errorf("--pidfile: %w", err)
		}
		// It goes last, since scripts take that to mean that the server has stopped.
		l.stops = slices.Insert(l.stops, 0, func() error { return removePIDFile(path) })
	}
	for _, start := range l.starts {
		if err := start(srv); err != nil {
			return err
		}
	}
	return nil
}
