package resp

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/pubsub"
)

// labels are what a client has said about itself. They are never changed in
// place, since other workers read them.
type labels struct{ name, library, libraryVersion string }

const maxLabelLength = 1024

// labelArg checks that a label cannot break the lines of CLIENT LIST.
func labelArg(what string, arg []byte) (string, error) {
	if len(arg) > maxLabelLength {
		return "", replyError("ERR " + what + " cannot be longer than 1024 bytes.")
	}
	if slices.ContainsFunc(arg, func(b byte) bool { return b < '!' || b > '~' }) {
		return "", replyError("ERR " + what + " cannot contain spaces, newlines or special characters.")
	}
	return string(arg), nil
}

func (l *labels) orNone() labels {
	if l == nil {
		return labels{}
	}
	return *l
}

func (c *conn) relabel(change func(*labels)) {
	changed := c.labels.orNone()
	change(&changed)
	c.labels = &changed
}

// clientView is the part of a connection's state that other clients can see.
type clientView struct {
	user    *auth.User
	labels  *labels
	last    *command
	modes   *modeView // nil for a connection in none
	db      uint8
	resp3   bool
	waiting bool

	monitoring, noTouch bool
}

// modeView is never changed in place.
type modeView struct {
	subscriptions                [pubsub.Kinds]int
	queued, queuedBytes, watched int   // queued is -1 outside a transaction
	redirect                     int64 // -1 unless tracking
	broadcast                    bool
}

func noModes() modeView { return modeView{queued: -1, redirect: -1} }

func (c *conn) viewModes() *modeView {
	if !c.modal && c.watching == nil {
		return nil
	}
	m := noModes()
	if c.subscriptions != nil {
		for kind, names := range c.subscriptions {
			m.subscriptions[kind] = len(names)
		}
	}
	if c.transaction != nil {
		m.queued, m.queuedBytes = c.transaction.queue.count, c.transaction.queue.capacity
	}
	if c.watching != nil {
		m.watched = len(c.watching.watches)
	}
	if c.tracker != nil {
		m.redirect, m.broadcast = c.tracker.redirection(), c.tracker.broadcast
	}
	if shown := c.shared.view.modes; shown != nil && *shown == m {
		return shown
	}
	return new(m)
}

func (v clientView) inModes() modeView {
	if v.modes == nil {
		return noModes()
	}
	return *v.modes
}

func (v clientView) isSubscriber() bool { return v.inModes().subscriptions != [pubsub.Kinds]int{} }

// sharedView carries a clientView to other workers.
type sharedView struct {
	mu   sync.Mutex // a leaf, which the owner takes only to write
	view clientView
}

// publishView runs at the end of each turn, so that requests pay nothing for it.
func (c *conn) publishView() { c.publishViewAs(c.wire.Waiting()) }

func (c *conn) publishViewAs(waiting bool) {
	view := clientView{
		user: c.user, labels: c.labels, last: c.last, modes: c.viewModes(), db: uint8(c.db),
		resp3: c.resp3, waiting: waiting, monitoring: c.monitoring, noTouch: c.noTouch,
	}
	if view != c.shared.view {
		c.shared.mu.Lock()
		c.shared.view = view
		c.shared.mu.Unlock()
	}
}

// A visitor is a connection as any worker may look at it.
type visitor struct {
	conn *conn // of which only wire may be used
	clientView
}

// visitors returns the open RESP connections, oldest first.
func (c *conn) visitors() []visitor {
	c.publishView()
	return c.server.visitors()
}

func (s *Server) visitors() (all []visitor) {
	for _, w := range s.hub.Conns() {
		if other, ok := w.Handler.(*conn); ok && other.server == s && !w.Killed() {
			other.shared.mu.Lock()
			all = append(all, visitor{other, other.shared.view})
			other.shared.mu.Unlock()
		}
	}
	return all
}

// describeSelf returns the connection's line of CLIENT LIST.
func (c *conn) describeSelf() string {
	// A stand-in on another worker gets here too, and must leave c.wire alone.
	c.publishViewAs(false)
	return string(c.appendVisitor(nil, visitor{c, c.shared.view}))
}

func (c *conn) appendVisitor(b []byte, v visitor) []byte {
	w, now, labels := v.conn.wire, c.tx.Now(), v.labels.orNone()
	last, user := "NULL", auth.DefaultUser
	if v.last != nil {
		last = v.last.name
	}
	if v.user != nil {
		user = v.user.Name()
	}
	b = fmt.Appendf(b, "id=%d addr=%s laddr=%s fd=%d name=%s age=%d idle=%d flags=%s db=%d ",
		w.ID, v.addr(), v.localAddr(), w.Descriptor, labels.name, v.age(c), max(now-w.Active(), 0)/1000, v.flags(), v.db)
	m := v.inModes()
	b = fmt.Appendf(b, "sub=%d psub=%d ssub=%d multi=%d watch=%d ",
		m.subscriptions[pubsub.Channel], m.subscriptions[pubsub.Pattern], m.subscriptions[pubsub.Shard], m.queued, m.watched)
	// Requests are parsed where they were read and replies wait in one queue, so
	// the sizes of Redis's other buffers, which client libraries expect, are 0.
	input, output := w.Buffered()
	b = fmt.Appendf(b, "qbuf=%d qbuf-free=0 argv-mem=0 multi-mem=%d rbs=0 rbp=0 obl=0 oll=%d omem=%d tot-mem=%d events=%s ",
		input, m.queuedBytes, min(output, 1), output, w.Held(), "rw"[:1+min(output, 1)])
	return fmt.Appendf(b, "cmd=%s user=%s redir=%d resp=%d lib-name=%s lib-ver=%s io-thread=%d tot-net-in=%d tot-net-out=%d tot-cmds=%d",
		last, user, m.redirect, protocolVersion(v.resp3), labels.library, labels.libraryVersion,
		slices.Index(c.server.hub.Workers(), w.Worker), w.BytesRead.Load(), w.BytesWritten.Load(), w.Commands.Load())
}

func (v visitor) age(asker *conn) int64 {
	return int64(max(asker.tx.Now()-v.conn.wire.Opened, 0) / 1000)
}

func (v visitor) addr() string      { return addressText(v.conn.wire.Remote, v.conn.wire.Path) }
func (v visitor) localAddr() string { return addressText(v.conn.wire.Local, v.conn.wire.Path) }

func addressText(address netip.AddrPort, path string) string {
	if path != "" {
		return path + ":0"
	}
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port()).String()
}

func (v visitor) flags() string {
	var letters []byte
	for _, flag := range []struct {
		letter byte
		set    bool
	}{
		{'O', v.monitoring},
		{'P', v.isSubscriber()},
		{'x', v.inModes().queued >= 0},
		{'b', v.waiting},
		{'t', v.inModes().redirect >= 0},
		{'B', v.inModes().broadcast},
		{'U', v.conn.wire.Path != ""},
		{'e', v.conn.wire.Spared()},
		{'T', v.noTouch},
	} {
		if flag.set {
			letters = append(letters, flag.letter)
		}
	}
	return cmp.Or(string(letters), "N")
}

// kind is the connection's type, as CLIENT LIST and CLIENT KILL filter by it.
func (v visitor) kind() string {
	if v.isSubscriber() {
		return "pubsub"
	}
	return "normal"
}

// disconnect closes a connection. The asker's own gets its reply first.
func (c *conn) disconnect(v visitor) {
	if v.conn == c {
		c.wire.CloseAfterReply()
	} else {
		v.conn.wire.Kill()
	}
}
