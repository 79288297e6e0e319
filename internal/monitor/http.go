package monitor

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"path"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	metricsPath = "/metrics"
	healthPath  = "/healthz"

	// MaxConnections is the most that one listener should have open.
	MaxConnections = 128
	maxHeaderBytes = 16 << 10
	requestTimeout = 10 * time.Second
	idleTimeout    = 90 * time.Second
)

//go:embed page
var page embed.FS

// Serve keeps the history and answers on the listeners until ctx ends or one of them fails.
func (m *Monitor) Serve(ctx context.Context, listeners ...net.Listener) error {
	server := &http.Server{
		Handler: m.handler(), MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: idleTimeout,
		// These errors are clients' own, and any client could fill the log with them.
		ErrorLog: slog.NewLogLogger(m.options.Hub.Log.Handler(), slog.LevelDebug),
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, listener := range listeners {
		group.Go(func() error {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		})
	}
	m.watch(ctx)
	return errors.Join(server.Close(), group.Wait())
}

func (m *Monitor) handler() http.Handler {
	metrics := sync.OnceValue(m.metricsHandler) // its memory is spent only if it is scraped
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			header.Set("Allow", "GET, HEAD")
			http.Error(w, "this port is read-only", http.StatusMethodNotAllowed)
			return
		}
		user := m.admit(w, r)
		if user == nil {
			return
		}
		switch r.URL.Path {
		case metricsPath:
			metrics().ServeHTTP(w, r)
		case healthPath:
			m.serveHealth(w)
		case OverviewPath:
			header.Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(m.overview(user, r.URL.Query().Get("history"))) // fails only if the client has gone
		default:
			http.ServeFileFS(w, r, page, path.Join("page", path.Clean("/"+r.URL.Path)))
		}
	})
}

// serveHealth takes every shard's lock in turn, so a store that is stuck does not pass.
func (m *Monitor) serveHealth(w http.ResponseWriter) {
	m.engine.NewTx().Len()
	if cluster := m.options.Cluster(); cluster != nil && !cluster.Serving {
		http.Error(w, "out of touch with the cluster's majority", http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}
