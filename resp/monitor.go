package resp

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/tandemcache/tandem/internal/wire"
)

func monitorCommands() []command {
	return []command{{
		name: "monitor", arity: 1, flags: admin | noScript, run: (*conn).monitor,
		summary: "Streams the RESP commands that clients run, apart from administrative ones, until RESET.",
	}}
}

// monitors is the connections that have sent MONITOR.
type monitors struct {
	mu    sync.Mutex
	conns atomic.Pointer[[]*wire.Conn] // nil if there are none; never changed in place
}

func (c *conn) monitor(*request) error {
	if c.nested {
		return replyError("ERR MONITOR isn't allowed for DENY BLOCKING client")
	}
	if !c.monitoring { // as in Redis, asking again gets no answer
		c.setMonitoring(true)
		c.ok()
	}
	return nil
}

func (c *conn) setMonitoring(on bool) {
	if c.monitoring == on {
		return
	}
	c.monitoring = on
	m := &c.server.monitors
	m.mu.Lock()
	defer m.mu.Unlock()
	var conns []*wire.Conn
	if old := m.conns.Load(); old != nil {
		conns = slices.DeleteFunc(slices.Clone(*old), func(other *wire.Conn) bool { return other == c.wire })
	}
	if on {
		conns = append(conns, c.wire)
	}
	if len(conns) == 0 {
		m.conns.Store(nil)
	} else {
		m.conns.Store(&conns)
	}
	c.server.chooseTiming()
}

// showMonitors follows a command that has run. A script's commands are kept
// back until it ends, since it may yet be undone.
func (c *conn) showMonitors(r *request) {
	conns, run := c.server.monitors.conns.Load(), &c.loop.script
	if conns == nil || r.command.flags&admin != 0 {
		return
	}
	if c.inScript {
		if len(run.shown) <= wire.MaxPushBacklog { // past which the monitors are dropped anyway
			run.shown = c.appendMonitorLine(run.shown, r, "lua")
		}
		return
	}
	source := addressText(c.wire.Remote, "")
	if c.wire.Path != "" {
		source = "unix:" + c.wire.Path
	}
	lines := append(c.appendMonitorLine(nil, r, source), run.shown...)
	run.shown = nil
	for _, watcher := range *conns {
		watcher.Push(lines)
	}
}

func (c *conn) appendMonitorLine(line []byte, r *request, source string) []byte {
	now := c.server.wallClock()
	line = fmt.Appendf(line, "+%d.%06d [%d %s]", now.Unix(), now.Nanosecond()/1000, c.db, source)
	for _, arg := range redact(r) {
		line = append(line, ' ', '"')
		for _, b := range arg {
			switch {
			case b == '"' || b == '\\':
				line = append(line, '\\', b)
			case b >= ' ' && b <= '~':
				line = append(line, b)
			case slices.Contains([]byte("\n\r\t\a\b"), b):
				line = append(line, strconv.QuoteRune(rune(b))[1:3]...)
			default:
				line = fmt.Appendf(line, `\x%02x`, b)
			}
		}
		line = append(line, '"')
	}
	return append(line, '\r', '\n')
}
