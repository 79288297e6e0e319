package importer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/gomodule/redigo/redis"

	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/internal/mcclient"
	"github.com/tandemcache/tandem/internal/upstream"
)

const alreadyThere = "already on the target"

var errFull = errors.New("the target is full, and what it evicted would be deleted from the old nodes too: raise its --maxmemory")

// maxArgument is the most that a request can carry in one piece. The target
// hangs up on more, which would end the import.
const maxArgument = 64 << 20

func (it *item) largest() int {
	size := max(len(it.key), len(it.value))
	for _, part := range it.parts {
		for _, word := range part {
			size = max(size, len(word))
		}
	}
	return size
}

// write stores the items that the target lacks. A collection is built under
// another name and renamed when it is whole, so that an interruption cannot
// leave a part of it for the next run to skip.
func (t *target) write(ctx context.Context, db int, items []item, report *Report) error {
	items = slices.DeleteFunc(items, func(it item) bool {
		if it.largest() <= maxArgument {
			return false
		}
		report.failed("larger than the 64 MiB that Tandem allows a value")
		return true
	})
	names, parts := make([]string, len(items)), make([][]*call, len(items))
	for i, it := range items {
		if it.parts != nil {
			names[i] = t.staging.next(it.key)
		}
		for number, part := range it.parts {
			parts[i] = append(parts[i], about(names[i], "IMPORT.STAGE", redis.Args{number}.AddFlat(part)...))
		}
	}
	if err := t.run(ctx, db, slices.Concat(parts...)); err != nil {
		return err
	}
	stored, discarded := make([]*call, len(items)), []*call{}
	for i, it := range items {
		ttl, alive := it.ttl()
		switch bad := slices.IndexFunc(parts[i], func(part *call) bool { return part.err != nil }); {
		case bad >= 0:
			report.failed(parts[i][bad].err.Error())
		case !alive:
			report.expired()
		case it.parts != nil:
			stored[i] = about(names[i], "IMPORT.COMMIT", it.key, ttl)
		default:
			stored[i] = about(it.key, "IMPORT.SET", ttl, int64(it.flags), it.value)
		}
		if stored[i] != nil && t.force {
			stored[i].args = append(stored[i].args, "FORCE")
		}
		if stored[i] == nil && it.parts != nil {
			discarded = append(discarded, about(names[i], "IMPORT.DISCARD"))
		}
	}
	if err := t.run(ctx, db, discarded); err != nil {
		return err
	}
	return t.tally(ctx, db, items, stored, 1, report)
}

// rehearse counts what write would do.
func (t *target) rehearse(ctx context.Context, db int, items []item, report *Report) error {
	exists := make([]*call, len(items))
	for i, it := range items {
		exists[i] = about(it.key, "IMPORT.HAS")
	}
	return t.tally(ctx, db, items, exists, 0, report)
}

// tally runs the call of each item that has one, and counts the item by the answer.
func (t *target) tally(ctx context.Context, db int, items []item, calls []*call, ifCopied int64, report *Report) error {
	if err := t.run(ctx, db, slices.DeleteFunc(slices.Clone(calls), func(c *call) bool { return c == nil })); err != nil {
		return err
	}
	for i, c := range calls {
		if c == nil {
			continue
		}
		switch answer, err := redis.Int64(c.reply, c.err); {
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

// warmKeys is few enough to arrive within the target's patience, however large they are.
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
	if dryRun || t.clustered { // in a cluster, a command's keys share a slot
		size = 1
	}
	var calls []*call
	for chunk := range slices.Chunk(keys, size) {
		calls = append(calls, &call{name: command, key: chunk[0], args: redis.Args{}.AddFlat(chunk)})
	}
	if err := t.run(ctx, 0, calls); err != nil {
		return nil, err
	}
	var outcomes []int64
	for _, c := range calls {
		switch err = cmp.Or(err, c.err); {
		case !dryRun:
			some, sliceErr := redis.Int64s(c.reply, nil)
			outcomes, err = append(outcomes, some...), cmp.Or(err, sliceErr)
		case c.reply == int64(1):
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
		case upstream.Full:
			err = errFull
		case upstream.Unknown:
			report.failed("the target could not fetch or store it")
		default:
			report.copied(keys[i], uint32(outcome))
		}
	}
	return missing, err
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
