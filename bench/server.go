package main

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tandemcache/tandem/bench/load"
)

const (
	loopback     = "127.0.0.1"
	startTimeout = 20 * time.Second
)

type transport int

const (
	overTCP transport = iota
	overTLS
	overUnix
)

// setup is how a server is started. The zero value is one thread on TCP, with
// room for every row's items.
type setup struct {
	mebibytes   int
	threads     int
	transport   transport
	redisPolicy string
	tandemArgs  string
}

// A server is a running product.
type server struct {
	product
	setup                      setup
	respPort, memcachePort     string
	respSocket, memcacheSocket string
	certificate                string
	trust                      *tls.Config
	command                    *exec.Cmd
	exited                     chan struct{}
	holds                      map[string]bool // the prefixes of the data sets loaded
}

func (with setup) filledIn() setup {
	with.mebibytes, with.threads = cmp.Or(with.mebibytes, 4096), cmp.Or(with.threads, 1)
	return with
}

// start runs a new server, pinned to a core for each thread, and waits until it listens.
func (s *session) start(p product, with setup) (*server, error) {
	dir, err := os.MkdirTemp(s.dir, "")
	if err != nil {
		return nil, err
	}
	ports, err := freePorts(3)
	if err != nil {
		return nil, err
	}
	srv := &server{
		product: p, setup: with.filledIn(), respPort: ports[0], memcachePort: ports[1],
		respSocket: filepath.Join(dir, "resp"), memcacheSocket: filepath.Join(dir, "memcache"),
		certificate: filepath.Join(s.dir, certificateFile), exited: make(chan struct{}), holds: map[string]bool{},
	}
	if with.transport == overTLS {
		if srv.trust, err = trustCertificate(srv.certificate); err != nil {
			return nil, err
		}
	}
	var cores []string
	for _, cpu := range s.cpus[:min(srv.setup.threads, len(s.cpus))] {
		cores = append(cores, strconv.Itoa(cpu))
	}
	var output strings.Builder
	srv.command = exec.CommandContext(s.ctx, "taskset", append([]string{"-c", strings.Join(cores, ","), p.path}, p.arguments(srv)...)...)
	srv.command.Dir, srv.command.Stdout, srv.command.Stderr = dir, &output, &output
	// Monitoring is on, as it is by default. A flag among the extra arguments overrides this.
	srv.command.Env = append(os.Environ(), "TANDEM_HTTP_PORT="+ports[2])
	if err := srv.command.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(srv.exited)
		if err := srv.command.Wait(); srv.command.ProcessState.Exited() {
			log.Printf("%s exited by itself (%v):\n%.2000s", p.name, err, output.String())
		}
	}()
	s.running = append(s.running, srv)
	if err := srv.awaitListening(); err != nil {
		s.stop(srv)
		return nil, err
	}
	return srv, nil
}

func (s *session) stop(srv *server) {
	_ = srv.command.Process.Kill() // fails only if it has exited
	<-srv.exited
	s.running = slices.DeleteFunc(s.running, func(r *server) bool { return r == srv })
}

func freePorts(n int) ([]string, error) {
	var ports []string
	for range n {
		listener, err := net.Listen("tcp", loopback+":0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }() // held until all are chosen, so that they differ
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}

func (srv *server) awaitListening() error {
	target := srv.target(srv.nativeProtocol())
	for deadline := time.Now().Add(startTimeout); ; {
		c, err := net.Dial(target.Network, target.Address)
		if err == nil {
			return c.Close()
		}
		if time.Now().After(deadline) {
			return err
		}
		select {
		case <-srv.exited:
			return errors.New("it did not start")
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (srv *server) nativeProtocol() protocol {
	if srv.resp {
		return resp2
	}
	return text
}

func (srv *server) target(p protocol) load.Target {
	port, socket := srv.memcachePort, srv.memcacheSocket
	if p.isRESP() {
		port, socket = srv.respPort, srv.respSocket
	}
	if srv.setup.transport == overUnix {
		return load.Target{Network: "unix", Address: socket}
	}
	return load.Target{Network: "tcp", Address: net.JoinHostPort(loopback, port), TLS: srv.trust}
}

func (srv *server) pid() int { return srv.command.Process.Pid }

// cpuTime returns the user and system time of all of a process's threads.
func cpuTime(pid int) (time.Duration, error) {
	const schedulerClock = 2 // the clock id is built as clock_getcpuclockid(3) builds it
	var t unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &t)
	return time.Duration(t.Nano()), err
}

// residentBytes returns a process's RSS.
func residentBytes(pid int) (int, error) {
	rollup, err := os.Open(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	if err != nil {
		return 0, err
	}
	defer func() { _ = rollup.Close() }()
	kibibytes, err := scanNumber(rollup, "Rss: %d")
	return kibibytes << 10, err
}

// liveItems asks a server that is on plain TCP how many items it holds.
func (srv *server) liveItems() (int, error) {
	request, reply := "stats\r\n", "STAT curr_items %d"
	if srv.resp {
		request, reply = "DBSIZE\r\n", ":%d"
	}
	c, err := net.Dial("tcp", srv.target(srv.nativeProtocol()).Address)
	if err != nil {
		return 0, err
	}
	defer func() { _ = c.Close() }()
	if err := c.SetDeadline(time.Now().Add(startTimeout)); err != nil {
		return 0, err
	}
	if _, err := io.WriteString(c, request); err != nil {
		return 0, err
	}
	return scanNumber(c, reply)
}

// scanNumber returns the number in the first line that has the given format.
func scanNumber(r io.Reader, format string) (n int, err error) {
	lines := bufio.NewScanner(r)
	for lines.Scan() {
		if _, err := fmt.Sscanf(lines.Text(), format, &n); err == nil {
			return n, nil
		}
	}
	return 0, errors.Join(fmt.Errorf("no line like %q", format), lines.Err())
}
