package main

import (
	"fmt"
	"io/fs"
	"net/netip"
	"strconv"
	"strings"

	"github.com/tandemcache/tandem/internal/bytesize"
)

// port is a TCP port, always in decimal.
type port uint16

func (p *port) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 10, 16)
	if err != nil {
		return fmt.Errorf("expected a port from 0 to 65535, not %q", text)
	}
	*p = port(n)
	return nil
}

// count is a whole number above zero, so that zero can mean "not given".
type count int

func (c *count) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 10, 31)
	if err != nil || n == 0 {
		return fmt.Errorf("expected a whole number above 0, not %q", text)
	}
	*c = count(n)
	return nil
}

// network is an address with a prefix length, or a single address.
type network netip.Prefix

func (n *network) UnmarshalText(text []byte) error {
	trimmed := strings.TrimSpace(string(text))
	if addr, err := netip.ParseAddr(trimmed); err == nil {
		*n = network(netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen()))
		return nil
	}
	prefix, err := netip.ParsePrefix(trimmed)
	if err != nil {
		return fmt.Errorf("expected a network such as 10.0.0.0/8, not %q", text)
	}
	*n = network(prefix.Masked())
	return nil
}

func prefixes(networks []network) []netip.Prefix {
	var list []netip.Prefix
	for _, n := range networks {
		list = append(list, netip.Prefix(n))
	}
	return list
}

// permissions are a file's mode bits in octal.
type permissions fs.FileMode

func (p *permissions) UnmarshalText(text []byte) error {
	mode, err := strconv.ParseUint(string(text), 8, 9)
	if err != nil {
		return fmt.Errorf("expected an octal mode such as 770, not %q", text)
	}
	*p = permissions(mode)
	return nil
}

// itemSize is memcached's -I, where k and m are powers of 1024.
type itemSize bytesize.Size

func (s *itemSize) UnmarshalText(text []byte) error {
	size, err := bytesize.Parse(strings.TrimSuffix(strings.ToLower(string(text)), "b") + "b")
	if err != nil || size < 1<<10 || size > 1<<30 {
		return fmt.Errorf("expected a size from 1k to 1024m, not %q", text)
	}
	*s = itemSize(size)
	return nil
}
