// Package pubsub routes published messages to their subscribers.
package pubsub

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tidwall/redcon"

	"github.com/tandemcache/tandem/internal/glob"
)

// Kind is a way of subscribing.
type Kind uint8

// The kinds, and their number. Patterns match plain channels only.
const (
	Channel Kind = iota
	Pattern
	Shard
	Kinds
)

// A Subscriber receives messages.
type Subscriber interface {
	// Receive gets a message as a RESP array. It is called from any goroutine,
	// under any lock, and must not wait. It may change the first byte, and must
	// copy what it keeps.
	Receive(frame []byte)
}

// A Relay carries a message that was published here to other nodes, which give
// it to Deliver. It must not wait, and must copy what it keeps.
type Relay func(channel, payload []byte, sharded bool)

// keptFrame is the largest buffer that is used again.
const keptFrame = 64 << 10

type topic struct {
	name        []byte
	subscribers map[Subscriber]struct{}
}

// A Broker is safe for concurrent use. Its zero value is ready.
type Broker struct {
	relay  atomic.Pointer[Relay]
	frames sync.Pool // of *[]byte

	mu     sync.RWMutex
	topics [Kinds]map[string]topic
}

// SetRelay has every later Publish passed to relay.
func (b *Broker) SetRelay(relay Relay) { b.relay.Store(&relay) }

// Subscribe does nothing if s is subscribed already.
func (b *Broker) Subscribe(s Subscriber, kind Kind, name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.topics[kind] == nil {
		b.topics[kind] = map[string]topic{}
	}
	t, ok := b.topics[kind][name]
	if !ok {
		t = topic{[]byte(name), map[Subscriber]struct{}{}}
		b.topics[kind][name] = t
	}
	t.subscribers[s] = struct{}{}
}

// Unsubscribe returns once s can get no more messages by this subscription.
func (b *Broker) Unsubscribe(s Subscriber, kind Kind, name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	subscribers := b.topics[kind][name].subscribers
	if delete(subscribers, s); len(subscribers) == 0 {
		delete(b.topics[kind], name)
	}
	if len(b.topics[kind]) == 0 {
		b.topics[kind] = nil // a map never shrinks
	}
}

// Publish delivers a message and relays it. It returns the local deliveries.
func (b *Broker) Publish(channel, payload []byte, sharded bool) int {
	if relay := b.relay.Load(); relay != nil {
		(*relay)(channel, payload, sharded)
	}
	return b.Deliver(channel, payload, sharded)
}

// Deliver sends a message to the subscribers on this node, and counts them.
func (b *Broker) Deliver(channel, payload []byte, sharded bool) int {
	return b.route(channel, sharded, func(kind Kind, t topic) {
		buffer, _ := b.frames.Get().(*[]byte)
		if buffer == nil {
			buffer = new([]byte)
		}
		const framing = 96
		frame := slices.Grow((*buffer)[:0], framing+len(t.name)+len(channel)+len(payload))
		switch kind {
		case Pattern:
			frame = redcon.AppendBulk(append(frame[:0], "*4\r\n$8\r\npmessage\r\n"...), t.name)
		case Shard:
			frame = append(frame[:0], "*3\r\n$8\r\nsmessage\r\n"...)
		default:
			frame = append(frame[:0], "*3\r\n$7\r\nmessage\r\n"...)
		}
		frame = redcon.AppendBulk(redcon.AppendBulk(frame, channel), payload)
		for s := range t.subscribers {
			frame[0] = '*'
			s.Receive(frame)
		}
		if *buffer = frame; cap(frame) <= keptFrame {
			b.frames.Put(buffer)
		}
	})
}

// Audience returns what Deliver would return now.
func (b *Broker) Audience(channel []byte, sharded bool) int {
	return b.route(channel, sharded, func(Kind, topic) {})
}

func (b *Broker) route(channel []byte, sharded bool, visit func(Kind, topic)) (subscribers int) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	kind, patterns := Channel, b.topics[Pattern]
	if sharded {
		kind, patterns = Shard, nil
	}
	if t, ok := b.topics[kind][string(channel)]; ok {
		visit(kind, t)
		subscribers = len(t.subscribers)
	}
	for _, t := range patterns {
		if glob.Match(t.name, channel) {
			visit(Pattern, t)
			subscribers += len(t.subscribers)
		}
	}
	return subscribers
}

// Names returns, in order, the names of one kind that have subscribers.
func (b *Broker) Names(kind Kind) []string {
	b.mu.RLock()
	names := slices.Collect(maps.Keys(b.topics[kind]))
	b.mu.RUnlock()
	slices.Sort(names)
	return names
}

// Count returns how many names of one kind have subscribers.
func (b *Broker) Count(kind Kind) int {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return len(b.topics[kind])
}

// Subscribers returns the number of subscriptions to exactly this name.
func (b *Broker) Subscribers(kind Kind, name []byte) int {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return len(b.topics[kind][string(name)].subscribers)
}
