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

	"github.com/gomodule/redigo/redis"
)

const (
	// partElements is how much of a collection one request reads or writes. It
	// is even, so that pairs stay together.
	partElements = 1000
	// readAhead is how many keys are read at once, not knowing their sizes.
	readAhead = 100
)

type redisSource struct{ *server }

func openRedis(ctx context.Context, from Endpoint) ([]source, error) {
	connect := func(db int) *redisSource {
		// This leaves the eviction order alone, on servers new enough to offer it.
		return &redisSource{from.server(from.Addr, db, &call{name: "CLIENT", args: redis.Args{"NO-TOUCH", "ON"}})}
	}
	probe := connect(max(from.DB, 0))
	defer probe.close()
	keyspace, err := probe.info(ctx, "keyspace")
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

func (s *redisSource) String() string { return fmt.Sprintf("%s, database %d", s.addr, s.db) }
func (s *redisSource) database() int  { return s.db }

func (s *redisSource) list(ctx context.Context, size int, found func(int), batch func([]string) error) error {
	count, err := redis.Int(s.do(ctx, "DBSIZE"))
	if err != nil {
		return err
	}
	found(count)
	for cursor := firstCursor; ; {
		var keys []string
		reply, err := s.do(ctx, "SCAN", cursor, "COUNT", size)
		if err = cmp.Or(err, scan(reply, &cursor, &keys)); err != nil {
			return err
		}
		if err := batch(keys); err != nil || cursor == firstCursor {
			return err
		}
	}
}

// firstCursor starts a scan, and comes back when it is done.
const firstCursor = "0"

// A reading is one key on its way out of the source.
type reading struct {
	item
	kind          string
	contents, ttl *call
	fieldTTL      []*call // one for each of a hash's parts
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
	kinds := make([]*call, len(keys))
	for i, key := range keys {
		kinds[i] = about(key, "TYPE")
	}
	if err := s.run(ctx, kinds); err != nil {
		return nil, err
	}
	var readings []*reading
	var calls []*call
	for i, key := range keys {
		kind, err := redis.String(kinds[i].reply, kinds[i].err)
		r := &reading{key: key, kind: kind, ttl: about(key, "PTTL")}
		switch r.contents = r.request(firstCursor); {
		case err != nil:
			report.failed(err.Error())
		case r.kind == "none":
			report.expired()
		case r.contents == nil:
			report.skipped("of type " + r.kind + ", which Tandem does not have")
		default:
			readings, calls = append(readings, r), append(calls, r.contents, r.ttl)
		}
	}
	asked := time.Now()
	if err := s.run(ctx, calls); err != nil {
		return nil, err
	}
	var complete []*reading
	for _, r := range readings {
		switch err := r.finish(ctx, s.server, asked); {
		case errors.Is(err, redis.ErrNil):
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
func (r *reading) request(cursor string) *call {
	switch r.kind {
	case "string":
		return about(r.key, "GET")
	case "list": // in one piece, since a push or pop shifts every index
		return about(r.key, "LRANGE", 0, -1)
	case "hash", "set", "zset":
		return about(r.key, r.kind[:1]+"scan", cursor, "COUNT", partElements)
	}
	return nil
}

// finish reads the rest of a large collection. It returns redis.ErrNil if the key is gone.
func (r *reading) finish(ctx context.Context, from *server, asked time.Time) error {
	for {
		var elements []string
		cursor, err := firstCursor, r.contents.err
		switch {
		case err != nil:
		case r.kind == "string":
			r.value, err = redis.String(r.contents.reply, nil)
		case r.kind == "list":
			elements, err = redis.Strings(r.contents.reply, nil)
		default:
			err = scan(r.contents.reply, &cursor, &elements)
		}
		if err != nil {
			return err
		}
		if r.addParts(elements); cursor == firstCursor {
			break
		}
		// A scan ends quietly when its key goes away, so look again after it.
		r.contents, asked = r.request(cursor), time.Now()
		if err := from.run(ctx, []*call{r.contents, r.ttl}); err != nil {
			return err
		}
	}
	ms, err := redis.Int64(r.ttl.reply, r.ttl.err)
	if ms == -2 || r.kind != "string" && len(r.parts) == 0 {
		return cmp.Or(err, redis.ErrNil)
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
	var calls []*call
	for _, r := range readings {
		for i := 0; r.kind == "hash" && i < len(r.parts); i++ {
			fields := redis.Args{"FIELDS", len(r.parts[i]) / 2}
			for pair := range slices.Chunk(r.parts[i][1:], 2) {
				fields = append(fields, pair[0])
			}
			r.fieldTTL = append(r.fieldTTL, about(r.key, "HPTTL", fields...))
		}
		calls = append(calls, r.fieldTTL...)
	}
	if err := s.run(ctx, calls); err != nil {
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
	for part, asked := range r.fieldTTL {
		lifetimes, err := redis.Int64s(asked.reply, asked.err)
		// Before Redis 7.4 fields do not expire, and the command is unknown.
		if err != nil && !strings.HasPrefix(err.Error(), "ERR unknown command") {
			return err
		}
		for i, ms := range lifetimes[:min(len(lifetimes), len(r.parts[part])/2)] {
			if ms != -1 {
				r.parts = append(r.parts, []string{"HPEXPIRE", strconv.FormatInt(max(ms, 0), 10), "FIELDS", "1", r.parts[part][1+2*i]})
			}
		}
	}
	return nil
}
