// Package respdiff sends the same random commands to Tandem and to a real Redis,
// and compares the replies byte for byte. It is skipped unless redis-server 8.8
// or later is on PATH.
package respdiff

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/redcon"

	"github.com/tandemcache/tandem/internal/compat/pair"
	"github.com/tandemcache/tandem/internal/wire"
)

var (
	seed  = flag.Uint64("seed", 1, "seed of the command sequences")
	steps = flag.Int("steps", 5000, "commands for each family and protocol version")
)

// family describes a sort of random command sequence.
type family struct {
	// templates are commands in which {name} stands for one of words[name],
	// {name}? for one or none, and {name}* for up to three. A word may be several
	// arguments, and may hold placeholders itself. "" is an empty argument.
	templates []string
	// words adds to, and overrides, commonWords.
	words map[string][]string
	// loose lists the commands whose replies may differ in a stated way. Each
	// function turns a reply into the form that has to agree.
	loose map[string]func(reply) string
	// eventsOnly has comparePushes look at nothing but what the listener gets.
	eventsOnly bool
}

func commonWords() map[string][]string {
	return map[string][]string{
		"key":   {"a", "b", "c", "d"},
		"int":   {"0", "1", "-1", "2", "3", "7", "-5", "100", "{oddint}"},
		"index": {"0", "1", "-1", "2", "-2", "3", "8", "-9", "30", "-100", "{oddint}"},
		"oddint": {
			"9223372036854775807", "-9223372036854775808", "9223372036854775808", "4294967296",
			"+1", "01", "-0", "1.0", "x", `""`,
		},
		"value": {"v", "hello", "0", "12", "-3", "1.5", `""`, `"a b\r\n\x00\xff"`, strings.Repeat("long", 70)},
	}
}

// reply is one parsed reply. raw is all its bytes.
type reply struct {
	raw      []byte
	elements []reply
}

func readReply(r *bufio.Reader) (reply, error) {
	line, err := r.ReadBytes('\n')
	if err != nil {
		return reply{}, err
	}
	got := reply{raw: line}
	n, _ := strconv.Atoi(string(bytes.TrimSpace(line[1:])))
	switch line[0] {
	case '$', '=':
		if n >= 0 {
			got.raw = append(got.raw, make([]byte, n+2)...)
			_, err = io.ReadFull(r, got.raw[len(line):])
		}
	case '%':
		n *= 2
		fallthrough
	case '*', '~', '>':
		for ; n > 0 && err == nil; n-- {
			var element reply
			element, err = readReply(r)
			got.raw, got.elements = append(got.raw, element.raw...), append(got.elements, element)
		}
	}
	return got, err
}

// inAnyOrder is for a reply whose elements, in groups of so many, have no order.
func inAnyOrder(group int) func(reply) string {
	return func(r reply) string {
		var groups []string
		for elements := range slices.Chunk(r.elements, group) {
			var joined []byte
			for _, e := range elements {
				joined = append(joined, e.raw...)
			}
			groups = append(groups, string(joined))
		}
		if slices.Sort(groups); len(groups) == 0 {
			return string(r.raw)
		}
		return string(r.raw[:1]) + strings.Join(groups, "")
	}
}

// roughly is for times, which move between the two servers' answers. It rounds
// positive integers to a multiple of unit, which tests keep their times near to.
func roughly(unit int64) func(reply) string {
	integers := regexp.MustCompile(`:\d+`)
	return func(r reply) string {
		return integers.ReplaceAllStringFunc(string(r.raw), func(integer string) string {
			n, _ := strconv.ParseInt(integer[1:], 10, 64)
			if n > 1e6*unit {
				return ":far" // an absolute deadline is not near any multiple
			}
			return fmt.Sprint(":~", (n+unit/2)/unit)
		})
	}
}

type peer struct {
	t    *testing.T
	conn net.Conn
	in   *bufio.Reader
}

func connect(t *testing.T, socket string) *peer {
	t.Helper()
	conn := pair.Dial(t, socket)
	return &peer{t, conn, bufio.NewReader(conn)}
}

func (p *peer) do(args ...string) reply {
	p.t.Helper()
	request := redcon.AppendArray(nil, len(args))
	for _, arg := range args {
		request = redcon.AppendBulkString(request, arg)
	}
	_ = p.conn.SetDeadline(time.Now().Add(20 * time.Second))
	if _, err := p.conn.Write(request); err != nil {
		p.t.Fatal(err)
	}
	got, err := readReply(p.in)
	if err != nil {
		p.t.Fatalf("%q: %v", args, err)
	}
	return got
}

// startBoth returns the sockets of a new Tandem and a new Redis.
func startBoth(t *testing.T) (ours, theirs string) {
	t.Helper()
	version, _ := exec.Command("redis-server", "--version").Output()
	var major, minor int
	if _, err := fmt.Sscanf(string(version), "Redis server v=%d.%d", &major, &minor); err != nil || major*100+minor < 808 {
		t.Skip("needs redis-server 8.8 or later")
	}
	return pair.Start(t, wire.RESP, "redis-server", "--port", "0", "--save", "", "--hz", "500", "--unixsocket")
}

// compare runs a family against both servers, in RESP2 and in RESP3.
func compare(t *testing.T, f family) {
	for _, version := range []string{"2", "3"} {
		t.Run("RESP"+version, func(t *testing.T) {
			oursAt, theirsAt := startBoth(t)
			ours, theirs := connect(t, oursAt), connect(t, theirsAt)
			ours.do("HELLO", version)
			theirs.do("HELLO", version)
			g := generator{random: rand.New(rand.NewPCG(*seed, uint64(version[0]))), words: commonWords()}
			maps.Copy(g.words, f.words)
			var history []string
			for range *steps {
				args := g.command(f.templates)
				history = append(history, fmt.Sprintf("%.60q", args))
				got, want := ours.do(args...), theirs.do(args...)
				loosen := f.loose[strings.ToLower(args[0])]
				if !bytes.Equal(got.raw, want.raw) && (loosen == nil || loosen(got) != loosen(want)) {
					t.Fatalf("seed %d, after\n%s\n got %.400q\nwant %.400q", *seed, strings.Join(history[max(len(history)-12, 0):], "\n"), got.raw, want.raw)
				}
			}
		})
	}
}

type generator struct {
	random *rand.Rand
	words  map[string][]string
}

// command fills in a template, and now and then drops its last argument.
func (g generator) command(templates []string) []string {
	args := g.expand(nil, templates[g.random.IntN(len(templates))])
	if len(args) > 1 && g.random.IntN(50) == 0 {
		return args[:len(args)-1]
	}
	return args
}

func (g generator) expand(args []string, template string) []string {
	for template = strings.TrimSpace(template); template != ""; template = strings.TrimSpace(template) {
		if quoted, err := strconv.QuotedPrefix(template); err == nil && template[0] == '"' {
			arg, _ := strconv.Unquote(quoted)
			args, template = append(args, arg), template[len(quoted):]
			continue
		}
		var token string
		token, template, _ = strings.Cut(template, " ")
		name, suffix, isPlaceholder := strings.Cut(token[1:], "}")
		if token[0] != '{' || !isPlaceholder {
			args = append(args, token)
			continue
		}
		for range map[string]int{"": 1, "?": g.random.IntN(2), "*": g.random.IntN(4)}[suffix] {
			args = g.expand(args, g.words[name][g.random.IntN(len(g.words[name]))])
		}
	}
	return args
}
