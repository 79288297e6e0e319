package load

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const readSize = 256 << 10

// Client is a set of open connections that carry one Workload.
type Client struct {
	workload Workload
	items    *items
	picker   picker
	ops      [][]compiledStep
	nextOp   int
	epoll    int
	events   []unix.EpollEvent
	conns    []*conn
	in       []byte
	clear    []byte // a request on its way to being encrypted

	waiting int // steps sent and not yet answered
	units   int64
	misses  int64
	// answered, if set, is told of each step whose reply has been checked.
	answered func(p *pending, missed bool)
}

type conn struct {
	index   int32
	socket  *socket
	stream  io.ReadWriter
	secure  bool
	blocked bool // epoll is watching for room to write
	in      []byte
	pending []pending
	head    int // of pending
}

// pending is a step that awaits its reply.
type pending struct {
	step *compiledStep
	item item
	due  time.Duration // in a paced run, on the last step of a request: when it was to be sent
}

// Dial opens the workload's connections. The seed chooses the sequence of keys.
func Dial(t Target, w Workload, seed uint64) (*Client, error) {
	items, err := newItems(w.Shape)
	if err != nil {
		return nil, err
	}
	c := &Client{workload: w, items: items, picker: newPicker(w, seed), events: make([]unix.EpollEvent, 256), in: make([]byte, readSize)}
	for _, op := range w.Ops {
		var steps []compiledStep
		for _, s := range op {
			steps = append(steps, compiledStep{
				request: items.compile(s.Request), reply: items.compile(s.Reply), miss: items.compile(s.Miss),
				mayMiss: s.Lookup && w.MayMiss, units: int64(s.Units),
			})
		}
		c.ops = append(c.ops, steps)
	}
	if c.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, err
	}
	for i := range w.Conns {
		socket, stream, err := dial(t, w.Greet)
		if err == nil {
			c.conns = append(c.conns, &conn{index: int32(i), socket: socket, stream: stream, secure: t.TLS != nil})
			err = c.watch(c.conns[i], unix.EPOLL_CTL_ADD)
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("connection %d: %w", i+1, err), c.Close())
		}
	}
	return c, nil
}

// Close closes every connection.
func (c *Client) Close() error {
	err := unix.Close(c.epoll)
	for _, cn := range c.conns {
		err = errors.Join(err, cn.socket.Close())
	}
	return err
}

func (c *Client) watch(cn *conn, change int) error {
	event := unix.EpollEvent{Events: unix.EPOLLIN, Fd: cn.index}
	if cn.blocked {
		event.Events |= unix.EPOLLOUT
	}
	return unix.EpollCtl(c.epoll, change, cn.socket.fd, &event)
}

// queueNext queues the next request of the rotation, on newly drawn keys.
func (c *Client) queueNext(cn *conn) {
	steps := c.ops[c.nextOp]
	if c.nextOp++; c.nextOp == len(c.ops) {
		c.nextOp = 0
	}
	for i := range steps {
		var key, element uint32
		if steps[i].units > 0 {
			key, element = c.picker.next()
		}
		c.queue(cn, &steps[i], key, element)
	}
}

func (c *Client) queue(cn *conn, step *compiledStep, key, element uint32) {
	draw := uint64(key) * 0x9e3779b97f4a7c15 >> 40
	if c.workload.Resize {
		draw = c.picker.random()
	}
	it := item{key, element, c.items.length(draw)}
	out := &cn.socket.queue
	if cn.secure {
		out = &c.clear
	}
	*out = c.items.render(*out, step.request, it)
	cn.pending = append(cn.pending, pending{step: step, item: it})
	c.waiting++
}

// send writes what was queued on cn.
func (c *Client) send(cn *conn) error {
	if len(c.clear) > 0 {
		if _, err := cn.stream.Write(c.clear); err != nil {
			return err
		}
		c.clear = c.clear[:0]
	}
	blocked, err := cn.socket.flush()
	if err != nil || blocked == cn.blocked {
		return err
	}
	cn.blocked = blocked
	return c.watch(cn, unix.EPOLL_CTL_MOD)
}

// poll serves the connections that are ready within the timeout, and calls idle
// for each that has no more replies to wait for.
func (c *Client) poll(timeout time.Duration, idle func(*conn) error) error {
	n, err := unix.EpollWait(c.epoll, c.events, int(timeout.Milliseconds()))
	switch {
	case errors.Is(err, unix.EINTR):
		return nil
	case err != nil:
		return err
	case n == 0 && timeout > 0:
		return fmt.Errorf("no reply for %v", timeout)
	}
	for _, event := range c.events[:n] {
		cn := c.conns[event.Fd]
		if event.Events&unix.EPOLLOUT != 0 {
			if err := c.send(cn); err != nil {
				return err
			}
		}
		if err := c.receive(cn); err != nil {
			return err
		}
		if idle != nil && len(cn.pending) == 0 {
			if err := idle(cn); err != nil {
				return err
			}
		}
	}
	return nil
}

// drain polls until every request has been answered.
func (c *Client) drain(idle func(*conn) error) error {
	for c.waiting > 0 {
		if err := c.poll(patience, idle); err != nil {
			return err
		}
	}
	return nil
}

// receive reads into the shared buffer, which stays in the processor's cache,
// unless part of a reply is waiting in the connection's own.
func (c *Client) receive(cn *conn) error {
	for {
		in := c.in[:0]
		if len(cn.in) > 0 {
			cn.in = slices.Grow(cn.in, readSize)
			in = cn.in
		}
		n, err := cn.stream.Read(in[len(in):cap(in)])
		if errors.Is(err, unix.EAGAIN) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := c.check(cn, in[:len(in)+n]); err != nil {
			return err
		}
		// TLS may hold records that epoll no longer knows of.
		if !cn.secure || len(cn.pending) == 0 {
			return nil
		}
	}
}

// check consumes the complete replies in received, and leaves the rest in cn.in.
func (c *Client) check(cn *conn, received []byte) error {
	in := received
	for ; cn.head < len(cn.pending); cn.head++ {
		p := &cn.pending[cn.head]
		n := c.items.match(in, p.step.reply, p.item)
		missed := n == different && p.step.mayMiss
		if missed {
			n = c.items.match(in, p.step.miss, p.item)
		}
		if n == incomplete {
			break
		}
		if n == different {
			return fmt.Errorf("sent %.80q, expected %.80q, got %.120q",
				c.items.render(nil, p.step.request, p.item), c.items.render(nil, p.step.reply, p.item), in)
		}
		in = in[n:]
		c.waiting--
		c.units += p.step.units
		if missed {
			c.misses++
		}
		if c.answered != nil {
			c.answered(p, missed)
		}
	}
	if cn.head == len(cn.pending) {
		if len(in) > 0 {
			return fmt.Errorf("got %.120q, which answers no request", in)
		}
		cn.pending, cn.head = cn.pending[:0], 0
	}
	if len(in) == len(received) && len(cn.in) > 0 {
		cn.in = in // a long value is not moved while it arrives
	} else {
		cn.in = append(cn.in[:0], in...)
	}
	return nil
}
