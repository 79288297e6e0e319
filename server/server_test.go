package server_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bradfitz/gomemcache/memcache"
	"github.com/redis/go-redis/v9"

	"github.com/tandemcache/tandem/server"
	"github.com/tandemcache/tandem/store"
)

const anyPort = "127.0.0.1:0"

func openStore(t *testing.T) *store.Store {
	t.Helper()
	cache, err := store.Open(store.Options{MaxMemory: 128 << 20})
	check(t, err)
	t.Cleanup(func() { check(t, errors.Join(cache.Engine().Check(), cache.Close())) })
	return cache
}

// start serves both protocols on free ports, unless config has endpoints.
func start(t *testing.T, config server.Config) *server.Server {
	t.Helper()
	if config.RESP == nil && config.Memcache == nil {
		config.RESP, config.Memcache = server.TCP(anyPort), server.TCP(anyPort)
	}
	config.Threads = 3
	srv, err := server.New(openStore(t), config)
	check(t, err)
	served := make(chan error)
	go func() { served <- srv.Serve() }()
	t.Cleanup(func() { check(t, errors.Join(srv.Shutdown(context.Background()), <-served)) })
	return srv
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func redisClient(t *testing.T, srv *server.Server, options redis.Options) *redis.Client {
	addr := srv.RESPAddrs()[0]
	options.Network, options.Addr, options.ReadTimeout, options.MaxRetries = addr.Network(), addr.String(), time.Minute, -1
	client := redis.NewClient(&options)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func memcacheClient(t *testing.T, srv *server.Server) *memcache.Client {
	client := memcache.New(srv.MemcacheAddrs()[0].String())
	client.Timeout, client.MaxIdleConns = time.Minute, 8
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func dial(t *testing.T, addr net.Addr) net.Conn {
	t.Helper()
	conn, err := net.Dial(addr.Network(), addr.String())
	check(t, err)
	check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func ask(t *testing.T, conn net.Conn, request string) string {
	t.Helper()
	_, err := io.WriteString(conn, request)
	check(t, err)
	line, _ := bufio.NewReader(conn).ReadString('\n')
	return line
}

func TestBothPortsShareOneKeyspace(t *testing.T) {
	ctx := t.Context()
	srv := start(t, server.Config{})
	mc, rd := memcacheClient(t, srv), redisClient(t, srv, redis.Options{})
	flagsOf := func(key string) uint32 {
		item, err := mc.Get(key)
		check(t, err)
		return item.Flags
	}

	check(t, mc.Set(&memcache.Item{Key: "n", Value: []byte("41"), Flags: 7, Expiration: 100}))
	if n, ttl := rd.Incr(ctx, "n").Val(), rd.TTL(ctx, "n").Val(); n != 42 || ttl <= 0 || flagsOf("n") != 7 {
		t.Errorf("after INCR: value %d, TTL %v, flags %d", n, ttl, flagsOf("n"))
	}
	read, err := mc.Get("n")
	check(t, err)
	check(t, rd.Expire(ctx, "n", time.Hour).Err())
	check(t, mc.CompareAndSwap(read)) // a new TTL keeps the token

	read, err = mc.Get("n")
	check(t, err)
	check(t, rd.Set(ctx, "n", "-1", 0).Err())
	if err := mc.CompareAndSwap(read); !errors.Is(err, memcache.ErrCASConflict) || flagsOf("n") != 0 {
		t.Errorf("after SET: cas gave %v, flags %d", err, flagsOf("n"))
	}
	if _, err := mc.Increment("n", 1); err == nil || rd.Get(ctx, "n").Val() != "-1" {
		t.Errorf("incr of a negative number gave %v", err)
	}

	large := bytes.Repeat([]byte("0123456"), 1_000_000)
	check(t, rd.Set(ctx, "large", large, 0).Err())
	if item, err := mc.Get("large"); err != nil || !bytes.Equal(item.Value, large) {
		t.Errorf("a value past memcached's limit reads back wrong: %v", err)
	}

	other := redisClient(t, srv, redis.Options{DB: 1})
	check(t, other.Set(ctx, "n", "kept", 0).Err())
	check(t, mc.FlushAll())
	if left, kept := rd.DBSize(ctx).Val(), other.Get(ctx, "n").Val(); left != 0 || kept != "kept" {
		t.Errorf("after flush_all: %d keys in database 0, %q in database 1", left, kept)
	}
}

func TestConcurrentUpdatesThroughBothPortsAreExact(t *testing.T) {
	const workers, rounds = 3, 200
	ctx := t.Context()
	srv := start(t, server.Config{})
	mc, rd := memcacheClient(t, srv), redisClient(t, srv, redis.Options{})
	check(t, rd.MSet(ctx, "count", 0, "swapped", 0).Err())
	next := func(text string) string {
		n, _ := strconv.Atoi(text)
		return strconv.Itoa(n + 1)
	}
	// Each update reports whether it took effect.
	updates := []func() bool{
		func() bool { _, err := mc.Increment("count", 1); return err == nil },
		func() bool { return rd.Incr(ctx, "count").Err() == nil },
		func() bool {
			item, err := mc.Get("swapped")
			if err != nil {
				return false
			}
			item.Value = []byte(next(string(item.Value)))
			return mc.CompareAndSwap(item) == nil
		},
		func() bool {
			old := rd.Get(ctx, "swapped").Val()
			return rd.Do(ctx, "SET", "swapped", next(old), "IFEQ", old).Err() == nil
		},
	}
	var group sync.WaitGroup
	for i := range workers * len(updates) {
		group.Go(func() {
			for done, tries := 0, 0; done < rounds && tries < 1000*rounds; tries++ {
				if updates[i%len(updates)]() {
					done++
				}
			}
		})
	}
	group.Wait()
	want := strconv.Itoa(2 * workers * rounds)
	if got := rd.MGet(ctx, "count", "swapped").Val(); got[0] != want || got[1] != want {
		t.Errorf("totals are %v, want %s each", got, want)
	}
}

// exchangeWithoutReading sends requests whose replies far exceed the socket's
// buffers, half-closes, and only then reads.
func exchangeWithoutReading(t *testing.T, conn net.Conn) {
	const count = 100_000
	value := strings.Repeat("v", 200)
	_, err := io.WriteString(conn, "SET k "+value+"\r\n"+strings.Repeat("GET k\r\n", count))
	check(t, err)
	check(t, conn.(interface{ CloseWrite() error }).CloseWrite())
	got, err := io.ReadAll(conn)
	check(t, err)
	if want := "+OK\r\n" + strings.Repeat("$200\r\n"+value+"\r\n", count); string(got) != want {
		t.Errorf("got %d bytes, want %d", len(got), len(want))
	}
}

func TestHalfClosedClientGetsEveryReply(t *testing.T) {
	exchangeWithoutReading(t, dial(t, start(t, server.Config{}).RESPAddrs()[0]))
}

// Large values are sent from where they lie, and overwritten there too.
func TestLargeValuesArriveWholeWhileTheyAreOverwritten(t *testing.T) {
	rd := redisClient(t, start(t, server.Config{}), redis.Options{})
	var clients sync.WaitGroup
	for _, size := range []int{64 << 10, 100_000, 1_300_000, 3 << 20} {
		for client := range 3 {
			clients.Go(func() {
				key := strconv.Itoa(size)
				for round := range 15 {
					err := rd.Set(t.Context(), key, bytes.Repeat([]byte{byte(3*round + client)}, size), 0).Err()
					values, getErr := rd.MGet(t.Context(), key, key).Result()
					if err := errors.Join(err, getErr); err != nil {
						t.Error(err)
						return
					}
					if first := values[0].(string); strings.Count(first, first[:1]) != size || values[1] != first {
						t.Errorf("a value of %d bytes arrived torn", size)
					}
				}
			})
		}
	}
	clients.Wait()
}

// When several clients are ready, the loop reads the start of their input ahead.
func TestClientsThatAreReadyTogetherGetTheirOwnReplies(t *testing.T) {
	srv := start(t, server.Config{})
	conns := make([]net.Conn, 120)
	for i := range conns {
		conns[i] = dial(t, []net.Addr{srv.RESPAddrs()[0], srv.MemcacheAddrs()[0]}[i%2])
	}
	for _, size := range []int{1, 400, 1, 5000, 1, 1} {
		replies := make([]string, len(conns))
		for i, conn := range conns {
			key, value := strconv.Itoa(1000+i), strings.Repeat(strconv.Itoa(i%10), size+i)
			request := fmt.Sprintf("*3\r\n$3\r\nSET\r\n$4\r\n%s\r\n$%d\r\n%s\r\nGET %[1]s\r\n", key, len(value), value)
			replies[i] = fmt.Sprintf("+OK\r\n$%d\r\n%s\r\n", len(value), value)
			if i%2 == 1 {
				request = fmt.Sprintf("set %s 0 0 %d\r\n%s\r\nmg %[1]s v\r\n", key, len(value), value)
				replies[i] = fmt.Sprintf("STORED\r\nVA %d\r\n%s\r\n", len(value), value)
			}
			_, err := io.WriteString(conn, request)
			check(t, err)
		}
		for i, conn := range conns {
			got := make([]byte, len(replies[i]))
			if _, err := io.ReadFull(conn, got); err != nil || string(got) != replies[i] {
				t.Fatalf("client %d got %.40q, %v", i, got, err)
			}
		}
	}
}

func TestMaxClientsRefusesOnlyNewcomers(t *testing.T) {
	srv := start(t, server.Config{MaxClients: 1})
	first := dial(t, srv.RESPAddrs()[0])
	ask(t, first, "PING\r\n")
	for addr, want := range map[net.Addr]string{
		srv.RESPAddrs()[0]:     "-ERR max number of clients reached\r\n",
		srv.MemcacheAddrs()[0]: "ERROR Too many open connections\r\n",
	} {
		if got, _ := io.ReadAll(dial(t, addr)); string(got) != want {
			t.Errorf("a newcomer got %q", got)
		}
	}
	if got := ask(t, first, "PING\r\n"); got != "+PONG\r\n" {
		t.Errorf("the first client got %q", got)
	}
}

func TestShutdownAnswersWhatHasArrived(t *testing.T) {
	srv := start(t, server.Config{})
	conn := dial(t, srv.RESPAddrs()[0])
	ask(t, conn, "PING\r\n")
	_, err := io.WriteString(conn, strings.Repeat("PING\r\n", 1000))
	check(t, err)
	check(t, srv.Shutdown(t.Context()))
	if got, err := io.ReadAll(conn); err != nil || len(got) != 1000*len("+PONG\r\n") {
		t.Errorf("got %d bytes and %v", len(got), err)
	}
}

func TestShutdownCutsOffAStalledClient(t *testing.T) {
	srv := start(t, server.Config{})
	conn := dial(t, srv.RESPAddrs()[0])
	ask(t, conn, "SETRANGE k 1000000 x\r\n")
	ask(t, conn, strings.Repeat("GET k\r\n", 200))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := srv.Shutdown(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("Shutdown returned %v", err)
	}
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	taken := start(t, server.Config{}).RESPAddrs()[0].String()
	file := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(file, []byte("data"), 0o600))
	for want, endpoint := range map[string]server.Endpoint{
		taken + ": bind: address already in use":           {Address: taken},
		fmt.Sprint("0.0.0.0:0 is ", server.ErrUnprotected): {Address: "0.0.0.0:0"},
		file:                                {Path: file},
		"needs either an address or a path": {},
	} {
		if _, err := server.New(openStore(t), server.Config{RESP: []server.Endpoint{endpoint}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", endpoint, err, want)
		}
	}
	if _, err := os.Stat(file); err != nil {
		t.Errorf("a file in the way of a socket was removed: %v", err)
	}
}

func TestUnixSocketReplacesAnAbandonedOne(t *testing.T) {
	t.Chdir(t.TempDir()) // the path of a socket must be short
	abandoned, err := net.ListenUnix("unix", &net.UnixAddr{Name: "s"})
	check(t, err)
	abandoned.SetUnlinkOnClose(false)
	check(t, abandoned.Close())

	srv := start(t, server.Config{Memcache: []server.Endpoint{{Path: "s"}}})
	info, err := os.Stat("s")
	check(t, err)
	if got := ask(t, dial(t, srv.MemcacheAddrs()[0]), "mn\r\n"); got != "MN\r\n" || info.Mode().Perm() != 0o700 {
		t.Errorf("got %q from a socket with mode %v", got, info.Mode())
	}
	check(t, srv.Shutdown(t.Context()))
	if _, err := os.Stat("s"); err == nil {
		t.Error("the socket was left behind")
	}
}
