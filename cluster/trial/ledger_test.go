package trial

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bradfitz/gomemcache/memcache"
	"github.com/redis/go-redis/v9"

	"github.com/tandemcache/tandem/cluster/slot"
)

const (
	workers  = 8
	valueLen = 100
)

// A ledger knows what every key should hold. Each worker has keys of its own,
// and writes and reads them through either protocol and any node, so that a
// read has exactly one right answer unless a write has failed.
type ledger struct {
	*rig
	cluster *redis.ClusterClient
	fronts  []*memcache.Client
	// acked is each key's last acknowledged version, or 0 once it is missing, and
	// tried its last attempted one.
	acked, tried []uint32

	mu sync.Mutex
	findings
}

type findings struct {
	requests, stale, lost      int
	lostSlots, staleSlots      slot.Set
	respErrors, memcacheErrors []error
	longestRequest             time.Duration
}

func keyName(i int) string { return "key:" + strconv.Itoa(i) }

func valueOf(i int, version uint32) string {
	value := strconv.Itoa(int(version)) + " of " + keyName(i)
	return value + strings.Repeat(".", valueLen-len(value))
}

// dial returns real clients that reach the cluster through the given nodes.
// Only their timeouts are not the defaults.
func (r *rig) dial(through []*node) (*redis.ClusterClient, []*memcache.Client) {
	options := &redis.ClusterOptions{ReadTimeout: 15 * time.Second}
	var fronts []*memcache.Client
	for _, n := range through {
		front := memcache.New(n.memcache)
		front.Timeout, front.MaxIdleConns = 15*time.Second, workers
		options.Addrs, fronts = append(options.Addrs, n.resp), append(fronts, front)
		r.Cleanup(func() { _ = front.Close() })
	}
	cluster := redis.NewClusterClient(options)
	r.Cleanup(func() { _ = cluster.Close() })
	return cluster, fronts
}

// fill stores the first version of so many keys.
func (r *rig) fill(keys int) *ledger {
	keys = max(keys/workers, 1) * workers
	l := &ledger{rig: r, acked: make([]uint32, keys), tried: make([]uint32, keys)}
	l.through(r.running()...)
	l.inChunks(func(_ int, chunk []int) { l.writeRESP(chunk) })
	l.take().requireClean(r, "filling")
	return l
}

// through chooses the nodes that clients are told of. No load may be running.
func (l *ledger) through(nodes ...*node) *ledger {
	l.cluster, l.fronts = l.dial(nodes)
	return l
}

func (l *ledger) inChunks(visit func(number int, chunk []int)) {
	const size = 1000
	var all sync.WaitGroup
	for worker := range workers {
		all.Go(func() {
			for first := worker * size; first < len(l.acked); first += workers * size {
				var chunk []int
				for i := first; i < min(first+size, len(l.acked)); i++ {
					chunk = append(chunk, i)
				}
				visit(first/size/workers, chunk)
			}
		})
	}
	all.Wait()
}

// audit reads every key, half of them through each protocol.
func (l *ledger) audit() findings {
	l.inChunks(func(number int, chunk []int) {
		if number%2 == 0 {
			l.readRESP(chunk)
		} else {
			l.readMemcache(l.fronts[number/2%len(l.fronts)], chunk)
		}
	})
	return l.take()
}

// load keeps the workers busy until stop is called.
func (l *ledger) load() (stop func() findings) {
	ctx, cancel := context.WithCancel(l.Context())
	var all sync.WaitGroup
	l.Cleanup(all.Wait)
	for worker := range workers {
		all.Go(func() {
			random, own := rand.New(rand.NewPCG(uint64(worker), 7)), len(l.acked)/workers
			chunk := make([]int, min(32, own))
			for ctx.Err() == nil {
				// The same keys get several requests, so that reads closely follow writes.
				first := random.IntN(own)
				for i := range chunk {
					chunk[i] = (first+i)%own*workers + worker
				}
				for range 6 {
					l.request(random, chunk)
				}
			}
		})
	}
	return func() findings {
		cancel()
		all.Wait()
		return l.take()
	}
}

func (l *ledger) request(random *rand.Rand, chunk []int) {
	start := time.Now()
	switch front := l.fronts[random.IntN(len(l.fronts))]; random.IntN(4) {
	case 0:
		l.writeRESP(chunk)
	case 1:
		l.readRESP(chunk)
	case 2:
		l.writeMemcache(front, chunk[random.IntN(len(chunk))])
	default:
		l.readMemcache(front, chunk)
	}
	l.note(func() { l.longestRequest = max(l.longestRequest, time.Since(start)) })
}

func (l *ledger) writeRESP(chunk []int) {
	pipe := l.cluster.Pipeline()
	for _, i := range chunk {
		l.tried[i]++
		pipe.Set(context.Background(), keyName(i), valueOf(i, l.tried[i]), 0)
	}
	replies, err := pipe.Exec(context.Background())
	for n, i := range chunk {
		if replies[n].(*redis.StatusCmd).Val() == "OK" {
			l.acked[i] = l.tried[i]
		}
	}
	l.count(len(chunk), &l.respErrors, err)
}

func (l *ledger) writeMemcache(front *memcache.Client, i int) {
	l.tried[i]++
	err := front.Set(&memcache.Item{Key: keyName(i), Value: []byte(valueOf(i, l.tried[i]))})
	if err == nil {
		l.acked[i] = l.tried[i]
	}
	l.count(1, &l.memcacheErrors, err)
}

func (l *ledger) readRESP(chunk []int) {
	pipe := l.cluster.Pipeline()
	for _, i := range chunk {
		pipe.Get(context.Background(), keyName(i))
	}
	replies, _ := pipe.Exec(context.Background())
	var failure error
	for n, i := range chunk {
		if value, err := replies[n].(*redis.StringCmd).Result(); err == nil || errors.Is(err, redis.Nil) {
			l.judge(i, value)
		} else {
			failure = err
		}
	}
	l.count(len(chunk), &l.respErrors, failure)
}

func (l *ledger) readMemcache(front *memcache.Client, chunk []int) {
	var keys []string
	for _, i := range chunk {
		keys = append(keys, keyName(i))
	}
	items, err := front.GetMulti(keys)
	for n, i := range chunk {
		if item := items[keys[n]]; item != nil {
			l.judge(i, string(item.Value))
		} else if err == nil {
			l.judge(i, "")
		}
	}
	l.count(len(chunk), &l.memcacheErrors, err)
}

// judge takes the value that a read returned, which is empty for a miss.
func (l *ledger) judge(i int, value string) {
	number, _, _ := strings.Cut(value, " ")
	parsed, _ := strconv.Atoi(number)
	version, home := uint32(parsed), slot.Of([]byte(keyName(i)))
	switch {
	case value != "" && (value != valueOf(i, version) || version > l.tried[i]):
		l.Errorf("%s holds %q, which was never written", keyName(i), value)
	case value == "" && l.acked[i] > 0:
		l.note(func() { l.lost++; l.lostSlots.Add(home) })
	case version < l.acked[i]:
		l.note(func() { l.stale++; l.staleSlots.Add(home) })
	}
	l.acked[i] = version
}

func (l *ledger) note(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

func (l *ledger) count(requests int, failures *[]error, err error) {
	l.note(func() {
		if l.requests += requests; err != nil {
			*failures = append(*failures, err)
		}
	})
}

func (l *ledger) take() (f findings) {
	l.note(func() { f, l.findings = l.findings, findings{} })
	return f
}

func (f findings) String() string {
	first := func(failures []error) string {
		if len(failures) == 0 {
			return "0"
		}
		return fmt.Sprintf("%d (first: %v)", len(failures), failures[0])
	}
	return fmt.Sprintf("%d requests, the longest %v; %d keys lost, %d stale reads; errors: RESP %s, memcached %s",
		f.requests, f.longestRequest.Round(time.Millisecond), f.lost, f.stale, first(f.respErrors), first(f.memcacheErrors))
}

// requireClean allows no loss, no stale read and no error.
func (f findings) requireClean(r *rig, during string) {
	r.Helper()
	if f.requireWithin(r, during, slot.Set{}, slot.Set{}); len(f.respErrors)+len(f.memcacheErrors) > 0 {
		r.Errorf("%s: errors reached the clients", during)
	}
}

// requireWithin allows errors, and loss and staleness in some slots.
func (f findings) requireWithin(r *rig, during string, mayLose, mayLag slot.Set) {
	r.Helper()
	r.Logf("%s: %v", during, f)
	if lost, stale := f.lostSlots.Minus(mayLose), f.staleSlots.Minus(mayLag); !lost.Empty() || !stale.Empty() || f.requests == 0 {
		r.Errorf("%s: keys were lost in %d slots and stale in %d that should have been safe", during, lost.Len(), stale.Len())
	}
}
