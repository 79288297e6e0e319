package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tandemcache/tandem/bench/report"
)

// A session is one run of the program: its options, and the servers it has started.
type session struct {
	options
	ctx      context.Context
	dir      string // for sockets, logs and certificates
	cpus     []int  // servers take them from the front, the client takes the last
	products []product
	running  []*server
	seed     uint64
	failures int
}

func newSession(ctx context.Context, o options) (*session, error) {
	s := &session{options: o, ctx: ctx}
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return nil, err
	}
	for cpu := 0; len(s.cpus) < allowed.Count(); cpu++ {
		if allowed.IsSet(cpu) {
			s.cpus = append(s.cpus, cpu)
		}
	}
	var err error
	if s.products, err = findProducts(o); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "tandem-bench"); err != nil {
		return nil, err
	}
	return s, writeCertificate(s.dir)
}

func (s *session) close() error {
	err := os.RemoveAll(s.dir)
	if s.failures > 0 {
		err = errors.Join(err, fmt.Errorf("%d measurements failed", s.failures))
	}
	return err
}

func (s *session) describe() string {
	var versions []string
	for _, p := range s.products {
		versions = append(versions, p.name+" "+p.version)
	}
	return fmt.Sprintf("%s; %s/%s, %d cores. Timed figures are medians of %d rounds of %v. A ratio above 1 means that Tandem beats the best peer in its row.",
		strings.Join(versions, ", "), runtime.GOOS, runtime.GOARCH, len(s.cpus), s.Rounds, s.round())
}

// wants reports whether to measure a row, and announces it if so.
func (s *session) wants(row string) bool {
	if s.ctx.Err() != nil || !s.Rows.MatchString(row) {
		return false
	}
	log.Print(row)
	return true
}

// failed reports an error, if there is one. The run goes on, and exits non-zero.
func (s *session) failed(what string, err error) bool {
	if err != nil && s.ctx.Err() == nil {
		log.Printf("FAILED on %s: %v", what, err)
		s.failures++
	}
	return err != nil
}

func (s *session) round() time.Duration { return time.Duration(s.Seconds * float64(time.Second)) }

func (s *session) scaled(n int) int { return max(int(float64(n)*s.Scale), 1) }

// servers returns a running server of each product that speaks p, reusing those with the same setup.
func (s *session) servers(p protocol, with setup) []*server {
	var servers []*server
	for _, product := range s.products {
		if !product.speaks(p) {
			continue
		}
		i := slices.IndexFunc(s.running, func(r *server) bool { return r.name == product.name && r.setup == with.filledIn() })
		if i >= 0 {
			servers = append(servers, s.running[i])
		} else if started, err := s.start(product, with); !s.failed(product.name, err) {
			servers = append(servers, started)
		}
	}
	return servers
}

func (s *session) stopServers() {
	for len(s.running) > 0 {
		s.stop(s.running[0])
	}
}

// closeCall multiplies the rounds where the machine's noise exceeds the differences.
const closeCall = 5

// interleave measures the servers in turn, count times, so that a slow spell
// of the machine falls on all of them. For each figure that measure returns, it
// returns the medians by server. A server that fails has none.
func (s *session) interleave(servers []*server, count, figures int, measure func(*server) ([]float64, error)) []map[string]float64 {
	rounds := map[string][][]float64{}
	servers = slices.Clone(servers)
	for range count {
		s.seed++
		servers = slices.DeleteFunc(servers, func(srv *server) bool {
			if srv.name == report.Tandem && s.PidFile != "" {
				s.failed("--pid-file", os.WriteFile(s.PidFile, []byte(strconv.Itoa(srv.pid())+"\n"), 0o644))
			}
			measured, err := measure(srv)
			rounds[srv.name] = append(rounds[srv.name], measured)
			return s.failed(srv.name, err)
		})
		slices.Reverse(servers)
	}
	medians := make([]map[string]float64, figures)
	for i := range medians {
		medians[i] = map[string]float64{}
		for _, srv := range servers {
			var values []float64
			for _, measured := range rounds[srv.name] {
				values = append(values, measured[i])
			}
			medians[i][srv.name] = median(values)
		}
	}
	return medians
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// onClientCore runs f on a thread of its own that is pinned to the client's core.
func (s *session) onClientCore(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked: the thread, and its pinning, end with the goroutine
		var core unix.CPUSet
		core.Set(s.cpus[len(s.cpus)-1])
		err := unix.SchedSetaffinity(0, &core)
		if err == nil {
			err = f()
		}
		done <- err
	}()
	return <-done
}

// onNewServer calls use with an empty server, which is stopped afterwards.
func (s *session) onNewServer(p product, with setup, use func(*server) error) {
	if srv, err := s.start(p, with); !s.failed(p.name, err) {
		s.failed(p.name, use(srv))
		s.stop(srv)
	}
}
