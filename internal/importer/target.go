package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/redis/go-redis/v9"
)

// A target is one Tandem or a cluster of them.
type target struct {
	Endpoint
	cluster *redis.ClusterClient // nil for one server
	staging stagingNames

	mu        sync.Mutex
	databases map[int]*redis.Client
}

func openTarget(ctx context.Context, to Endpoint) (*target, error) {
	t := &target{Endpoint: to, databases: map[int]*redis.Client{}}
	fields, err := info(ctx, t.server(0), "default")
	switch {
	case err != nil && !refused(err):
		err = fmt.Errorf("no answer on what should be Tandem's RESP port: %w", err)
	case err == nil && fields["client_writes"] == "":
		err = errors.New("it is not a Tandem server")
	}
	if err != nil {
		t.close()
		return nil, err
	}
	if fields["cluster_enabled"] == "1" {
		options := to.redisOptions(0).Cluster()
		options.MaxRedirects = 8
		t.cluster = redis.NewClusterClient(options)
	}
	return t, nil
}

func (t *target) server(db int) *redis.Client {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.databases[db] == nil {
		t.databases[db] = redis.NewClient(t.redisOptions(db).Simple())
	}
	return t.databases[db]
}

// pipeline keeps a source's database number unless the target's URL names one.
func (t *target) pipeline(db int) redis.Pipeliner {
	if t.DB != AllDatabases {
		db = t.DB
	}
	if t.cluster != nil && db == 0 {
		return t.cluster.Pipeline()
	}
	return t.server(db).Pipeline()
}

func (t *target) close() {
	for _, client := range t.databases {
		_ = client.Close()
	}
	if t.cluster != nil {
		_ = t.cluster.Close()
	}
}

// A status sums up the target's primaries.
type status struct {
	clientWrites, evictions int64
	// readsThrough holds if every primary does.
	readsThrough bool
	// upstreamReason says why a primary that has upstreams does not read them.
	upstreamReason string
}

func (t *target) status(ctx context.Context) (status, error) {
	var mu sync.Mutex
	sum := status{readsThrough: t.DB <= 0}
	add := func(ctx context.Context, client *redis.Client) error {
		fields, err := info(ctx, client, "default")
		writes, writesErr := strconv.ParseInt(fields["client_writes"], 10, 64)
		evictions, evictionsErr := strconv.ParseInt(fields["evicted_keys"], 10, 64)
		if err = cmp.Or(err, writesErr, evictionsErr); err != nil {
			return fmt.Errorf("target %s: %w", client.Options().Addr, err)
		}
		mu.Lock()
		defer mu.Unlock()
		sum.clientWrites += writes
		sum.evictions += evictions
		sum.readsThrough = sum.readsThrough && fields["upstream_state"] == "on"
		sum.upstreamReason = cmp.Or(sum.upstreamReason, fields["upstream_reason"])
		return nil
	}
	var err error
	if t.cluster != nil {
		err = t.cluster.ForEachMaster(ctx, add)
	} else {
		err = add(ctx, t.server(0))
	}
	return sum, err
}
