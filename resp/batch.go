package resp

import (
	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/store/engine"
)

// request is one command and its arguments. Unless it has been cloned, it
// aliases the input and is valid only while the command runs.
type request struct {
	// command is nil if the name is unknown or the arguments do not fit it.
	command *command
	args    [][]byte     // the name first
	keys    []engine.Key // the declared keys, in the order of the declaration
	size    int          // bytes of input
	// draft, unless nil, has the start of the value that the command stores.
	draft *engine.Draft
	// membersFetched is a hint from prefetchMembers to itself.
	membersFetched bool
}

// resolve finds the command for r.args and hashes its keys, which it appends to
// keys. It returns the longer slice.
func (s *Server) resolve(r *request, keys []engine.Key) []engine.Key {
	start := len(keys)
	r.command = s.commands.match(r.args)
	switch cmd := r.command; {
	case cmd == nil:
	case cmd.soleKey > 0:
		keys = append(keys, s.engine.Key(r.args[cmd.soleKey]))
	default:
		for position := range cmd.keyPositions(r.args) {
			keys = append(keys, s.engine.Key(r.args[position]))
		}
	}
	r.keys = keys[start:len(keys):len(keys)]
	return keys
}

// shards returns the locks that r needs.
func (s *Server) shards(r *request) (set engine.ShardSet) {
	if r.command.flags&locksAll != 0 {
		return s.engine.AllShards()
	}
	for _, k := range r.keys {
		set |= s.engine.ShardOf(k)
	}
	return set
}

// batch is the requests that have been parsed ahead, so that the cache misses
// of their keys overlap.
type batch struct {
	requests [engine.BatchSize]request
	count    int
	args     [][]byte
	keys     []engine.Key
}

// fill parses a batch from the front of in, and prefetches for it.
func (c *conn) fill(b *batch, in []byte) error {
	b.count, b.args, b.keys = 0, b.args[:0], b.keys[:0]
	for len(in) > 0 && b.count < len(b.requests) && len(b.keys) < engine.BatchSize {
		start := len(b.args)
		args, size, err := c.framer.next(in, b.args, c.user == nil)
		b.args = args
		if size == 0 {
			if b.count == 0 {
				if err == nil && c.framer.expected >= wire.MinDrafted {
					c.draftValue(in)
				}
				c.wire.Expect(c.framer.expected)
				return err
			}
			// The requests before this one may change how it is to be read, or
			// not all run. It gets its verdict when it is first in a batch.
			c.framer = framer{}
			break
		}
		r := &b.requests[b.count]
		r.args, r.size, r.draft = args[start:len(args):len(args)], size, nil
		b.keys = c.server.resolve(r, b.keys)
		b.count++
		in = in[size:]
	}
	b.requests[0].draft = c.wire.Draft()
	if len(b.keys) > 0 {
		c.tx.Prefetch(b.keys)
	}
	return nil
}

// release drops what one very wide request has left behind.
func (b *batch) release() {
	const keep = 4096
	if cap(b.args) > keep {
		*b = batch{}
	}
}

// eachKey calls visit for each key of a request that may have many, prefetching
// as it goes.
func (c *conn) eachKey(r *request, visit func(i int, k engine.Key)) {
	for i, k := range r.keys {
		if i%engine.BatchSize == 0 && i > 0 {
			c.tx.Prefetch(r.keys[i:])
		}
		visit(i, k)
	}
}

// FirstKey implements wire.Foreseer. Most commands have their key first.
func (c *conn) FirstKey(in []byte) []byte {
	if c.db != 0 || in[0] != '*' {
		return nil
	}
	var room [8][]byte
	args, _, _ := new(framer).next(in, room[:0], false)
	if len(args) < 2 {
		return nil
	}
	return args[1]
}
