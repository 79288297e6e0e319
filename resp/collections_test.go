package resp

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/transcript"
	"github.com/tandemcache/tandem/internal/wire"
)

func TestRepliesPastTheBudgetAreRefusedAndTakeNothing(t *testing.T) {
	rig := transcript.NewRig(t)
	c := dial(t, rig, newTestServer(t, rig, auth.Config{}))
	rig.Hub.Budget.Store(1 << 20)
	large := strings.Repeat("v", 100<<10)
	for i := range 12 {
		c.do(fmt.Sprintf("RPUSH l %s", large))
		c.do(fmt.Sprintf("HSET h %d %s", i, large))
		c.do(fmt.Sprintf("SADD s %d%s", i, large))
	}
	for _, line := range []string{
		"LRANGE l 0 -1", "LPOP l 12", "SORT l ALPHA", "HGETALL h", "HMGET h" + strings.Repeat(" 1", 12), "HSCAN h 0 COUNT 99",
		"HGETDEL h FIELDS 12 0 1 2 3 4 5 6 7 8 9 10 11", "SRANDMEMBER s -9999999", "SPOP s 12", "SINTER s s", "SUNION s", "ZUNION 1 s",
	} {
		c.expect(line, "-"+string(errReplyTooLarge)+"\r\n")
	}
	for _, line := range []string{"LLEN l", "HLEN h", "SCARD s"} {
		c.expect(line, ":12\r\n")
	}
}

// The reply is of one moment, though others write between its steps, and no push falls inside it.
func TestALongReplyLetsOthersRun(t *testing.T) {
	const size = 30_000
	for _, load := range collectionLoads() {
		rig := transcript.NewRig(t)
		s := newTestServer(t, rig, auth.Config{})
		reader, writer := dial(t, rig, s), dial(t, rig, s)
		reader.do("HELLO 3")
		writer.Send(pipeline([]string{load.fill}, size, size))
		writer.Receive()
		reader.do("MULTI")
		reader.do(load.readAll)
		want := strings.TrimPrefix(reader.do("EXEC"), "*1\r\n")

		reader.do("CLIENT TRACKING on")
		window := reader.Window
		reader.Window = 1
		reader.Send(encode(load.readAll))
		if _, unsent := reader.Conn.Buffered(); unsent > 2*streamStep {
			t.Errorf("%s: %d bytes were made at once", load.name, unsent)
		}
		for _, formats := range load.steady {
			writer.Send(pipeline(formats, 500, size))
		}
		writer.do("DEL k")
		reader.Window = window
		if got := string(reader.Receive()); got != want+">2\r\n$10\r\ninvalidate\r\n*1\r\n$1\r\nk\r\n" {
			t.Errorf("%s: got %d bytes, and the reply has %d", load.name, len(got), len(want))
		}
		if held := reader.Conn.Held(); held != 0 {
			t.Errorf("%s: the client still holds %d bytes", load.name, held)
		}
	}
}

func TestExpiredFieldsAreFreedInTheBackground(t *testing.T) {
	rig := transcript.NewRig(t)
	c := dial(t, rig, newTestServer(t, rig, auth.Config{}))
	c.do("HSET k lasting v")
	c.Send(pipeline([]string{"HSETEX k EX 1 FIELDS 1 field:%d v"}, 5000, 5000))
	c.Receive()
	full := rig.Engine.HeapUsed()
	rig.Clock.Advance(time.Second)
	c.expect("HGETALL k", "*2\r\n$7\r\nlasting\r\n$1\r\nv\r\n")
	if rig.Engine.Maintain(); rig.Engine.HeapUsed() > full/10 {
		t.Errorf("%d bytes are left of %d", rig.Engine.HeapUsed(), full)
	}
}

// collectionLoad is the commands of one type. %[1]d is an element's number.
type collectionLoad struct {
	name, fill, readAll string
	// Each of these leaves the collection about as large as it was.
	steady map[string][]string
}

func collectionLoads() []collectionLoad {
	return []collectionLoad{
		{"hash", "HSET k field:%[1]d value:%[1]d", "HGETALL k", map[string][]string{
			"HGET": {"HGET k field:%d"}, "HSET": {"HSET k field:%d other:%[1]d"},
			"HDEL+HINCRBY": {"HDEL k field:%d", "HINCRBY k field:%d 5"}, "HMGET": {"HMGET k field:%d x y"},
		}},
		{"set", "SADD k member:%d", "SMEMBERS k", map[string][]string{
			"SISMEMBER": {"SISMEMBER k member:%d"}, "SPOP+SADD": {"SPOP k", "SADD k member:%d"}, "SREM+SADD": {"SREM k member:%d", "SADD k member:%d"},
		}},
		{"zset", "ZADD k %[1]d member:%[1]d", "ZRANGE k 3 -3 REV WITHSCORES", map[string][]string{
			"ZSCORE": {"ZSCORE k member:%d"}, "ZRANK": {"ZRANK k member:%d"}, "ZINCRBY": {"ZINCRBY k 3.5 member:%d"},
			"ZRANGEBYSCORE": {"ZRANGEBYSCORE k %d +inf WITHSCORES LIMIT 0 10"}, "ZREM+ZADD": {"ZREM k member:%d", "ZADD k %[1]d member:%[1]d"},
		}},
		{"list", "RPUSH k element:%d", "LRANGE k 0 -1", map[string][]string{
			"LINDEX": {"LINDEX k %d"}, "LPUSH+RPOP": {"LPUSH k element:%d", "RPOP k"}, "LRANGE": {"LRANGE k -10 -1"},
		}},
	}
}

// pipeline frames n rounds of commands, on elements scattered over size.
func pipeline(formats []string, n, size int) []byte {
	var requests bytes.Buffer
	for i := range n {
		for _, line := range formats {
			if strings.Contains(line, "%") {
				line = fmt.Sprintf(line, i*7919%size)
			}
			requests.Write(encode(line))
		}
	}
	return requests.Bytes()
}

func TestCollectionCommandsDoNotAllocate(t *testing.T) {
	const rounds = 200
	for _, load := range collectionLoads() {
		for _, size := range []int{10, 5000} {
			rig := transcript.NewRig(t)
			c := dial(t, rig, newTestServer(t, rig, auth.Config{}))
			c.Send(pipeline([]string{load.fill}, size, size))
			for name, formats := range load.steady {
				requests := pipeline(formats, rounds, size)
				// The pipe allocates for the output, and a large collection for a chunk now and then.
				if n := testing.AllocsPerRun(5, func() { c.Send(requests); c.Receive() }); n > rounds/8 {
					t.Errorf("%s on %d elements: %v allocations in %d rounds", name, size, n, rounds)
				}
			}
		}
	}
}

func TestAStalledSubscriberNeverHoldsUpThePublisher(t *testing.T) {
	rig := transcript.NewRig(t)
	s := newTestServer(t, rig, auth.Config{})
	publisher, stalled, reading := dial(t, rig, s), dial(t, rig, s), dial(t, rig, s)
	stalled.do("SUBSCRIBE news")
	reading.do("SUBSCRIBE news")
	stalled.Window = 0
	const size = 1 << 20
	request := encode("PUBLISH news " + strings.Repeat("m", size))
	for sent := 0; sent < wire.MaxPushBacklog+4*size; sent += size {
		publisher.Send(request)
		if reply, message := publisher.Receive(), reading.Receive(); len(reply) == 0 || len(message) < size {
			t.Fatalf("after %d bytes, the publisher got %q and the other subscriber %d bytes", sent, reply, len(message))
		}
	}
	if !stalled.Closed() || reading.Closed() {
		t.Errorf("closed: the stalled subscriber %v, the other %v", stalled.Closed(), reading.Closed())
	}
	publisher.expect("PUBLISH news m", ":1\r\n")
}

func TestPublishingDoesNotAllocateForEachMessage(t *testing.T) {
	const messages = 1000
	rig := transcript.NewRig(t)
	s := newTestServer(t, rig, auth.Config{})
	publisher, subscriber := dial(t, rig, s), dial(t, rig, s)
	subscriber.do("SUBSCRIBE news")
	requests := pipeline([]string{"PUBLISH news %d"}, messages, messages)
	// The race detector has pools drop a quarter of what they are given.
	if n := testing.AllocsPerRun(5, func() { publisher.Send(requests); publisher.Receive(); subscriber.Receive() }); n > messages*9/10 {
		t.Errorf("%v allocations for %d messages", n, messages)
	}
}
