package trial

import (
	"fmt"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tandemcache/tandem/cluster/slot"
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

// The import from Redis is forced, and a node joins in the middle of it.
func TestImport(t *testing.T) {
	for _, protocol := range []string{"memcached", "redis"} {
		t.Run(protocol, func(t *testing.T) {
			r := newRig(t).grow(2, 1)
			old, l := r.oldServer(*keyCount / 5)
			const lists, length = 20, 5000
			for i := range lists {
				r.must(old.client.RPush(t.Context(), fmt.Sprint("list:", i), make([]string, length)).Err())
			}
			args := []string{"import", "--to", r.nodes[2].resp, "--from", old.memcache}
			if protocol == "redis" {
				args = append(args[:4], "redis://"+old.resp, "--force", "--rate", strconv.Itoa(len(l.acked)/3))
			}
			ended := make(chan error, 1)
			go func() {
				output, err := exec.CommandContext(t.Context(), *binary, args...).CombinedOutput()
				if err != nil {
					err = fmt.Errorf("%w: %s", err, output)
				}
				ended <- err
			}()
			if protocol == "redis" {
				time.Sleep(500 * time.Millisecond)
				r.add().awaitReady()
			}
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

// readThrough starts primaries in front of an old server.
func (r *rig) readThrough(primaries, keys int) *ledger {
	old, l := r.oldServer(keys)
	r.flags = []string{"--upstream", old.memcache, "--upstream-timeout", "10s"}
	r.grow(primaries, 0).checkOwners()
	for _, n := range r.nodes {
		r.must(n.client.ConfigSet(r.Context(), "upstream-read-through", "yes").Err())
	}
	return l.through(r.nodes...)
}

func TestReadThroughFromAnyNode(t *testing.T) {
	r := newRig(t)
	l := r.readThrough(3, *keyCount/20)
	stop := l.load()
	time.Sleep(2 * time.Second)
	stop().requireClean(r, "reading through")

	// A move ends read-through, which costs misses and nothing worse.
	stop = l.load()
	visitor := r.add().awaitReady()
	r.nodes[0].operate("remove", visitor.resp)
	stop().requireWithin(r, "moves", slot.Every(), slot.Set{})
	l.audit().requireWithin(r, "audit", slot.Every(), slot.Set{})
}

func TestFlushEndsReadThroughOnEmptyNodes(t *testing.T) {
	for _, size := range []int{1, 2} {
		t.Run(fmt.Sprint("nodes=", size), func(t *testing.T) {
			r := newRig(t)
			l := r.readThrough(size, workers)
			r.converse(r.nodes[0].memcache).expect("flush_all", "OK")
			if found := l.audit(); found.lost != workers {
				t.Errorf("after flush_all: %v", found)
			}
		})
	}
}
