// Package server serves a [store.Store] to memcached and Redis clients.
//
//	srv, err := server.New(cache, server.Config{RESP: server.TCP("127.0.0.1:6380")})
//	if err != nil {
//		return err
//	}
//	go srv.Serve()
//	defer srv.Shutdown(ctx)
//
// A server starts nothing global, so a process may run several.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/upstream"
	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/memcache"
	"github.com/tandemcache/tandem/resp"
	"github.com/tandemcache/tandem/store"
)

// ErrUnprotected is returned by New for an endpoint that other machines can
// reach when the Config gives them no way to log in or be trusted.
var ErrUnprotected = errors.New("not a loopback address, and there is neither a password nor a trust list")

// DrainTime is how long a client's SHUTDOWN waits for others to take their replies.
const DrainTime = 5 * time.Second

// Server is a set of listeners and the event loops behind them.
type Server struct {
	hub      *wire.Hub
	auth     *auth.Authority
	resp     *resp.Server
	memcache *memcache.Frontend

	listeners []*listener
	loops     []*eventLoop
	nextLoop  atomic.Uint64
	spare     spareDescriptor

	stopping  context.Context // ends when Shutdown begins
	stop      context.CancelFunc
	accepting sync.WaitGroup // listeners and TLS handshakes
	looping   sync.WaitGroup
	start     sync.Once
	shutdown  sync.Once
	failed    chan error
	done      chan struct{}
}

// New binds the endpoints of config. Clients can connect from then on, and are
// answered once Serve is called. The store stays the caller's to close, after
// Shutdown.
func New(cache *store.Store, config Config) (*Server, error) {
	if config.Threads < 0 || config.MaxClients < 0 || config.ClientBudget < 0 || config.MaxItemSize < 0 {
		return nil, errors.New("threads, client limit, client budget and item size cannot be negative")
	}
	config.Threads = cmp.Or(config.Threads, runtime.GOMAXPROCS(0))
	authority, err := auth.New(auth.Config{
		Password: config.Password, File: config.ACLFile,
		Trust: config.Trust, MemcacheTrust: config.MemcacheTrust, Commands: resp.Catalog(),
		// The file is read before the settings are applied.
		OpenChannels: strings.EqualFold(config.Settings["acl-pubsub-default"], "allchannels"),
	})
	if err != nil {
		return nil, err
	}
	hub := wire.NewHub(cache.Engine(), cmp.Or(config.Logger, slog.Default()))
	hub.MaxClients.Store(cmp.Or(int64(config.MaxClients), wire.DefaultMaxClients))
	hub.Budget.Store(cmp.Or(config.ClientBudget, wire.DefaultBudget))

	s := &Server{hub: hub, auth: authority, failed: make(chan error, 1), done: make(chan struct{})}
	s.resp = resp.New(hub, authority)
	s.memcache = memcache.New(hub, authority, memcache.Options{
		MaxItemSize: config.MaxItemSize, DisableFlush: config.DisableFlushAll, Threads: config.Threads,
	})
	s.stopping, s.stop = context.WithCancel(context.Background())
	if err := s.open(config); err != nil {
		s.closeNow()
		return nil, err
	}
	return s, nil
}

func (s *Server) open(config Config) error {
	if err := s.applySettings(config); err != nil {
		return err
	}
	if err := s.listenAll(s.resp, config.RESP); err != nil {
		return err
	}
	if err := s.listenAll(s.memcache, config.Memcache); err != nil {
		return err
	}
	for _, l := range s.listeners {
		if l.frontend.Protocol() == wire.Memcache {
			s.memcache.Listeners = append(s.memcache.Listeners, l.endpoints())
		}
	}
	s.declareSettings(config)
	for range config.Threads {
		loop, err := newEventLoop(s.hub)
		if err != nil {
			return fmt.Errorf("start an event loop: %w", err)
		}
		s.loops = append(s.loops, loop)
		s.looping.Go(func() { s.report(loop.run()) })
	}
	return s.spare.open()
}

func (s *Server) listenAll(f wire.Frontend, endpoints []Endpoint) error {
	for _, e := range endpoints {
		l, err := listen(f, e)
		if err != nil {
			return err
		}
		s.listeners = append(s.listeners, l)
		if !l.isLocal() && !s.auth.AdmitsRemote() {
			return fmt.Errorf("%s is %w", e.Address, ErrUnprotected)
		}
	}
	return nil
}

// report passes the first failure of a background goroutine to Serve.
func (s *Server) report(err error) {
	if err != nil {
		select {
		case s.failed <- err:
		default:
		}
	}
}

// Serve answers clients until Shutdown has finished, and then returns nil. A
// client's SHUTDOWN has the same effect. If the system fails the server, it
// shuts down and returns why.
func (s *Server) Serve() error {
	s.start.Do(func() {
		for _, l := range s.listeners {
			s.accepting.Go(func() { s.accept(l) })
		}
	})
	select {
	case <-s.done:
		return nil
	case <-s.resp.ShutdownAsked:
		ctx, cancel := context.WithTimeout(context.Background(), DrainTime)
		defer cancel()
		_ = s.Shutdown(ctx) // it can only report that some clients were cut off
		return nil
	case err := <-s.failed:
		s.closeNow()
		return err
	}
}

// Shutdown stops listening, answers the requests that have arrived, closes
// every connection and waits for the server's goroutines. When ctx ends first,
// it closes the remaining connections at once and returns the context's error.
func (s *Server) Shutdown(ctx context.Context) (err error) {
	s.shutdown.Do(func() {
		defer close(s.done)
		s.start.Do(func() {})
		s.stop()
		for _, l := range s.listeners {
			l.close()
		}
		s.accepting.Wait()
		s.spare.close()

		for _, loop := range s.loops {
			loop.drain()
		}
		cutOff := context.AfterFunc(ctx, func() {
			for _, loop := range s.loops {
				loop.abort()
			}
		})
		s.looping.Wait()
		s.resp.Close()
		s.memcache.Idle.SetTimeout(0)
		s.hub.Upstream.Close()
		if !cutOff() {
			err = ctx.Err()
		}
	})
	return err
}

func (s *Server) closeNow() {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = s.Shutdown(ended) // it can only report that the context has ended
}

// Upstream returns the bridge to the memcached fleet that the server replaces.
func (s *Server) Upstream() *upstream.Bridge { return s.hub.Upstream }

// RESPAddrs returns where RESP is served, in the order of the Config.
func (s *Server) RESPAddrs() []net.Addr { return s.addrs(wire.RESP) }

// MemcacheAddrs returns where memcached is served, in the order of the Config.
func (s *Server) MemcacheAddrs() []net.Addr { return s.addrs(wire.Memcache) }

func (s *Server) addrs(p wire.Protocol) (addrs []net.Addr) {
	for _, l := range s.listeners {
		if l.frontend.Protocol() == p {
			addrs = append(addrs, l.addr)
		}
	}
	return addrs
}

// Hub returns what the server's connections share, for the optional parts of cmd/tandem.
func (s *Server) Hub() *wire.Hub { return s.hub }

// Authority returns the server's users, for the optional parts of cmd/tandem.
func (s *Server) Authority() *auth.Authority { return s.auth }

// RESP returns the RESP frontend.
func (s *Server) RESP() *resp.Server { return s.resp }

// Memcache returns the memcached frontend.
func (s *Server) Memcache() *memcache.Frontend { return s.memcache }
