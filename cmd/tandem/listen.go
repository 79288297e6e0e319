package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/tandemcache/tandem/server"
)

const (
	defaultRESPPort     = 6380
	defaultMemcachePort = 11211
)

// A nil port was not named, which matters to -p and -s.
type listenFlags struct {
	Bind           []string    `short:"l" aliases:"listen" placeholder:"ADDRESS" default:"127.0.0.1" help:"Addresses to listen on (${default}). Any but loopback needs a password or a trust list."`
	Port           *port       `placeholder:"PORT" help:"The port for Redis clients (6380). 0 turns it off."`
	MemcachePort   *port       `placeholder:"PORT" help:"The port for memcached clients (11211). 0 turns it off. -p PORT also turns off the other ports, unless they are named."`
	Unixsocket     string      `placeholder:"PATH" help:"A Unix socket for Redis clients."`
	MemcacheSocket string      `placeholder:"PATH" help:"A Unix socket for memcached clients. -s PATH, or --unix-socket, also turns off every port that is not named."`
	Unixsocketperm permissions `short:"a" aliases:"unix-mask" placeholder:"MODE" default:"700" help:"The permissions of Unix sockets, in octal (${default})."`

	OnlyPort   *port  `name:"p" short:"p" env:"-" hidden:""`
	OnlySocket string `name:"unix-socket" short:"s" env:"-" hidden:""`
}

func (f *listenFlags) apply(l *launch) error {
	if f.Unixsocketperm == 0 {
		return errors.New("--unixsocketperm: 0 would let nobody connect")
	}
	for _, bind := range f.Bind {
		if host, _, err := splitBind(bind); err != nil {
			return fmt.Errorf("--bind: %w", err)
		} else if host == "" {
			return errors.New("--bind: an address is empty; 0.0.0.0 and :: stand for all")
		}
	}
	l.config.RESP = f.endpoints(l.addresses(f.Port, defaultRESPPort), l.tlsFor("resp"), f.Unixsocket)
	l.config.Memcache = f.endpoints(f.memcacheAddresses(), l.tlsFor("memcache"), cmp.Or(f.OnlySocket, f.MemcacheSocket))
	if len(l.config.RESP)+len(l.config.Memcache) == 0 {
		return errors.New("nothing to listen on: --port and --memcache-port are both off")
	}
	return nil
}

func (f *listenFlags) endpoints(addresses []string, secure *tls.Config, socket string) (endpoints []server.Endpoint) {
	for _, address := range addresses {
		endpoints = append(endpoints, server.Endpoint{Address: address, TLS: secure})
	}
	if socket != "" {
		endpoints = append(endpoints, server.Endpoint{Path: socket, Mode: fs.FileMode(f.Unixsocketperm)})
	}
	return endpoints
}

// splitBind reads an address, which as in memcached may name a memcached port.
func splitBind(bind string) (host string, own *port, err error) {
	host, digits, err := net.SplitHostPort(strings.TrimSpace(bind))
	if err != nil {
		return strings.Trim(bind, "[] "), nil, nil
	}
	own = new(port)
	return host, own, own.UnmarshalText([]byte(digits))
}

// addresses returns where to listen for a protocol other than memcached's. A
// command line written for memcached opens no port that it does not name.
func (l *launch) addresses(named *port, usual port) (addresses []string) {
	f := &l.flags.Listen
	namesPort := func(bind string) bool {
		_, own, _ := splitBind(bind)
		return own != nil
	}
	if named == nil && (f.OnlyPort != nil || f.OnlySocket != "" || slices.ContainsFunc(f.Bind, namesPort)) {
		return nil
	}
	for _, bind := range f.Bind {
		host, _, _ := splitBind(bind)
		addresses = appendAddress(addresses, host, *cmp.Or(named, &usual))
	}
	return addresses
}

func (f *listenFlags) memcacheAddresses() (addresses []string) {
	usual := port(defaultMemcachePort)
	if f.OnlySocket != "" {
		usual = 0
	}
	for _, bind := range f.Bind {
		host, own, _ := splitBind(bind)
		addresses = appendAddress(addresses, host, *cmp.Or(own, f.OnlyPort, f.MemcachePort, &usual))
	}
	return addresses
}

func appendAddress(addresses []string, host string, p port) []string {
	address := net.JoinHostPort(host, strconv.Itoa(int(p)))
	if p == 0 || slices.Contains(addresses, address) {
		return addresses
	}
	return append(addresses, address)
}

type tlsFlags struct {
	Cert  string   `name:"tls-cert" placeholder:"FILE" help:"The server's certificate chain, in PEM. New connections use whatever the TLS files hold by then."`
	Key   string   `name:"tls-key" placeholder:"FILE" help:"The certificate's private key, in PEM."`
	CA    string   `name:"tls-ca" placeholder:"FILE" help:"Require a client certificate that one of these authorities has signed."`
	Ports []string `name:"tls" placeholder:"PORTS" help:"The ports that use TLS, among resp, memcache and http. With a certificate the default is all."`

	config *tls.Config
}

func (f *tlsFlags) load(log *slog.Logger) (err error) {
	for _, name := range f.Ports {
		if !slices.Contains([]string{"resp", "memcache", "http", "all"}, name) {
			return fmt.Errorf("--tls: expected resp, memcache, http or all, not %q", name)
		}
	}
	if f.Cert+f.Key+f.CA == "" && len(f.Ports) == 0 {
		return nil
	}
	if f.Cert == "" || f.Key == "" {
		return errors.New("TLS needs both --tls-cert and --tls-key")
	}
	if f.config, err = server.LoadTLS(server.TLSFiles{Certificate: f.Cert, Key: f.Key, CA: f.CA}, log); err != nil {
		return fmt.Errorf("TLS: %w", err)
	}
	return nil
}

// tlsFor returns the TLS set-up of a port that --tls can name, or nil for none.
func (l *launch) tlsFor(name string) *tls.Config {
	f := &l.flags.TLS
	if len(f.Ports) == 0 || slices.Contains(f.Ports, name) || slices.Contains(f.Ports, "all") {
		return f.config
	}
	return nil
}
