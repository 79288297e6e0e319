package resp

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/transcript"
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

// collectionLoad is the commands of one type. %[1]d is an element's number.
type collectionLoad struct {
	name, fill string
	// Each of these leaves the collection about as large as it was.
	steady map[string][]string
}

func collectionLoads() []collectionLoad {
	return []collectionLoad{
		{"hash", "HSET k field:%[1]d value:%[1]d", map[string][]string{
			"HGET": {"HGET k field:%d"}, "HSET": {"HSET k field:%d other:%[1]d"},
			"HDEL+HINCRBY": {"HDEL k field:%d", "HINCRBY k field:%d 5"},
		}},
		{"set", "SADD k member:%d", map[string][]string{
			"SISMEMBER": {"SISMEMBER k member:%d"}, "SPOP+SADD": {"SPOP k", "SADD k member:%d"}, "SREM+SADD": {"SREM k member:%d", "SADD k member:%d"},
		}},
		{"zset", "ZADD k %[1]d member:%[1]d", map[string][]string{
			"ZSCORE": {"ZSCORE k member:%d"}, "ZRANK": {"ZRANK k member:%d"}, "ZINCRBY": {"ZINCRBY k 3.5 member:%d"},
			"ZRANGEBYSCORE": {"ZRANGEBYSCORE k %d +inf WITHSCORES LIMIT 0 10"},
		}},
		{"list", "RPUSH k element:%d", map[string][]string{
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
		for _, size := range []int{10, 1000} {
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
