package resp

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/transcript"
)

func requestOf(args ...string) string {
	request := fmt.Sprintf("*%d\r\n", len(args))
	for _, arg := range args {
		request += bulkOf(arg)
	}
	return request
}

func TestLargeValuesAreStoredWholeHoweverTheyArrive(t *testing.T) {
	random, rig := rand.New(rand.NewPCG(1, 2)), transcript.NewRig(t)
	c, get := dial(t, rig, newTestServer(t, rig, auth.Config{})), requestOf("GET", "k")
	for _, size := range []int{64<<10 - 1, 64 << 10, 64<<10 + 7, 96<<10 - 1, 100_000, 1_200_000} {
		a, b := transcript.Noise(random, size), transcript.Noise(random, size)
		for _, step := range [][2]string{
			{requestOf("SET", "k", b) + requestOf("set", "k", a) + get, "+OK\r\n+OK\r\n" + bulkOf(a)},
			{requestOf("SET", "k", b, "NX") + requestOf("SET", "k", b, "?") + get, "$-1\r\n-ERR syntax error\r\n" + bulkOf(a)},
			{requestOf("SET", "k", b, "IFEQ", a, "GET") + get, bulkOf(a) + bulkOf(b)},
			{requestOf("SETEX", "k", "70", a) + "TTL k\r\n" + get, "+OK\r\n:70\r\n" + bulkOf(a)},
			{requestOf("APPEND", "k", b) + get, fmt.Sprintf(":%d\r\n", 2*size) + bulkOf(a+b)},
			{"MULTI\r\n" + requestOf("SET", "k", b) + "EXEC\r\n" + get, "+OK\r\n+QUEUED\r\n*1\r\n+OK\r\n" + bulkOf(b)},
			{requestOf("SET", "k", a, "PXAT", "1") + get, "+OK\r\n$-1\r\n"},
		} {
			if got := transcript.Trickle(c.Pipe, random, step[0]); got != step[1] {
				t.Fatalf("%.40q: got %.60q, want %.60q", step[0], got, step[1])
			}
		}
	}
	if held := rig.Hub.Held(); held != 0 {
		t.Errorf("an idle client holds %d bytes", held)
	}
}

func TestADraftedValueIsMonitoredAndLoggedWhole(t *testing.T) {
	rig := transcript.NewRig(t)
	s := newTestServer(t, rig, auth.Config{})
	c, watcher := dial(t, rig, s), dial(t, rig, s)
	value := strings.Repeat("a", 128) + strings.Repeat("b", 100_000)
	request := requestOf("PSETEX", "k", "9000", value)
	if c.Send([]byte(request[:5000])); c.Conn.Draft() == nil {
		t.Fatal("the value is not being drafted")
	}
	watcher.expect("CONFIG SET slowlog-log-slower-than 0", "+OK\r\n")
	watcher.expect("MONITOR", "+OK\r\n")
	c.Send([]byte(request[5000:]))
	if got := string(watcher.Receive()); !strings.HasSuffix(got, ` "9000" "`+value+"\"\r\n") {
		t.Errorf("the monitor got %.200q", got)
	}
	if got := c.do("SLOWLOG GET 1"); !strings.Contains(got, "\n"+value[:128]+"... (100000 more bytes)\r\n") {
		t.Errorf("the log has %q", got)
	}
}
