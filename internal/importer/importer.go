// Package importer copies running memcached and Redis servers into Tandem.
//
// Each source lists its keys in batches. A batch is read from the source and
// offered to the target, which keeps what it already has. A target that reads
// through to the source is sent the keys alone, and fetches them itself.
package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
)

const (
	batchKeys  = 1000
	batchBytes = 4 << 20
	// workers lets one batch be read while others are written.
	workers = 4
)

// Options describe an import.
type Options struct {
	From []Endpoint
	To   Endpoint
	// Rate limits the keys handled per second, over all sources. 0 is no limit.
	Rate int
	// DryRun counts what would happen and writes nothing.
	DryRun bool
	// Force copies into a target that clients write to.
	Force bool
	// Progress, if set, is told of keys as they are found and as they are
	// finished. It is called from several goroutines.
	Progress func(found, finished int)
}

// An item is one key of a source. A collection has parts in place of a value.
type item struct {
	key      string
	value    string
	flags    uint32
	deadline time.Time // zero if it does not expire
	// parts are the commands, less their key, that rebuild a collection.
	parts [][]string
}

// ttl is in milliseconds, and 0 for an item that does not expire.
func (it *item) ttl() (ms int64, alive bool) {
	if it.deadline.IsZero() {
		return 0, true
	}
	ms = time.Until(it.deadline).Milliseconds()
	return ms, ms > 0
}

// A source is a memcached node or one database of a Redis.
type source interface {
	fmt.Stringer
	database() int
	// list tells found how many keys to expect, and hands them to batch.
	list(ctx context.Context, size int, found func(int), batch func(keys []string) error) error
	// read hands the items that still exist to each, a few megabytes at a
	// time, and counts the other keys. It is safe for concurrent use.
	read(ctx context.Context, keys []string, report *Report, each func([]item) error) error
	close()
}

type job struct {
	Options
	target  *target
	warm    bool
	limiter *rate.Limiter
	report  *Report
}

// Run imports until it is done, fails, or ctx ends. The report is nil if it
// did not begin, and otherwise covers what was done, also after an error.
func Run(ctx context.Context, options Options) (*Report, error) {
	j := &job{Options: options, limiter: rate.NewLimiter(rate.Inf, batchKeys)}
	if j.Progress == nil {
		j.Progress = func(int, int) {}
	}
	if j.Rate > 0 {
		j.limiter = rate.NewLimiter(rate.Limit(j.Rate), min(max(j.Rate/20, 1), batchKeys))
	}
	var err error
	if j.target, err = openTarget(ctx, j.To); err != nil {
		return nil, fmt.Errorf("target %s: %w", j.To.Addr, err)
	}
	defer j.target.close()
	j.target.force = j.Force

	var sources []source
	defer func() {
		for _, s := range sources {
			s.close()
		}
	}()
	j.warm = true
	for _, from := range j.From {
		open := openMemcached
		if from.Redis {
			open, j.warm = openRedis, false
		}
		opened, err := open(ctx, from)
		if err != nil {
			return nil, fmt.Errorf("source %s: %w", from.Addr, err)
		}
		sources = append(sources, opened...)
	}

	before, err := j.target.status(ctx)
	if err != nil {
		return nil, err
	}
	j.warm = j.warm && before.readsThrough
	if err := j.checkSafe(before); err != nil {
		return nil, err
	}
	j.report = &Report{DryRun: j.DryRun, Warmed: j.warm}
	err = j.runAll(ctx, sources)
	if after, statusErr := j.target.status(ctx); statusErr == nil {
		j.report.Evicted = max(after.evictions-before.evictions, 0)
		err = cmp.Or(err, j.checkSafe(after))
	}
	if failed := j.report.Failed.Total(); err == nil && failed > 0 {
		err = fmt.Errorf("%d of the items could not be copied", failed)
	}
	return j.report, err
}

func (j *job) checkSafe(now status) error {
	switch {
	case j.warm && !now.readsThrough:
		return fmt.Errorf("the target no longer reads through: %s", now.upstreamReason)
	case !j.warm && now.hasUpstream && slices.ContainsFunc(j.From, func(e Endpoint) bool { return !e.Redis }):
		return fmt.Errorf("a copy would be deleted from the target's --upstream nodes as it is stored (%s). "+
			`Import memcached nodes by themselves while the target reads through, or first run CONFIG SET upstream ""`,
			cmp.Or(now.upstreamReason, "a Redis is among the sources, or --to names another database"))
	case j.warm || j.Force:
		return nil
	case now.upstreamReason != "":
		return fmt.Errorf("the target has --upstream but does not read through: %s. A copy could bring back stale values; pass --force to copy anyway", now.upstreamReason)
	case now.clientsWrote:
		return errors.New("clients have written to the target, so a copy could bring back a key that they deleted. " +
			"Start the target with --upstream and import will warm it safely, or pass --force to copy anyway")
	}
	return nil
}

func (j *job) runAll(ctx context.Context, sources []source) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var guard sync.WaitGroup
	guard.Go(func() { stop(j.guard(ctx)) })
	// A source that fails leaves the others to finish.
	var running sync.WaitGroup
	errs := make([]error, len(sources))
	for i, s := range sources {
		running.Go(func() {
			if err := j.run(ctx, s); err != nil {
				errs[i] = fmt.Errorf("copying %s: %w", s, err)
			}
		})
	}
	running.Wait()
	err := cmp.Or(context.Cause(ctx), errors.Join(errs...))
	stop(nil)
	guard.Wait()
	return err
}

// guard returns as soon as going on would be unsafe.
func (j *job) guard(ctx context.Context) error {
	for tick := time.Tick(250 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		now, err := j.target.status(ctx)
		if err == nil {
			err = j.checkSafe(now)
		}
		if err != nil {
			return err
		}
	}
}

func (j *job) run(ctx context.Context, s source) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	err := s.list(ctx, j.limiter.Burst(), func(n int) { j.Progress(n, 0) }, func(keys []string) error {
		for chunk := range slices.Chunk(keys, j.limiter.Burst()) {
			if err := j.limiter.WaitN(ctx, len(chunk)); err != nil {
				return err
			}
			group.Go(func() error {
				defer j.Progress(0, len(chunk))
				return j.move(ctx, s, chunk)
			})
		}
		return nil
	})
	return cmp.Or(group.Wait(), err)
}

func (j *job) move(ctx context.Context, s source, keys []string) error {
	if !j.warm {
		write := j.target.write
		if j.DryRun {
			write = j.target.rehearse
		}
		return s.read(ctx, keys, j.report, func(items []item) error { return write(ctx, s.database(), items, j.report) })
	}
	missing, err := j.target.warm(ctx, keys, j.DryRun, j.report)
	if err != nil {
		return err
	}
	// What the source still has, the target would fetch or has looked for elsewhere.
	return s.read(ctx, missing, j.report, func(items []item) error {
		for _, it := range items {
			if j.DryRun {
				j.report.copied(it.key, it.flags)
			} else {
				j.report.skipped("not on the node that the target's --upstream and --upstream-hash choose")
			}
		}
		return nil
	})
}
