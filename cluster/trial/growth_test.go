package trial

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/bradfitz/gomemcache/memcache"
	"github.com/redis/go-redis/v9"

	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/cluster/topology"
)

func TestGrowAndShrink(t *testing.T) {
	r := newRig(t).grow(2, 0)
	l := r.fill(*keyCount)
	step := func(what string, change func() *node) {
		before, stop := r.status(), l.through(r.running()...).load()
		time.Sleep(time.Second)
		start := time.Now()
		changed := change()
		r.timed(fmt.Sprintf("%s with %d keys, under load", what, len(l.acked)), start)
		time.Sleep(time.Second)
		stop().requireClean(r, what)
		r.checkOwners()
		r.checkLeastMovement(before, r.status(), changed.id)
		l.audit().requireClean(r, "audit")
		r.await("the nodes to hold each key once", func() bool {
			total := 0
			for _, n := range r.running() {
				total += int(n.client.DBSize(t.Context()).Val())
			}
			return total == len(l.acked)
		})
	}
	step("2 to 3 nodes", func() *node { return r.add().awaitReady() })
	step("3 to 4 nodes", func() *node { return r.add().awaitReady() })
	step("4 to 3 nodes", func() *node {
		r.nodes[1].operate("remove", r.nodes[0].resp) // the founder, and so the leader
		return r.nodes[0]
	})
	r.terminate(r.nodes[0])
	l.through(r.running()...).audit().requireClean(r, "audit without the removed node")
	r.nodes[1].operate("status")
}

// checkLeastMovement requires equal shares, and that every slot that moved went
// to the one node that came, or from the one that left.
func (r *rig) checkLeastMovement(before, after topology.Status, changed topology.ID) {
	r.Helper()
	for _, n := range after.Members() {
		if share := slot.Count / len(after.Members()); n.Slots.Len() != share && n.Slots.Len() != share+1 {
			r.Errorf("%s has %d slots, and its share is %d", n.RESP(), n.Slots.Len(), share)
		}
		for _, old := range before.Members() {
			if moved := n.Slots.Intersect(old.Slots); old.ID != n.ID && old.ID != changed && n.ID != changed && !moved.Empty() {
				r.Errorf("%d slots moved needlessly from %s to %s", moved.Len(), old.RESP(), n.RESP())
			}
		}
	}
}

// An operation on a register that holds a number, or 0 when its key is missing.
type operation struct {
	key, verb string
	value     int64
}

func registers() porcupine.Model {
	return porcupine.Model{
		Partition: func(history []porcupine.Operation) (parts [][]porcupine.Operation) {
			byKey := map[string][]porcupine.Operation{}
			for _, o := range history {
				byKey[o.Input.(operation).key] = append(byKey[o.Input.(operation).key], o)
			}
			for _, part := range byKey {
				parts = append(parts, part)
			}
			return parts
		},
		Init: func() any { return int64(0) },
		Step: func(state, input, output any) (bool, any) {
			held, answer := state.(int64), output.(int64)
			switch o := input.(operation); {
			case o.verb == "set":
				return true, o.value
			case o.verb == "delete":
				return answer == min(held, 1), int64(0)
			case o.verb == "INCR" || o.verb == "incr" && held != 0:
				return answer == held+1, held + 1
			}
			return answer == held, held
		},
	}
}

func (o operation) overRESP(c *redis.ClusterClient) (answer int64, err error) {
	switch ctx := context.Background(); o.verb {
	case "set":
		return 0, c.Set(ctx, o.key, o.value, 0).Err()
	case "delete":
		return c.Del(ctx, o.key).Result()
	case "INCR":
		return c.Incr(ctx, o.key).Result()
	default:
		return c.Get(ctx, o.key).Int64()
	}
}

func (o operation) overMemcache(c *memcache.Client) (int64, error) {
	switch o.verb {
	case "set":
		return 0, c.Set(&memcache.Item{Key: o.key, Value: strconv.AppendInt(nil, o.value, 10)})
	case "delete":
		return 1, c.Delete(o.key)
	case "incr":
		answer, err := c.Increment(o.key, 1)
		return int64(answer), err
	}
	item, err := c.Get(o.key)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(string(item.Value), 10, 64)
}

func TestLinearizableWhileSlotsMove(t *testing.T) {
	r := newRig(t).grow(3, 1)
	r.fill(*keyCount / 10) // so that a move takes a while
	cluster, fronts := r.dial(r.running())
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	histories, start := make([][]porcupine.Operation, workers), time.Now()
	for client := range workers {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(uint64(client), 1))
			for ctx.Err() == nil {
				o := operation{fmt.Sprint("register:", random.IntN(48)), []string{"get", "get", "set", "delete", "incr", "INCR"}[random.IntN(6)], 1 + random.Int64N(1<<50)}
				var answer int64
				var err error
				called := time.Since(start)
				if o.verb == "INCR" || o.verb != "incr" && random.IntN(2) == 0 {
					answer, err = o.overRESP(cluster)
				} else {
					answer, err = o.overMemcache(fronts[random.IntN(len(fronts))])
				}
				if errors.Is(err, redis.Nil) || errors.Is(err, memcache.ErrCacheMiss) {
					answer = 0
				} else if err != nil {
					t.Errorf("%v: %v", o, err)
					return
				}
				histories[client] = append(histories[client], porcupine.Operation{
					ClientId: client, Input: o, Output: answer, Call: int64(called), Return: int64(time.Since(start)),
				})
			}
		})
	}
	for range 12 {
		visitor := r.add().awaitReady()
		r.nodes[0].operate("remove", visitor.resp)
		r.nodes[3].awaitReady().operate("failover", r.nodes[3].resp)
	}
	stop()
	clients.Wait()
	history := slices.Concat(histories...)
	result := porcupine.CheckOperationsTimeout(registers(), history, 5*time.Minute)
	if t.Logf("%d operations during %d moves: %v", len(history), r.status().LastMove, result); result != porcupine.Ok {
		t.Error("the history is not known to be linearizable")
	}
}

func TestFullLoadFailsNobody(t *testing.T) {
	r := newRig(t).grow(3, 3)
	l := r.fill(*keyCount)
	before, stop := r.status(), l.load()
	time.Sleep(*loadTime)
	stop().requireClean(r, fmt.Sprint(*loadTime, " of full load"))
	after, elections := r.status(), 0
	for _, n := range r.nodes {
		if was, is := before.Node(n.id), after.Node(n.id); was.Primary != is.Primary || was.Slots != is.Slots || bytes.Contains(n.log(), []byte("has failed")) {
			t.Errorf("%s was failed, or failed another", n.resp)
		}
		elections += bytes.Count(n.log(), []byte("leading the cluster"))
	}
	t.Logf("%d changes of state, and %d leaders since the start", after.Version-before.Version, elections)
}
