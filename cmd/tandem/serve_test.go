package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tandemcache/tandem/server"
)

// commandLine sets the leading TANDEM_NAME=value words, and returns the others.
func commandLine(t *testing.T, line string) []string {
	args := strings.Fields(line)
	for ; len(args) > 0 && strings.HasPrefix(args[0], "TANDEM_"); args = args[1:] {
		name, value, _ := strings.Cut(args[0], "=")
		t.Setenv(name, value)
	}
	return args
}

// configured works out what a command line asks for, and opens nothing.
func configured(t *testing.T, line string) *launch {
	t.Helper()
	args, cli := commandLine(t, line), new(commands)
	dropAccidentalVariables()
	if _, err := newParser(cli, console{io.Discard, io.Discard}).Parse(args); err != nil {
		t.Fatal(err)
	}
	l := &launch{flags: &cli.Serve, log: slog.New(slog.DiscardHandler)}
	if err := l.configure(); err != nil {
		t.Fatal(err)
	}
	return l
}

func TestFlagsChooseWhatListens(t *testing.T) {
	for line, want := range map[string]string{
		"":                       "resp :6380 memcache :11211 http :9380",
		"--memcache-port 1":      "resp :6380 memcache :1 http :9380",
		"--memcache-socket m":    "resp :6380 memcache :11211 m http :9380",
		"--port 0 --http-port 0": "resp memcache :11211 http",
		"-p 1":                   "resp memcache :1 http",
		"-p1 --port 2":           "resp :2 memcache :1 http",
		"-p 1 --http-port 3":     "resp memcache :1 http :3",
		"--unix-socket m --listen ::1 --conn-limit 5": "resp memcache m http",
		"-s m":                                   "resp memcache m http",
		"-s m -p 1 --unixsocket r":               "resp r memcache :1 m http",
		"-l 127.0.0.1:1":                         "resp memcache :1 http",
		"-l 127.0.0.1,::1 -p 1":                  "resp memcache :1 [::1]:1 http",
		"TANDEM_PORT=2 -p 1":                     "resp :2 memcache :1 http",
		"TANDEM_PORT=2 --port 3":                 "resp :3 memcache :11211 http :9380",
		"TANDEM_MEMCACHE_PORT=1":                 "resp :6380 memcache :1 http :9380",
		"TANDEM_BIND= TANDEM_PORT=tcp://a.b:123": "resp :6380 memcache :11211 http :9380",
	} {
		t.Run(line, func(t *testing.T) {
			l := configured(t, line)
			got := []string{"resp"}
			add := func(endpoints []server.Endpoint, next string) {
				for _, e := range endpoints {
					got = append(got, e.Address+e.Path)
				}
				got = append(got, next)
			}
			add(l.config.RESP, "memcache")
			add(l.config.Memcache, "http")
			for _, plugin := range l.flags.Plugins {
				if monitoring, ok := plugin.(*monitorFlags); ok {
					got = append(got, l.addresses(monitoring.HTTPPort, defaultHTTPPort)...)
				}
			}
			if got := strings.ReplaceAll(strings.Join(got, " "), "127.0.0.1", ""); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestMemcachedCommandLine(t *testing.T) {
	l := configured(t, "-m64 -p 11211 -l 127.0.0.1 -c 50 -t 3 -I 2m -s m -a 770 -M -F -vv -U 0 -B auto -f 1.25 -n 48 -o modern,idle_timeout=9")
	options, err := l.flags.storeOptions()
	c := l.config
	got := fmt.Sprint(options.MaxMemory, c.MaxClients, c.Threads, c.MaxItemSize, c.Memcache[1].Mode, c.Settings, c.DisableFlushAll, err)
	if want := "67108864 50 3 2097152 -rwxrwx--- map[maxmemory-policy:noeviction memcache-timeout:9] true <nil>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestBadFlagsGetOneClearLine(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = taken.Close() }()
	_, port, _ := net.SplitHostPort(taken.Addr().String())
	for line, want := range map[string]string{
		"-p " + port:                     port + ": bind: address already in use",
		"--port 70000":                   `--port: expected a port from 0 to 65535, not "70000"`,
		"-p":                             "-p needs a value",
		"-m 0":                           "-m: expected a whole number above 0",
		"-m 64 -I 33m":                   "more than half of the memory limit",
		"-I 1":                           "-I: expected a size",
		"--maxmemory 256":                "--maxmemory: 256 bytes is not between",
		"--set upstream=a:1":             "use --upstream",
		"TANDEM_MAXMEMORY=lots":          "TANDEM_MAXMEMORY",
		"--maxmemory-policy lru":         "allkeys-lru",
		"--trust 10.0.0.0/33":            "--trust: expected a network",
		"--port 0 --memcache-port 0":     "nothing to listen on",
		"-d":                             "-d is not supported",
		"-R 20":                          "-R is not supported",
		"-U 11211":                       "only -U 0",
		"-B ascii":                       "only -B auto",
		"redis.conf":                     "no configuration file",
		"--tls-cert c":                   "both --tls-cert and --tls-key",
		"--tls bus2":                     "--tls: expected",
		"--aclfile missing":              "ACL file: open missing",
		"--set nosuch=1":                 "'nosuch'",
		"--requirepass -hunter2":         "--requirepass needs a value",
		"--requirepass my hunter2":       "in quotes",
		"--requirepas=hunter2":           "did you mean",
		"--requirepass-file missing":     "--requirepass-file: open missing",
		"-l 0.0.0.0 -p " + unusedPort(t): "add --requirepass",
	} {
		t.Run(line, func(t *testing.T) {
			ended, cancel := context.WithCancel(t.Context())
			cancel() // so that a server which starts by mistake stops again
			var out strings.Builder
			status := run(ended, commandLine(t, line), console{&out, &out})
			if got := out.String(); status == 0 || !strings.Contains(got, want) || strings.Count(got, "\n") != 1 || strings.Contains(got, "hunter2") {
				t.Errorf("status %d after %q, want %q", status, got, want)
			}
		})
	}
}

func unusedPort(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = l.Close() }()
	_, port, _ := net.SplitHostPort(l.Addr().String())
	return port
}

const childVariable = "SERVE_TEST_ARGUMENTS"

// TestSignals runs the test binary again, as the server.
func TestSignals(t *testing.T) {
	if args := os.Getenv(childVariable); args != "" {
		os.Args = append(os.Args[:1], strings.Split(args, "\n")...)
		main()
	}
	for _, stop := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		t.Run(stop.String(), func(t *testing.T) {
			dir := t.TempDir()
			t.Chdir(dir) // the whole path can be too long for a socket
			child := startChild(t, "-s", "memcache", "--unixsocket", "resp", "-P", "pid", "-m", "16", "--requirepass", "hunter2")
			if pid, err := os.ReadFile("pid"); string(pid) != fmt.Sprintln(child.Process.Pid) {
				t.Errorf("the pid file holds %q (%v)", pid, err)
			}
			if err := child.Process.Signal(syscall.SIGHUP); err != nil {
				t.Fatal(err)
			}
			converse(t, "resp", "GET k\r\nAUTH hunter2\r\nSET k v\r\n", "-NOAUTH Authentication required.\r\n+OK\r\n+OK\r\n")
			converse(t, "memcache", "set login 0 0 15\r\ndefault hunter2\r\nget k\r\n", "STORED\r\nVALUE k 0 1\r\nv\r\nEND\r\n")
			if err := child.Process.Signal(stop); err != nil {
				t.Fatal(err)
			}
			if err := child.Wait(); err != nil {
				t.Errorf("the stop was not clean: %v", err)
			}
			if left, _ := filepath.Glob("*"); left != nil {
				t.Errorf("%v were left behind", left)
			}
		})
	}
}

// startChild returns once the server listens. Nobody reads its log from then on.
func startChild(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	child := exec.CommandContext(t.Context(), self, "-test.run=^TestSignals$")
	child.Env = append(os.Environ(), childVariable+"="+strings.Join(args, "\n"))
	log, err := child.StderrPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = log.Close() }()
	if line, err := bufio.NewReader(log).ReadString('\n'); !strings.Contains(line, "is listening") || strings.Contains(line, "hunter2") {
		t.Fatalf("the server said %q (%v)", line, err)
	}
	return child
}

func converse(t *testing.T, socket, requests, want string) {
	t.Helper()
	conn, err := net.Dial("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = io.WriteString(conn, requests)
	_ = conn.(*net.UnixConn).CloseWrite()
	if got, err := io.ReadAll(conn); string(got) != want {
		t.Errorf("%s: got %q (%v), want %q", socket, got, err, want)
	}
}
