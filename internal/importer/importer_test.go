package importer_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tandemcache/tandem/internal/importer"
	"github.com/tandemcache/tandem/internal/testnode"
	"github.com/tandemcache/tandem/server"
)

func endpoint(t *testing.T, text string) importer.Endpoint {
	t.Helper()
	e, err := importer.Endpoint{Timeout: time.Minute}.Parse(text, nil)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func between(t *testing.T, from, to string) importer.Options {
	return importer.Options{From: []importer.Endpoint{endpoint(t, from)}, To: endpoint(t, to)}
}

func start(t *testing.T) *testnode.Node { return testnode.Start(t, server.Config{}) }

// expectReport runs an import that must succeed, and looks for lines in its report.
func expectReport(t *testing.T, options importer.Options, lines ...string) {
	t.Helper()
	report, err := importer.Run(t.Context(), options)
	if err != nil {
		t.Fatal(err, report)
	}
	for _, line := range lines {
		if !strings.Contains(report.String(), line+"\n") {
			t.Errorf("no %q in\n%s", line, report)
		}
	}
}

func expectError(t *testing.T, options importer.Options, want string) {
	t.Helper()
	if _, err := importer.Run(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func expectAbout1000(t *testing.T, n *testnode.Node, request string) {
	t.Helper()
	if seconds, _ := strconv.Atoi(strings.Trim(n.Do(request), "[]")); seconds < 900 || seconds > 1000 {
		t.Errorf("%s: got %d", request, seconds)
	}
}

func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestCopiesMemcached(t *testing.T) {
	from, to := start(t), start(t)
	from.Ask("set user:1 4294967295 1000 3;old;set empty 0 0 0;;set kept 0 0 3;old;ms G1sySjogeA== 1 b F1;x")
	to.Expect("IMPORT.SET kept 0 0 mine", "1")
	options := between(t, from.MemcacheAddr, to.RESPAddr)
	counts := []string{"copied: 3", "skipped: 1", "failed: 0", "non-zero flags: 2", "1  user:", `1  \x1b[2J:`}

	options.DryRun = true
	expectReport(t, options, counts...)
	to.Expect("DBSIZE", "1")

	options.DryRun = false
	expectReport(t, options, counts...)
	to.Expect("get user:1 empty kept", "VALUE user:1 4294967295 3;old;VALUE empty 0 0;;VALUE kept 0 4;mine;END")
	to.Expect("mg G1sySjogeA== b v", "VA 1;x")
	to.Expect("TTL empty", "-1")
	expectAbout1000(t, to, "TTL user:1")
	from.Expect("DBSIZE", "4")
	expectReport(t, options, "copied: 0", "skipped: 4")
}

func TestCopiesEveryRedisType(t *testing.T) {
	from, to := start(t), start(t)
	from.Do("SET text v EX 1000; HSET small a 1 b 2; HEXPIRE small 1000 FIELDS 1 b; SELECT 3; SET other 3")
	from.Do("RPUSH list" + numbered(" %d", 2501) + "; EXPIRE list 1000; SADD set" + numbered(" %d", 2501))
	from.Do("HSET hash" + numbered(" f%[1]d v%[1]d", 1501) + "; ZADD zset -inf low" + numbered(" %[1]d.1 m%[1]d", 1501))
	options := between(t, "redis://"+from.RESPAddr, to.RESPAddr)
	expectReport(t, options, "copied: 7", "failed: 0")
	for _, request := range []string{
		"DBSIZE", "GET text", "HMGET small a b", "HTTL small FIELDS 1 a", "LRANGE list 0 -1", "SORT set", "TTL set",
		"HLEN hash", "HMGET hash" + numbered(" f%d", 1501), "ZRANGE zset 0 -1 WITHSCORES", "SELECT 3; GET other",
	} {
		to.Expect(request, from.Do(request))
	}
	for _, request := range []string{"TTL text", "TTL list", "HTTL small FIELDS 1 b"} {
		expectAbout1000(t, to, request)
	}
	expectReport(t, options, "copied: 0", "skipped: 7")
	to.Expect("LLEN list", "2501")
	to.Expect("DBSIZE", "6")

	expectReport(t, between(t, "redis://"+from.RESPAddr+"/3", "redis://"+to.RESPAddr+"/5"), "copied: 1")
	to.Expect("SELECT 5; GET other", "3")
}

func TestRefusesATargetThatClientsWriteTo(t *testing.T) {
	from, to := start(t), start(t)
	from.Expect("SET k old", "OK")
	to.Expect("delete k", "NOT_FOUND")
	options := between(t, from.MemcacheAddr, to.RESPAddr)
	expectError(t, options, "--upstream")
	// An import that is already under way is refused key by key.
	to.Expect("IMPORT.SET k 0 0 old; IMPORT.STAGE s 0 SADD m; IMPORT.COMMIT s k 0; IMPORT.DISCARD s", "1")
	to.Expect("DBSIZE", "0")
	options.Force = true
	expectReport(t, options, "copied: 1")
}

func TestWarmsThroughTheUpstream(t *testing.T) {
	from := start(t)
	from.Ask("set a:1 5 1000 3;old;set deleted 0 0 3;old;set changed 0 0 3;old")
	to := testnode.StartInFront(t, from.MemcacheAddr)
	to.Expect("DEL deleted; SET changed new; GET none", "<nil>") // the miss waits for both invalidations
	options := between(t, from.MemcacheAddr, to.RESPAddr)
	expectReport(t, options, "copied: 1", "1  a:", "through --upstream.")
	to.Expect("CONFIG SET upstream-read-through no; MGET a:1 deleted changed", "[old <nil> new]")
	expectAbout1000(t, to, "TTL a:1")
	expectError(t, options, "would be deleted from the target's --upstream")
	options.Force = true
	expectError(t, options, "would be deleted from the target's --upstream")
	from.Expect("GET a:1", "old")
}

func TestWarmingStopsWhenTheTargetIsFull(t *testing.T) {
	from := start(t)
	for i := range 40 {
		from.Expect(fmt.Sprintf("SETRANGE k%d 99999 x", i), "100000")
	}
	to := testnode.StartInFront(t, from.MemcacheAddr)
	to.Expect("CONFIG SET maxmemory 2mb", "OK")
	expectError(t, between(t, from.MemcacheAddr, to.RESPAddr), "the target is full")
	to.Expect("GET none", "<nil>") // which waits for any invalidations
	from.Expect("DBSIZE", "41")    // with the marker
}

func TestGoesOnAfterAnInterruption(t *testing.T) {
	const keys = 10_000
	from, to := start(t), start(t)
	from.Expect("MSET"+numbered(" k%d v", keys), "OK")
	options := between(t, from.MemcacheAddr, to.RESPAddr)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	options.Progress = func(_, finished int) {
		if finished > 0 {
			interrupt()
		}
	}
	first, err := importer.Run(ctx, options)
	if !errors.Is(err, context.Canceled) || first.Copied == 0 || first.Copied == keys {
		t.Fatal(err, first)
	}
	expectReport(t, options, fmt.Sprint("copied: ", keys-first.Copied))
	to.Expect("DBSIZE", fmt.Sprint(keys))
}

func TestPasswords(t *testing.T) {
	from, to := testnode.Start(t, server.Config{Password: "old"}), testnode.Start(t, server.Config{Password: "new"})
	from.Expect("SET k v", "OK")
	target := "redis://:new@" + to.RESPAddr
	expectError(t, between(t, from.MemcacheAddr, to.RESPAddr), "NOAUTH")
	expectError(t, between(t, from.MemcacheAddr, target), "a password is needed")
	expectError(t, between(t, "memcached://:wrong@"+from.MemcacheAddr, target), "refused")
	expectError(t, between(t, "redis://:wrong@"+from.RESPAddr, target), "WRONGPASS")
	expectReport(t, between(t, "memcached://:old@"+from.MemcacheAddr, target), "copied: 1")
	expectReport(t, between(t, "redis://:old@"+from.RESPAddr, target), "skipped: 1")
}

func TestNamesTheServerThatFails(t *testing.T) {
	n := start(t)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = silent.Close() }()
	for _, scheme := range []string{"", "redis://"} {
		options := between(t, scheme+silent.Addr().String(), n.RESPAddr)
		options.From[0].Timeout = 20 * time.Millisecond
		expectError(t, options, "source "+silent.Addr().String())
	}
	expectError(t, between(t, n.RESPAddr, n.RESPAddr), "source "+n.RESPAddr)
	expectError(t, between(t, n.MemcacheAddr, n.MemcacheAddr), "Tandem's RESP port")
}

func TestAddressErrorsKeepPasswordsSecret(t *testing.T) {
	for _, text := range []string{"host", ":hunter2@host:1", "http://:hunter2@host", "redis://:hunter2@host/x", "redis://:hunter2#@host"} {
		if _, err := (importer.Endpoint{}).Parse(text, nil); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
