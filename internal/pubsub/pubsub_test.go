package pubsub

import (
	"slices"
	"testing"
)

type inbox struct{ frames string }

func (i *inbox) Receive(frame []byte) {
	i.frames += string(frame)
	frame[0] = '>'
}

func TestRouting(t *testing.T) {
	var b Broker
	var first, second inbox
	b.Subscribe(&first, Channel, "news")
	b.Subscribe(&second, Channel, "news")
	b.Subscribe(&second, Pattern, "n*")
	b.Subscribe(&second, Shard, "news")
	if n := b.Audience([]byte("news"), false); n != 3 || first.frames != "" {
		t.Errorf("the audience is %d, and it got %q", n, first.frames)
	}
	if plain, sharded := b.Publish([]byte("news"), []byte("a"), false), b.Publish([]byte("news"), []byte("b"), true); plain != 3 || sharded != 1 {
		t.Errorf("delivered %d and %d", plain, sharded)
	}
	const message = "*3\r\n$7\r\nmessage\r\n$4\r\nnews\r\n$1\r\na\r\n"
	if first.frames != message || second.frames != message+
		"*4\r\n$8\r\npmessage\r\n$2\r\nn*\r\n$4\r\nnews\r\n$1\r\na\r\n*3\r\n$8\r\nsmessage\r\n$4\r\nnews\r\n$1\r\nb\r\n" {
		t.Errorf("got %q and %q", first.frames, second.frames)
	}
	b.Unsubscribe(&first, Channel, "news")
	b.Unsubscribe(&first, Channel, "other")
	b.Unsubscribe(&second, Pattern, "n*")
	if !slices.Equal(b.Names(Channel), []string{"news"}) || b.Subscribers(Channel, []byte("news")) != 1 || b.Count(Pattern) != 0 {
		t.Errorf("left %v", b.topics)
	}
}

func TestOnlyPublishRelays(t *testing.T) {
	var b Broker
	var relayed []string
	b.SetRelay(func(_, payload []byte, _ bool) { relayed = append(relayed, string(payload)) })
	b.Publish(nil, []byte("local"), false)
	b.Deliver(nil, []byte("remote"), false)
	if !slices.Equal(relayed, []string{"local"}) {
		t.Errorf("relayed %q", relayed)
	}
}
