package importer

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tandemcache/tandem/internal/mcclient"
	"github.com/tandemcache/tandem/internal/upstream"
)

type memcachedSource struct {
	Endpoint
	idle chan *mcclient.Conn
}

func openMemcached(ctx context.Context, from Endpoint) ([]source, error) {
	s := &memcachedSource{from, make(chan *mcclient.Conn, workers)}
	for range workers {
		conn, err := mcclient.Dial(ctx, s.Addr, mcclient.Options{User: s.User, Password: s.Password, TLS: s.TLS, Timeout: s.Timeout})
		if err != nil {
			s.close()
			return nil, err
		}
		s.idle <- conn
	}
	return []source{s}, nil
}

func (s *memcachedSource) String() string { return s.Addr }
func (s *memcachedSource) database() int  { return 0 }

func (s *memcachedSource) close() {
	close(s.idle)
	for conn := range s.idle {
		conn.Close()
	}
}

// list takes the whole dump before anything is copied, because a node keeps
// its crawler and a hash bucket locked while a dump waits to be read. The keys
// wait in a file, each after a byte with its length.
func (s *memcachedSource) list(ctx context.Context, size int, found func(int), batch func([]string) error) error {
	file, err := os.CreateTemp("", "tandem-import-")
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if err := os.Remove(file.Name()); err != nil {
		return err
	}
	count, err := s.dump(ctx, bufio.NewWriter(file))
	if err != nil {
		return err
	}
	found(count)
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	for spool := bufio.NewReader(file); count > 0; count -= size {
		keys := make([]string, min(size, count))
		for i := range keys {
			if keys[i], err = readKey(spool); err != nil {
				return err
			}
		}
		if err := batch(keys); err != nil {
			return err
		}
	}
	return nil
}

func readKey(spool *bufio.Reader) (string, error) {
	length, err := spool.ReadByte()
	if err != nil {
		return "", err
	}
	key, err := spool.Peek(int(length))
	if err != nil {
		return "", err
	}
	text := string(key)
	_, err = spool.Discard(len(key))
	return text, err
}

func (s *memcachedSource) dump(ctx context.Context, spool *bufio.Writer) (count int, err error) {
	conn := <-s.idle
	defer func() { s.idle <- conn }()
	save := func(key string) error {
		if len(key) > math.MaxUint8 {
			return errors.New("the dump holds a key that is too long for memcached")
		}
		if strings.HasPrefix(key, upstream.MarkerKey) {
			return nil
		}
		count++
		_ = spool.WriteByte(byte(len(key))) // the next write reports a failure
		_, err := spool.WriteString(key)
		return err
	}
	// A node's own periodic crawl makes it busy for moments.
	giveUp := time.Now().Add(s.Timeout)
	for err = conn.Keys(save); errors.Is(err, mcclient.ErrBusy) && time.Now().Before(giveUp) && ctx.Err() == nil; err = conn.Keys(save) {
		time.Sleep(50 * time.Millisecond)
	}
	return count, cmp.Or(err, spool.Flush())
}

func (s *memcachedSource) read(_ context.Context, keys []string, report *Report, each func([]item) error) error {
	keys = slices.DeleteFunc(keys, func(key string) bool {
		if mcclient.CanGet(key) {
			return false
		}
		report.failed("a binary key too long for the meta protocol")
		return true
	})
	conn := <-s.idle
	defer func() { s.idle <- conn }()
	items, size := make([]item, 0, len(keys)), 0
	asked := time.Now()
	err := conn.Get(keys, func(i int, got *mcclient.Item) error {
		if got == nil {
			report.expired()
			return nil
		}
		it := item{key: keys[i], value: string(got.Value), flags: got.Flags}
		if got.TTL > 0 {
			it.deadline = asked.Add(got.TTL)
		}
		items = append(items, it)
		if size += len(it.value); size < batchBytes {
			return nil
		}
		full := items
		items, size = items[:0], 0
		return each(full)
	})
	if err != nil {
		return err
	}
	return each(items)
}
