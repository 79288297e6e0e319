package resp

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/redcon"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/tracking"
)

func trackingSubcommands() []command {
	return []command{
		{
			name: "tracking", arity: -3, flags: noScript, run: (*conn).clientTracking,
			syntax:  "ON|OFF [REDIRECT client-id] [PREFIX prefix [PREFIX prefix ...]] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
			summary: "Has the client told when keys that it may have cached change.",
		},
		{
			name: "caching", arity: 3, flags: noScript | quick, run: (*conn).clientCaching,
			syntax: "YES|NO", summary: "Says whether to track the keys of the next command.",
		},
		{
			name: "getredir", arity: 2, flags: noScript, run: (*conn).clientGetRedir,
			summary: "Returns the ID of the client that gets this one's invalidations.",
		},
		{
			name: "trackinginfo", arity: 2, flags: noScript, run: (*conn).clientTrackingInfo,
			summary: "Describes how the client's keys are tracked.",
		},
	}
}

const (
	maxPrefixes = 1024
	prefixCost  = 160 // charged to the client budget, besides the prefix
)

// tracker is the options of a client that has tracking on.
type tracker struct {
	tracking.Client
	broadcast, optIn, optOut bool
	redirect                 uint64
	target                   *conn // which gets the invalidations
	// caching is set by CLIENT CACHING, for one command or transaction.
	caching bool
	charged int
}

func (c *conn) clientTracking(r *request) error {
	t, err := c.parseTracking(r.args[3:])
	switch {
	case err != nil:
		return err
	case is(r.args[2], "off"):
		c.stopTracking()
		c.ok()
		return nil
	case !is(r.args[2], "on"):
		return errSyntax
	}
	if err := t.succeed(c.tracker); err != nil {
		return err
	}
	if len(t.Prefixes) > maxPrefixes {
		return c.server.overLimit("ERR a client cannot track more than %d prefixes", maxPrefixes)
	}
	for _, prefix := range t.Prefixes {
		t.charged += prefixCost + len(prefix)
	}
	if c.wire.Charge(t.charged); c.tracker != nil {
		c.wire.Charge(-c.tracker.charged)
	}
	t.ID, t.Invalidate = c.wire.ID, func(keys [][]byte) { t.invalidate(c, keys) }
	c.tracker = t
	c.modeChanged()
	c.server.tracked.Enable(&t.Client)
	c.ok()
	return nil
}

func (c *conn) parseTracking(options [][]byte) (*tracker, error) {
	t := &tracker{target: c}
	for ; len(options) > 0; options = options[1:] {
		switch option := options[0]; {
		case is(option, "bcast"):
			t.broadcast = true
		case is(option, "optin"):
			t.optIn = true
		case is(option, "optout"):
			t.optOut = true
		case is(option, "noloop"):
			t.NoLoop = true
		case is(option, "prefix") && len(options) > 1:
			if options = options[1:]; len(t.Prefixes) == maxPrefixes {
				return nil, c.server.overLimit("ERR a client cannot track more than %d prefixes", maxPrefixes)
			}
			t.Prefixes = append(t.Prefixes, string(options[0]))
		case is(option, "redirect") && len(options) > 1:
			options = options[1:]
			if err := t.redirectTo(c.server, options[0]); err != nil {
				return nil, err
			}
		default:
			return nil, errSyntax
		}
	}
	return t, nil
}

func (t *tracker) redirectTo(s *Server, arg []byte) error {
	if t.redirect != 0 {
		return replyError("ERR A client can only redirect to a single other client")
	}
	id, err := intArg(arg)
	if err != nil {
		return err
	}
	if w := s.hub.Conn(uint64(id)); w != nil {
		if target, ok := w.Handler.(*conn); ok {
			t.redirect, t.target = w.ID, target
			return nil
		}
	}
	return replyError("ERR The client ID you want redirect to does not exist")
}

// succeed checks t's options, against each other and against those in force,
// and adds the prefixes of those.
func (t *tracker) succeed(old *tracker) error {
	const switching = " before disabling tracking for this client, and then re-enabling it with a different mode."
	switch {
	case !t.broadcast && t.Prefixes != nil:
		return replyError("ERR PREFIX option requires BCAST mode to be enabled")
	case old != nil && old.broadcast != t.broadcast:
		return replyError("ERR You can't switch BCAST mode on/off" + switching)
	case t.broadcast && (t.optIn || t.optOut):
		return replyError("ERR OPTIN and OPTOUT are not compatible with BCAST")
	case t.optIn && t.optOut:
		return replyError("ERR You can't specify both OPTIN mode and OPTOUT mode")
	case old != nil && (t.optIn && old.optOut || t.optOut && old.optIn):
		return replyError("ERR You can't switch OPTIN/OPTOUT mode" + switching)
	}
	var existing []string
	if old != nil {
		existing = old.Prefixes
	}
	for i, prefix := range t.Prefixes {
		if err := checkOverlap(prefix, existing, "an existing"); err != nil {
			return err
		}
		if err := checkOverlap(prefix, t.Prefixes[i+1:], "another provided"); err != nil {
			return err
		}
	}
	if t.broadcast && t.Prefixes == nil {
		t.Prefixes = []string{""}
	}
	t.Prefixes = append(t.Prefixes, existing...)
	slices.Sort(t.Prefixes)
	t.Prefixes = slices.Compact(t.Prefixes)
	return nil
}

func checkOverlap(prefix string, others []string, which string) error {
	for _, other := range others {
		if strings.HasPrefix(prefix, other) || strings.HasPrefix(other, prefix) {
			return replyError(fmt.Sprintf("ERR Prefix '%s' overlaps with %s prefix '%s'. Prefixes for a single client must not overlap.",
				prefix, which, other))
		}
	}
	return nil
}

func (c *conn) stopTracking() {
	// A slow script's stand-in has only borrowed its tracker.
	if c.tracker != nil && c.slow == nil {
		c.server.tracked.Disable(&c.tracker.Client)
		c.wire.Charge(-c.tracker.charged)
		c.tracker = nil
		c.modeChanged()
	}
}

// track follows each command of a tracking client, with its locks still held.
func (c *conn) track(r *request) {
	t, cmd := c.tracker, r.command
	wanted := !t.broadcast && (t.caching || !t.optIn) && (!t.caching || !t.optOut)
	if wanted && cmd.categories&auth.Read != 0 {
		c.server.tracked.CatchUp(c.tx)
		for _, k := range r.keys {
			c.server.tracked.Remember(&t.Client, k.Name)
		}
		c.server.tracked.Trim()
	}
	if !c.nested && c.transaction == nil && !strings.HasPrefix(cmd.name, "client|") {
		t.caching = false
	}
}

// invalidate runs on the goroutine of whoever changed the keys.
func (t *tracker) invalidate(owner *conn, keys [][]byte) {
	var frame []byte
	none := "_\r\n"
	switch {
	case t.redirectBroken():
		if owner.takesPushes.Load() {
			owner.wire.Push(redcon.AppendUint([]byte(">2\r\n$21\r\ntracking-redir-broken\r\n"), t.redirect))
		}
		return
	case t.target.takesPushes.Load():
		frame = []byte(">2\r\n$10\r\ninvalidate\r\n")
	case t.redirect != 0 && t.target.subscribed.Load():
		frame, none = []byte("*3\r\n$7\r\nmessage\r\n$20\r\n__redis__:invalidate\r\n"), "$-1\r\n"
	default:
		return // RESP2 has no other way to say it
	}
	if keys == nil {
		frame = append(frame, none...)
	} else {
		frame = redcon.AppendArray(frame, len(keys))
	}
	for _, key := range keys {
		frame = redcon.AppendBulk(frame, key)
	}
	t.target.wire.Push(frame)
}

func (t *tracker) redirectBroken() bool {
	return t.redirect != 0 && t.target.server.hub.Conn(t.redirect) == nil
}

func (c *conn) clientCaching(r *request) error {
	switch t, yes, no := c.tracker, is(r.args[2], "yes"), is(r.args[2], "no"); {
	case t == nil:
		return replyError("ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled")
	case yes && !t.optIn:
		return replyError("ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.")
	case no && !t.optOut:
		return replyError("ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.")
	case !yes && !no:
		return errSyntax
	}
	c.tracker.caching = true
	c.ok()
	return nil
}

// redirection is -1 with tracking off, and 0 if invalidations are not redirected.
func (t *tracker) redirection() int64 {
	if t == nil {
		return -1
	}
	return int64(t.redirect)
}

func (c *conn) clientGetRedir(*request) error {
	c.integer(c.tracker.redirection())
	return nil
}

func (c *conn) clientTrackingInfo(*request) error {
	flags, prefixes := []string{"off"}, []string(nil)
	if t := c.tracker; t != nil {
		flags, prefixes = []string{"on"}, t.Prefixes
		for _, flag := range []struct {
			name string
			set  bool
		}{
			{"bcast", t.broadcast}, {"optin", t.optIn}, {"caching-yes", t.optIn && t.caching},
			{"optout", t.optOut}, {"caching-no", t.optOut && t.caching},
			{"noloop", t.NoLoop}, {"broken_redirect", t.redirectBroken()},
		} {
			if flag.set {
				flags = append(flags, flag.name)
			}
		}
	}
	c.mapOf(3)
	c.bulkString("flags")
	c.setOf(len(flags))
	for _, flag := range flags {
		c.bulkString(flag)
	}
	c.bulkString("redirect")
	c.integer(c.tracker.redirection())
	c.bulkString("prefixes")
	c.array(len(prefixes))
	for _, prefix := range prefixes {
		c.bulkString(prefix)
	}
	return nil
}

func (s *Server) trackingInfo(i *info) {
	stats := s.tracked.Stats()
	i.int("tracking_total_keys", stats.Keys)
	i.int("tracking_total_items", stats.Reads)
	i.int("tracking_total_prefixes", int64(stats.Prefixes))
}
