// Package mcdiff sends the same random requests to Tandem and to a real
// memcached, in all three protocols, and compares the replies byte for byte.
// It is skipped unless memcached 1.6.18 is on PATH.
package mcdiff

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tandemcache/tandem/internal/compat/pair"
	"github.com/tandemcache/tandem/internal/version"
	"github.com/tandemcache/tandem/internal/wire"
)

var (
	seed  = flag.Uint64("seed", 1, "seed of the request sequence")
	steps = flag.Int("steps", 5000, "requests to send")
)

const ttlStep = 10000

// A session talks to one server and rewrites the parts of its replies
// that cannot be equal: CAS tokens become their order of appearance for the
// key, and remaining times are rounded.
type session struct {
	t            *testing.T
	text, binary net.Conn
	tokens       map[string]int
}

var (
	valueLineToken = regexp.MustCompile(`VALUE [^ ]+ \d+ \d+ \d+\r\n`)
	metaNumber     = regexp.MustCompile(` [ct][1-9]\d*`)
	hugeNumber     = regexp.MustCompile(`\n[ +]?\d{19}`)
	// memcached pads a counter that gets shorter.
	paddedCounter = regexp.MustCompile(`^VA \d+( .*)\r\n(\d+) *\r\n$`)
)

// startBoth returns the sockets of a new Tandem and a new memcached.
func startBoth(t *testing.T) (ours, theirs string) {
	if found, _ := exec.Command("memcached", "-V").Output(); strings.TrimSpace(string(found)) != "memcached "+version.Memcached {
		t.Skip("needs memcached " + version.Memcached)
	}
	// Only root is made to name a user, and anyone else's -u is ignored.
	return pair.Start(t, wire.Memcache, "memcached", "-t", "1", "-u", "root", "-s")
}

func openSession(t *testing.T, socket string) *session {
	return &session{t: t, text: pair.Dial(t, socket), binary: pair.Dial(t, socket), tokens: map[string]int{}}
}

// exchange sends request and then marker, and returns what comes before the
// marker's reply.
func (s *session) exchange(conn net.Conn, request, marker, markerReply string) []byte {
	var reply []byte
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
	_, err := conn.Write([]byte(request + marker))
	for buffer := make([]byte, 16<<10); err == nil && !bytes.HasSuffix(reply, []byte(markerReply)); {
		var n int
		n, err = conn.Read(buffer)
		reply = append(reply, buffer[:n]...)
	}
	if err != nil {
		s.t.Fatalf("%s: %q: %v, after %q", conn.RemoteAddr(), request, err, reply)
	}
	return reply[:len(reply)-len(markerReply)]
}

func (s *session) ask(request string) string {
	return string(s.exchange(s.text, request, "mg absent Omarker\r\n", "EN Omarker\r\n"))
}

func (s *session) ordinal(key string, token uint64) int {
	name := fmt.Sprint(key, " ", token)
	if s.tokens[name] == 0 {
		s.tokens[name] = len(s.tokens) + 1
	}
	return s.tokens[name]
}

func (s *session) normalise(key, reply string) string {
	reply = valueLineToken.ReplaceAllStringFunc(reply, func(line string) string {
		words := strings.Split(strings.TrimSpace(line), " ")
		token, _ := strconv.ParseUint(words[4], 10, 64)
		return fmt.Sprintf("%s #%d\r\n", strings.Join(words[:4], " "), s.ordinal(words[1], token))
	})
	return metaNumber.ReplaceAllStringFunc(reply, func(flag string) string {
		n, _ := strconv.ParseUint(flag[2:], 10, 64)
		if flag[1] == 'c' {
			return fmt.Sprintf(" c#%d", s.ordinal(key, n))
		}
		return fmt.Sprintf(" t%d", (n+ttlStep/2)/ttlStep*ttlStep)
	})
}

// holdsHugeNumber finds the counters from about 2^63 on. memcached searches past
// the end of these for a minus sign, and fails at random when it finds one.
func (s *session) holdsHugeNumber(key string) bool {
	return hugeNumber.MatchString(s.ask("get " + key + "\r\n"))
}

// run returns the reply to r, and the item that it leaves.
func (s *session) run(r request) (reply, item string) {
	var cas uint64
	if words := strings.Split(strings.SplitN(s.ask("gets "+r.key+"\r\n"), "\r\n", 2)[0], " "); len(words) == 5 {
		cas, _ = strconv.ParseUint(words[4], 10, 64)
	}
	if r.binary {
		noop := binaryPacket(0x0a, 0, 0, nil, "", "")
		packet := s.exchange(s.binary, r.render(cas), noop, "\x81"+noop[1:])
		if len(packet) >= 24 && binary.BigEndian.Uint64(packet[16:]) != 0 {
			binary.BigEndian.PutUint64(packet[16:], uint64(s.ordinal(r.key, binary.BigEndian.Uint64(packet[16:]))))
		}
		reply = string(packet)
	} else {
		reply = s.normalise(r.key, s.ask(r.render(cas)))
	}
	if !r.counts {
		return reply, s.normalise(r.key, s.ask("gets "+r.key+"\r\n"))
	}
	// What else survives arithmetic in memcached depends on whether the number
	// fitted in place, ma's T among it, so both servers start the counter afresh.
	flags := " v f t\r\n"
	if !r.binary && strings.Contains(r.render(cas), " T") {
		flags = " v f\r\n"
	}
	item = s.ask("mg " + r.key + flags)
	if counter := paddedCounter.FindStringSubmatch(item); counter != nil {
		item = strings.TrimRight(counter[1], " WXZ") + " " + counter[2]
		s.ask(fmt.Sprintf("set %s 1 20000 %d\r\n%s\r\n", r.key, len(counter[2]), counter[2]))
	}
	return reply, s.normalise(r.key, item)
}

func TestAgainstMemcached(t *testing.T) {
	oursAt, theirsAt := startBoth(t)
	ours, theirs := openSession(t, oursAt), openSession(t, theirsAt)
	for _, s := range []*session{ours, theirs} {
		s.ask("set first 0 0 0\r\n\r\n") // takes memcached's token 1, below which there is no wrong one
	}
	requests := generator{rand.New(rand.NewPCG(*seed, 0))}
	history := make(map[string][]string)
	for step := range *steps {
		r := requests.next()
		// Both are asked, so that their statistics stay equal.
		if huge, also := ours.holdsHugeNumber(r.key), theirs.holdsHugeNumber(r.key); r.counts && huge && also {
			continue
		}
		history[r.key] = append(history[r.key], fmt.Sprintf("%.400q", r.render(1000)))
		wantReply, wantItem := theirs.run(r)
		gotReply, gotItem := ours.run(r)
		if gotReply != wantReply || gotItem != wantItem {
			recent := history[r.key][max(len(history[r.key])-8, 0):]
			t.Fatalf("seed %d, step %d, after these for its key:\n%s\nreply: %.400q\n want: %.400q\n item: %.400q\n want: %.400q",
				*seed, step, strings.Join(recent, "\n"), gotReply, wantReply, gotItem, wantItem)
		}
	}
	counts := regexp.MustCompile(`STAT (cmd_\w+|\w+_hits|\w+_misses|cas_badval) \d+`)
	ourStats := ours.ask("stats\r\n")
	for _, want := range counts.FindAllString(theirs.ask("stats\r\n"), -1) {
		if !strings.Contains(ourStats, want+"\r\n") {
			name, _, _ := strings.CutLast(want, " ")
			t.Errorf("got %q, want %q", regexp.MustCompile(name+` \d+`).FindString(ourStats), want)
		}
	}
}
