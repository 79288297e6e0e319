package servertest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/bradfitz/gomemcache/memcache"
	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/tandemcache/tandem/expiry"
	"github.com/tandemcache/tandem/server/servertest"
	"github.com/tandemcache/tandem/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func clients(t *testing.T, srv *servertest.Server) (*redis.Client, *memcache.Client) {
	r, m := redis.NewClient(&redis.Options{Addr: srv.RESPAddr, ReadTimeout: time.Minute}), memcache.New(srv.MemcacheAddr)
	m.Timeout = time.Minute
	t.Cleanup(func() { must(t, errors.Join(r.Close(), m.Close())) })
	return r, m
}

func TestGoAndBothProtocolsShareKeys(t *testing.T) {
	clock := expiry.NewFakeClock(time.Now())
	srv, other := servertest.Start(t, store.Options{Clock: clock}), servertest.Start(t, store.Options{})
	r, m := clients(t, srv)

	must(t, m.Set(&memcache.Item{Key: "n", Value: []byte("1"), Flags: 9, Expiration: 60}))
	must(t, r.Incr(t.Context(), "n").Err())
	_, err := srv.Store.Increment("n", 1, 0)
	must(t, err)
	if item, err := m.Get("n"); err != nil || string(item.Value) != "3" || item.Flags != 9 {
		t.Fatalf("%+v, %v", item, err)
	}
	if _, err := other.Store.Get("n"); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("on another server: %v", err)
	}
	clock.Advance(time.Minute)
	if err := r.Get(t.Context(), "n").Err(); !errors.Is(err, redis.Nil) {
		t.Errorf("after its TTL: %v", err)
	}
}

func TestADeleteOverTheNetworkOvertakesALoad(t *testing.T) {
	srv := servertest.Start(t, store.Options{})
	r, m := clients(t, srv)
	for name, remove := range map[string]func(){
		"DEL":       func() { r.Del(t.Context(), "k") },
		"UNLINK":    func() { r.Unlink(t.Context(), "k") },
		"GETDEL":    func() { r.GetDel(t.Context(), "k") },
		"FLUSHALL":  func() { r.FlushAll(t.Context()) },
		"delete":    func() { _ = m.Delete("k") },
		"flush_all": func() { _ = m.FlushAll() },
	} {
		_, err := srv.Store.GetOrLoad(t.Context(), "k", 0, func(context.Context) ([]byte, error) {
			remove()
			return []byte("stale"), nil
		})
		must(t, err)
		if kept, _ := srv.Store.Delete("k"); kept {
			t.Errorf("the load was stored despite %s", name)
		}
	}
}
