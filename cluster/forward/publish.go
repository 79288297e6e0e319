package forward

import (
	"context"
	"sync"

	"github.com/tandemcache/tandem/cluster/bus"
	"github.com/tandemcache/tandem/cluster/control"
)

const (
	// maxBacklog is how far a peer may fall behind before it misses messages.
	maxBacklog = 32 << 20
	// messageCost is what a waiting message takes besides its bytes.
	messageCost = 32
)

// An outbox holds the records that one peer has yet to be sent. A record's tag
// is twice the length of its channel, plus one for a shard channel, and its
// body is the channel and then the payload. All outboxes share the bytes.
type outbox struct {
	mu      sync.Mutex
	records [][]byte
	bytes   int
	dropped uint64
	wake    chan struct{} // nil until the first message
}

// relay is a pubsub.Relay. A shard channel's message goes only to the nodes of
// this one's shard, since it was published where its slot is.
func (f *Forwarder) relay(channel, payload []byte, sharded bool) {
	v := f.view.Load()
	if len(v.peers) == 0 || sharded && len(v.shard) == 0 {
		return
	}
	tag := uint32(len(channel)) << 1
	if sharded {
		tag++
	}
	record := appendRecord(make([]byte, 0, recordHeader+len(channel)+len(payload)), tag, channel, payload)
	if sharded {
		for _, p := range v.shard {
			p.post(record)
		}
		return
	}
	for _, p := range v.peers {
		p.post(record)
	}
}

func (p *peer) post(record []byte) {
	o := &p.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.bytes > maxBacklog {
		// Logging at each power of two keeps a flood out of the log.
		if o.dropped++; o.dropped&(o.dropped-1) == 0 {
			count := o.dropped
			p.start(func() {
				p.server.Hub().Log.Warn("a node is too far behind to be sent published messages", "node", p.member.RESP(), "missed", count)
			})
		}
		return
	}
	if o.wake == nil {
		o.wake = make(chan struct{}, 1)
		p.start(p.deliver)
	}
	if len(o.records) == 0 {
		signal(o.wake)
	}
	o.records, o.bytes = append(o.records, record), o.bytes+len(record)+messageCost
}

// take returns a frame's worth of records.
func (o *outbox) take(frame []byte) []byte {
	o.mu.Lock()
	count := 0
	for size := 0; count < len(o.records) && size < fullFrame; count++ {
		size += len(o.records[count])
		o.bytes -= len(o.records[count]) + messageCost
	}
	taken := o.records[:count]
	if o.records = o.records[count:]; len(o.records) > 0 {
		signal(o.wake)
	}
	o.mu.Unlock()
	for _, record := range taken {
		frame = append(frame, record...)
	}
	clear(taken)
	return frame
}

// deliver sends the outbox for as long as the peer lives. What was in flight on
// a connection that fails is not sent again.
func (p *peer) deliver() {
	for ok := true; ok; ok = control.Pause(p.alive, redialPause) {
		if conn, err := p.node.Dial(p.alive, p.member, publishService); err == nil {
			p.deliverOver(conn)
		}
	}
}

func (p *peer) deliverOver(conn *bus.Conn) {
	defer conn.Hangup()
	defer context.AfterFunc(p.alive, conn.Hangup)()
	for frame := []byte(nil); ; {
		select {
		case <-p.outbox.wake:
		case <-p.alive.Done():
			return
		}
		if frame = p.outbox.take(emptied(frame)); conn.Send(frame) != nil {
			return
		}
	}
}

func (f *Forwarder) serveMessages(conn *bus.Conn) {
	deliver := func(tag uint32, body []byte) {
		split := min(int(tag>>1), len(body))
		f.server.RESP().Broker.Deliver(body[:split], body[split:], tag&1 != 0)
	}
	for {
		if frame, err := conn.Receive(); err != nil || eachRecord(frame, deliver) != nil {
			return
		}
	}
}
