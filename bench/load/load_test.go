package load

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"
	"testing"
	"time"
)

const valueLen = 40

// serve starts a map behind a toy protocol: "S", key, value; or "G", key.
// alter may change what a read returns.
func serve(t *testing.T, alter func(value []byte) []byte) Target {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	var values sync.Map
	answer := func(c net.Conn) {
		defer func() { _ = c.Close() }()
		r := bufio.NewReader(c)
		for head := make([]byte, 21); ; {
			if _, err := io.ReadFull(r, head); err != nil {
				return
			}
			reply := []byte("-")
			if head[0] == 'S' {
				value := make([]byte, valueLen)
				_, _ = io.ReadFull(r, value)
				values.Store(string(head[1:]), value)
				reply = []byte("ok")
			} else if value, ok := values.Load(string(head[1:])); ok {
				reply = alter(append([]byte("+"), value.([]byte)...))
			}
			_, _ = c.Write(reply)
		}
	}
	go func() {
		for c, err := listener.Accept(); err == nil; c, err = listener.Accept() {
			go answer(c)
		}
	}()
	return Target{Network: "tcp", Address: listener.Addr().String()}
}

func toyGet() Op {
	return Op{{Request: "G{key}", Reply: "+{value}", Miss: "-", Lookup: true, Units: 1}}
}
func toySet() Op                { return Op{{Request: "S{key}{value}", Reply: "ok", Units: 1}} }
func unaltered(v []byte) []byte { return v }

func connect(t *testing.T, target Target, w Workload) *Client {
	w.Shape = Shape{Keys: 100, KeyLen: 20, ValueLen: valueLen}
	w.Conns, w.Pipeline = 3, 8
	c, err := Dial(target, w, 1)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func filled(t *testing.T, alter func([]byte) []byte) *Client {
	target := serve(t, alter)
	if r, err := connect(t, target, Workload{Ops: []Op{toySet()}, Access: Sequential}).Send(100); err != nil || r.Units != 100 {
		t.Fatalf("fill: %+v, %v", r, err)
	}
	return connect(t, target, Workload{Ops: []Op{toyGet()}})
}

func TestRightRepliesAreCounted(t *testing.T) {
	if r, err := filled(t, unaltered).Send(1001); err != nil || r.Units != 1001 || r.Misses != 0 {
		t.Fatalf("%+v, %v", r, err)
	}
}

func TestWrongRepliesFailTheRun(t *testing.T) {
	for name, alter := range map[string]func([]byte) []byte{
		"flipped bit": func(v []byte) []byte { v[len(v)-1] ^= 1; return v },
		"miss":        func([]byte) []byte { return []byte("-") },
		"extra byte":  func(v []byte) []byte { return append(v, '!') },
	} {
		if _, err := filled(t, alter).Send(50); err == nil {
			t.Errorf("%s passed", name)
		}
	}
}

func TestReplayMissesOnlyOnFirstTouch(t *testing.T) {
	c := connect(t, serve(t, unaltered), Workload{Ops: []Op{toyGet(), toySet()}, MayMiss: true})
	if r, err := c.Replay([]uint32{1, 1, 2, 3, 2, 1, 4, 4, 5}); err != nil || r.Units != 9 || r.Misses != 5 {
		t.Fatalf("%+v, %v", r, err)
	}
}

func TestPaceChargesAStallToEveryRequestBehindIt(t *testing.T) {
	var once sync.Once
	c := filled(t, func(v []byte) []byte {
		once.Do(func() { time.Sleep(100 * time.Millisecond) })
		return v
	})
	latencies, err := c.Pace(1000, 50*time.Millisecond)
	if err != nil || len(latencies) != 50 || latencies[0] < 50*time.Millisecond {
		t.Fatalf("%v, %v", latencies, err)
	}
}

func TestMatchWaitsAtEverySplit(t *testing.T) {
	it, err := newItems(Shape{Prefix: "{tag}", Keys: 9, KeyLen: 20, ValueLen: 5, MaxValueLen: 50})
	if err != nil {
		t.Fatal(err)
	}
	i := item{key: 7, element: 3, length: 12}
	reply := []byte("{tag}-------00000007 10000003 12 456 abcdefgh" + string(it.value(i)) + "\n")
	expected := it.compile("{key} {elem} {len} {int} {any8}{value}\n")
	for n := range reply {
		if got := it.match(reply[:n], expected, i); got != incomplete {
			t.Errorf("%d bytes: %d", n, got)
		}
	}
	if got := it.match(reply, expected, i); got != len(reply) {
		t.Errorf("whole: %d", got)
	}
	if got := it.match(reply, expected, item{8, 3, 12}); got != different {
		t.Errorf("another key: %d", got)
	}
}

func TestDigits(t *testing.T) {
	for n := uint32(0); n < 1e8; n += 9973 {
		if got := binary.LittleEndian.AppendUint64(nil, digits(n)); string(got) != fmt.Sprintf("%08d", n) {
			t.Fatalf("%d: %s", n, got)
		}
	}
}

// exchange returns a function that builds one request and checks its reply, with no socket.
func exchange(tb testing.TB) func() {
	reply := "VALUE {key} 0 {len}\r\n{value}\r\nEND\r\n"
	w := Workload{Keys: 2e6, KeyLen: 20, ValueLen: 100, Ops: []Op{{{Request: "get {key}\r\n", Reply: reply, Units: 1}}}}
	c, err := Dial(Target{}, w, 1)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = c.Close() })
	cn := &conn{socket: &socket{}}
	return func() {
		cn.socket.queue = cn.socket.queue[:0]
		c.queueNext(cn)
		in := c.items.render(c.in[:0], c.ops[0][0].reply, cn.pending[0].item)
		if err := c.check(cn, in); err != nil {
			tb.Fatal(err)
		}
	}
}

func TestARequestAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(100, exchange(t)); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkExchange(b *testing.B) {
	for once := exchange(b); b.Loop(); {
		once()
	}
}
