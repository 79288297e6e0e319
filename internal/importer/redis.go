package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// partElements is how much of a collection one request reads or writes. It
	// is even, so that pairs stay together.
	partElements = 1000
	// readAhead is how many keys are read at once, not knowing their sizes.
	readAhead = 100
)

type redisSource struct {
	client *redis.Client
}

func openRedis(ctx context.Context, from Endpoint) ([]source, error) {
	connect := func(db int) *redisSource {
		options := from.redisOptions(db).Simple()
		options.OnConnect = func(ctx context.Context, conn *redis.Conn) error {
			// Leaves the eviction order alone, on servers new enough to offer that.
			if err := conn.Do(ctx, "CLIENT", "NO-TOUCH", "ON").Err(); !refused(err) {
				return err
			}
			return nil
		}
		return &redisSource{redis.NewClient(options)}
	}
	probe := connect(max(from.DB, 0))
	defer probe.close()
	keyspace, err := info(ctx, probe.client, "keyspace")
	if err != nil {
		return nil, err
	}
	var sources []source
	for name := range keyspace {
		db, err := strconv.Atoi(strings.TrimPrefix(name, "db"))
		if err == nil && (from.DB == AllDatabases || from.DB == db) {
			sources = append(sources, connect(db))
		}
	}
	return sources, nil
}

func (s *redisSource) String() string {
	return fmt.Sprintf("%s, database %d", s.client.Options().Addr, s.database())
}

func (s *redisSource) database() int { return s.client.Options().DB }
func (s *redisSource) close()        { _ = s.client.Close() }

func (s *redisSource) list(ctx context.Context, size int, found func(int), batch func([]string) error) error {
	count, err := s.client.DBSize(ctx).Result()
	if err != nil {
		return err
	}
	found(int(count))
	for cursor := uint64(0); ; {
		var keys []string
		if keys, cursor, err = s.client.Scan(ctx, cursor, "", int64(size)).Result(); err != nil {
			return err
		}
		if err := batch(keys); err != nil || cursor == 0 {
			return err
		}
	}
}

// A reading is one key on its way out of the source.
type reading struct {
	item
	kind     string
	ttl      *redis.Cmd
	contents redis.Cmder
	fieldTTL []*redis.IntSliceCmd // one for each of a hash's parts
}

func (s *redisSource) read(ctx context.Context, keys []string, report *Report, each func([]item) error) error {
	for chunk := range slices.Chunk(keys, readAhead) {
		items, err := s.readChunk(ctx, chunk, report)
		if err == nil {
			err = each(items)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *redisSource) readChunk(ctx context.Context, keys []string, report *Report) ([]item, error) {
	pipe := s.client.Pipeline()
	kinds := make([]*redis.StatusCmd, len(keys))
	for i, key := range keys {
		kinds[i] = pipe.Type(ctx, key)
	}
	if err := execute(ctx, pipe); err != nil {
		return nil, err
	}
	var readings []*reading
	for i, key := range keys {
		r := &reading{item: item{key: key}, kind: kinds[i].Val()}
		switch r.contents = r.request(ctx, pipe, 0); {
		case kinds[i].Err() != nil:
			report.failed(kinds[i].Err().Error())
		case r.kind == "none":
			report.expired()
		case r.contents == nil:
			report.skipped("of type " + r.kind + ", which Tandem does not have")
		default:
			r.ttl = pipe.Do(ctx, "PTTL", key)
			readings = append(readings, r)
		}
	}
	asked := time.Now()
	if err := execute(ctx, pipe); err != nil {
		return nil, err
	}
	var complete []*reading
	for _, r := range readings {
		switch err := r.finish(ctx, s.client, asked); {
		case errors.Is(err, redis.Nil):
			report.expired()
		case refused(err):
			report.failed(err.Error())
		case err != nil:
			return nil, err
		default:
			complete = append(complete, r)
		}
	}
	return s.withFieldExpiry(ctx, complete, report)
}

// request asks for the key's contents from cursor on. It returns nil for a
// type that cannot be copied.
func (r *reading) request(ctx context.Context, client redis.Cmdable, cursor uint64) redis.Cmder {
	switch r.kind {
	case "string":
		return client.Get(ctx, r.key)
	case "list": // in one piece, since a push or pop shifts every index
		return client.LRange(ctx, r.key, 0, -1)
	case "hash":
		return client.HScan(ctx, r.key, cursor, "", partElements)
	case "set":
		return client.SScan(ctx, r.key, cursor, "", partElements)
	case "zset":
		return client.ZScan(ctx, r.key, cursor, "", partElements)
	}
	return nil
}

// finish reads the rest of a large collection. It returns redis.Nil if the key is gone.
func (r *reading) finish(ctx context.Context, client *redis.Client, asked time.Time) error {
	for cursor := uint64(1); cursor != 0; {
		if err := r.contents.Err(); err != nil {
			return err
		}
		var elements []string
		cursor = 0
		switch contents := r.contents.(type) {
		case *redis.StringCmd:
			r.value = contents.Val()
		case *redis.StringSliceCmd:
			elements = contents.Val()
		case *redis.ScanCmd:
			elements, cursor = contents.Val()
		}
		r.addParts(elements)
		if cursor != 0 {
			r.contents = r.request(ctx, client, cursor)
			// A scan ends quietly when its key goes away, so look again after it.
			asked, r.ttl = time.Now(), client.Do(ctx, "PTTL", r.key)
		}
	}
	ms, err := r.ttl.Int64()
	if ms == -2 || r.kind != "string" && len(r.parts) == 0 {
		return cmp.Or[error](err, redis.Nil)
	}
	if ms >= 0 {
		r.deadline = asked.Add(time.Duration(min(ms, maxMilliseconds)) * time.Millisecond)
	}
	return err
}

// maxMilliseconds is the longest time.Duration, 292 years.
const maxMilliseconds = math.MaxInt64 / int64(time.Millisecond)

func (r *reading) addParts(elements []string) {
	var command string
	switch r.kind {
	case "list":
		command = "RPUSH"
	case "hash":
		command = "HSET"
	case "set":
		command = "SADD"
	case "zset":
		command = "ZADD"
		for pair := range slices.Chunk(elements, 2) {
			slices.Reverse(pair)
		}
	}
	for start, end, size := 0, 0, 0; end < len(elements); {
		size += len(elements[end])
		end++
		if end == len(elements) || end%2 == 0 && (end-start == partElements || size >= batchBytes) {
			r.parts = append(r.parts, append([]string{command}, elements[start:end]...))
			start, size = end, 0
		}
	}
}

// withFieldExpiry adds the deadlines of hash fields, and returns the finished items.
func (s *redisSource) withFieldExpiry(ctx context.Context, readings []*reading, report *Report) ([]item, error) {
	pipe := s.client.Pipeline()
	for _, r := range readings {
		for i := 0; r.kind == "hash" && i < len(r.parts); i++ {
			var fields []string
			for pair := range slices.Chunk(r.parts[i][1:], 2) {
				fields = append(fields, pair[0])
			}
			r.fieldTTL = append(r.fieldTTL, pipe.HPTTL(ctx, r.key, fields...))
		}
	}
	if err := execute(ctx, pipe); err != nil {
		return nil, err
	}
	var items []item
	for _, r := range readings {
		if err := r.addFieldExpiry(); err != nil {
			report.failed(err.Error())
		} else {
			items = append(items, r.item)
		}
	}
	return items, nil
}

func (r *reading) addFieldExpiry() error {
	for part, reply := range r.fieldTTL {
		// Before Redis 7.4 fields do not expire, and the command is unknown.
		if err := reply.Err(); err != nil && !redis.HasErrorPrefix(err, "unknown command") {
			return err
		}
		for i, ms := range reply.Val() {
			if ms != -1 {
				r.parts = append(r.parts, []string{"HPEXPIRE", strconv.FormatInt(max(ms, 0), 10), "FIELDS", "1", r.parts[part][1+2*i]})
			}
		}
	}
	return nil
}
