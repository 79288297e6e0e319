package resp

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tandemcache/tandem/internal/latency"
)

func slowLogCommands() []command {
	const watch = admin | noScript
	return []command{
		{
			name: "slowlog", arity: -2, summary: "Shows the latest slow commands.",
			subcommands: []command{
				{
					name: "get", arity: -2, flags: admin, run: (*conn).slowLogGet,
					syntax: "[count]", summary: "Returns the latest entries, or with -1 all.",
				},
				{name: "len", arity: 2, flags: admin, run: (*conn).slowLogLen, summary: "Returns the number of entries."},
				{name: "reset", arity: 2, flags: admin, run: (*conn).slowLogReset, summary: "Drops the entries."},
				helpCommand(),
			},
		},
		{
			name: "latency", arity: -2, summary: "Shows how long commands take.",
			subcommands: []command{
				{name: "latest", arity: 2, flags: watch, run: (*conn).latencyLatest, summary: "Returns the latest and the worst spike of each event."},
				{
					name: "history", arity: 3, flags: watch, run: (*conn).latencyHistory,
					syntax: "event", summary: "Returns the latest spikes of an event.",
				},
				{
					name: "graph", arity: 3, flags: watch, run: (*conn).latencyGraph,
					syntax: "event", summary: "Draws the latest spikes of an event.",
				},
				{
					name: "reset", arity: -2, flags: watch, run: (*conn).latencyReset,
					syntax: "[event [event ...]]", summary: "Forgets spikes.",
				},
				{name: "doctor", arity: 2, flags: watch, run: (*conn).latencyDoctor, summary: "Sums up the spikes in words."},
				{
					name: "histogram", arity: -2, flags: watch, run: (*conn).latencyHistogram,
					syntax: "[command [command ...]]", summary: "Returns how many calls of each command finished within each time.",
				},
				helpCommand(),
			},
		},
	}
}

func (c *conn) noteIfSlow(r *request, took time.Duration) {
	s := c.server
	if threshold := s.spikeMillis.Load(); threshold > 0 && took.Milliseconds() >= threshold {
		event := "command"
		if r.command.flags&fast != 0 {
			event = "fast-command"
		}
		s.spikes.Add(event, s.wallClock(), took)
	}
	// A transaction is logged by its commands alone, and a script's have no client.
	if threshold := s.slowMicros.Load(); threshold >= 0 && took.Microseconds() >= threshold && r.command.name != "exec" {
		entry := latency.SlowCommand{At: s.wallClock(), Took: took, Args: latency.Abridge(redact(r))}
		if !c.inScript {
			entry.Addr, entry.Name = addressText(c.wire.Remote, c.wire.Path), c.labels.orNone().name
		}
		s.slowLog.Add(entry, int(s.slowLogLength.Load()))
	}
}

// redact returns the arguments of r without any that may be a password.
func redact(r *request) [][]byte {
	var isSecret func(position int) bool
	switch r.command.name {
	case "auth":
		isSecret = func(position int) bool { return position >= 1 }
	case "acl|setuser", "acl|getuser", "acl|deluser", "acl|dryrun":
		isSecret = func(position int) bool { return position >= 2 }
	case "hello":
		isSecret = func(position int) bool {
			return position >= 2 && !is(r.args[position], "auth") && !is(r.args[position], "setname") && !is(r.args[position-1], "setname")
		}
	case "config|set":
		// By the look of the name, so that a misspelt one is covered too.
		isSecret = func(position int) bool {
			name := strings.ToLower(quotable(r.args[position-1], quotedLength))
			return position >= 3 && slices.ContainsFunc([]string{"pass", "auth", "secret", "user"},
				func(word string) bool { return strings.Contains(name, word) })
		}
	default:
		return r.wholeArgs()
	}
	args := slices.Clone(r.args)
	for position := 1; position < len(args); position++ {
		if isSecret(position) {
			args[position] = []byte("(redacted)")
		}
	}
	return args
}

func (c *conn) slowLogGet(r *request) error {
	count, err := optionalNumber(r, 10)
	switch {
	case len(r.args) > 3:
		return err
	case err != nil || count < -1:
		return replyError("ERR count should be greater than or equal to -1")
	case count == -1:
		count = int64(c.server.slowLog.Len())
	}
	entries := c.server.slowLog.Latest(int(count))
	c.array(len(entries))
	for _, e := range entries {
		c.array(6)
		c.integer(e.ID)
		c.integer(e.At.Unix())
		c.integer(e.Took.Microseconds())
		c.bulks(e.Args)
		c.bulkString(e.Addr)
		c.bulkString(e.Name)
	}
	return nil
}

func (c *conn) slowLogLen(*request) error {
	c.count(c.server.slowLog.Len())
	return nil
}

func (c *conn) slowLogReset(*request) error {
	c.server.slowLog.Reset()
	c.ok()
	return nil
}

func (c *conn) latencyLatest(*request) error {
	events := c.server.spikes.Events()
	c.array(len(events))
	for _, event := range events {
		latest := event.Samples[len(event.Samples)-1]
		c.array(4)
		c.bulkString(event.Name)
		c.integer(latest.Unix)
		c.integer(latest.Took.Milliseconds())
		c.integer(event.Worst.Milliseconds())
	}
	return nil
}

// spikesOf returns an event, which has no samples if it is unknown.
func (s *Server) spikesOf(name []byte) latency.Event {
	for _, event := range s.spikes.Events() {
		if event.Name == string(name) {
			return event
		}
	}
	return latency.Event{}
}

func (c *conn) latencyHistory(r *request) error {
	samples := c.server.spikesOf(r.args[2]).Samples
	c.array(len(samples))
	for _, sample := range samples {
		c.array(2)
		c.integer(sample.Unix)
		c.integer(sample.Took.Milliseconds())
	}
	return nil
}

func (c *conn) latencyGraph(r *request) error {
	const width = 50
	event := c.server.spikesOf(r.args[2])
	if len(event.Samples) == 0 {
		return replyError("ERR No samples available for event '" + quotable(r.args[2], quotedLength) + "'")
	}
	low, high, now := event.Worst, time.Duration(0), c.server.wallClock().Unix()
	var bars []byte
	for _, sample := range event.Samples {
		low, high = min(low, sample.Took), max(high, sample.Took)
		bars = fmt.Appendf(bars, "%6d s ago %6d ms %s\n", now-sample.Unix, sample.Took.Milliseconds(),
			bytes.Repeat([]byte("#"), int(1+sample.Took*(width-1)/event.Worst)))
	}
	c.text(fmt.Appendf(nil, "%s - high %d ms, low %d ms (all time high %d ms)\n%s",
		event.Name, high.Milliseconds(), low.Milliseconds(), event.Worst.Milliseconds(), bars))
	return nil
}

func (c *conn) latencyReset(r *request) error {
	c.count(c.server.spikes.Reset(stringArgs(r.args[2:])...))
	return nil
}

func (c *conn) latencyDoctor(*request) error {
	var report []byte
	for _, event := range c.server.spikes.Events() {
		report = fmt.Appendf(report, "%s: %d latency spikes, the worst of %d ms. SLOWLOG GET shows the commands.\n",
			event.Name, len(event.Samples), event.Worst.Milliseconds())
	}
	switch threshold := c.server.spikeMillis.Load(); {
	case report != nil:
	case threshold == 0:
		report = []byte("Latency monitoring is disabled. CONFIG SET latency-monitor-threshold <milliseconds> turns it on.\n")
	default:
		report = fmt.Appendf(nil, "No command has taken %d ms or more.\n", threshold)
	}
	c.text(report)
	return nil
}

func (c *conn) latencyHistogram(r *request) error {
	histograms := make([]*latency.Histogram, len(c.server.commands.all))
	seen := map[*command]bool{nil: true}
	found := 0
	var gather func(cmd *command)
	gather = func(cmd *command) {
		if seen[cmd] {
			return
		}
		seen[cmd] = true
		if histograms[cmd.index] = c.server.histogramOf(cmd); histograms[cmd.index] != nil {
			found++
		}
		for i := range cmd.subcommands {
			gather(&cmd.subcommands[i])
		}
	}
	for _, cmd := range c.server.commands.named(r.args[2:]) {
		gather(cmd)
	}
	c.mapOf(found)
	for index, h := range histograms {
		if h != nil {
			c.bulkString(c.server.commands.all[index].name)
			c.cumulativeCounts(h)
		}
	}
	return nil
}

// cumulativeCounts uses Redis's buckets, which double from 1024 ns.
func (c *conn) cumulativeCounts(h *latency.Histogram) {
	var pairs []int64
	for limit, counted := 1024*time.Nanosecond, uint64(0); counted < h.Total(); limit *= 2 {
		if within := h.Within(limit); within > counted {
			pairs, counted = append(pairs, limit.Microseconds(), int64(within)), within
		}
	}
	c.mapOf(2)
	c.intField("calls", int64(h.Total()))
	c.bulkString("histogram_usec")
	c.mapOf(len(pairs) / 2)
	for _, n := range pairs {
		c.integer(n)
	}
}
