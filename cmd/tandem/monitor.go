package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"

	"golang.org/x/net/netutil"

	"github.com/tandemcache/tandem/internal/monitor"
	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/server"
)

const defaultHTTPPort = 9380

type monitorFlags struct {
	HTTPPort *port    `group:"Monitoring" placeholder:"PORT" help:"The port for the dashboard, /metrics and /healthz (9380). 0 turns monitoring off."`
	HTTPHost []string `group:"Monitoring" placeholder:"NAME" help:"Names by which that port is reached. Addresses, localhost and the names in --bind always work."`
}

func (f *monitorFlags) attach(l *launch) error {
	addresses := l.addresses(f.HTTPPort, defaultHTTPPort)
	if len(addresses) == 0 {
		return nil
	}
	l.beforeServing(func(srv *server.Server) error {
		options := l.monitored
		options.Hub, options.Auth = srv.Hub(), srv.Authority()
		for _, name := range append(f.HTTPHost, l.flags.Listen.Bind...) {
			host, _, _ := splitBind(name) // a port after the name is of no interest
			options.Hosts = append(options.Hosts, host)
		}
		listeners, err := listenHTTP(l, addresses, options.Auth.AdmitsRemote())
		if err != nil {
			return fmt.Errorf("--http-port: %w", err)
		}
		ctx, stop := context.WithCancel(context.Background())
		m, stopped := monitor.New(options), make(chan struct{})
		go func() {
			defer close(stopped)
			if err := m.Serve(ctx, listeners...); err != nil {
				l.log.Error("monitoring has stopped", "error", err)
			}
		}()
		l.afterServing(func() error {
			stop()
			<-stopped
			return nil
		})
		return nil
	})
	return nil
}

func listenHTTP(l *launch, addresses []string, admitsRemote bool) (listeners []net.Listener, err error) {
	defer func() {
		if err != nil {
			closeAll(listeners)
		}
	}()
	var bound []net.Addr
	for _, address := range addresses {
		tcp, err := wire.ListenTCP(address)
		if err != nil {
			return listeners, err
		}
		listener := netutil.LimitListener(tcp, monitor.MaxConnections)
		if secure := l.tlsFor("http"); secure != nil {
			listener = tls.NewListener(listener, secure)
		}
		listeners, bound = append(listeners, listener), append(bound, tcp.Addr())
		if !admitsRemote && !tcp.Addr().(*net.TCPAddr).IP.IsLoopback() {
			return listeners, fmt.Errorf("%s is %w", address, server.ErrUnprotected)
		}
	}
	l.announce("http", bound)
	return listeners, nil
}
