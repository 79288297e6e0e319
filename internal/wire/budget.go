package wire

// DropReason is the limit that cost a connection its life.
type DropReason uint8

// The reasons for dropping a connection.
const (
	OverBudget    DropReason = iota // it was the largest holder when the budget ran out
	OverAllowance                   // it held too much before logging in
	OverPushLimit                   // it fell too far behind its pushes
	dropReasons
)

// String describes the reason, for logs and metrics.
func (r DropReason) String() string {
	return [...]string{"client budget", "allowance before login", "push backlog"}[r]
}

const (
	// GuestAllowance is the most that a connection may hold before it logs in.
	GuestAllowance = 64 << 10
	// MaxPushBacklog is the most that a connection may hold when it gets a push.
	MaxPushBacklog = 32 << 20
)

// Held returns the bytes that all connections hold.
func (h *Hub) Held() int64 { return h.held.Load() }

// TakePeakHeld returns about the most that they have held since the last call.
func (h *Hub) TakePeakHeld() int64 { return h.peakHeld.Swap(h.held.Load()) }

// Held returns the bytes that c holds. Any goroutine may call it.
func (c *Conn) Held() int64 { return c.held.Load() }

// SetGuest says whether c has yet to log in.
func (c *Conn) SetGuest(guest bool) { c.guest.Store(guest) }

// SetSpared makes c one of the last to be dropped when the budget runs out.
func (c *Conn) SetSpared(spared bool) { c.spared.Store(spared) }

// Spared returns what SetSpared set. Any goroutine may call it.
func (c *Conn) Spared() bool { return c.spared.Load() }

// standing orders connections for shed, which drops the lowest first.
func (c *Conn) standing() int {
	switch {
	case c.guest.Load():
		return 0
	case c.Spared():
		return 2
	}
	return 1
}

// Charge counts memory that c keeps alive against the client budget, or with a
// negative number gives it back. Whatever a handler has charged is given back
// when the connection closes. Any goroutine may call it, under any lock.
func (c *Conn) Charge(bytes int) {
	h := c.Worker.Hub
	c.mu.Lock()
	if c.settled {
		c.mu.Unlock()
		return
	}
	held, total := c.held.Add(int64(bytes)), h.held.Add(int64(bytes))
	c.mu.Unlock()
	if total > h.peakHeld.Load() {
		h.peakHeld.Store(total)
	}
	switch {
	case bytes <= 0:
	case held > GuestAllowance && c.guest.Load():
		c.drop(OverAllowance)
	case total > h.Budget.Load():
		h.shed()
	}
}

// settle gives back all that a closed connection was charged.
func (c *Conn) settle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settled, c.pushes = true, nil
	c.Worker.Hub.held.Add(-c.held.Swap(0))
}

// shed drops the largest holder, unless enough are on their way out already.
// Guests go first, so that a crowd of them cannot displace a real client.
func (h *Hub) shed() {
	var victim *Conn
	var staying int64
	h.mu.Lock()
	for _, c := range h.conns {
		if held := c.Held(); held > 0 && !c.killed.Load() {
			staying += held
			if victim == nil || c.standing() < victim.standing() || c.standing() == victim.standing() && held > victim.Held() {
				victim = c
			}
		}
	}
	h.mu.Unlock()
	if victim != nil && staying > h.Budget.Load() {
		victim.drop(OverBudget)
	}
}

func (c *Conn) drop(reason DropReason) {
	held := c.Held()
	if !c.Kill() {
		return
	}
	h := c.Worker.Hub
	// Logging at each power of two keeps a flood of drops out of the log.
	if count := h.Dropped[reason].Add(1); count&(count-1) == 0 {
		c.Worker.Post(func() {
			h.Log.Warn("closed a client that held too much", "limit", reason.String(), "client", c.Remote, "bytes", held, "times", count)
		})
	}
}

// Buffered returns the bytes of input and output that c had waiting at the end of
// its last turn, apart from values held by reference. Any goroutine may call it.
func (c *Conn) Buffered() (input, output int64) { return c.unread.Load(), c.unsent.Load() }

func (c *Conn) showBuffers() {
	input, output := int64(c.in.len()+c.draft.Len()-c.draft.Missing()), int64(0)
	if c.out != nil {
		output = int64(c.out.bytes.len())
	}
	if input != c.unread.Load() || output != c.unsent.Load() {
		c.unread.Store(input)
		c.unsent.Store(output)
	}
}
