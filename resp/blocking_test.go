package resp

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/transcript"
	"github.com/tandemcache/tandem/internal/wire"
)

// await sends a command and runs the loop until it is answered.
func await(loop *wire.Loop, c client, line string) string {
	got := c.do(line)
	for got == "" {
		<-loop.Posted
		got = string(c.Receive())
	}
	return got
}

func expectNoWaiters(t *testing.T, s *Server) {
	t.Helper()
	if clients, keys := s.waiting.size(); clients != 0 || keys != 0 || s.waiting.anyReady.Load() {
		t.Errorf("%d clients still wait for %d keys", clients, keys)
	}
}

func TestAWaitEnds(t *testing.T) {
	rig := transcript.NewRig(t)
	s := newTestServer(t, rig, auth.Config{})
	c, pusher := dial(t, rig, s), dial(t, rig, s)

	if got := await(rig.Loop, c, "BLMOVE a b LEFT LEFT 0.0001"); got != "*-1\r\n" {
		t.Errorf("after the timeout: %q", got)
	}
	held := rig.Hub.Held()
	c.expect("BLPOP a b 0", "")
	if rig.Hub.Held() <= held {
		t.Error("a wait is not counted against the client budget")
	}
	if !s.endWait(c.Conn.ID, replyError("UNBLOCKED x")) || s.endWait(c.Conn.ID, nil) {
		t.Error("endWait must succeed once")
	}
	if got := string(c.Receive()); got != "-UNBLOCKED x\r\n" || rig.Hub.Held() != held {
		t.Errorf("after endWait: %q, with %d bytes held for %d", got, rig.Hub.Held(), held)
	}

	// Neither a client that has gone nor one that is being closed takes an element.
	c.expect("BLPOP a 0", "")
	c.CloseWrite()
	killed := dial(t, rig, s)
	killed.expect("BLPOP a 0", "")
	killed.Conn.Kill()
	pusher.expect("RPUSH a v", ":1\r\n")
	pusher.expect("LLEN a", ":1\r\n")
	expectNoWaiters(t, s)
}

// Consumers on several workers race with one another and with their own timeouts.
func TestEachElementIsPoppedOnce(t *testing.T) {
	const consumers, elements = 4, 2000
	rig := transcript.NewRig(t)
	s := newTestServer(t, rig, auth.Config{})
	var popped [elements]atomic.Int32
	var running sync.WaitGroup
	for i := range consumers {
		loop := rig.Hub.NewLoop()
		c := client{loop.Dial(s, dial(t, rig, s).Conn.Endpoints), t}
		running.Go(func() {
			for {
				got := await(loop, c, "BLPOP a b stop "+[]string{"0", "0.001"}[i%2])
				var n int
				if lines := strings.Split(got, "\r\n"); len(lines) < 5 {
					continue
				} else if _, err := fmt.Sscan(lines[4], &n); err != nil {
					return
				}
				popped[n].Add(1)
			}
		})
	}
	producer := dial(t, rig, s)
	for n := range elements {
		producer.do(fmt.Sprintf("RPUSH %c %d", 'a'+n%2, n))
	}
	producer.do("RPUSH stop" + strings.Repeat(" x", consumers))
	running.Wait()
	for n := range popped {
		if times := popped[n].Load(); times != 1 {
			t.Fatalf("element %d was popped %d times", n, times)
		}
	}
	expectNoWaiters(t, s)
}
