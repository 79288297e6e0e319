package wire

import (
	"context"
	"net"
	"net/netip"
)

// ListenTCP binds an address in its own family only. Under plain "tcp" a
// wildcard takes both, which opens more than was asked for and clashes with the
// other family's wildcard.
func ListenTCP(address string) (*net.TCPListener, error) {
	network := "tcp"
	if literal, err := netip.ParseAddrPort(address); err == nil {
		if network = "tcp6"; literal.Addr().Unmap().Is4() {
			network = "tcp4"
		}
	}
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	bound, err := config.Listen(context.Background(), network, address)
	if err != nil {
		return nil, err
	}
	return bound.(*net.TCPListener), nil
}
