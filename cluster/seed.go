package cluster

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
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

// meetSeed waits for the seed to start, if this node is new. A member can do
// without, but a seed that turns it away shows a mistake.
func (n *Node) meetSeed(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, joinLimit)
	defer cancel()
	for attempt := 0; ; attempt++ {
		switch seed, err := n.callSeed(ctx); {
		case err == nil || bus.IsRefusal(err):
			return seed, err
		case n.identity.Admitted:
			return "", nil
		case attempt == 0:
			n.log.Warn("waiting for the node to join", "for", joinLimit, "error", err)
		case !control.Pause(ctx, seedRetry):
			return "", err
		}
	}
}

func (n *Node) callSeed(ctx context.Context) (string, error) {
	seed, err := n.config.FindSeed(ctx)
	if err != nil {
		return "", err
	}
	return seed, n.bus.Discover(ctx, seed)
}

// AskForBus returns the bus address of the member that has its RESP port at addr.
// secure is this node's own TLS set-up for RESP, or nil.
func AskForBus(ctx context.Context, addr string, secure *tls.Config) (string, error) {
	c, err := (&net.Dialer{Timeout: seedTimeout}).DialContext(ctx, "tcp", addr)
	if err != nil {
		return "", err
	}
	defer func() { _ = c.Close() }()
	var stream io.ReadWriter = c
	if secure != nil {
		stream = tls.Client(c, asClient(secure))
	}
	if err := c.SetDeadline(time.Now().Add(seedTimeout)); err != nil {
		return "", err
	}
	if _, err := io.WriteString(stream, "CLUSTER BUS\r\n"); err != nil {
		return "", err
	}
	const longestReply = 1024
	lines := bufio.NewScanner(io.LimitReader(stream, longestReply))
	switch answered := lines.Scan(); {
	case !answered:
		return "", fmt.Errorf("%s gave no answer; it must be another node's RESP port, with TLS exactly if this node's has it: %w",
			addr, cmp.Or(lines.Err(), io.ErrUnexpectedEOF))
	case !strings.HasPrefix(lines.Text(), "$") || !lines.Scan():
		return "", bus.Refusal(fmt.Sprintf("%s is not the RESP port of a Tandem cluster's node: it said %q", addr, lines.Text()))
	}
	return lines.Text(), nil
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
