package trial

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tandemcache/tandem/cluster/slot"
)

func TestCommandsReachEveryNode(t *testing.T) {
	r := newRig(t).grow(3, 1)
	l := r.fill(8000)
	front := r.converse(r.nodes[3].memcache) // a replica forwards everything
	front.expect("delete_prefix key:7", "DELETED 1111\r")
	if found := l.audit(); found.lost != 1111 {
		t.Errorf("after delete_prefix: %v", found)
	}
	r.add()
	front.expect("delete_prefix key:6", "DELETED 1111\r")
	if found := l.audit(); found.lost != 1111 {
		t.Errorf("after delete_prefix during a move: %v", found)
	}
	front.expect("flush_all", "OK")
	if found := l.audit(); found.lost != 8000-2*1111 {
		t.Errorf("after flush_all: %v", found)
	}

	l = r.fill(8000)
	front.expect("flush_all 3600", "OK")
	l.audit().requireClean(r, "before a delayed flush")
	front.expect("flush_all 1", "OK")
	lost := 0
	r.await("the delayed flush", func() bool { lost += l.audit().lost; return lost == 8000 })
}

func (r *rig) receive(s *redis.PubSub, want string) {
	r.Helper()
	if got, err := s.ReceiveTimeout(r.Context(), giveUp); !strings.HasPrefix(fmt.Sprint(got), want) {
		r.Fatalf("received %.80v (%v), want %s", got, err, want)
	}
}

func TestPublishing(t *testing.T) {
	r := newRig(t).grow(3, 3)
	ctx := t.Context()
	var listeners []*redis.PubSub
	for _, n := range r.nodes {
		listeners = append(listeners, n.client.PSubscribe(ctx, "news.*"))
		r.receive(listeners[len(listeners)-1], "psubscribe")
	}
	for _, n := range r.nodes {
		for i := range 50 {
			r.must(n.client.Publish(ctx, "news.a", i).Err())
		}
		for _, listener := range listeners {
			for i := range 50 {
				r.receive(listener, fmt.Sprintf("Message<news.a: %d>", i))
			}
		}
	}

	primary := r.primary(false)
	replica, channel := r.node(r.status().Replicas(primary.id)[0].ID), r.keyOf(primary, "shard")
	shard := []*redis.PubSub{primary.client.SSubscribe(ctx, channel), replica.client.SSubscribe(ctx, channel)}
	receiveBoth := func(want string) {
		for _, listener := range shard {
			r.receive(listener, want)
		}
	}
	receiveBoth("ssubscribe")
	for _, n := range []*node{primary, replica} {
		r.must(n.client.SPublish(ctx, channel, n.resp).Err())
		receiveBoth("Message<" + channel + ": " + n.resp)
	}
	r.nodes[0].operate("remove", primary.resp)
	receiveBoth("sunsubscribe: " + channel)
	if s := r.status(); s.Node(primary.id).Slots.Has(slot.Of([]byte(channel))) {
		t.Error("the slot has not moved")
	}

	// Far more than the sockets and the backlog hold. A publisher that waited would never finish.
	replica.signal(syscall.SIGSTOP)
	payload, longest := strings.Repeat("x", 256<<10), time.Duration(0)
	for range 400 {
		start := time.Now()
		r.must(r.nodes[0].client.Publish(ctx, "bulk", payload).Err())
		longest = max(longest, time.Since(start))
	}
	t.Logf("TIME the longest PUBLISH beside a stalled node: %v", longest)
}
