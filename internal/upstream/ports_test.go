package upstream_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/tandemcache/tandem/internal/testnode"
	"github.com/tandemcache/tandem/internal/upstream"
	"github.com/tandemcache/tandem/server"
)

// forEachKey gives each request a key of its own, written as @, that only the old node has.
func forEachKey(t *testing.T, requests [][2]string, then func(front, old *testnode.Node, key string)) {
	old := testnode.Start(t, server.Config{})
	front := testnode.StartInFront(t, old.MemcacheAddr)
	for i, r := range requests {
		key := strings.NewReplacer("@", fmt.Sprint("k", i))
		old.Expect(key.Replace("set @ 7 1000 2;10"), "STORED")
		front.Expect(key.Replace(r[0]), key.Replace(r[1]))
		then(front, old, key.Replace("@"))
	}
}

func TestCommandsSeeTheOldValue(t *testing.T) {
	forEachKey(t, [][2]string{
		{"get none @", "VALUE @ 7 2;10;END"},
		{"gat 50 @", "VALUE @ 7 2;10;END"},
		{"mg @ f v N30", "VA 2 f7;10"},
		{"add @ 0 0 1;x", "NOT_STORED"},
		{"replace @ 0 0 1;x", "STORED"},
		{"append @ 0 0 1;x;get @", "STORED;VALUE @ 7 3;10x;END"},
		{"cas @ 0 0 1 1;x", "EXISTS"},
		{"incr @ 5", "15"},
		{"ma @ N0 v", "VA 2;11"},
		{"touch @ 50", "TOUCHED"},
		{"MGET none @", "[<nil> 10]"},
		{"FLAGS.GET @", "7"},
		{"EXPIRE @ 2000 GT", "1"},
		{"SET @ x NX", "<nil>"},
		{"SET @ x GET", "10"},
		{"MSETNX @ x fresh@ x", "0"},
		{"INCR @", "11"},
		{"APPEND @ x", "3"},
		{"RENAME @ moved@; GET moved@", "10"},
		{"SELECT 1; GET @", "<nil>"},
		{"MULTI; INCR @; EXEC", "[11]"},
		{"SELECT 1; MULTI; SELECT 0; SETNX @ x; EXEC", "[OK 0]"},
		{"EVAL return(redis.call('incr',KEYS[1])) 1 @", "11"},
		{"EVAL return{redis.call('incr','n@'),redis.call('incr','@')} 0", "[1 11]"},
		{"SELECT 1; EVAL redis.call('select',0)return(redis.call('incr',KEYS[1])) 1 @", "11"},
		{"SELECT 1; SET @ x; EVAL return(redis.call('move',KEYS[1],0)) 1 @", "0"},
		{"MULTI; EVAL return(redis.call('incr','@')) 0; EXEC; GET @", "10"},
	}, func(*testnode.Node, *testnode.Node, string) {})
}

func TestRemovalsReachTheOldNode(t *testing.T) {
	forEachKey(t, [][2]string{
		{"delete @", "DELETED"},
		{"md @ q", ""},
		{"set @ 0 -1 1;x", "STORED"},
		{"touch @ -1", "TOUCHED"},
		{"set @ 0 0 2000000;" + strings.Repeat("x", 2000000), "SERVER_ERROR object too large for cache"},
		{"DEL @", "1"},
		{"GETDEL @", "10"},
		{"SET @ x EXAT 1", "OK"},
		{"EXPIRE @ 0", "1"},
		{"MOVE @ 1", "1"},
		{"SUNIONSTORE @ none", "0"},
		{"MULTI; DEL @; EXEC", "[1]"},
		{"EVAL return(redis.call('del','@')) 0", "1"},
	}, func(front, old *testnode.Node, key string) {
		front.Expect("GET "+key, "<nil>")
		old.Expect("GET "+key, "<nil>")
	})
}

func TestWhileNothingIsFetchedOnlyRemovalsReachTheOldNode(t *testing.T) {
	old := testnode.Start(t, server.Config{})
	front := testnode.StartInFront(t, old.MemcacheAddr)
	for i, r := range [][3]string{
		{"gat 1000 @", "END", "10"}, {"mg @ R30", "EN", "10"}, {"GETEX @", "<nil>", "10"}, {"GETEX @ EX 1000", "<nil>", "10"},
		{"gat -1 @", "END", "<nil>"}, {"mg @ T-1", "EN", "<nil>"}, {"GETEX @ PXAT 1", "<nil>", "<nil>"},
	} {
		key := strings.NewReplacer("@", fmt.Sprint("k", i))
		old.Expect(key.Replace("SET @ 10"), "OK")
		front.Expect("CONFIG SET upstream-read-through no", "OK")
		front.Expect(key.Replace(r[0]), r[1])
		front.Expect(key.Replace("CONFIG SET upstream-read-through yes; GET @"), r[2])
	}
}

func TestAWriteThatFindsNothingStillShowsThatClientsWrite(t *testing.T) {
	for _, request := range []string{"EXPIRE k 0", "touch k -1", "replace k 0 0 1;x", "SET k x XX"} {
		n := testnode.Start(t, server.Config{})
		if request[0] >= 'a' {
			n.Ask(request)
		} else {
			n.Do(request)
		}
		expect(t, request, n.Upstream().ClientsWrote(), true)
	}
}

func TestSweepingDeletesStopReading(t *testing.T) {
	old := testnode.Start(t, server.Config{})
	old.Expect("SET k old", "OK")
	front := testnode.StartInFront(t, old.MemcacheAddr)
	for _, r := range [][2]string{
		{"flush_all", "OK"}, {"delete_prefix k", "DELETED 0"}, {"FLUSHALL", "OK"}, {"FLUSHDB ASYNC", "OK"}, {"DELPREFIX k", "0"}, {"SWAPDB 1 0", "OK"},
	} {
		front.Expect("CONFIG SET upstream-read-through yes", "OK")
		front.Expect(r[0], r[1])
		front.Expect("GET k", "<nil>")
		expect(t, r[0], strings.Contains(front.Do("INFO migration"), "upstream_state:stopped\r\nupstream_reason:"), true)
	}
	old.Expect("GET k", "old")
}

func TestAFleetAttachedAfterWritesIsNotRead(t *testing.T) {
	old := testnode.Start(t, server.Config{})
	old.Expect("SET k old", "OK")
	dir := t.TempDir()
	front := testnode.Start(t, server.Config{})
	front.Upstream().Configure(upstream.Options{Dir: dir})
	front.Expect("DEL k; CONFIG SET upstream "+old.MemcacheAddr+"; GET k", "<nil>")
	expect(t, "state", front.Upstream().Status().State, upstream.Stopped)
}

func TestWithADeadNodeNothingGuesses(t *testing.T) {
	gone, err := net.Listen("tcp", "127.0.0.1:0")
	expect(t, "listening", err, nil)
	defer func() { _ = gone.Close() }()
	go func() {
		for conn, err := gone.Accept(); err == nil; conn, err = gone.Accept() {
			_ = conn.Close()
		}
	}()
	front := testnode.StartInFront(t, gone.Addr().String())
	const refusal = upstream.RefusalMessage
	front.Expect("get k", "END")
	front.Expect("add k 0 0 1;x", "SERVER_ERROR "+refusal)
	front.Expect("SET k x NX", "TRYAGAIN "+refusal)
	front.Expect("MULTI; SETNX k x; EXEC", "EXECABORT Transaction discarded because of: TRYAGAIN "+refusal)
	front.Expect("EVAL return(redis.call('setnx','k','x')) 0", "TRYAGAIN "+refusal)
	front.Expect("DBSIZE", "0")
	front.Expect("SET k 1; INCR k", "2")
}

func TestAStopBeforeTheStartHolds(t *testing.T) {
	old, dir := testnode.Start(t, server.Config{}), t.TempDir()
	front := testnode.Start(t, server.Config{})
	front.Upstream().Configure(upstream.Options{Dir: dir})
	front.Upstream().Stop("slots have moved")
	expect(t, "attaching", front.Upstream().Attach([]string{old.MemcacheAddr}, ""), nil)
	expect(t, "reason", front.Upstream().Status().Reason, "slots have moved")
}

func TestAServerIsNotItsOwnUpstream(t *testing.T) {
	dir := t.TempDir()
	n := testnode.Start(t, server.Config{})
	n.Upstream().Configure(upstream.Options{Dir: dir})
	n.Expect("SET k v; CONFIG SET upstream "+n.MemcacheAddr+"; SET k w", "OK")
	eventually(t, "the refusal", func() bool { return strings.Contains(n.Do("INFO migration"), "this server's own") })
	n.Expect("GET k", "w")
}
