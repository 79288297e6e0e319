package mcdiff

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A request is one request for both servers. Their CAS tokens differ,
// so render is given the token that each holds for key.
type request struct {
	key    string
	binary bool
	// counts is set for arithmetic, which memcached may do in place.
	counts bool
	render func(cas uint64) string
}

// generator makes random requests, valid and not, over a few keys.
type generator struct{ *rand.Rand }

func (g generator) oneOf(choices ...string) string { return choices[g.IntN(len(choices))] }

// mostly returns usual, or now and then one of odd.
func (g generator) mostly(usual string, odd ...string) string {
	if g.IntN(20) == 0 {
		return g.oneOf(odd...)
	}
	return usual
}

func (g generator) key() string {
	return g.oneOf("a", "b", "user:1", "k\xc3\xa9\t%", strings.Repeat("k", 250))
}

func (g generator) wireKey(key string) string {
	return g.mostly(key, " "+key, strings.Repeat("k", 251))
}

func (g generator) value() string {
	return g.oneOf("", "0", "7", "99", "100", "18446744073709551615", "18446744073709551616", "-3", "+4", " 5", "6 x",
		"text", "two\r\nlines", strings.Repeat("v", 3000))
}

// ttl is a multiple of ttlStep, so that the time a test takes can be rounded away.
func (g generator) ttl() string { return g.oneOf("0", "10000", "20000", "2590000") }

func (g generator) exptime() string {
	return g.mostly(g.ttl(), "-1", "2592001", "4294967295", "soon", "1x", "+10000")
}

func (g generator) flags() string {
	return g.mostly(g.oneOf("0", "1", "4294967295"), "-1", "f", "007")
}

func (g generator) delta() string {
	return g.mostly(g.oneOf("0", "1", "95", "18446744073709551615"), "-1", "-0", "x", "18446744073709551616")
}

// token picks the right CAS token or a wrong one.
func (g generator) token() func(cas uint64) uint64 {
	switch g.IntN(6) {
	case 0:
		return func(uint64) uint64 { return 0 }
	case 1:
		return func(cas uint64) uint64 { return max(cas, 2) - 1 }
	case 2:
		return func(cas uint64) uint64 { return cas + 1 }
	}
	return func(cas uint64) uint64 { return cas }
}

func (g generator) next() request {
	key := g.key()
	if g.IntN(3) == 0 {
		return g.packet(key)
	}
	text, token := "", g.token()
	if g.IntN(2) == 0 {
		text = g.meta(key)
	} else {
		text = g.classic(key)
	}
	name, _, _ := strings.Cut(text, " ")
	return request{key: key, counts: name == "incr" || name == "decr" || name == "ma", render: func(cas uint64) string {
		return strings.ReplaceAll(text, "<cas>", fmt.Sprint(token(cas)))
	}}
}

func (g generator) classic(key string) string {
	key = g.wireKey(key)
	end := g.mostly(g.oneOf("", "", "", " noreply"), " ", " extra", " 0", " 0 noreply", " a b c") + g.mostly("\r\n", "\n")
	value := g.value()
	store := fmt.Sprintf(" %s %s %s %d", key, g.flags(), g.exptime(), len(value))
	block := value + g.mostly("\r\n", "!\r\n")
	switch g.IntN(12) {
	case 0, 1, 2:
		return g.oneOf("set", "set", "add", "replace", "append", "prepend") + store + end + block
	case 3:
		return "cas" + store + " " + g.mostly("<cas>", "x", "-1") + end + block
	case 4, 5, 6:
		line := g.oneOf("get", "gets", "gat "+g.exptime(), "gats "+g.exptime())
		if len(strings.TrimSpace(key)) > 250 {
			return line + " " + key + end // memcached acts on the keys before one that it refuses
		}
		for range g.IntN(4) * (1 + 15*g.IntN(2)) {
			line += " " + g.key()
		}
		return line + " " + g.mostly(key, "") + end
	case 7:
		return "delete " + key + end
	case 8, 9:
		return g.oneOf("incr ", "decr ") + key + " " + g.delta() + end
	case 10:
		return "touch " + key + " " + g.exptime() + end
	}
	return g.oneOf("", "get", "set a", "incr a", "delete", "GET a", "touch", "verbosity", "verbosity 0", "mn", "mx a",
		"mg", "ms a", "ms a x", "me", "stats nonsense", "cache_memlimit x", "lru_crawler", "shutdown") + "\r\n"
}

func (g generator) meta(key string) string {
	flags := []string{"q", "k", "Oopaque", "Lpath"}
	var name, length, block string
	switch g.IntN(7) {
	case 0, 1, 2:
		name = "mg"
		flags = append(flags, "v", "c", "f", "s", "t", "u", "T"+g.ttl(), "N"+g.ttl(), "R"+g.oneOf("5000", "15000"))
	case 3, 4:
		value := g.value()
		name, length, block = "ms", fmt.Sprint(" ", len(value)), value+g.mostly("\r\n", "!\r\n")
		flags = append(flags, "c", "I", "C<cas>", "T"+g.exptime(), "F"+g.flags(), "M"+g.oneOf("S", "E", "R", "A", "P"))
	case 5:
		name = "md"
		flags = append(flags, "I", "C<cas>", "T"+g.ttl())
	default:
		name = "ma"
		flags = append(flags, "v", "c", "t", "C<cas>", "T"+g.ttl(), "N"+g.ttl(), "J"+g.delta(), "D"+g.delta(), "M"+g.oneOf("I", "D", "+", "-"))
	}
	g.Shuffle(len(flags), func(i, j int) { flags[i], flags[j] = flags[j], flags[i] })
	flags = flags[:g.IntN(len(flags))]
	// memcached remembers that a key came in base64 and then always echoes it so.
	if name != "ms" && g.IntN(8) == 0 && len(key) < 100 {
		key = base64.StdEncoding.EncodeToString([]byte(key))
		flags = append(slices.DeleteFunc(flags, func(f string) bool { return f == "k" }), "b")
	}
	flags = append(flags, g.mostly("", "z", "Lagain", "Cx", "Nx", "Mxx", "Dx", strings.Repeat("P ", 20)))
	return name + " " + g.wireKey(key) + length + " " + strings.Join(flags, " ") + "\r\n" + block
}

func (g generator) packet(key string) request {
	pick := func(opcodes ...byte) byte { return opcodes[g.IntN(len(opcodes))] }
	exptime := []uint32{0, 10000, 20000, 2592001}[g.IntN(4)]
	r, token := request{key: key, binary: true}, g.token()
	var opcode byte
	var extras []byte
	var value string
	switch g.IntN(10) {
	case 0, 1:
		opcode = pick(0x00, 0x09, 0x0c, 0x0d)
	case 2:
		opcode, extras = pick(0x1c, 0x1d, 0x1e, 0x23, 0x24), binary.BigEndian.AppendUint32(nil, exptime)
	case 3, 4:
		opcode, value = pick(0x01, 0x02, 0x03, 0x11, 0x12, 0x13), g.value()
		extras = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, g.Uint32()), exptime)
	case 5:
		opcode, value = pick(0x0e, 0x0f, 0x19, 0x1a), g.value()
	case 6:
		opcode = pick(0x04, 0x14)
	case 7, 8:
		opcode, r.counts = pick(0x05, 0x06, 0x15, 0x16), true
		extras = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, g.Uint64N(200)), g.Uint64())
		extras = binary.BigEndian.AppendUint32(extras, []uint32{0, 10000, 0xffffffff}[g.IntN(3)])
	default:
		opcode, key = pick(0x1b, 0x7f, 0xff), ""
	}
	if g.IntN(2) == 0 {
		token = func(uint64) uint64 { return 0 }
	}
	opaque := g.Uint32()
	r.render = func(cas uint64) string { return binaryPacket(opcode, opaque, token(cas), extras, key, value) }
	return r
}

func binaryPacket(opcode byte, opaque uint32, cas uint64, extras []byte, key, value string) string {
	header := []byte{0x80, opcode, 0, byte(len(key)), byte(len(extras)), 0, 0, 0}
	header = binary.BigEndian.AppendUint32(header, uint32(len(extras)+len(key)+len(value)))
	header = binary.BigEndian.AppendUint32(header, opaque)
	header = binary.BigEndian.AppendUint64(header, cas)
	return string(header) + string(extras) + key + value
}
