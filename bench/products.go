package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tandemcache/tandem/bench/report"
)

const maxClients = "10000"

// A product is a server program that can be measured.
type product struct {
	name, path, version string
	memcache, resp      bool
	arguments           func(*server) []string
}

func (p product) speaks(proto protocol) bool {
	if proto.isRESP() {
		return p.resp
	}
	return p.memcache
}

// findProducts returns the selected products that are installed.
func findProducts(o options) ([]product, error) {
	var found []product
	if slices.Contains(o.Servers, "tandem") {
		found = append(found, tandem(report.Tandem, o.Tandem, o.TandemArgs))
		if o.Variant != "" || o.VariantArgs != "" {
			found = append(found, tandem(report.Variant, cmp.Or(o.Variant, o.Tandem), o.VariantArgs))
		}
	}
	for i, p := range found {
		banner, err := exec.Command(p.path, "--version").Output()
		if err != nil {
			return nil, fmt.Errorf("%w (make build makes it)", err)
		}
		found[i].version = strings.TrimSpace(strings.TrimPrefix(string(banner), "tandem"))
	}
	for _, p := range []product{
		{name: "memcached", path: "memcached", memcache: true, arguments: memcachedArguments},
		{name: "Valkey", path: "valkey-server", resp: true, arguments: redisArguments},
		{name: "Redis", path: "redis-server", resp: true, arguments: redisArguments},
	} {
		if slices.Contains(o.Servers, strings.ToLower(p.name)) && p.locate() {
			found = append(found, p)
		}
	}
	return found, nil
}

// locate searches PATH for a program that calls itself by the product's name:
// Valkey installs a redis-server too.
func (p *product) locate() bool {
	version := regexp.MustCompile(`^` + p.name + `\D*([\d.]+)`)
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		path := filepath.Join(dir, p.path)
		banner, _ := exec.Command(path, "--version").Output() // most directories do not have it
		if match := version.FindSubmatch(banner); match != nil {
			p.path, p.version = path, string(match[1])
			return true
		}
	}
	return false
}

func tandem(name, path, extra string) product {
	return product{name: name, path: path, memcache: true, resp: true, arguments: func(s *server) []string {
		args := []string{"--port", s.respPort, "--memcache-port", s.memcachePort, "--maxclients", maxClients,
			"--threads", strconv.Itoa(s.setup.threads), "--maxmemory", strconv.Itoa(s.setup.mebibytes << 20)}
		switch s.setup.transport {
		case overTLS:
			args = append(args, "--tls-cert", s.certificate, "--tls-key", s.certificate)
		case overUnix:
			args = append(args, "--unixsocket", s.respSocket, "--memcache-socket", s.memcacheSocket)
		}
		return slices.Concat(args, strings.Fields(s.setup.tandemArgs), strings.Fields(extra))
	}}
}

func memcachedArguments(s *server) []string {
	// -u is needed under root, and ignored otherwise.
	args := []string{"-u", "root", "-c", maxClients, "-t", strconv.Itoa(s.setup.threads), "-m", strconv.Itoa(s.setup.mebibytes)}
	switch s.setup.transport {
	case overTLS:
		args = append(args, "-Z", "-o", "ssl_chain_cert="+s.certificate+",ssl_key="+s.certificate)
	case overUnix:
		return append(args, "-s", s.memcacheSocket)
	}
	return append(args, "-l", loopback, "-p", s.memcachePort)
}

func redisArguments(s *server) []string {
	args := []string{"--bind", loopback, "--save", "", "--maxclients", maxClients, "--io-threads", strconv.Itoa(s.setup.threads),
		"--maxmemory", strconv.Itoa(s.setup.mebibytes << 20), "--maxmemory-policy", cmp.Or(s.setup.redisPolicy, "allkeys-lru")}
	switch s.setup.transport {
	case overTLS:
		return append(args, "--port", "0", "--tls-port", s.respPort, "--tls-auth-clients", "no",
			"--tls-cert-file", s.certificate, "--tls-key-file", s.certificate)
	case overUnix:
		args = append(args, "--unixsocket", s.respSocket)
	}
	return append(args, "--port", s.respPort)
}

func (p product) isTandem() bool { return p.name == report.Tandem || p.name == report.Variant }
