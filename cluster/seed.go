package cluster

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/tandemcache/tandem/cluster/bus"
	"github.com/tandemcache/tandem/cluster/control"
)

const (
	seedTimeout = time.Second
	seedRetry   = 100 * time.Millisecond
)

// FindBus asks the member with the RESP port at addr for its bus address, and
// returns the local address of the call too. secure is this node's own TLS set-up
// for RESP, or nil.
//
// A new node waits for the member to start. One that has state in dir can do
// without, and then gets an empty address.
func FindBus(ctx context.Context, addr string, secure *tls.Config, dir string, log *slog.Logger) (string, net.IP, error) {
	ctx, cancel := context.WithTimeout(ctx, joinLimit)
	defer cancel()
	for attempt := 0; ; attempt++ {
		seed, local, err := askForBus(ctx, addr, secure)
		switch {
		case err == nil || HasState(dir):
			return seed, local, nil
		case bus.IsRefusal(err) || !control.Pause(ctx, seedRetry):
			return "", nil, err
		case attempt == 0:
			log.Warn("waiting for the node to join", "address", addr, "for", joinLimit, "error", err)
		}
	}
}

func askForBus(ctx context.Context, addr string, secure *tls.Config) (seed string, local net.IP, err error) {
	c, err := (&net.Dialer{Timeout: seedTimeout}).DialContext(ctx, "tcp", addr)
	if err != nil {
		return "", nil, err
	}
	defer func() { _ = c.Close() }()
	local = c.LocalAddr().(*net.TCPAddr).IP
	var stream io.ReadWriter = c
	if secure != nil {
		stream = tls.Client(c, asClient(secure))
	}
	if err := c.SetDeadline(time.Now().Add(seedTimeout)); err != nil {
		return "", local, err
	}
	if _, err := io.WriteString(stream, "CLUSTER BUS\r\n"); err != nil {
		return "", local, err
	}
	const longestReply = 1024
	lines := bufio.NewScanner(io.LimitReader(stream, longestReply))
	switch answered := lines.Scan(); {
	case !answered:
		return "", local, fmt.Errorf("%s gave no answer; it must be a RESP port, with TLS only if this node's has it: %w",
			addr, errors.Join(lines.Err(), io.ErrUnexpectedEOF))
	case strings.HasPrefix(lines.Text(), "-CLUSTERDOWN"):
		return "", local, fmt.Errorf("%s is waiting for its cluster", addr)
	case !strings.HasPrefix(lines.Text(), "$") || !lines.Scan():
		return "", local, bus.Refusal(fmt.Sprintf("%s is not the RESP port of a Tandem cluster's node: it said %q", addr, lines.Text()))
	}
	return lines.Text(), local, nil
}

// asClient shows the server's own certificate to a member that wants one. The
// member's is not checked: it only gives an address, and the bus there must
// prove that it has the secret.
func asClient(server *tls.Config) *tls.Config {
	return &tls.Config{
		InsecureSkipVerify: true,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			current, err := server.GetConfigForClient(&tls.ClientHelloInfo{})
			if err != nil {
				return nil, err
			}
			return &current.Certificates[0], nil
		},
	}
}
