// Package soak runs mixed traffic on both ports of a server that has to evict,
// and checks every value that comes back and, as it goes, the store's structure.
// It runs briefly as a test, and for as long as asked from "make soak".
package soak

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bradfitz/gomemcache/memcache"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/tandemcache/tandem/server"
	"github.com/tandemcache/tandem/store"
	"github.com/tandemcache/tandem/store/engine"
)

var (
	duration = flag.Duration("duration", 0, "how long to go on after the first steps")
	seed     = flag.Uint64("seed", 1, "seed of the traffic")
)

const (
	memoryLimit     = 32 << 20
	users           = 8
	firstSteps      = 1500 // for each user: enough to write the limit several times over
	disturbInterval = 100 * time.Millisecond
)

// target is a running server, and the clients that are safe to share.
type target struct {
	engine          *engine.Engine
	memcacheAddress string
	text            *memcache.Client
	resp            *redis.Client
}

func start(t *testing.T) *target {
	cache, err := store.Open(store.Options{MaxMemory: memoryLimit})
	if err != nil {
		t.Fatal(err)
	}
	srv, err := server.New(cache, server.Config{RESP: server.TCP("127.0.0.1:0"), Memcache: server.TCP("127.0.0.1:0"), Threads: 4})
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = srv.Serve() }()
	tg := &target{engine: cache.Engine(), memcacheAddress: srv.MemcacheAddrs()[0].String()}
	tg.text = memcache.New(tg.memcacheAddress)
	tg.text.Timeout, tg.text.MaxIdleConns = patience, users
	tg.resp = redis.NewClient(&redis.Options{Addr: srv.RESPAddrs()[0].String(), ReadTimeout: patience, MaxRetries: -1})
	t.Cleanup(func() {
		if err := errors.Join(tg.text.Close(), tg.resp.Close(), srv.Shutdown(context.Background()), tg.engine.Check(), cache.Close()); err != nil {
			t.Error(err)
		}
	})
	return tg
}

func (t *target) newUser(test *testing.T, id int) *user {
	dial := func() socket {
		s, err := dialSocket(t.memcacheAddress)
		if err != nil {
			test.Fatal(err)
		}
		test.Cleanup(func() { _ = s.Close() })
		return s
	}
	return &user{
		Rand:    rand.New(rand.NewPCG(*seed, uint64(id))),
		target:  t,
		name:    fmt.Sprint("user", id),
		bytes:   rand.NewChaCha8([32]byte{byte(id)}),
		clients: []client{textClient{t.text}, respClient{t.resp}, metaClient{dial()}, binaryClient{dial()}},
		known:   make(map[string]expected),
	}
}

// check looks at the store between transactions. Writes in flight may overdraw.
func (t *target) check() error {
	if used := t.engine.Used(); used > memoryLimit+users<<20 {
		return fmt.Errorf("the store uses %d bytes", used)
	}
	return t.engine.Check()
}

func TestSoak(t *testing.T) {
	tg := start(t)
	end := time.Now().Add(*duration)
	group, ctx := errgroup.WithContext(t.Context())
	var working, steps, hits atomic.Int64
	working.Store(users)
	for id := range users {
		u := tg.newUser(t, id)
		group.Go(func() (err error) {
			for err == nil && ctx.Err() == nil && (u.steps < firstSteps || time.Now().Before(end)) {
				err = u.step()
			}
			steps.Add(int64(u.steps))
			hits.Add(int64(u.hits))
			working.Add(-1)
			return err
		})
	}
	checks := 0
	group.Go(func() (err error) {
		for random := rand.New(rand.NewPCG(*seed, users)); err == nil && working.Load() > 0; checks++ {
			time.Sleep(disturbInterval)
			err = errors.Join(tg.disturb(random), tg.check())
		}
		return err
	})
	if err := group.Wait(); err != nil {
		t.Fatalf("seed %d: %v", *seed, err)
	}
	stats := tg.engine.NewTx().Stats()
	t.Logf("seed %d: %d steps, %d values verified, %d evicted, %d expired, %d structural checks",
		*seed, steps.Load(), hits.Load(), stats.Evicted, stats.Expired, checks)
	if hits.Load() == 0 || stats.Evicted == 0 {
		t.Error("the traffic missed its purpose")
	}
}
