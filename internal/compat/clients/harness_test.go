// Package clients runs real Python, PHP, Node.js and Java client libraries against
// the tandem binary. "make compat" installs them and passes the flags below, and
// without those the tests are skipped.
package clients

import (
	"bytes"
	"context"
	"flag"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"
)

var (
	binary = flag.String("tandem", "", "absolute path of the binary")
	deps   = flag.String("deps", "", "absolute path of the directory that ./setup filled")
)

const password = "compat-secret"

// A node is a running tandem process, with the addresses of its ports.
type node struct{ resp, memcache string }

func freeAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	return listener.Addr().String()
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// startTandem runs a server until the test ends. Its RESP port asks for the
// password, and its memcached port trusts this machine.
func startTandem(t *testing.T, flags ...string) node {
	t.Helper()
	n := node{freeAddress(t), freeAddress(t)}
	start(t, n.memcache, slices.Concat(flags, []string{
		"--port", portOf(n.resp), "--memcache-port", portOf(n.memcache), "--http-port", "0",
		"--requirepass", password, "--memcache-trust", "127.0.0.1/32",
	})...)
	return n
}

// start runs the binary until the test ends, and waits until it listens on address.
func start(t *testing.T, address string, flags ...string) {
	t.Helper()
	if *binary == "" || *deps == "" {
		t.Skip("run by make compat")
	}
	var log bytes.Buffer
	server := exec.CommandContext(t.Context(), *binary, append(flags, "--maxmemory", "64mb")...)
	server.Stderr, server.WaitDelay = &log, 10*time.Second
	server.Cancel = func() error { return server.Process.Signal(syscall.SIGTERM) }
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _ = server.Wait(); !server.ProcessState.Success() {
			t.Errorf("tandem ended with %v:\n%s", server.ProcessState, &log)
		}
	})
	for giveUp := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			_ = conn.Close()
			return
		}
		if time.Now().After(giveUp) {
			t.Fatal(err)
		}
	}
}

// env tells a client program where n is.
func (n node) env() []string {
	return []string{"MC_PORT=" + portOf(n.memcache), "RESP_PORT=" + portOf(n.resp), "RESP_PASSWORD=" + password}
}

// runProgram runs a source file, whose extension names its language, and
// returns its standard output. The test fails if the program does.
func runProgram(t *testing.T, env []string, file string, args ...string) string {
	t.Helper()
	words := slices.Concat(map[string][]string{
		".py":   {filepath.Join(*deps, "python/bin/python"), "-B"},
		".php":  {"php"},
		".js":   {"node", "--import", "./node/resolve.js"},
		".java": {"java", "-XX:TieredStopAtLevel=1", "-cp", "/usr/share/java/spymemcached.jar"},
	}[filepath.Ext(file)], []string{file}, args)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	var complaints bytes.Buffer
	program := exec.CommandContext(ctx, words[0], words[1:]...)
	program.Env = slices.Concat(os.Environ(), env, []string{"NODE_PATH=" + filepath.Join(*deps, "node/node_modules")})
	program.Stderr = &complaints
	output, err := program.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", file, err, output, &complaints)
	}
	return string(output)
}
