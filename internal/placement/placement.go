// Package placement repeats how memcached client libraries choose a node for a
// key, so that a key can be found where an application left it.
//
// Every scheme depends on the order or the spelling of the addresses: they must
// be given as the application's configuration had them. Nodes weigh the same.
package placement

import (
	"fmt"
	"hash/crc32"
	"net"
	"strconv"
	"strings"

	"github.com/twmb/murmur3"
)

// A Locator returns the index of the node that holds key. It is safe for
// concurrent use.
type Locator func(key []byte) int

type scheme struct {
	name  string
	build func(addrs []string) Locator
}

func schemes() []scheme {
	return []scheme{
		{"ketama", ketama(withoutDefaultPort, roundsIn[float32])},
		{"libketama", ketama(asWritten, func(int) int { return ketamaRounds })},
		{"md5-modulo", modulo(md5Prefix)},
		{"pymemcache", rendezvous},
		{"libmemcached", modulo(oneAtATime)},
		{"libmemcached-consistent", libmemcachedConsistent},
		{"php-memcached", modulo(oneAtATime)},
		{"php-memcache", phpMemcache},
		{"spymemcached", modulo(javaHashCode)},
		{"node-memcached", ketama(withoutDefaultPort, roundsIn[float64])},
		{"gomemcache", modulo(crc32.ChecksumIEEE)},
	}
}

// Names lists the schemes that New accepts.
func Names() []string {
	var names []string
	for _, s := range schemes() {
		names = append(names, s.name)
	}
	return names
}

// New returns the named scheme's Locator over addrs, which are HOST:PORT.
// The name may be empty unless there are several addresses.
func New(name string, addrs []string) (Locator, error) {
	for _, addr := range addrs {
		if _, err := netPort(addr); err != nil {
			return nil, fmt.Errorf("%q is not HOST:PORT", addr)
		}
	}
	for _, s := range schemes() {
		if s.name == name {
			return s.build(addrs), nil
		}
	}
	choices := strings.Join(Names(), ", ")
	switch {
	case name != "":
		return nil, fmt.Errorf("unknown hash %q: choose one of %s", name, choices)
	case len(addrs) > 1:
		return nil, fmt.Errorf("several nodes need the hash that their clients used: one of %s", choices)
	}
	return func([]byte) int { return 0 }, nil
}

func netPort(addr string) (uint64, error) {
	_, port, err := net.SplitHostPort(addr)
	if err != nil {
		return 0, err
	}
	return strconv.ParseUint(port, 10, 16)
}

func modulo(hash func([]byte) uint32) func([]string) Locator {
	return func(addrs []string) Locator {
		count := uint32(len(addrs))
		return func(key []byte) int { return int(hash(key) % count) }
	}
}

// rendezvous gives a key to the node with the highest score for it. pymemcache
// hashes the low byte of each character, and breaks ties by the greater address.
func rendezvous(addrs []string) Locator {
	return func(key []byte) int {
		winner, best := 0, int64(-1)
		var text []byte
		for i, addr := range addrs {
			text = text[:0]
			for _, r := range withoutBrackets(addr) + "-" + string(key) {
				text = append(text, byte(r))
			}
			score := int64(murmur3.Sum32(text))
			if score > best || score == best && addr > addrs[winner] {
				winner, best = i, score
			}
		}
		return winner
	}
}
