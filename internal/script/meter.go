package script

import (
	"context"
	"errors"
	"time"

	lua "github.com/yuin/gopher-lua"
)

// ErrMemory stops a script that holds more than its limit.
var ErrMemory = errors.New("the script used more memory than its limit")

// Rough sizes in bytes, for metering.
const (
	slotSize  = 16
	valueSize = 32 // a slot and the boxed number or string header
	tableSize = 96
	mapsSize  = 700 // the two maps of a table with any hashed key
	entrySize = 144
	frameSize = 80
	stepSize  = 128 // what one instruction may allocate, on average
)

const (
	// Steps between looks at the clock. One step can compare or hash a whole
	// string, so a script with much data is looked at more often.
	lightInterval = 1024
	heavyInterval = 16
	heavyBytes    = 256 << 10
)

// A meter bounds the time and memory of one run.
//
// It counts allocation pessimistically and never sees a value freed. When the
// count could have passed the limit it takes a census of what the script can
// still reach, so garbage stops no script.
//
// It poses as a context, because gopher-lua calls Done before each
// instruction. That takes no timer and no goroutine.
type meter struct {
	context.Context
	closed chan struct{}

	host    Host
	threads []*lua.LState // the roots of a census
	stopped error

	steps    int // left before the next check
	interval int
	checks   int
	started  time.Time // of the first check: a short script never reads the clock

	limit     int
	credit    int // bytes that may be allocated before the next census
	allocated int
	held      int // bytes in Go's hands, which a census cannot see
	kept      int // bytes that the host keeps until the script ends
}

func (m *meter) start(host Host, limit int) {
	m.host, m.stopped = host, nil
	m.steps, m.interval, m.checks = lightInterval, lightInterval, 0
	m.limit, m.credit, m.allocated, m.held, m.kept = limit, limit, 0, 0, 0
}

func (m *meter) Done() <-chan struct{} {
	if m.steps--; m.steps > 0 || m.check() {
		return nil
	}
	return m.closed
}

func (m *meter) Err() error { return context.Canceled }

// check reports whether the script may go on.
func (m *meter) check() bool {
	if m.stopped != nil {
		return false
	}
	if m.checks++; m.checks == 1 {
		m.started = time.Now()
	}
	if m.stopped = m.host.Continue(time.Since(m.started)); m.stopped != nil {
		return false
	}
	if m.credit -= m.interval * stepSize; m.credit < 0 && !m.fits(0) {
		m.stopped = ErrMemory
		return false
	}
	m.steps = m.interval
	return true
}

// stop ends the run. No pcall can catch it, since every later step fails too.
func (m *meter) stop(l *lua.LState, reason error) {
	m.stopped, m.steps = reason, 0
	l.RaiseError("stopped")
}

// step counts work done in Go as n instructions.
func (m *meter) step(l *lua.LState, n int) {
	if m.steps -= n; m.steps <= 0 && !m.check() {
		m.stop(l, m.stopped)
	}
}

// allocate is called before n bytes become a value that the script can reach.
func (m *meter) allocate(l *lua.LState, n int) {
	if m.allocated += n; m.allocated > heavyBytes {
		m.interval = heavyInterval
		m.steps = min(m.steps, heavyInterval)
	}
	if m.credit -= n; m.credit < 0 && !m.fits(n) {
		m.stop(l, ErrMemory)
	}
	m.step(l, n>>8)
}

// hold is allocate for a value under construction. The builder calls release
// when it is done.
func (m *meter) hold(l *lua.LState, n int) {
	m.allocate(l, n)
	m.held += n
	m.step(l, 1)
}

// release takes what held was before the builder began.
func (m *meter) release(mark int) { m.held = mark }

// write appends s to a buffer under construction.
func (m *meter) write(l *lua.LState, buffer []byte, s string) []byte {
	m.hold(l, len(s))
	return append(buffer, s...)
}

func (m *meter) fits(more int) bool {
	room := m.limit - m.inUse() - more
	m.credit = max(room, m.limit/8)
	return room >= 0
}

func (m *meter) inUse() int {
	c := census{seen: map[lua.LValue]struct{}{}, texts: map[*byte]struct{}{}}
	for _, thread := range m.threads {
		c.add(thread)
	}
	for len(c.pending) > 0 {
		last := len(c.pending) - 1
		v := c.pending[last]
		c.pending = c.pending[:last]
		c.open(v)
	}
	return c.bytes + m.held + m.kept
}

// A census adds up the values reachable from those it is given.
type census struct {
	bytes   int
	pending []lua.LValue
	seen    map[lua.LValue]struct{}
	texts   map[*byte]struct{}
}

func (c *census) add(values ...lua.LValue) {
	for _, value := range values {
		switch v := value.(type) {
		case lua.LNumber:
			c.bytes += valueSize - slotSize
		case lua.LString:
			c.addText(v)
		case *lua.LTable, *lua.LFunction, *lua.LState:
			if _, ok := c.seen[v]; !ok {
				c.seen[v] = struct{}{}
				c.pending = append(c.pending, v)
			}
		}
	}
}

func (c *census) addText(s lua.LString) {
	c.bytes += valueSize - slotSize
	if len(s) > tableSize { // shorter ones are not worth remembering
		if _, ok := c.texts[address(s)]; ok {
			return
		}
		c.texts[address(s)] = struct{}{}
	}
	c.bytes += len(s)
}

func (c *census) open(value lua.LValue) {
	switch v := value.(type) {
	case *lua.LTable:
		p := parts(v)
		c.bytes += tableSize + slotSize*cap(p.array) + entrySize*len(p.keys)
		if p.keys != nil {
			c.bytes += mapsSize
		}
		c.add(p.Metatable)
		c.add(p.array...)
		for _, key := range p.keys {
			c.add(key, v.RawGetH(key))
		}
	case *lua.LFunction:
		c.bytes += tableSize + 2*valueSize*len(v.Upvalues)
		for _, upvalue := range v.Upvalues {
			c.add(upvalue.Value())
		}
	case *lua.LState:
		stack := registers(v)
		c.bytes += slotSize*cap(stack) + frameSize*v.Options.CallStackSize
		c.add(stack...)
	}
}
