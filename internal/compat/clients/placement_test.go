package clients

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bradfitz/gomemcache/memcache"

	"github.com/tandemcache/tandem/internal/placement"
)

// A placer is a client in one configuration, and the --upstream-hash that follows it.
type placer struct{ hash, client, program string }

func placers() []placer {
	return []placer{
		{"ketama", "pylibmc-ketama_weighted", "python/place.py"},
		{"ketama", "Memcached-libketama-compatible", "php/place.php"},
		{"libketama", "spymemcached-ketama", "java/Place.java"},
		{"md5-modulo", "md5-connector", "php/place.php"},
		{"pymemcache", "pymemcache", "python/place.py"},
		{"libmemcached", "pylibmc", "python/place.py"},
		{"libmemcached-consistent", "pylibmc-ketama", "python/place.py"},
		{"libmemcached-consistent", "Memcached-consistent", "php/place.php"},
		{"php-memcached", "Memcached", "php/place.php"},
		{"php-memcache", "Memcache", "php/place.php"},
		{"spymemcached", "spymemcached", "java/Place.java"},
		{"node-memcached", "memcached", "node/place.js"},
		{"gomemcache", "gomemcache", ""},
	}
}

func TestEveryHashHasAClient(t *testing.T) {
	for _, hash := range placement.Names() {
		if !slices.ContainsFunc(placers(), func(p placer) bool { return p.hash == hash }) {
			t.Errorf("no client checks %s", hash)
		}
	}
}

// A real client spreads keys over a fleet, and Tandem must find every one.
func TestUpstreamHash(t *testing.T) {
	fleet := []string{startTandem(t).memcache, startTandem(t).memcache, startTandem(t).memcache}
	// Several clients leave the default port out of what they hash.
	const onDefaultPort = "127.11.21.1:11211"
	if probe, err := net.Listen("tcp", onDefaultPort); err != nil {
		t.Logf("no node has the default port: %v", err)
	} else {
		_ = probe.Close()
		start(t, onDefaultPort, "-l", onDefaultPort)
		fleet = append(fleet, onDefaultPort)
	}
	list := strings.Join(fleet, ",")
	keyFile := filepath.FromSlash("../../placement/testdata/keys.txt")
	text, err := os.ReadFile(keyFile)
	if err != nil {
		t.Fatal(err)
	}
	keys := strings.Fields(string(text))

	for _, p := range placers() {
		t.Run(p.hash+"/"+p.client, func(t *testing.T) {
			old := memcacheClient(t, fleet...)
			if err := old.FlushAll(); err != nil {
				t.Fatal(err)
			}
			if p.program != "" {
				runProgram(t, nil, p.program, p.client, list, keyFile)
			} else {
				for _, key := range keys {
					if err := old.Set(&memcache.Item{Key: key, Value: []byte("placed")}); err != nil {
						t.Fatal(err)
					}
				}
			}
			front := startTandem(t, "--upstream", list, "--upstream-hash", p.hash, "--upstream-timeout", "10s")
			if found, err := memcacheClient(t, front.memcache).GetMulti(keys); err != nil || len(found) != len(keys) {
				t.Errorf("found %d of %d keys (%v)", len(found), len(keys), err)
			}
		})
	}
}

func memcacheClient(t *testing.T, addresses ...string) *memcache.Client {
	client := memcache.New(addresses...)
	client.Timeout = 30 * time.Second
	t.Cleanup(func() { _ = client.Close() })
	return client
}
