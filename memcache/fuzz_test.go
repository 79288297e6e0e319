package memcache

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/transcript"
)

func FuzzText(f *testing.F) {
	fuzzDialect(f, "", nil,
		"set a 1 0 2\r\n10\r\ngets a b\r\nincr a 5\r\nappend a 0 0 1 noreply\r\n0\r\ngat -1 a a \r\n",
		"add a 0 -1 0\r\n\r\ncas a 0 0 1 7\r\nx\r\nprepend a 0 0 1\r\nxy\r\ntouch a 2592001\r\ndelete a 0\r\n",
		"set a 0 0 101\r\n"+strings.Repeat("x", 101)+"\r\ndecr a 1\nflush_all 1\r\nverbosity 2\r\nquit\r\nget a\r\n",
		"stats detail on\r\nset a:b 0 0 0\r\n\r\nstats cachedump 1 0\r\nlru_crawler metadump 1,2\r\ndelete_prefix a\r\nstats detail dump\r\n",
		"stats slabs\r\nset auth 0 0 6\r\napp pw\r\nget app:1 a app:1\r\nstats items\r\nGET / HTTP/1.1\r\n")
}

func FuzzMeta(f *testing.F) {
	fuzzDialect(f, "m", nil,
		"s a 1 T5 F3 E9 c k Oo\r\n1\r\nmg a v t T9 R99 h l s f\r\nmd a I T1 q\r\nmg a N0 c\r\nmn\r\n",
		"a YQ== b N1 J7 D2 MD v t T-1\r\nms a 1 MA N0 s\r\n1\r\nms a 0 C1 I\r\n\r\nmd a x F1\r\nme YQ== b\r\n",
		"g a N-1 v u\r\nms a 2 z\r\nhi\r\nms a 200\r\n")
}

func FuzzBinary(f *testing.F) {
	zeros := func(n int) string { return strings.Repeat("\x00", n) }
	noop := packet(0x0a, 0, "", "", "")
	fuzzDialect(f, noop, checkPackets,
		packet(0x01, 0, zeros(8), "a", "1")+packet(0x05, 0, zeros(20), "a", "")+packet(0x0d, 0, "", "a", "")+noop,
		packet(0x16, 0, zeros(20), "a", "")+packet(0x0f, 0, "", "a", "x")+packet(0x23, 0, zeros(4), "a", "")+packet(0x04, 3, "", "a", ""),
		packet(0x10, 0, "", "", "")+packet(0x21, 0, "", "PLAIN", "\x00app\x00pw")+packet(0x08, 0, "", "", "")+packet(0x07, 0, "", "", ""),
		packet(0x02, 0, zeros(8), "a", zeros(101))+packet(0x55, 0, "x", "y", "z")+packet(0x0b, 0, "", "k", ""))
}

// fuzzDialect checks that input parses alike however it is cut and wherever the
// parser is stopped, and that running it leaves the store sound.
func fuzzDialect(f *testing.F, prefix string, checkReply func(*testing.T, []byte), seeds ...string) {
	for i, seed := range seeds {
		f.Add([]byte(seed), uint8(i))
	}
	rig := transcript.NewRig(f)
	authority := newAuthority(f, auth.Config{})
	f.Fuzz(func(t *testing.T, input []byte, pieceSize uint8) {
		if len(input) >= maxLine/2 {
			t.Skip("how much of an overlong line is taken depends on what has arrived")
		}
		input = append([]byte(prefix), input...)
		if whole, cut := parseAll(input, len(input)), parseAll(input, int(pieceSize)+1); whole != cut {
			t.Fatalf("whole:\n%s\nin pieces:\n%s", whole, cut)
		}

		rig.Hub.Log = transcript.FailingLog(t)
		pipe := rig.Dial(New(rig.Hub, authority, Options{MaxItemSize: 100}))
		if len(input) > 0 {
			pipe.Conn.Foresee(input) // which must change nothing
			pipe.Conn.Worker.Prefetch()
		}
		pipe.Send(input)
		pipe.CloseWrite()
		if reply := pipe.Receive(); checkReply != nil {
			checkReply(t, reply)
		}
		if err := rig.Engine.Check(); err != nil || !pipe.Closed() || rig.Hub.Held() != 0 {
			t.Fatalf("store: %v; closed: %v; held: %d", err, pipe.Closed(), rig.Hub.Held())
		}
		reset := rig.Dial(New(rig.Hub, authority, Options{}))
		reset.Send([]byte("flush_all\r\ncache_memlimit 64\r\nquit\r\n"))
		rig.Engine.Maintain()
	})
}

// parseAll describes the requests of input, which arrives in pieces. Unless it
// is one piece, each request is also taken back and parsed again.
func parseAll(input []byte, pieceSize int) string {
	var (
		p       parser
		r       request
		decoded keyBuffer
		out     strings.Builder
	)
	lim := limits{value: 100, keyList: maxKeyList}
	for start, end := 0, 0; end < len(input); {
		end = min(end+pieceSize, len(input))
		for start < end && p.next(input[start:end], &r, &decoded, lim) {
			if pieceSize < len(input) {
				p.rewind(&r)
				p.next(input[start:end], &r, &decoded, lim)
			}
			if fmt.Fprintln(&out, r); r.has(hangUp) {
				return out.String()
			}
			start += len(r.raw) + int(r.discard)
		}
	}
	return out.String()
}

func checkPackets(t *testing.T, reply []byte) {
	for rest := reply; len(rest) > 0; {
		if len(rest) < headerSize || rest[0] != magicResponse {
			t.Fatalf("not a packet: %q", rest)
		}
		body := int(binary.BigEndian.Uint32(rest[8:]))
		if int(rest[4])+int(binary.BigEndian.Uint16(rest[2:])) > body || headerSize+body > len(rest) {
			t.Fatalf("wrong lengths: %q", rest)
		}
		rest = rest[headerSize+body:]
	}
}
