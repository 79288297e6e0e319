package soak

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/bradfitz/gomemcache/memcache"
	"github.com/redis/go-redis/v9"
)

// patience is how long any reply may take, on a machine that may be busy.
const patience = time.Minute

// A client speaks one protocol. get leaves a nil for each miss.
type client interface {
	set(key string, value []byte, ttl int) error
	get(keys []string) ([][]byte, error)
	delete(key string) error
}

type textClient struct{ *memcache.Client }

func (c textClient) set(key string, value []byte, ttl int) error {
	return c.Set(&memcache.Item{Key: key, Value: value, Expiration: int32(ttl)})
}

func (c textClient) get(keys []string) ([][]byte, error) {
	items, err := c.GetMulti(keys)
	values := make([][]byte, len(keys))
	for i, key := range keys {
		if item := items[key]; item != nil {
			values[i] = item.Value
		}
	}
	return values, err
}

func (c textClient) delete(key string) error { return unless(memcache.ErrCacheMiss, c.Delete(key)) }

func unless(expected, err error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

type respClient struct{ *redis.Client }

func (c respClient) set(key string, value []byte, ttl int) error {
	return c.Set(context.Background(), key, value, time.Duration(ttl)*time.Second).Err()
}

func (c respClient) get(keys []string) ([][]byte, error) {
	replies, err := c.MGet(context.Background(), keys...).Result()
	values := make([][]byte, len(keys))
	for i, reply := range replies {
		if text, ok := reply.(string); ok {
			values[i] = []byte(text)
		}
	}
	return values, err
}

func (c respClient) delete(key string) error { return c.Del(context.Background(), key).Err() }

// socket is a connection for the protocols that no Go library speaks.
type socket struct {
	net.Conn
	in *bufio.Reader
}

func dialSocket(address string) (socket, error) {
	conn, err := net.Dial("tcp", address)
	return socket{conn, bufio.NewReader(conn)}, err
}

func (s socket) send(request []byte) error {
	err := s.SetDeadline(time.Now().Add(patience))
	if err == nil {
		_, err = s.Write(request)
	}
	return err
}

// ask sends request, and reads lines until one starts with end.
func (s socket) ask(request, end string) error {
	err := s.send([]byte(request))
	for line := ""; err == nil && !strings.HasPrefix(line, end); {
		if line, err = s.in.ReadString('\n'); strings.Contains(line, "ERROR") {
			return fmt.Errorf("%.60q: %q", request, line)
		}
	}
	return err
}

type metaClient struct{ socket }

func (c metaClient) set(key string, value []byte, ttl int) error {
	return c.ask(fmt.Sprintf("ms %s %d T%d\r\n%s\r\n", key, len(value), ttl, value), "HD")
}

func (c metaClient) get(keys []string) ([][]byte, error) {
	var request []byte
	for i, key := range keys {
		request = fmt.Appendf(request, "mg %s v q O%d\r\n", key, i)
	}
	values := make([][]byte, len(keys))
	err := c.send(append(request, "mn\r\n"...))
	for err == nil {
		var line string
		var size, i int
		if line, err = c.in.ReadString('\n'); line == "MN\r\n" || err != nil {
			break
		}
		if _, err = fmt.Sscanf(line, "VA %d O%d", &size, &i); err == nil {
			block := make([]byte, size+2)
			_, err = io.ReadFull(c.in, block)
			values[i] = block[:size]
		}
	}
	return values, err
}

func (c metaClient) delete(key string) error { return c.ask("md "+key+" q\r\nmn\r\n", "MN") }

type binaryClient struct{ socket }

const (
	opcodeGetQuiet    = 0x09
	opcodeNoop        = 0x0a
	opcodeSetQuiet    = 0x11
	opcodeDeleteQuiet = 0x14
	statusNotFound    = 0x01
)

func appendPacket(dst []byte, opcode byte, opaque int, extras []byte, key string, value []byte) []byte {
	dst = append(dst, 0x80, opcode, 0, byte(len(key)), byte(len(extras)), 0, 0, 0)
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(extras)+len(key)+len(value)))
	dst = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(dst, uint32(opaque)), 0)
	return append(append(append(dst, extras...), key...), value...)
}

// exchange sends quiet packets, and puts the values that come back at their opaques.
func (c binaryClient) exchange(packets []byte, values [][]byte) error {
	if err := c.send(appendPacket(packets, opcodeNoop, 0, nil, "", nil)); err != nil {
		return err
	}
	for {
		var header [24]byte
		if _, err := io.ReadFull(c.in, header[:]); err != nil || header[1] == opcodeNoop {
			return err
		}
		body := make([]byte, binary.BigEndian.Uint32(header[8:]))
		if _, err := io.ReadFull(c.in, body); err != nil {
			return err
		}
		switch opcode, status := header[1], header[7]; {
		case opcode == opcodeGetQuiet && status == 0:
			values[binary.BigEndian.Uint32(header[12:])] = body[header[4]:]
		case opcode != opcodeDeleteQuiet || status != statusNotFound:
			return fmt.Errorf("opcode %#x: %q", opcode, body)
		}
	}
}

func (c binaryClient) set(key string, value []byte, ttl int) error {
	return c.exchange(appendPacket(nil, opcodeSetQuiet, 0, binary.BigEndian.AppendUint64(nil, uint64(ttl)), key, value), nil)
}

func (c binaryClient) get(keys []string) ([][]byte, error) {
	var packets []byte
	for i, key := range keys {
		packets = appendPacket(packets, opcodeGetQuiet, i, nil, key, nil)
	}
	values := make([][]byte, len(keys))
	return values, c.exchange(packets, values)
}

func (c binaryClient) delete(key string) error {
	return c.exchange(appendPacket(nil, opcodeDeleteQuiet, 0, nil, key, nil), nil)
}
