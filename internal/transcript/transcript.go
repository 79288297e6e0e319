// Package transcript tests a frontend against recorded exchanges.
//
// A transcript file holds cases. Each runs on a new store with a fake clock,
// once with its requests sent whole and once a byte at a time, and then once
// for every place at which a request can be cut in two.
//
//	== name of the case
//	# A comment.
//	> bytes to send, with Go's escapes, such as \r\n and \x80
//	< bytes to expect; several lines add up
//	~ a regular expression for the rest of the reply
//	@ conn 2        use another connection from here on
//	@ advance 6s    move the clock and let the store do its background work
//	@ closed        the server has closed the connection
//
// {{x*300}} stands for 300 times x. Output that no line expects is a failure.
package transcript

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tandemcache/tandem/expiry"
	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/store/engine"
)

// StartTime is the Unix time at which every Rig's clock starts.
const StartTime = 1_900_000_000

// Rig is a store and a hand-run event loop, on a fake clock.
type Rig struct {
	Clock  *expiry.FakeClock
	Engine *engine.Engine
	Hub    *wire.Hub
	Loop   *wire.Loop
}

// NewRig returns a rig whose store is checked and closed when the test ends.
// An error in the log, such as a recovered panic, fails the test.
func NewRig(t testing.TB) *Rig {
	t.Helper()
	r := newRig(t)
	t.Cleanup(func() {
		if err := r.Engine.Check(); err != nil {
			t.Error(err)
		}
		r.Engine.Close()
	})
	return r
}

func newRig(t testing.TB) *Rig {
	t.Helper()
	clock := expiry.NewFakeClock(time.Unix(StartTime, 0))
	e, err := engine.Open(engine.Options{Limit: 64 << 20, Shards: 2, Clock: clock, Manual: true})
	if err != nil {
		t.Fatal(err)
	}
	hub := wire.NewHub(e, FailingLog(t))
	return &Rig{Clock: clock, Engine: e, Hub: hub, Loop: hub.NewLoop()}
}

// FailingLog returns a log whose errors fail t.
func FailingLog(t testing.TB) *slog.Logger {
	return slog.New(slog.NewTextHandler(failer{t}, &slog.HandlerOptions{Level: slog.LevelError}))
}

type failer struct{ t testing.TB }

func (f failer) Write(line []byte) (int, error) {
	f.t.Error(strings.ReplaceAll(string(line), `\n`, "\n"))
	return len(line), nil
}

// Dial connects to f from a loopback address.
func (r *Rig) Dial(f wire.Frontend) *wire.Pipe {
	return r.Loop.Dial(f, wire.Endpoints{
		Descriptor: len(r.Hub.Conns()) + 1,
		Remote:     netip.MustParseAddrPort("127.0.0.1:50000"),
		Local:      netip.MustParseAddrPort("127.0.0.1:6380"),
	})
}

// Advance moves the clock, and lets the store and the loop catch up.
func (r *Rig) Advance(d time.Duration) {
	r.Clock.Advance(d)
	r.Engine.Maintain()
	r.Loop.Run()
}

// Dialect adapts transcripts to a protocol.
type Dialect struct {
	// Frontend builds the frontend under test.
	Frontend func(testing.TB, *Rig) wire.Frontend
	// Shorthand, if set, turns a line with a marker of the protocol's own into
	// bytes, and says whether they are sent or expected.
	Shorthand func(marker byte, text string) (data []byte, send bool, err error)
}

// Run replays the cases in the files that match pattern.
func Run(t *testing.T, pattern string, d Dialect) {
	files, _ := filepath.Glob(pattern)
	if len(files) == 0 {
		t.Fatalf("no transcript matches %s", pattern)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		cases, err := parse(file, string(text), d)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range cases {
			t.Run(filepath.Base(file)+"/"+c.name, func(t *testing.T) { c.run(t, d) })
		}
	}
}

type testCase struct {
	name  string
	steps []step
}

// step sends something or changes something, and then expects a reply.
type step struct {
	where   string
	conn    int
	advance time.Duration
	send    []byte
	want    []byte
	rest    *regexp.Regexp
	closed  bool
}

func parse(file, text string, d Dialect) ([]testCase, error) {
	var cases []testCase
	for i, line := range strings.Split(text, "\n") {
		where := fmt.Sprintf("%s:%d", file, i+1)
		switch name, isHeading := strings.CutPrefix(line, "== "); {
		case line == "" || line[0] == '#':
		case isHeading:
			cases = append(cases, testCase{name: name, steps: []step{{where: where, conn: 1}}})
		case len(cases) == 0 || len(line) < 3:
			return nil, fmt.Errorf("%s: stray line", where)
		default:
			if err := cases[len(cases)-1].add(where, line[0], expand(line[2:]), d); err != nil {
				return nil, fmt.Errorf("%s: %w", where, err)
			}
		}
	}
	return cases, nil
}

func (c *testCase) add(where string, marker byte, text string, d Dialect) (err error) {
	last := &c.steps[len(c.steps)-1]
	next := step{where: where, conn: last.conn}
	data, send := []byte(nil), marker == '>'
	switch verb, argument, _ := strings.Cut(text, " "); {
	case marker == '>' || marker == '<':
		data, err = Unescape(text)
	case marker == '~':
		last.rest, err = regexp.Compile(`(?s)\A(?:` + text + `)\z`)
	case marker == '@' && verb == "closed":
		last.closed = true
	case marker == '@' && verb == "conn":
		next.conn, err = strconv.Atoi(argument)
		send = true
	case marker == '@' && verb == "advance":
		next.advance, err = time.ParseDuration(argument)
		send = true
	case d.Shorthand != nil:
		data, send, err = d.Shorthand(marker, text)
	default:
		err = fmt.Errorf("unknown marker %q", marker)
	}
	if send {
		next.send = data
		c.steps = append(c.steps, next)
	} else {
		last.want = append(last.want, data...)
	}
	return err
}

func expand(text string) string {
	if !strings.Contains(text, "{{") {
		return text
	}
	repetition := regexp.MustCompile(`\{\{(.)\*(\d+)\}\}`)
	return repetition.ReplaceAllStringFunc(text, func(match string) string {
		parts := repetition.FindStringSubmatch(match)
		count, _ := strconv.Atoi(parts[2])
		return strings.Repeat(parts[1], count)
	})
}

// Unescape turns Go's escapes into bytes.
func Unescape(text string) ([]byte, error) {
	unquoted, err := strconv.Unquote(`"` + strings.ReplaceAll(text, `"`, `\"`) + `"`)
	return []byte(unquoted), err
}

// maxCuts bounds the replays of a case that has very long requests.
const maxCuts = 120

func (c *testCase) run(t *testing.T, d Dialect) {
	c.replay(t, d, "whole", func(data []byte) [][]byte { return [][]byte{data} })
	c.replay(t, d, "in single bytes", func(data []byte) (pieces [][]byte) {
		for size := 1 + len(data)/10_000; len(data) > 0; data = data[min(size, len(data)):] {
			pieces = append(pieces, data[:min(size, len(data))])
		}
		return pieces
	})
	longest := 0
	for _, s := range c.steps {
		longest = max(longest, len(s.send))
	}
	for cut := 1; cut < longest; cut += 1 + longest/maxCuts {
		c.replay(t, d, fmt.Sprint("cut after byte ", cut), func(data []byte) [][]byte {
			return [][]byte{data[:min(cut, len(data))], data[min(cut, len(data)):]}
		})
	}
}

func (c *testCase) replay(t *testing.T, d Dialect, how string, split func([]byte) [][]byte) {
	rig := newRig(t)
	defer rig.Engine.Close()
	frontend := d.Frontend(t, rig)
	pipes := make(map[int]*wire.Pipe)
	for _, s := range c.steps {
		if pipes[s.conn] == nil {
			pipes[s.conn] = rig.Dial(frontend)
		}
		p := pipes[s.conn]
		if s.advance > 0 {
			rig.Advance(s.advance)
		}
		for _, piece := range split(s.send) {
			p.Send(piece)
		}
		if got, ok := s.await(rig, p); !ok {
			t.Fatalf("%s, sent %s:\n sent %.300q\n  got %.600q (closed: %v)\n want %.600q %v", s.where, how, s.send, got, p.Closed(), s.want, s.rest)
		}
	}
	for conn, p := range pipes {
		if extra := p.Receive(); len(extra) > 0 {
			t.Fatalf("sent %s: connection %d ended with %.300q", how, conn, extra)
		}
		p.CloseWrite()
	}
	if err := rig.Engine.Check(); err != nil {
		t.Fatal(err)
	}
}

// await collects the reply, waiting for other goroutines only while the
// connection is suspended and the reply falls short.
func (s *step) await(rig *Rig, p *wire.Pipe) (got []byte, ok bool) {
	for {
		got = append(got, p.Receive()...)
		rest, begins := bytes.CutPrefix(got, s.want)
		ok = begins && (s.rest == nil && len(rest) == 0 || s.rest != nil && s.rest.Match(rest)) && p.Closed() == s.closed
		if ok || !p.Conn.Waiting() {
			return got, ok
		}
		select {
		case <-rig.Loop.Posted:
		case <-time.After(10 * time.Second):
			return got, false
		}
	}
}

// Noise returns n seeded random bytes.
func Noise(random *rand.Rand, n int) string {
	noise := make([]byte, n)
	for i := range noise {
		noise[i] = byte(random.Uint32())
	}
	return string(noise)
}

// Trickle sends input in pieces of seeded sizes, and returns the output. The
// first is small enough that a large value has to be drafted.
func Trickle(p *wire.Pipe, random *rand.Rand, input string) string {
	var output []byte
	for n := 5000; input != ""; n = 1 + random.IntN(1<<random.IntN(19)) {
		n = min(n, len(input))
		p.Send([]byte(input[:n]))
		input, output = input[n:], append(output, p.Receive()...)
	}
	return string(output)
}
