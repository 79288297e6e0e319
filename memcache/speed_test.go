package memcache

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/store/engine"
)

// replayer is a transport that delivers whatever it is given and drops replies.
type replayer struct {
	input   []byte
	written int
}

func (r *replayer) Read(p []byte) (int, error) {
	if len(r.input) == 0 {
		return 0, wire.ErrWouldBlock
	}
	n := copy(p, r.input)
	r.input = r.input[n:]
	return n, nil
}

func (r *replayer) Write(p []byte) (int, error) {
	r.written += len(p)
	return len(p), nil
}

func (*replayer) Linger() bool { return false }
func (*replayer) Close()       {}

// replayTo opens a connection, and returns a function that has it serve input
// and says how long the reply was.
func replayTo(c *client) func(input []byte) int {
	r := new(replayer)
	c.Hub.Reserve(wire.Memcache)
	conn := c.Loop.Worker.Open(c.front, r, wire.Endpoints{})
	return func(input []byte) int {
		r.input, r.written = input, 0
		conn.Ready()
		return r.written
	}
}

// dialOpen connects to a frontend that has no users.
func dialOpen(t testing.TB) *client {
	c := dial(t, Options{})
	if _, err := c.front.authority.DeleteUsers("app", "reader"); err != nil {
		t.Fatal(err)
	}
	return c
}

const hotValueSize = 100

// A hotPath is a pipeline of one request for each key, and the least reply for each.
type hotPath struct {
	name       string
	start, end string
	request    func(key, value string) string
	reply      int
}

func hotPaths() []hotPath {
	text := func(format string) func(key, value string) string {
		return func(key, value string) string { return strings.NewReplacer("K", key, "V", value).Replace(format) }
	}
	return []hotPath{
		{name: "set", request: text("set K 0 3600 100\r\nV\r\n"), reply: len("STORED\r\n")},
		{name: "get", request: text("get K\r\n"), reply: hotValueSize},
		{name: "multi-get", start: "get", end: "\r\n", request: text(" K"), reply: hotValueSize},
		{name: "ms", request: text("ms K 100 T3600\r\nV\r\n"), reply: len("HD\r\n")},
		{name: "mg", request: text("mg K v f\r\n"), reply: hotValueSize},
		{name: "binary-set", request: func(key, value string) string {
			return packet(0x01, 0, "\x00\x00\x00\x00\x00\x00\x0e\x10", key, value)
		}, reply: headerSize},
		{name: "binary-get", request: func(key, _ string) string { return packet(0x00, 0, "", key, "") }, reply: hotValueSize},
	}
}

func (h hotPath) pipeline(nextKey func() int) []byte {
	pipeline := []byte(h.start)
	for range engine.BatchSize {
		pipeline = append(pipeline, h.request(fmt.Sprintf("key:%016d", nextKey()), strings.Repeat("v", hotValueSize))...)
	}
	return append(pipeline, h.end...)
}

func counting() func() int {
	n := -1
	return func() int { n++; return n }
}

func TestHotPathsDoNotAllocate(t *testing.T) {
	c := dialOpen(t)
	for _, path := range hotPaths() {
		serve, pipeline := replayTo(c), path.pipeline(counting())
		if got := serve(pipeline); got < path.reply*engine.BatchSize {
			t.Errorf("%s: a reply of %d bytes", path.name, got)
		}
		if allocations := testing.AllocsPerRun(20, func() { serve(pipeline) }); allocations > 0 {
			t.Errorf("%s: %v allocations", path.name, allocations)
		}
	}
}

// BenchmarkHotPaths times a key's whole way through the server but the socket.
func BenchmarkHotPaths(b *testing.B) {
	const keys, pipelines = 2 << 20, 1 << 13
	c := dialOpen(b)
	c.Engine.SetLimit(1 << 30)
	fill, nextKey := replayTo(c), counting()
	binarySet := hotPaths()[5]
	for range keys / engine.BatchSize {
		fill(binarySet.pipeline(nextKey))
	}
	for _, path := range hotPaths() {
		b.Run(path.name, func(b *testing.B) {
			serve, inputs := replayTo(c), make([][]byte, pipelines)
			for i := range inputs {
				inputs[i] = path.pipeline(func() int { return rand.IntN(keys) })
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				serve(inputs[i%pipelines])
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*engine.BatchSize), "ns/key")
		})
	}
}
