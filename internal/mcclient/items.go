package mcclient

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"strconv"
	"time"
)

const (
	maxKey   = 250
	maxValue = 1 << 30 // memcached's largest -I
)

// An Item is what a node holds for a key.
type Item struct {
	Value []byte
	Flags uint32
	TTL   time.Duration // 0 if it does not expire
}

// LegalKey reports whether the text protocol can carry key.
func LegalKey[K string | []byte](key K) bool {
	for i := range len(key) {
		if key[i] <= ' ' || key[i] == 0x7f {
			return false
		}
	}
	return len(key) > 0 && len(key) <= maxKey
}

// appendRequests writes one meta command for each key. Keys that only the
// binary protocol could have stored travel as base64.
func (c *Conn) appendRequests(command string, keys []string, flags string) {
	r := c.request[:0]
	for _, key := range keys {
		r = append(r, command...)
		if LegalKey(key) {
			r = append(r, key...)
		} else {
			r = append(base64.StdEncoding.AppendEncode(r, []byte(key)), " b"...)
		}
		r = append(r, flags...)
	}
	c.request = r
}

// CanGet reports whether Get can ask for key: the length limit applies to the
// base64 form too.
func CanGet(key string) bool {
	return LegalKey(key) || key != "" && base64.StdEncoding.EncodedLen(len(key)) <= maxKey
}

// Get calls each for every key in order, with nil for a miss. The item is
// valid during the call. The node's eviction order is left as it was.
func (c *Conn) Get(keys []string, each func(i int, item *Item) error) error {
	c.appendRequests("mg ", keys, " v f t u\r\n")
	return c.exchange(func() error {
		var item Item
		for i := range keys {
			found, err := c.readItem(&item)
			switch {
			case err != nil:
			case found:
				err = each(i, &item)
			default:
				err = each(i, nil)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *Conn) readItem(item *Item) (found bool, err error) {
	line, err := c.line()
	if err != nil || string(line) == "EN" {
		return false, err
	}
	size, usable, ok := parseHit(line, item)
	if !ok {
		return false, unexpected(line)
	}
	c.value.Reset()
	if _, err := io.CopyN(&c.value, c.in, size+2); err != nil {
		return false, err
	}
	if item.Value, ok = bytes.CutSuffix(c.value.Bytes(), []byte("\r\n")); !ok {
		return false, fmt.Errorf("a value did not end after its %d bytes", size)
	}
	return usable, nil
}

// parseHit reads "VA SIZE fFLAGS tTTL". An item is not usable if it was marked
// stale (X), or is the empty stand-in for a value that a client is computing (Z).
func parseHit(line []byte, item *Item) (size int64, usable, ok bool) {
	line, isHit := bytes.CutPrefix(line, []byte("VA "))
	digits, line, _ := bytes.Cut(line, []byte(" "))
	size, err := strconv.ParseInt(string(digits), 10, 64)
	if !isHit || err != nil || size < 0 || size > maxValue {
		return 0, false, false
	}
	usable, numbers := true, 0
	for field := range bytes.FieldsSeq(line) {
		switch field[0] {
		case 'f':
			var flags uint64
			flags, err = strconv.ParseUint(string(field[1:]), 10, 32)
			item.Flags = uint32(flags)
			numbers++
		case 't':
			var seconds int64
			seconds, err = strconv.ParseInt(string(field[1:]), 10, 33)
			item.TTL = time.Duration(max(seconds, 0)) * time.Second
			usable = usable && (seconds > 0 || seconds == -1)
			numbers++
		case 'X':
			usable = false
		case 'Z':
			usable = usable && size > 0
		}
		if err != nil {
			return 0, false, false
		}
	}
	return size, usable, numbers == 2
}

// Delete returns nil once the node has confirmed that it holds none of keys.
func (c *Conn) Delete(keys []string) error {
	c.appendRequests("md ", keys, "\r\n")
	return c.exchange(func() error {
		for range keys {
			line, err := c.line()
			if err != nil {
				return err
			}
			// The first 1.6 releases say OK for HD.
			if string(line) != "HD" && string(line) != "NF" && string(line) != "OK" {
				return unexpected(line)
			}
		}
		return nil
	})
}

// Add stores value without an expiry, unless the node has key already.
func (c *Conn) Add(key, value string) (stored bool, err error) {
	reply, err := c.ask(fmt.Sprintf("add %s 0 0 %d\r\n%s\r\n", key, len(value), value))
	if err == nil && reply != "STORED" && reply != "NOT_STORED" {
		err = unexpected([]byte(reply))
	}
	return reply == "STORED", err
}
