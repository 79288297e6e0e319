package resp

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/script"
	"github.com/tandemcache/tandem/internal/transcript"
)

// await returns a reply that comes from another goroutine.
func (c client) await(rig *transcript.Rig) string {
	c.t.Helper()
	for start := time.Now(); time.Since(start) < time.Minute; {
		if got := c.Receive(); len(got) > 0 {
			return string(got)
		}
		select {
		case <-rig.Loop.Posted:
		case <-time.After(10 * time.Millisecond):
		}
	}
	c.t.Fatal("no reply")
	return ""
}

func (c client) expectInfo(field string) {
	c.t.Helper()
	if got := c.do("INFO"); !strings.Contains(got, "\n"+field+"\r") {
		c.t.Errorf("INFO lacks %s:\n%s", field, got)
	}
}

func TestTransactionPastItsLimitIsRefused(t *testing.T) {
	rig := transcript.NewRig(t)
	rig.Hub.Budget.Store(1 << 30)
	c := dial(t, rig, newTestServer(t, rig, auth.Config{}))
	c.expect("MULTI", "+OK\r\n")
	c.expect("SET k v", "+QUEUED\r\n")
	c.Conn.Handler.(*conn).transaction.queue.count = maxQueued
	c.expect("PING", "-ERR a transaction cannot have more than 1048576 commands\r\n")
	c.expect("EXEC", "-EXECABORT Transaction discarded because of previous errors.\r\n")
	c.expect("EXISTS k", ":0\r\n")
	c.expectInfo("client_limit_refusals:1")
}

func TestLongTransactionHoldsLessThanWasSent(t *testing.T) {
	const count = 50_000
	rig := transcript.NewRig(t)
	c := dial(t, rig, newTestServer(t, rig, auth.Config{}))
	large := strings.Repeat("v", 300_000)
	queue := append(bytes.Repeat(encode("INCRBY n 2"), count), encode("ECHO "+large)...)
	c.Send(append(encode("MULTI"), queue...))
	if c.drain(); rig.Hub.Held() > int64(len(queue)) {
		t.Errorf("%d bytes of commands hold %d", len(queue), rig.Hub.Held())
	}
	c.Send(encode("EXEC"))
	if got := string(c.drain()); !strings.HasPrefix(got, "*50001\r\n:2\r\n") || !strings.HasSuffix(got, ":100000\r\n"+bulkOf(large)) || rig.Hub.Held() != 0 {
		t.Errorf("EXEC answered %.40q, and left %d bytes held", got, rig.Hub.Held())
	}
}

func TestQueuedCommandsCountAgainstTheBudget(t *testing.T) {
	rig := transcript.NewRig(t)
	rig.Hub.Budget.Store(MinClientBudget)
	s := newTestServer(t, rig, auth.Config{})
	c, spared := dial(t, rig, s), dial(t, rig, s)
	spared.expect("CLIENT NO-EVICT ON", "+OK\r\n")
	queue := func(c client, count int) {
		c.Send(append(encode("MULTI"), bytes.Repeat(encode("SET k "+strings.Repeat("v", 10_000)), count)...))
		c.Receive()
	}
	queue(spared, 70)
	if queue(c, 40); !c.Closed() || spared.Closed() {
		t.Fatalf("closed: %v; the spared one: %v", c.Closed(), spared.Closed())
	}
	spared.expect("DISCARD", "+OK\r\n")
	spared.expect("EXISTS k", ":0\r\n")
	spared.expectInfo("evicted_clients:1")
}

func TestWatchesPastTheirLimitFailTheTransaction(t *testing.T) {
	rig := transcript.NewRig(t)
	c := dial(t, rig, newTestServer(t, rig, auth.Config{}))
	line := []byte("WATCH")
	for i := range maxWatched + 1 {
		line = fmt.Append(line, " ", i)
	}
	c.expect(string(line), "-ERR a client cannot watch more than 131072 keys\r\n")
	c.expect("MULTI", "+OK\r\n")
	c.expect("EXEC", "*-1\r\n")
	c.expectInfo("client_limit_refusals:1")
	if held := rig.Hub.Held(); held != 0 {
		t.Errorf("%d bytes are still held", held)
	}
}

func TestRequestsPastTheirLimitsAreCounted(t *testing.T) {
	rig := transcript.NewRig(t)
	s := newTestServer(t, rig, auth.Config{})
	for _, request := range []string{"*2097153\r\n", "*1\r\n$67108865\r\n", strings.Repeat("x", maxLine+1)} {
		c := dial(t, rig, s)
		if c.Send([]byte(request)); !bytes.HasPrefix(c.Receive(), []byte("-ERR Protocol error")) || !c.Closed() {
			t.Errorf("%.20q was not refused", request)
		}
	}
	c := dial(t, rig, s)
	c.expectInfo("client_protocol_errors:3")
	if got := c.do("EVAL " + strings.Repeat(";", script.MaxSource+1) + " 0"); !strings.Contains(got, "longer than 1 MiB") {
		t.Errorf("a long script got %q", got)
	}
	c.expectInfo("client_limit_refusals:1")
}

func TestStoppedScriptsLeaveNoWrites(t *testing.T) {
	const writes = `redis.call('set','k','new') redis.call('del','gone') redis.call('hset','h','f','new') redis.call('lpush','list','x') ` +
		`redis.call('expire','h',5) redis.call('publish','news','x') `
	for name, stop := range map[string]struct{ setting, tail, want string }{
		"time":   {"script-time-limit 20", `while true do end`, "script-time-limit"},
		"slow":   {"script-time-limit 120", `while true do end`, "script-time-limit"},
		"memory": {"script-time-limit 0", `string.rep('x',2^40)`, "more memory"},
		"growth": {"script-time-limit 0", `for i=1,1000 do redis.call('set',i,string.rep('x',50000)) end`, "half of 'maxmemory'"},
		"depth":  {"script-time-limit 0", `local function f() return 1+f() end f()`, "stack overflow"},
		"flush":  {"script-time-limit 0", `redis.call('flushall') string.rep('x',2^40)`, "more memory"},
	} {
		t.Run(name, func(t *testing.T) {
			rig := transcript.NewRig(t)
			rig.Engine.SetLimit(16 << 20)
			s := newTestServer(t, rig, auth.Config{})
			c, listener := dial(t, rig, s), dial(t, rig, s)
			listener.do("SUBSCRIBE news")
			c.expect("CONFIG SET "+stop.setting, "+OK\r\n")
			c.expect("MSET k old gone here", "+OK\r\n")
			c.expect("HSET h f old", ":1\r\n")
			before := c.do("DEBUG DIGEST")
			c.Send(encode(`EVAL "` + writes + stop.tail + `" 0`))
			if got := c.await(rig); !strings.Contains(got, stop.want) || !strings.Contains(got, "writes were undone") {
				t.Errorf("got %q", got)
			}
			c.expect("DEBUG DIGEST", before)
			c.expectInfo("scripts_stopped:1")
			if heard := listener.Receive(); len(heard) > 0 {
				t.Errorf("a subscriber heard %q", heard)
			}
		})
	}
}

func TestALongScriptIsCompiledOffTheLoop(t *testing.T) {
	rig := transcript.NewRig(t)
	s := newTestServer(t, rig, auth.Config{})
	c := dial(t, rig, s)
	long := func(code string) string { return code + strings.Repeat(" ", maxSourceOnLoop) }
	digest := script.Sum([]byte(long("return 8")))
	for _, step := range [][2]string{
		{requestOf("EVAL", long("return redis.call('incr',KEYS[1])"), "1", "k"), ":1\r\n"},
		{requestOf("SCRIPT", "LOAD", long("return 8")), bulkOf(string(digest[:]))},
		{requestOf("EVAL", long("return +"), "0"), "-ERR Error compiling script"},
	} {
		s.scripts.compiling.Lock()
		c.Send([]byte(step[0]))
		dial(t, rig, s).expect("EVAL return(2) 0", ":2\r\n")
		if early := c.Receive(); len(early) > 0 {
			t.Errorf("it was compiled on the loop: %q", early)
		}
		s.scripts.compiling.Unlock()
		if got := c.await(rig); !strings.HasPrefix(got, step[1]) {
			t.Errorf("got %q, want %q", got, step[1])
		}
	}
	c.Send(encode("EVALSHA " + string(digest[:]) + " 0"))
	if got := c.await(rig); got != ":8\r\n" {
		t.Errorf("the loaded script returned %q", got)
	}
}

func TestPauseEndsByItself(t *testing.T) {
	rig := transcript.NewRig(t)
	c := dial(t, rig, newTestServer(t, rig, auth.Config{}))
	start := time.Now()
	c.Send(append(encode("CLIENT PAUSE 30"), encode("PING")...))
	got := c.await(rig)
	if got == "+OK\r\n" {
		got += c.await(rig)
	}
	if took := time.Since(start); got != "+OK\r\n+PONG\r\n" || took < 30*time.Millisecond {
		t.Errorf("got %q after %v", got, took)
	}
}

func TestTimeoutClosesOnlyIdleClients(t *testing.T) {
	rig := transcript.NewRig(t)
	s := newTestServer(t, rig, auth.Config{})
	idle, active, subscriber, waiter := dial(t, rig, s), dial(t, rig, s), dial(t, rig, s), dial(t, rig, s)
	active.expect("CONFIG SET timeout 10", "+OK\r\n")
	subscriber.do("SUBSCRIBE news")
	waiter.do("BLPOP list 0")
	rig.Clock.Advance(12 * time.Second)
	active.expect("PING", "+PONG\r\n")
	s.idle.Sweep()
	if rig.Loop.Run(); !idle.Closed() || active.Closed() || subscriber.Closed() || waiter.Closed() {
		t.Errorf("closed: idle %v, active %v, subscriber %v, waiter %v", idle.Closed(), active.Closed(), subscriber.Closed(), waiter.Closed())
	}
}

func TestAClientThatIsLeavingGetsItsRepliesAndNothingElse(t *testing.T) {
	rig := transcript.NewRig(t)
	s := newTestServer(t, rig, auth.Config{})
	other, value := dial(t, rig, s), strings.Repeat("v", 1000)
	other.expect("SET k "+value, "+OK\r\n")
	for last, reply := range map[string]string{"BLPOP list 0": "", "QUIT": "+OK\r\n"} {
		c := dial(t, rig, s)
		c.do("HELLO 3")
		c.do("SUBSCRIBE news")
		c.Window = 100
		c.Send([]byte("GET k\r\n" + last + "\r\n"))
		c.CloseWrite()
		other.expect("PUBLISH news x", ":0\r\n")
		other.expect("RPUSH list x", ":1\r\n")
		var got []byte
		for range 20 {
			got = append(got, c.Receive()...)
		}
		if string(got) != bulkOf(value)+reply || !c.Closed() {
			t.Errorf("before %s: got %d bytes, closed is %v", last, len(got), c.Closed())
		}
		other.expect("DEL list", ":1\r\n")
	}
}

func TestASlowScriptWritesAsItsClient(t *testing.T) {
	rig := transcript.NewRig(t)
	c := dial(t, rig, newTestServer(t, rig, auth.Config{}))
	c.do("HELLO 3")
	c.expect("CLIENT TRACKING ON NOLOOP BCAST", "+OK\r\n")
	c.Send(encode(`EVAL "while redis.call('info','stats'):find('scripts_restarted:0') do end redis.call('set',KEYS[1],1)" 1 k`))
	if got := c.await(rig) + c.do("PING"); got != "_\r\n+PONG\r\n" {
		t.Errorf("got %q", got)
	}
	if got := c.do("INFO commandstats"); !strings.Contains(got, "cmdstat_eval:calls=1,") {
		t.Errorf("it was not counted once: %q", got)
	}
}
