package resp

import (
	"maps"
	"slices"
	"strings"

	"github.com/tandemcache/tandem/internal/glob"
	"github.com/tandemcache/tandem/internal/pubsub"
)

// A shard channel is declared as a key, which has it routed by its slot.
func pubSubCommands() []command {
	const listens = pubSub | noScript | whileSubscribed
	return []command{
		{
			name: "subscribe", arity: -2, flags: listens, run: subscribe(pubsub.Channel),
			syntax: "channel [channel ...]", summary: "Listens to channels.",
		},
		{
			name: "psubscribe", arity: -2, flags: listens, run: subscribe(pubsub.Pattern),
			syntax: "pattern [pattern ...]", summary: "Listens to the channels that match patterns.",
		},
		{
			name: "ssubscribe", arity: -2, flags: listens, keys: allKeys(inspectKey), run: subscribe(pubsub.Shard),
			syntax: "shardchannel [shardchannel ...]", summary: "Listens to shard channels.",
		},
		{
			name: "unsubscribe", arity: -1, flags: listens, run: unsubscribe(pubsub.Channel),
			syntax: "[channel [channel ...]]", summary: "Stops listening to some channels, or to all.",
		},
		{
			name: "punsubscribe", arity: -1, flags: listens, run: unsubscribe(pubsub.Pattern),
			syntax: "[pattern [pattern ...]]", summary: "Stops listening to some patterns, or to all.",
		},
		{
			name: "sunsubscribe", arity: -1, flags: listens, keys: allKeys(inspectKey), run: unsubscribe(pubsub.Shard),
			syntax: "[shardchannel [shardchannel ...]]", summary: "Stops listening to some shard channels, or to all.",
		},
		{
			name: "publish", arity: 3, flags: pubSub | publishes | fast, run: (*conn).publish,
			syntax: "channel message", summary: "Sends a message, and returns how many subscribers on this node got it.",
		},
		{
			name: "spublish", arity: 3, flags: pubSub | publishes | fast, keys: oneKey(inspectKey), run: (*conn).publish,
			syntax: "shardchannel message", summary: "Sends a message to a shard channel.",
		},
		{
			name: "pubsub", arity: -2, summary: "Describes the subscriptions on this node.",
			subcommands: []command{
				{
					name: "channels", arity: -2, flags: pubSub, run: listChannels(pubsub.Channel),
					syntax: "[pattern]", summary: "Lists the channels that have subscribers.",
				},
				{
					name: "shardchannels", arity: -2, flags: pubSub, run: listChannels(pubsub.Shard),
					syntax: "[pattern]", summary: "Lists the shard channels that have subscribers.",
				},
				{
					name: "numsub", arity: -2, flags: pubSub, run: countSubscribers(pubsub.Channel),
					syntax: "[channel [channel ...]]", summary: "Counts the subscribers of channels.",
				},
				{
					name: "shardnumsub", arity: -2, flags: pubSub, run: countSubscribers(pubsub.Shard),
					syntax: "[shardchannel [shardchannel ...]]", summary: "Counts the subscribers of shard channels.",
				},
				{
					name: "numpat", arity: 2, flags: pubSub, run: (*conn).countPatterns,
					summary: "Counts the patterns that have subscribers.",
				},
				helpCommand(),
			},
		},
	}
}

// channelsOf returns the channels of r that ACL rules must allow.
func channelsOf(r *request) (channels [][]byte, arePatterns bool) {
	switch name := r.command.name; name {
	case "publish", "spublish":
		return r.args[1:2], false
	case "subscribe", "ssubscribe", "psubscribe":
		return r.args[1:], name == "psubscribe"
	}
	return nil, false
}

// subscriptionCost is what each is charged to the client budget, besides its name.
const subscriptionCost = 384

// subscriptions is the names that a client listens to, by kind.
type subscriptions [pubsub.Kinds]map[string]struct{}

// count is the number that confirmations carry: shard channels are counted apart.
func (s *subscriptions) count(kind pubsub.Kind) int {
	switch {
	case s == nil:
		return 0
	case kind == pubsub.Shard:
		return len(s[kind])
	}
	return len(s[pubsub.Channel]) + len(s[pubsub.Pattern])
}

// Receive implements pubsub.Subscriber.
func (c *conn) Receive(frame []byte) {
	if c.takesPushes.Load() {
		frame[0] = '>'
	}
	c.wire.Push(frame)
}

func subscribe(kind pubsub.Kind) func(*conn, *request) error {
	return func(c *conn, r *request) error {
		if c.subscriptions == nil {
			c.setSubscriptions(&subscriptions{{}, {}, {}})
		}
		for _, arg := range r.args[1:] {
			name := string(arg)
			if _, known := c.subscriptions[kind][name]; !known {
				c.subscriptions[kind][name] = struct{}{}
				c.wire.Charge(subscriptionCost + 2*len(name))
				c.server.Broker.Subscribe(c, kind, name)
			}
			c.confirm(r, kind, &name)
		}
		return nil
	}
}

func unsubscribe(kind pubsub.Kind) func(*conn, *request) error {
	return func(c *conn, r *request) error {
		var names []string
		for _, arg := range r.args[1:] {
			names = append(names, string(arg))
		}
		if names == nil && c.subscriptions != nil {
			names = slices.Sorted(maps.Keys(c.subscriptions[kind]))
		}
		if len(names) == 0 {
			c.confirm(r, kind, nil)
		}
		for _, name := range names {
			c.dropSubscription(kind, name)
			if !c.nested {
				c.wire.TakePushes() // no message may follow the confirmation
			}
			c.confirm(r, kind, &name)
		}
		return nil
	}
}

func (c *conn) confirm(r *request, kind pubsub.Kind, name *string) {
	c.pushOf(3)
	if c.bulkString(r.command.name); name == nil {
		c.null()
	} else {
		c.bulkString(*name)
	}
	c.count(c.subscriptions.count(kind))
}

func (c *conn) dropSubscription(kind pubsub.Kind, name string) {
	s := c.subscriptions
	if s == nil {
		return
	}
	if _, known := s[kind][name]; known {
		delete(s[kind], name)
		c.wire.Charge(-subscriptionCost - 2*len(name))
		c.server.Broker.Unsubscribe(c, kind, name)
	}
	if s.count(pubsub.Channel)+s.count(pubsub.Shard) == 0 {
		c.setSubscriptions(nil)
	}
}

func (c *conn) setSubscriptions(s *subscriptions) {
	c.subscriptions = s
	if c.subscribed.Store(s != nil); s != nil {
		c.server.subscribers.Add(1)
	} else {
		c.server.subscribers.Add(-1)
	}
	c.modeChanged()
}

func (c *conn) unsubscribeAll() {
	if c.subscriptions == nil {
		return
	}
	for kind, names := range c.subscriptions {
		for name := range names {
			c.dropSubscription(pubsub.Kind(kind), name)
		}
	}
}

func (c *conn) publish(r *request) error {
	c.count(c.send(message{channel: r.args[1], payload: r.args[2], sharded: len(r.keys) > 0, relayed: true}))
	return nil
}

func listChannels(kind pubsub.Kind) func(*conn, *request) error {
	return func(c *conn, r *request) error {
		if len(r.args) > 3 {
			return replyError("ERR unknown subcommand or wrong number of arguments for '" +
				quotable(r.args[1], maxNameLength) + "'. Try " + strings.ToUpper(string(r.args[0])) + " HELP.")
		}
		names := slices.DeleteFunc(c.server.Broker.Names(kind), func(name string) bool {
			return len(r.args) == 3 && !glob.Match(r.args[2], []byte(name))
		})
		c.array(len(names))
		for _, name := range names {
			c.bulkString(name)
		}
		return nil
	}
}

func countSubscribers(kind pubsub.Kind) func(*conn, *request) error {
	return func(c *conn, r *request) error {
		c.array(2 * len(r.args[2:]))
		for _, name := range r.args[2:] {
			c.bulk(name)
			c.count(c.server.Broker.Subscribers(kind, name))
		}
		return nil
	}
}

func (c *conn) countPatterns(*request) error {
	c.count(c.server.Broker.Count(pubsub.Pattern))
	return nil
}

func (s *Server) pubSubInfo(i *info) {
	i.int("pubsub_channels", int64(s.Broker.Count(pubsub.Channel)))
	i.int("pubsub_patterns", int64(s.Broker.Count(pubsub.Pattern)))
	i.int("pubsubshard_channels", int64(s.Broker.Count(pubsub.Shard)))
}

type message struct {
	channel, payload []byte
	sharded          bool
	relayed          bool // to the other nodes of a cluster
}

// outbox holds a script's messages until it is certain not to be undone.
type outbox struct {
	messages []message
	bytes    int
}

// send publishes m, and returns how many subscribers get it.
func (c *conn) send(m message) int {
	if !c.tx.Journaling() {
		return c.server.deliver(m)
	}
	const messageCost = 96
	o := &c.loop.outbox
	m.channel, m.payload = slices.Clone(m.channel), slices.Clone(m.payload)
	o.messages, o.bytes = append(o.messages, m), o.bytes+messageCost+len(m.channel)+len(m.payload)
	return c.server.Broker.Audience(m.channel, m.sharded)
}

func (c *conn) sendOutbox() {
	for _, m := range c.loop.outbox.messages {
		c.server.deliver(m)
	}
	c.loop.outbox = outbox{}
}

func (s *Server) deliver(m message) int {
	if m.relayed {
		return s.Broker.Publish(m.channel, m.payload, m.sharded)
	}
	return s.Broker.Deliver(m.channel, m.payload, m.sharded)
}
