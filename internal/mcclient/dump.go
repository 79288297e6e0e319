package mcclient

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
)

// ErrBusy means that the node's one crawler is at work for somebody else.
// The connection remains usable.
var ErrBusy = errors.New("busy: its LRU crawler is serving another request")

// Keys calls each with every key of the node. The node holds locks while its
// output waits, so each should be quick.
func (c *Conn) Keys(each func(key string) error) error {
	// Walking the hash table misses nothing. Walking the LRUs misses items that
	// move meanwhile, but is all that the first 1.6 releases can do.
	line, err := c.ask("lru_crawler metadump hash\r\n")
	if err == nil && strings.HasPrefix(line, "BADCLASS") {
		line, err = c.ask("lru_crawler metadump all\r\n")
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("busy: its LRU crawler did not begin the dump, as when another dump is not being read: %w", err)
	}
	if strings.HasPrefix(line, "BUSY") || strings.HasPrefix(line, "ERROR locked") {
		return ErrBusy
	}
	for entry := []byte(line); err == nil && string(entry) != "END"; entry, err = c.line() {
		field, _, _ := bytes.Cut(entry, []byte(" "))
		escaped, isKey := bytes.CutPrefix(field, []byte("key="))
		key, err := url.PathUnescape(string(escaped))
		if !isKey || err != nil {
			return fmt.Errorf("lru_crawler metadump: %w", unexpected(entry))
		}
		if err := each(key); err != nil {
			return err
		}
	}
	return err
}
