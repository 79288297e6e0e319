package main

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/tandemcache/tandem/bench/load"
)

type protocol string

const (
	text           protocol = "text"
	meta           protocol = "meta"
	binaryProtocol protocol = "binary"
	resp2          protocol = "RESP2"
	resp3          protocol = "RESP3"
)

func (p protocol) isRESP() bool { return p == resp2 || p == resp3 }

// A verb is a request, put in the words of a protocol.
type verb func(protocol, load.Shape) load.Op

const (
	multiGetKeys = 32
	bulkValue    = "${len}\r\n{value}\r\n"
	textValue    = "VALUE {key} 0 {len}\r\n{value}\r\n"
	respOK       = "+OK\r\n"
	anyInteger   = ":{int}\r\n"
)

func exchange(request, reply string) load.Op {
	return load.Op{{Request: request, Reply: reply, Units: 1}}
}

func lookup(request, hit, miss string) load.Op {
	return load.Op{{Request: request, Reply: hit, Miss: miss, Lookup: true, Units: 1}}
}

func get(p protocol, s load.Shape) load.Op {
	switch p {
	case text:
		return lookup("get {key}\r\n", textValue+"END\r\n", "END\r\n")
	case meta:
		return lookup("mg {key} v\r\n", "VA {len}\r\n{value}\r\n", "EN\r\n")
	case binaryProtocol:
		const opcode, flags = 0, "\x00\x00\x00\x00"
		return exchange(binaryHeader(0x80, opcode, s.KeyLen, 0, 0)+noCAS+"{key}",
			binaryHeader(0x81, opcode, 0, len(flags), s.ValueLen)+"{any8}"+flags+"{value}")
	case resp3:
		return lookup(command("GET {key}"), bulkValue, "_\r\n")
	}
	return lookup(command("GET {key}"), bulkValue, "$-1\r\n")
}

func set(p protocol, s load.Shape) load.Op {
	switch p {
	case text:
		return exchange("set {key} 0 {ttl} {len}\r\n{value}\r\n", "STORED\r\n")
	case meta:
		return exchange("ms {key} {len} T{ttl}\r\n{value}\r\n", "HD\r\n")
	case binaryProtocol:
		const opcode = 1
		flagsAndTTL := string(binary.BigEndian.AppendUint64(nil, uint64(s.TTL)))
		return exchange(binaryHeader(0x80, opcode, s.KeyLen, len(flagsAndTTL), s.ValueLen)+noCAS+flagsAndTTL+"{key}{value}",
			binaryHeader(0x81, opcode, 0, 0, 0)+"{any8}")
	}
	if s.TTL == 0 {
		return exchange(command("SET {key} {value}"), respOK)
	}
	return exchange(command("SET {key} {value} EX "+strconv.Itoa(s.TTL)), respOK)
}

func multiGet(p protocol, _ load.Shape) load.Op {
	if p.isRESP() {
		head := load.Step{Request: fmt.Sprintf("*%d\r\n$4\r\nMGET\r\n", multiGetKeys+1), Reply: fmt.Sprintf("*%d\r\n", multiGetKeys)}
		return append(load.Op{head}, slices.Repeat(exchange("${keylen}\r\n{key}\r\n", bulkValue), multiGetKeys)...)
	}
	return slices.Concat(load.Op{{Request: "get"}}, slices.Repeat(exchange(" {key}", textValue), multiGetKeys),
		load.Op{{Request: "\r\n", Reply: "END\r\n"}})
}

// setUnderEviction is set, but lets memcached refuse, as it does now and then
// while its evictor is busy.
func (srv *server) setUnderEviction(p protocol, s load.Shape) load.Op {
	op := set(p, s)
	if p == text && !srv.isTandem() {
		return lookup(op[0].Request, op[0].Reply, "SERVER_ERROR out of memory storing object\r\n")
	}
	return op
}

// byPort is a verb in the text protocol or in RESP.
func byPort(inText, inRESP load.Op) verb {
	return func(p protocol, _ load.Shape) load.Op {
		if p.isRESP() {
			return inRESP
		}
		return inText
	}
}

// calls is a verb of RESP commands on one key, each followed by its reply. Each counts as a request.
func calls(commandsAndReplies ...string) verb {
	var step load.Step
	for pair := range slices.Chunk(commandsAndReplies, 2) {
		step.Request += command(pair[0])
		step.Reply += pair[1]
		step.Units++
	}
	return func(protocol, load.Shape) load.Op { return load.Op{step} }
}

// command frames space-separated arguments, which may hold placeholders, as a RESP array.
func command(line string) string {
	args := strings.Fields(line)
	var framed strings.Builder
	fmt.Fprintf(&framed, "*%d\r\n", len(args))
	for _, arg := range args {
		length := strconv.Itoa(len(strings.ReplaceAll(arg, "{elem}", "12345678")))
		switch arg {
		case "{key}":
			length = "{keylen}"
		case "{value}":
			length = "{len}"
		}
		fmt.Fprintf(&framed, "$%s\r\n%s\r\n", length, arg)
	}
	return framed.String()
}

const noCAS = "\x00\x00\x00\x00\x00\x00\x00\x00"

// binaryHeader returns a binary-protocol header up to its CAS field:
//
//	magic(1) opcode(1) key length(2) extras length(1) zero(3) body length(4) opaque(4)
func binaryHeader(magic, opcode byte, keyLen, extrasLen, valueLen int) string {
	header := [16]byte{0: magic, 1: opcode, 4: byte(extrasLen)}
	binary.BigEndian.PutUint16(header[2:], uint16(keyLen))
	binary.BigEndian.PutUint32(header[8:], uint32(keyLen+extrasLen+valueLen))
	return string(header[:])
}

// greeting returns what a new connection must do first: choose RESP3, and run an
// inline command if there is one. Their replies differ between servers, so any
// but an error will do.
func greeting(p protocol, inline string) func(io.ReadWriter) error {
	if p == resp3 {
		inline = "HELLO 3\r\n" + inline
	}
	if inline == "" {
		return nil
	}
	return func(c io.ReadWriter) error {
		if _, err := io.WriteString(c, inline+"\r\nPING\r\n"); err != nil {
			return err
		}
		for replies := bufio.NewReader(c); ; {
			line, err := replies.ReadString('\n')
			if err != nil || line == "+PONG\r\n" {
				return err
			}
			if line[0] == '-' {
				return fmt.Errorf("%q: %q", inline, line)
			}
		}
	}
}
