package trial

import (
	"fmt"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// oldServer runs a standalone Tandem that plays the memcached and the Redis being replaced.
func (r *rig) oldServer(keys int) (old *node, l *ledger) {
	port, memcachePort := strconv.Itoa(*firstPort+99), strconv.Itoa(*firstPort+199)
	old = &node{rig: r, resp: "127.0.0.1:" + port, memcache: "127.0.0.1:" + memcachePort, dir: r.TempDir()}
	old.command = []string{*binary, "--port", port, "--memcache-port", memcachePort, "--http-port", "0", "--maxmemory", "1gb"}
	old.client = redis.NewClient(&redis.Options{Addr: old.resp})
	old.start()
	r.Cleanup(old.kill)
	r.await("the old server", func() bool { return old.client.Ping(r.Context()).Err() == nil })
	keys = max(keys/workers, 1) * workers
	l = &ledger{rig: r, acked: make([]uint32, keys), tried: make([]uint32, keys)}
	pipe := old.client.Pipeline()
	for i := range keys {
		l.acked[i], l.tried[i] = 1, 1
		pipe.Set(r.Context(), keyName(i), valueOf(i, 1), time.Hour)
	}
	_, err := pipe.Exec(r.Context())
	r.must(err)
	return old, l
}

func TestImportWhileSlotsMove(t *testing.T) {
	for _, protocol := range []string{"memcached", "redis"} {
		t.Run(protocol, func(t *testing.T) {
			r := newRig(t).grow(2, 1)
			old, l := r.oldServer(*keyCount / 5)
			const lists, length = 20, 5000
			for i := range lists {
				r.must(old.client.RPush(t.Context(), fmt.Sprint("list:", i), make([]string, length)).Err())
			}
			from := map[string]string{"memcached": old.memcache, "redis": "redis://" + old.resp}[protocol]
			ended, to := make(chan error, 1), r.nodes[2].resp
			go func() {
				output, err := exec.CommandContext(t.Context(), *binary, "import", "--from", from, "--to", to,
					"--rate", strconv.Itoa(len(l.acked)/3)).CombinedOutput()
				if err != nil {
					err = fmt.Errorf("%w: %s", err, output)
				}
				ended <- err
			}()
			time.Sleep(500 * time.Millisecond)
			r.add().awaitReady()
			r.must(<-ended)
			l.through(r.running()...).audit().requireClean(r, "audit")
			for i := 0; i < lists && protocol == "redis"; i++ {
				if got := l.cluster.LLen(t.Context(), fmt.Sprint("list:", i)).Val(); got != length {
					t.Errorf("list %d has %d elements", i, got)
				}
			}
		})
	}
}

func TestReadThroughFromAnyNode(t *testing.T) {
	r := newRig(t)
	old, l := r.oldServer(*keyCount / 20)
	r.flags = []string{"--upstream", old.memcache, "--upstream-timeout", "10s"}
	stop := l.through(r.grow(3, 1).running()...).load()
	time.Sleep(time.Second)
	r.add().awaitReady()
	r.nodes[0].operate("failover", r.nodes[3].resp)
	stop().requireClean(r, "reading through")
	l.audit().requireClean(r, "audit")
}

func TestFlushEndsReadThroughOnEmptyNodes(t *testing.T) {
	r := newRig(t)
	old, l := r.oldServer(workers)
	r.flags = []string{"--upstream", old.memcache}
	r.converse(r.grow(2, 0).nodes[0].memcache).expect("flush_all", "OK")
	if found := l.through(r.running()...).audit(); found.lost != workers {
		t.Errorf("after flush_all: %v", found)
	}
}
