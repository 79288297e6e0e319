package memcache

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/internal/transcript"
	"github.com/tandemcache/tandem/internal/wire"
)

func valueReply(key, value string) string {
	return fmt.Sprintf("VALUE %s 0 %d\r\n%s\r\nEND\r\n", key, len(value), value)
}

func TestLargeValuesAreStoredWholeHoweverTheyArrive(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	forwarded, _ := dialCluster(t, func(slot.Slot) int { return 1 })
	for _, c := range []*client{dial(t, Options{}), forwarded} {
		bin := c.another()
		for _, size := range []int{64<<10 - 1, 64 << 10, 64<<10 + 1, 96<<10 - 1, 100_000, 300_000} {
			a, b := transcript.Noise(random, size), transcript.Noise(random, size)
			block := func(line, value string) string { return fmt.Sprintf(line+"\r\n%s\r\n", size, value) }
			for _, step := range [][2]string{
				{setRequest("k", b) + setRequest("k", a) + "get k\r\n", "STORED\r\nSTORED\r\n" + valueReply("k", a)},
				{block("add k 0 0 %d", b) + "get k\r\n", "NOT_STORED\r\n" + valueReply("k", a)},
				{block("ms k %d ME s", b), fmt.Sprintf("NS s%d\r\n", size)},
				{strings.TrimSuffix(setRequest("k", b), "\n") + "?get k\r\n", "CLIENT_ERROR bad data chunk\r\n" + valueReply("k", a)},
				{block("replace k 0 0 %d", b) + block("append k 0 0 %d", a) + "get k\r\n", "STORED\r\nSTORED\r\n" + valueReply("k", b+a)},
			} {
				if got := transcript.Trickle(c.Pipe, random, step[0]); got != step[1] {
					t.Fatalf("%.20q: got %.60q, want %.60q", step[0], got, step[1])
				}
			}
			const quietSet = 0x11
			if got := transcript.Trickle(bin.Pipe, random, packet(quietSet, 0, strings.Repeat("\x00", 8), "k", a)); got != "" {
				t.Fatalf("binary set of %d bytes: %q", size, got)
			}
			c.expect("get k\r\n", valueReply("k", a))
		}
		if held := c.Hub.Held(); held != 0 {
			t.Errorf("idle clients hold %d bytes", held)
		}
	}
}

// beginLargeSet sends the start of a set, and returns the rest.
func (c *client) beginLargeSet(value string) string {
	request := setRequest("k", value)
	if c.expect(request[:40_000], ""); c.Conn.Draft() == nil {
		c.t.Fatal("the value is not being drafted")
	}
	return request[40_000:]
}

func TestADraftIsTheClientsUntilItIsStored(t *testing.T) {
	c := dial(t, Options{})
	c.expect(setRequest("k", "old"), "STORED\r\n")
	used := c.Engine.Used()
	c.beginLargeSet(strings.Repeat("v", 1<<20))
	if held := c.Hub.Held(); c.Engine.Used() != used || held < 40_000 || held > 100_000 {
		t.Errorf("the client holds %d bytes, and the store has grown by %d", held, c.Engine.Used()-used)
	}
	if c.CloseWrite(); c.Conn.Draft() != nil || c.Hub.Held() != 0 {
		t.Error("the draft outlived its client")
	}
	c.another().expect("get k\r\n", valueReply("k", "old"))
}

func TestADraftOutlastsWhatChangesMeanwhile(t *testing.T) {
	c, value := dial(t, Options{}), transcript.Noise(rand.New(rand.NewPCG(3, 4)), 500_000)
	rest := c.beginLargeSet(value)
	c.another().expect("flush_all\r\n", "OK\r\n")
	c.Advance(time.Second)
	c.Hub.Pause(wire.PauseWrites, time.Hour)
	c.expect(rest+"get k\r\n", "")
	c.Hub.Unpause()
	c.expect("", "STORED\r\n"+valueReply("k", value))

	rest = c.beginLargeSet(value)
	c.Engine.SetLimit(1 << 20)
	c.expect(rest+"get k\r\n", "SERVER_ERROR object too large for cache\r\nEND\r\n")
}

func TestAStoredValueIsThereEvenInATinyStore(t *testing.T) {
	c, random := dial(t, Options{}), rand.New(rand.NewPCG(5, 6))
	c.Engine.SetLimit(1 << 20)
	c.Advance(time.Second)
	for i := range 300 {
		key, value := fmt.Sprint("k", i), strings.Repeat("v", 64<<10+random.IntN(192<<10))
		c.expect(setRequest(key, value), "STORED\r\n")
		c.expect("get "+key+"\r\n", valueReply(key, value))
	}
}
