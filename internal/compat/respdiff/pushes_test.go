package respdiff

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/redcon"
)

// collect sends a command, if there is one, and returns all that arrives up to
// the answer to a PING behind it.
func (p *peer) collect(args []string) (frames []string) {
	p.t.Helper()
	const marker = "end of step"
	if len(args) > 0 {
		request := redcon.AppendArray(nil, len(args))
		for _, arg := range args {
			request = redcon.AppendBulkString(request, arg)
		}
		if _, err := p.conn.Write(request); err != nil {
			p.t.Fatal(err)
		}
	}
	for got := p.do("PING", marker); !bytes.Contains(got.raw, []byte(marker)); {
		frames = append(frames, string(got.raw))
		var err error
		if got, err = readReply(p.in); err != nil {
			p.t.Fatal(err)
		}
	}
	return frames
}

// comparePushes is compare for commands that send to other clients. Two clients
// share the commands, and a third only listens, after running setup. In a
// command, LISTENER stands for its ID.
func comparePushes(t *testing.T, f family, setup ...string) {
	for _, version := range []string{"2", "3"} {
		t.Run("RESP"+version, func(t *testing.T) {
			oursAt, theirsAt := startBoth(t)
			ours, theirs := gather(t, oursAt, version, setup), gather(t, theirsAt, version, setup)
			g := generator{random: rand.New(rand.NewPCG(*seed, uint64(version[0]))), words: commonWords()}
			maps.Copy(g.words, f.words)
			var history []string
			for range *steps / 2 {
				args, sender := g.command(f.templates), g.random.IntN(2)
				if len(args) == 1 && strings.HasSuffix(args[0], "UNSUBSCRIBE") {
					continue // its confirmations have no order
				}
				history = append(history, fmt.Sprintf("%d: %.60q", sender, args[:min(len(args), 12)]))
				got, want := ours.step(sender, args), theirs.step(sender, args)
				if f.eventsOnly {
					got, want = got[2:], want[2:]
				}
				if !slices.Equal(got, want) {
					t.Fatalf("seed %d, after\n%s\n got %.900s\nwant %.900s", *seed, strings.Join(history[max(len(history)-12, 0):], "\n"), got, want)
				}
			}
		})
	}
}

type party struct {
	clients  [3]*peer
	listener string
}

func gather(t *testing.T, socket, version string, setup []string) (p party) {
	for i := range p.clients {
		p.clients[i] = connect(t, socket)
		p.clients[i].do("HELLO", version)
	}
	p.listener = strings.Trim(string(p.clients[2].do("CLIENT", "ID").raw), ":\r\n")
	for _, line := range setup {
		p.clients[2].collect(strings.Fields(line))
	}
	return p
}

// step returns what each client gets, the sender first.
func (p party) step(sender int, args []string) (got []string) {
	args = slices.Clone(args)
	if i := slices.Index(args, "LISTENER"); i >= 0 {
		args[i] = p.listener
	}
	for _, frames := range [][]string{p.clients[sender].collect(args), p.clients[1-sender].collect(nil), p.clients[2].collect(nil)} {
		if len(got) == 0 && len(args) == 2 && strings.HasSuffix(args[1], "CHANNELS") {
			// A list of all channels has no order.
			frames = slices.Sorted(strings.Lines(strings.Join(frames, "")))
		}
		got = append(got, strings.ReplaceAll(fmt.Sprintf("%q", frames), `redirect\r\n:`+p.listener+`\r`, `redirect\r\n:LISTENER\r`))
	}
	return got
}

func TestPubSub(t *testing.T) {
	comparePushes(t, family{
		words: map[string][]string{"channel": {"a", "b", "news", `""`}, "pattern": {"n*", "[a]", "b"}},
		templates: []string{
			"SUBSCRIBE {channel} {channel}?", "PSUBSCRIBE {pattern}", "SSUBSCRIBE {channel}",
			"UNSUBSCRIBE {channel} {channel}*", "PUNSUBSCRIBE {pattern} {pattern}*", "SUNSUBSCRIBE {channel} {channel}*",
			"PUBLISH {channel} {value}", "PUBLISH {channel} {value}", "SPUBLISH {channel} {value}",
			`EVAL "return redis.call('publish',ARGV[1],'m')" 0 {channel}`,
			"PUBSUB NUMSUB {channel}*", "PUBSUB SHARDNUMSUB {channel}*", "PUBSUB NUMPAT", "PUBSUB SHARDCHANNELS a", "PUBSUB CHANNELS {pattern} {pattern}", "PING {value}?", "GET a",
		},
	}, "PSUBSCRIBE new?x", "SUBSCRIBE news")
}

func TestTracking(t *testing.T) {
	comparePushes(t, family{
		words: map[string][]string{
			"option": {"OPTIN", "OPTOUT", "BCAST", "BCAST PREFIX a", "PREFIX b", "REDIRECT LISTENER", "REDIRECT 999999", "x"},
			"answer": {"yes", "NO", "x"},
		},
		templates: []string{
			"CLIENT TRACKING on {option}?", "CLIENT TRACKING on {option} OPTIN", "CLIENT CACHING {answer}", "CLIENT TRACKINGINFO",
			// Redis still remembers a client's keys after it turns tracking off.
			"GET {key}", "GET {key}", "MGET {key} {key}", "EXISTS {key}", "HGET {key} f", "TYPE {key}",
			"SET {key} {value}", "SET {key} {value} GET", "DEL {key}", "EXPIRE {key} 10000 NX", "PERSIST {key}", "HSET {key} f v", "INCR {key}",
			`EVAL "return redis.pcall('get',ARGV[1])" 1 {key} {key}`, `EVAL "return redis.call('flushall')" 0`,
			`EVAL "redis.call('set',KEYS[1],'v') return redis.call('get',KEYS[1])" 1 {key}`,
			"RPUSH {key} m", "BLPOP {key} 0.001", "LRANGE {key} 0 0", "SADD {key} m", "SUNION {key} {key}", "ZADD {key} 1 m",
			"ZUNIONSTORE {key} 1 {key}", "SORT_RO {key} ALPHA", "HEXPIRE {key} 10000 FIELDS 1 f", "TTL {key}",
		},
	}, "SUBSCRIBE __redis__:invalidate")
}

func TestKeyspaceEvents(t *testing.T) {
	comparePushes(t, family{
		words: map[string][]string{"ttl": {"10000", "0", "-1"}, "db": {"0", "1"}, "expiry": {"EX 10000", "EXAT 1"}},
		templates: []string{
			"SET {key} 1 {expiry}?", "SETEX {key} 10000 1", "SETNX {key} 1", "GETSET {key} 1", "MSET {key} 1 {key} 2", "APPEND {key} 1", "SETRANGE {key} 0 1",
			"INCR {key}", "DECRBY {key} 2", "INCRBYFLOAT {key} 1", "GETDEL {key}", "GETEX {key} {expiry}", "GETEX {key} PERSIST", "GET {key}",
			"SETBIT {key} 6 1", "BITOP OR {key} {key}", "BITFIELD {key} SET u8 0 49", "RPUSH {key} m", "SUNIONSTORE {key} {key}",
			"DEL {key} {key}", "UNLINK {key}", "EXPIRE {key} {ttl}", "PERSIST {key}", "RENAME {key} {key}", "COPY {key} {key} REPLACE", "MOVE {key} {db}", "SELECT {db}",
			`EVAL "redis.call('del',KEYS[1]) return redis.pcall('rpush',ARGV[1],'m')" 1 {key} {key}`,
		},
	}, listenToEvents()...)
}

func listenToEvents() []string {
	return []string{"CONFIG SET notify-keyspace-events KEAnmoc", "PSUBSCRIBE __key*"}
}

// The sequences that compare the collections' replies must raise the same events too.
func TestCollectionEvents(t *testing.T) {
	for name, f := range map[string]family{
		"hashes": hashes(), "field expiry": fieldExpiry(), "sets": sets(), "lists": lists(), "sorted sets": sortedSets(),
	} {
		t.Run(name, func(t *testing.T) {
			f.eventsOnly = true
			comparePushes(t, f, listenToEvents()...)
		})
	}
}

// SORT looks up a large collection's keys in the order of Redis's hash table, so misses are left out.
func TestSortEvents(t *testing.T) {
	f := sorts()
	f.eventsOnly = true
	comparePushes(t, f, "CONFIG SET notify-keyspace-events KEAnoc", "PSUBSCRIBE __key*")
}
