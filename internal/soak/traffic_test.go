package soak

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/bradfitz/gomemcache/memcache"
	"github.com/redis/go-redis/v9"
)

const (
	privateKeys = 20_000 // for each user
	sharedKeys  = 500
	// stepsPerSize is how long a user keeps to one range of value sizes.
	stepsPerSize = 1000
)

// A value is one or more sealed parts, so that appends can be checked too.
//
//	offset  size  field
//	0       4     length of the rest of the part
//	4       4     CRC-32 of the key and the filler
//	8       n     random filler
func seal(key string, filler []byte) []byte {
	part := binary.BigEndian.AppendUint32(nil, uint32(4+len(filler)))
	return append(binary.BigEndian.AppendUint32(part, checksum(key, filler)), filler...)
}

func checksum(key string, data []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(key)), crc32.IEEETable, data)
}

func verify(key string, value []byte) error {
	for rest := value; len(rest) >= 8; {
		size := 4 + int(binary.BigEndian.Uint32(rest))
		if size < 8 || size > len(rest) || !bytes.Equal(rest[:size], seal(key, rest[8:size])) {
			break
		}
		if rest = rest[size:]; len(rest) == 0 {
			return nil
		}
	}
	return fmt.Errorf("%s holds %d corrupt bytes: %.40x", key, len(value), value)
}

// expected is what a private key may hold. It may always be missing.
type expected struct {
	sum     uint32
	expires time.Time // if not zero, it must be missing from then on
}

// A user works through all four protocols. Nobody else writes its private keys,
// so it knows their only right value. Shared keys are checked by their seals.
type user struct {
	*rand.Rand
	*target
	name    string
	bytes   *rand.ChaCha8
	clients []client
	known   map[string]expected
	steps   int
	hits    int
}

func (u *user) privateKey() string {
	// The square favours low numbers, so that some keys are hot.
	return fmt.Sprintf("%s:%d", u.name, int(u.Float64()*u.Float64()*privateKeys))
}

func (u *user) sharedKey(kind string) string { return kind + ":" + strconv.Itoa(u.IntN(sharedKeys)) }

func (u *user) value(key string) []byte {
	largest := []int{60_000, 200, 10_000, 2000}[u.steps/stepsPerSize%4]
	if u.IntN(500) == 0 {
		largest = 900_000
	}
	filler := make([]byte, u.IntN(largest))
	_, _ = u.bytes.Read(filler) // it never fails
	return seal(key, filler)
}

func (u *user) step() error {
	u.steps++
	c := u.clients[u.IntN(len(u.clients))]
	switch n := u.IntN(100); {
	case n < 35:
		return u.write(c, u.privateKey())
	case n < 55:
		return u.read(c)
	case n < 60:
		key := u.privateKey()
		delete(u.known, key)
		return c.delete(key)
	case n < 70:
		key := u.sharedKey("shared")
		return c.set(key, u.value(key), u.IntN(3))
	case n < 80:
		return u.extend(u.sharedKey("shared"))
	case n < 85:
		return u.count()
	}
	return u.useCollections()
}

func (u *user) write(c client, key string) error {
	value, ttl := u.value(key), []int{0, 0, 1, 600}[u.IntN(4)]
	err := c.set(key, value, ttl)
	want := expected{sum: checksum(key, value)}
	if ttl > 0 {
		want.expires = time.Now().Add(time.Duration(ttl)*time.Second + time.Millisecond)
	}
	u.known[key] = want
	return err
}

func (u *user) read(c client) error {
	keys, chosen := []string(nil), make(map[string]bool)
	for range 1 + u.IntN(50) {
		key := u.privateKey()
		if u.IntN(8) == 0 {
			key = u.sharedKey("shared")
		}
		if !chosen[key] {
			keys, chosen[key] = append(keys, key), true
		}
	}
	asked := time.Now()
	values, err := c.get(keys)
	if err != nil {
		return err
	}
	for i, key := range keys {
		want, written := u.known[key]
		switch value := values[i]; {
		case value == nil:
			delete(u.known, key) // it must not come back
			continue
		case !strings.HasPrefix(key, u.name):
			err = errors.Join(err, verify(key, value))
		case !written || want.sum != checksum(key, value):
			err = errors.Join(err, fmt.Errorf("%T: %s holds a value that is not its last", c, key), verify(key, value))
		case !want.expires.IsZero() && asked.After(want.expires):
			err = errors.Join(err, fmt.Errorf("%T: %s outlived its deadline", c, key))
		}
		u.hits++
	}
	return err
}

func (u *user) extend(key string) error {
	item := &memcache.Item{Key: key, Value: seal(key, make([]byte, u.IntN(3000)))}
	switch u.IntN(3) {
	case 0:
		return unless(memcache.ErrNotStored, u.text.Append(item))
	case 1:
		return unless(memcache.ErrNotStored, u.text.Prepend(item))
	}
	return u.resp.Append(context.Background(), key, string(item.Value)).Err()
}

// count increments a private counter on one port and then on the other.
func (u *user) count() error {
	key := u.name + "-counter"
	first, err := u.resp.Incr(context.Background(), key).Uint64()
	if err != nil {
		return err
	}
	second, err := u.text.Increment(key, 2)
	if err == nil && second != first+2 {
		return fmt.Errorf("%s went from %d to %d", key, first, second)
	}
	return unless(memcache.ErrCacheMiss, err)
}

// useCollections grows a hash, a list and a sorted set past their packed forms,
// and reads some of each, in a transaction.
func (u *user) useCollections() error {
	ctx, id := context.Background(), strconv.Itoa(u.IntN(8))
	hash, list, ranking := "hash:"+id, "list:"+id, "ranking:"+id
	member := func(key string) []byte { return seal(key, make([]byte, u.IntN(400))) }
	var reads []*redis.StringSliceCmd
	_, err := u.resp.TxPipelined(ctx, func(p redis.Pipeliner) error {
		for range 1 + u.IntN(8) {
			p.HSet(ctx, hash, strconv.Itoa(u.IntN(300)), member(hash))
			p.LPush(ctx, list, member(list))
			p.ZAdd(ctx, ranking, redis.Z{Score: u.Float64(), Member: member(ranking)})
		}
		p.LTrim(ctx, list, 0, 300)
		p.HExpire(ctx, hash, time.Second, strconv.Itoa(u.IntN(300)))
		p.Expire(ctx, ranking, time.Duration(1+u.IntN(3))*time.Second)
		reads = append(reads, p.HVals(ctx, hash), p.LRange(ctx, list, -5, -1), p.ZRange(ctx, ranking, 0, 5))
		return nil
	})
	for _, read := range reads {
		key := fmt.Sprint(read.Args()[1])
		if err == nil && len(read.Val()) == 0 && key != hash {
			err = fmt.Errorf("%s lost a write within a transaction", key)
		}
		for _, value := range read.Val() {
			err = errors.Join(err, verify(key, []byte(value)))
		}
	}
	return err
}

// disturb does one of the things that operators and careless clients do.
func (t *target) disturb(random *rand.Rand) error {
	conn, err := dialSocket(t.memcacheAddress)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	switch ctx := context.Background(); random.IntN(8) {
	case 0:
		return conn.ask(fmt.Sprintf("cache_memlimit %d\r\n", memoryLimit>>20>>random.IntN(2)), "OK")
	case 1:
		return conn.ask("lru_crawler metadump all\r\n", "END")
	case 2:
		return conn.ask(fmt.Sprintf("delete_prefix shared:%d\r\n", random.IntN(10)), "DELETED")
	case 3:
		if random.IntN(10) == 0 {
			return conn.ask(fmt.Sprintf("flush_all %d\r\n", random.IntN(2)), "OK")
		}
		return conn.ask("stats\r\n", "END")
	case 4: // a write that is never finished
		return conn.send([]byte("set shared:1 0 0 500000\r\n" + strings.Repeat("x", 100_000)))
	case 5: // replies that are never read
		request := []byte("get")
		for range 5000 {
			request = fmt.Appendf(request, " shared:%d", random.IntN(sharedKeys))
		}
		err = conn.send(append(request, "\r\n"...))
		time.Sleep(disturbInterval)
		return err
	default:
		keys := t.resp.Scan(ctx, 0, "*:1*", 500).Iterator()
		for key := range keys.Vals(ctx) {
			if !strings.Contains(key, ":1") {
				return fmt.Errorf("SCAN returned %q", key)
			}
		}
		return keys.Err()
	}
}
