package importer

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/internal/mcclient"
	"github.com/tandemcache/tandem/internal/upstream"
)

const alreadyThere = "already on the target"

// write stores the items that the target lacks. A collection is built under
// another name and renamed when it is whole, so that an interruption cannot
// leave a part of it for the next run to skip.
func (t *target) write(ctx context.Context, db int, items []item, report *Report) error {
	pipe := t.pipeline(db)
	names, parts := make([]string, len(items)), make([][]*redis.Cmd, len(items))
	for i, it := range items {
		if it.parts != nil {
			names[i] = t.staging.next(it.key)
		}
		for number, part := range it.parts {
			args := []any{"IMPORT.STAGE", names[i], number}
			for _, word := range part {
				args = append(args, word)
			}
			parts[i] = append(parts[i], pipe.Do(ctx, args...))
		}
	}
	if err := execute(ctx, pipe); err != nil {
		return err
	}
	stored := make([]*redis.Cmd, len(items))
	for i, it := range items {
		ttl, alive := it.ttl()
		switch bad := slices.IndexFunc(parts[i], func(part *redis.Cmd) bool { return part.Err() != nil }); {
		case bad >= 0:
			report.failed(parts[i][bad].Err().Error())
		case !alive:
			report.expired()
		case it.parts != nil:
			stored[i] = pipe.Do(ctx, "IMPORT.COMMIT", names[i], it.key, ttl)
		default:
			stored[i] = pipe.Do(ctx, "IMPORT.SET", it.key, ttl, it.flags, it.value)
		}
		if stored[i] == nil && it.parts != nil {
			pipe.Do(ctx, "IMPORT.DISCARD", names[i])
		}
	}
	return tally(ctx, pipe, items, stored, 1, report)
}

// rehearse counts what write would do.
func (t *target) rehearse(ctx context.Context, db int, items []item, report *Report) error {
	pipe := t.pipeline(db)
	exists := make([]*redis.Cmd, len(items))
	for i, it := range items {
		exists[i] = pipe.Do(ctx, "IMPORT.HAS", it.key)
	}
	return tally(ctx, pipe, items, exists, 0, report)
}

// tally runs pipe and counts each item that has a reply.
func tally(ctx context.Context, pipe redis.Pipeliner, items []item, replies []*redis.Cmd, ifCopied int64, report *Report) error {
	if err := execute(ctx, pipe); err != nil {
		return err
	}
	for i, reply := range replies {
		if reply == nil {
			continue
		}
		switch answer, err := reply.Int64(); {
		case err != nil:
			report.failed(err.Error())
		case answer == ifCopied:
			report.copied(items[i].key, items[i].flags)
		default:
			report.skipped(alreadyThere)
		}
	}
	return nil
}

// warmKeys is few, since clients' misses wait behind a batch at the old node.
const warmKeys = 100

// warm has the target fetch keys, and returns those that it still lacks.
func (t *target) warm(ctx context.Context, keys []string, dryRun bool, report *Report) (missing []string, err error) {
	keys = slices.DeleteFunc(keys, func(key string) bool {
		if mcclient.LegalKey(key) {
			return false
		}
		report.skipped("a binary key, which read-through does not cover")
		return true
	})
	command, size := "IMPORT.WARM", warmKeys
	if dryRun {
		command = "IMPORT.HAS"
	}
	if dryRun || t.cluster != nil { // in a cluster, a command's keys share a slot
		size = 1
	}
	pipe := t.pipeline(0)
	var replies []*redis.Cmd
	for chunk := range slices.Chunk(keys, size) {
		args := []any{command}
		for _, key := range chunk {
			args = append(args, key)
		}
		replies = append(replies, pipe.Do(ctx, args...))
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, err
	}
	var outcomes []int64
	for _, reply := range replies {
		switch {
		case !dryRun:
			some, sliceErr := reply.Int64Slice()
			outcomes, err = append(outcomes, some...), cmp.Or(err, sliceErr)
		case reply.Val() == int64(1):
			outcomes = append(outcomes, int64(upstream.Present))
		default:
			outcomes = append(outcomes, int64(upstream.Missing))
		}
	}
	if err != nil || len(outcomes) != len(keys) {
		return nil, cmp.Or(err, fmt.Errorf("the target answered for %d of %d keys", len(outcomes), len(keys)))
	}
	for i, outcome := range outcomes {
		switch upstream.Outcome(outcome) {
		case upstream.Missing:
			missing = append(missing, keys[i])
		case upstream.Present:
			report.skipped(alreadyThere)
		case upstream.Unknown:
			report.failed("the target could not fetch or store it")
		default:
			report.copied(keys[i], uint32(outcome))
		}
	}
	return missing, nil
}

// stagingNames makes keys that nobody else uses, each in a chosen hash slot.
type stagingNames struct {
	once  sync.Once
	run   string
	tags  []string // a hash tag for each slot
	count atomic.Uint64
}

func (s *stagingNames) next(key string) string {
	s.once.Do(func() {
		s.run, s.tags = rand.Text(), make([]string, slot.Count)
		for n, left := 0, len(s.tags); left > 0; n++ {
			tag := strconv.Itoa(n)
			if at := slot.Of([]byte(tag)); s.tags[at] == "" {
				s.tags[at] = tag
				left--
			}
		}
	})
	return fmt.Sprintf("tandem-import:{%s}:%s:%d", s.tags[slot.Of([]byte(key))], s.run, s.count.Add(1))
}
