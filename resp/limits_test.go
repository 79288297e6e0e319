package resp

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/transcript"
	"github.com/tandemcache/tandem/internal/wire"
)

func bulkOf(s string) string { return fmt.Sprintf("$%d\r\n%s\r\n", len(s), s) }

// drain reads until the server has no more to say, a window at a time.
func (c client) drain() []byte {
	var all []byte
	for piece := c.Receive(); len(piece) > 0; piece = c.Receive() {
		all = append(all, piece...)
	}
	return all
}

func TestStalledReplyIsBoundedAndStaysAtomic(t *testing.T) {
	rig := transcript.NewRig(t)
	s := newTestServer(t, rig, auth.Config{})
	writer, reader := dial(t, rig, s), dial(t, rig, s)
	a, b := strings.Repeat("a", 300_000), strings.Repeat("b", 70_001)
	writer.expect("MSET a "+a+" b "+b+" c small", "+OK\r\n")

	reader.Window = 100_003
	reader.Send(append(encode("MGET"+strings.Repeat(" a b none c", 40)), encode("GET c")...))
	if held := rig.Hub.Held(); held > 1<<20 {
		t.Errorf("a stalled reply of 15 MB holds %d bytes", held)
	}
	writer.expect("SETRANGE a 5 changed", ":300000\r\n")
	writer.expect("FLUSHALL", "+OK\r\n")
	if held := rig.Hub.Held(); held > 2<<20 {
		t.Errorf("after its values changed it holds %d bytes", held)
	}

	want := "*160\r\n" + strings.Repeat(bulkOf(a)+bulkOf(b)+"$-1\r\n"+bulkOf("small"), 40) + "$-1\r\n"
	if got := reader.drain(); string(got) != want || rig.Hub.Held() != 0 {
		t.Errorf("got %d bytes, want %d others; %d still held", len(got), len(want), rig.Hub.Held())
	}
}

func TestPipelineSentBeforeReadingIsAnsweredAfterHalfClose(t *testing.T) {
	const count = 200_000
	rig := transcript.NewRig(t)
	c := dial(t, rig, newTestServer(t, rig, auth.Config{}))
	c.Window = 4096
	c.Send(bytes.Repeat(encode("INCR n"), count))
	c.CloseWrite()
	c.Window = 1 << 16
	got := c.drain()
	if bytes.Count(got, []byte("\n")) != count || !bytes.HasSuffix(got, fmt.Appendf(nil, ":%d\r\n", count)) || !c.Closed() {
		t.Errorf("replies end with %q; closed: %v", got[max(len(got)-20, 0):], c.Closed())
	}
}

func TestBudgetClosesItsLargestHolder(t *testing.T) {
	rig := transcript.NewRig(t)
	rig.Hub.Budget.Store(3 << 20)
	s := newTestServer(t, rig, auth.Config{})
	large, small := dial(t, rig, s), dial(t, rig, s)
	begin := func(c client, sent int) {
		c.Send(append([]byte("*2\r\n$4\r\nECHO\r\n$5000000\r\n"), make([]byte, sent)...))
	}
	begin(large, 2_500_000)
	begin(small, 900_000)
	if !large.Closed() || small.Closed() || rig.Hub.Dropped[wire.OverBudget].Load() != 1 {
		t.Errorf("large closed: %v; small closed: %v", large.Closed(), small.Closed())
	}
	if small.CloseWrite(); rig.Hub.Held() != 0 {
		t.Errorf("%d bytes are held by nobody", rig.Hub.Held())
	}
}

func TestDeclaredLengthReservesNothing(t *testing.T) {
	rig := transcript.NewRig(t)
	c := dial(t, rig, newTestServer(t, rig, auth.Config{}))
	c.Send([]byte("*2000000\r\n$3\r\nSET\r\n$1\r\nk\r\n$60000000\r\n"))
	if held := rig.Hub.Held(); held > 64 || c.Closed() {
		t.Errorf("%d bytes held; closed: %v", held, c.Closed())
	}
}

func TestGuestsHaveSmallLimits(t *testing.T) {
	rig := transcript.NewRig(t)
	s := newTestServer(t, rig, auth.Config{Password: "secret"})
	for request, want := range map[string]string{
		"*11\r\n":          "-ERR Protocol error: unauthenticated multibulk length\r\n",
		"*1\r\n$16385\r\n": "-ERR Protocol error: unauthenticated bulk length\r\n",
	} {
		c := dial(t, rig, s)
		if c.Send([]byte(request)); string(c.Receive()) != want || !c.Closed() {
			t.Errorf("%q was not refused", request)
		}
	}
	flood := dial(t, rig, s)
	flood.Window = 0
	if flood.Send(bytes.Repeat(encode("GET k"), 10_000)); !flood.Closed() || rig.Hub.Dropped[wire.OverAllowance].Load() != 1 {
		t.Error("a guest may hold more than its allowance")
	}
}

func TestOversizedWritesChangeNothing(t *testing.T) {
	rig := transcript.NewRig(t)
	rig.Engine.SetLimit(4 << 20)
	c := dial(t, rig, newTestServer(t, rig, auth.Config{}))
	tooLarge, huge := "-"+string(errTooLarge)+"\r\n", strings.Repeat("x", 1<<20+1)
	c.expect("SET k old", "+OK\r\n")
	c.expect("SET k "+huge+" GET", tooLarge)
	c.expect("MSET k new other "+huge, tooLarge)
	c.expect("SETRANGE k 1048576 x", tooLarge)
	c.expect("MSET k new "+huge[:32001]+" v", "-ERR key is longer than 32000 bytes\r\n")
	c.expect("GET k", bulkOf("old"))
}

func TestKeysListsALargeDatabaseInSteps(t *testing.T) {
	const count = 10_000
	rig := transcript.NewRig(t)
	c := dial(t, rig, newTestServer(t, rig, auth.Config{}))
	for i := range count {
		c.Send(encode(fmt.Sprint("SET k", i, " v")))
	}
	c.Receive()
	c.Send(append(encode("KEYS k*7"), encode("PING")...))
	got := string(c.Receive())
	if !strings.HasPrefix(got, "*1000\r\n") || strings.Count(got, "7\r\n") != 1000 || !strings.HasSuffix(got, "+PONG\r\n") || rig.Hub.Held() != 0 {
		t.Errorf("got %.50q...; %d bytes held", got, rig.Hub.Held())
	}
}

func TestGetAndSetDoNotAllocate(t *testing.T) {
	rig := transcript.NewRig(t)
	c := dial(t, rig, newTestServer(t, rig, auth.Config{}))
	requests := bytes.Join([][]byte{encode("SET k value EX 100"), encode("GET k"), encode("MGET k none"), encode("INCR n")}, nil)
	c.Conn.Post(func() {
		if allocations := testing.AllocsPerRun(200, func() {
			if c.Conn.Handler.Serve(requests) != len(requests) {
				t.Error("the requests were not all served")
			}
		}); allocations != 0 {
			t.Errorf("%v allocations", allocations)
		}
	})
	if len(c.Receive()) == 0 {
		t.Error("nothing ran")
	}
}

// FuzzFramer checks that input frames the same whole and in two pieces.
func FuzzFramer(f *testing.F) {
	for _, seed := range []string{"*2\r\n$3\r\nGET\r\n$1\r\nk\r\n", "SET \"a\\x41\" 'b'\r\n", "*1\r\n$-2\r\n", "*-1\r\n", "*1\r\n$0\r\n\r\n"} {
		f.Add([]byte(seed), uint(5))
	}
	f.Fuzz(func(t *testing.T, in []byte, cut uint) {
		if len(in) == 0 {
			return
		}
		var whole, resumed framer
		want, wantSize, wantErr := whole.next(in, nil, false)
		got, size, err := resumed.next(in[:1+cut%uint(len(in))], nil, false)
		if size == 0 && err == nil {
			got, size, err = resumed.next(in, nil, false)
		}
		if size != wantSize || size > len(in) || !errors.Is(err, wantErr) || size > 0 && !slices.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("in pieces: %q, %d, %v; whole: %q, %d, %v", got, size, err, want, wantSize, wantErr)
		}
	})
}
