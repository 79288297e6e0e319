package resp

import (
	"fmt"
	"runtime/debug"

	"github.com/tandemcache/tandem/internal/bytesize"
	"github.com/tandemcache/tandem/store/collection"
	"github.com/tandemcache/tandem/store/engine"
)

func objectCommands() []command {
	about := func(name, summary string, answer func(*conn, engine.Item)) command {
		return command{
			name: name, arity: 3, flags: reads, keys: []keyRange{keyAt(2, inspectKey)}, syntax: "key", summary: summary,
			run: func(c *conn, r *request) error { return c.aboutItem(r, answer) },
		}
	}
	return []command{{
		name: "object", arity: -2, summary: "Describes how a key is kept.",
		subcommands: []command{
			about("encoding", "Returns Redis's name for the form that the value has.",
				func(c *conn, it engine.Item) { c.bulkString(encodingOf(it)) }),
			about("idletime", "Returns the seconds since the key was last used.",
				func(c *conn, it engine.Item) { c.integer(it.IdleSeconds()) }),
			about("freq", "Returns the eviction policy's count of recent uses, from 0 to 7.",
				func(c *conn, it engine.Item) { c.count(it.Frequency()) }),
			about("refcount", "Returns 1, since no value is shared.", func(c *conn, _ engine.Item) { c.count(1) }),
			helpCommand(),
		},
	}}
}

func memoryCommands() []command {
	return []command{{
		name: "memory", arity: -2, summary: "Shows where memory goes.",
		subcommands: []command{
			{
				name: "usage", arity: -3, flags: reads, keys: []keyRange{keyAt(2, inspectKey)}, run: (*conn).memoryUsage,
				syntax: "key [SAMPLES count]", summary: "Returns the bytes that a key takes, apart from its index entry. It is exact without sampling.",
			},
			{name: "stats", arity: 2, flags: needsAll, run: (*conn).memoryStats, summary: "Returns the memory in use, by purpose."},
			{name: "doctor", arity: 2, flags: needsAll, run: (*conn).memoryDoctor, summary: "Sums up the memory in use in words."},
			{name: "purge", arity: 2, flags: noScript | noMulti, run: (*conn).memoryPurge, summary: "Returns the Go heap's free memory to the system."},
			helpCommand(),
		},
	}}
}

// aboutItem answers for the item at the request's key, without using it.
func (c *conn) aboutItem(r *request, answer func(*conn, engine.Item)) error {
	if it, ok := c.tx.Peek(r.keys[0]); ok {
		answer(c, it)
	} else {
		c.null()
	}
	return nil
}

// encodingOf names a string as Redis would after SET. All are kept alike.
func encodingOf(it engine.Item) string {
	const longestEmbedded = 44
	if it.Kind() != engine.KindString {
		held := collection.Of(it)
		return held.Encoding()
	}
	if it.Len() > longestEmbedded {
		return "raw"
	}
	if _, isNumber := parseInt(it.Value()); isNumber {
		return "int"
	}
	return "embstr"
}

func (c *conn) memoryUsage(r *request) error {
	for options := r.args[3:]; len(options) > 0; options = options[2:] {
		if len(options) < 2 || !is(options[0], "samples") {
			return errSyntax
		}
		if samples, err := intArg(options[1]); err != nil {
			return err
		} else if samples < 0 {
			return errSyntax
		}
	}
	return c.aboutItem(r, func(c *conn, it engine.Item) { c.integer(it.Size()) })
}

func (c *conn) memoryStats(*request) error {
	s, peak := c.tx.Stats(), c.server.engine.PeakUsed()
	c.mapOf(11)
	c.intField("peak.allocated", peak)
	c.intField("total.allocated", s.Used)
	c.intField("clients.normal", c.server.hub.Held())
	c.intField("overhead.db.hashtable.lut", s.Index)
	c.intField("overhead.garbage", s.Garbage)
	c.intField("overhead.total", s.Used-s.Bytes)
	c.intField("keys.count", s.Items)
	c.intField("keys.bytes-per-key", s.Used/max(s.Items, 1)*min(s.Items, 1))
	c.intField("dataset.bytes", s.Bytes)
	c.decimalField("dataset.percentage", 100*float64(s.Bytes)/float64(max(s.Used, 1)))
	c.decimalField("peak.percentage", 100*float64(s.Used)/float64(max(peak, 1)))
	return nil
}

func (c *conn) memoryDoctor(*request) error {
	type size = bytesize.Size
	s := c.tx.Stats()
	c.text(fmt.Appendf(nil, "%v of %v is in use: %v for %d items, %v for their index, and %v that is yet to be compacted.\n"+
		"%d items have been evicted. Clients hold %v of their own budget of %v.\n",
		size(s.Used), size(s.Limit), size(s.Bytes), s.Items, size(s.Index), size(s.Garbage),
		s.Evicted, size(c.server.hub.Held()), size(c.server.hub.Budget.Load())))
	return nil
}

// memoryPurge works off the event loop, since a collection can take a while.
func (c *conn) memoryPurge(*request) error {
	c.wire.Suspend()
	go func() {
		debug.FreeOSMemory()
		c.wire.Resume(c.ok)
	}()
	return nil
}
