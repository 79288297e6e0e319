package forward

import (
	"sync"

	"github.com/tandemcache/tandem/cluster/bus"
	"github.com/tandemcache/tandem/memcache"
)

// desks lends a desk to each incoming link.
type desks struct {
	mu        sync.Mutex
	all, free []*memcache.Desk
}

func (d *desks) borrow(front *memcache.Frontend) (desk *memcache.Desk) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if last := len(d.free) - 1; last >= 0 {
		desk, d.free = d.free[last], d.free[:last]
		return desk
	}
	desk = front.NewDesk()
	d.all = append(d.all, desk)
	return desk
}

func (d *desks) giveBack(desk *memcache.Desk) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.free = append(d.free, desk)
}

func (d *desks) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, desk := range d.all {
		desk.Close()
	}
}

// serveBatches is the far end of a link. It answers a frame with a frame.
func (f *Forwarder) serveBatches(conn *bus.Conn) {
	desk, out := f.desks.borrow(f.server.Memcache()), &outlet{conn: conn}
	defer f.desks.giveBack(desk)
	serve := func(tag uint32, requests []byte) { desk.Serve(requests, tag, out) }
	for {
		if frame, err := conn.Receive(); err != nil || eachRecord(frame, serve) != nil {
			return
		}
		out.flush()
	}
}

type outlet struct {
	conn  *bus.Conn
	mu    sync.Mutex
	frame []byte
}

// Answer implements memcache.Outlet.
func (o *outlet) Answer(tag uint32, replies []byte, late bool) {
	o.mu.Lock()
	o.frame = appendRecord(o.frame, tag, replies)
	full := len(o.frame) >= fullFrame
	o.mu.Unlock()
	if full || late {
		o.flush()
	}
}

func (o *outlet) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.frame) > 0 && o.conn.Send(o.frame) != nil {
		o.conn.Hangup()
	}
	o.frame = emptied(o.frame)
}
