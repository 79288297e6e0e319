package collection

import "github.com/tandemcache/tandem/store/engine"

// Deadline returns when a hash's field expires, or [engine.Never].
func (e Entry) Deadline() engine.Time { return engine.Time(e.Order) }

// Due returns the earliest deadline of a hash's fields, or [engine.Never].
func (c *Collection) Due() engine.Time { return engine.Time(c.due) }

// HasHadDeadlines reports whether a copy that is behind could have lost every field to them.
func (c *Collection) HasHadDeadlines() bool { return c.wasDue || c.due != 0 }

// findDue recomputes the earliest deadline of a flat hash.
func (c *Collection) findDue() {
	c.due = 0
	for at := 0; at < len(c.flat); at = c.flat.next(at) {
		if order := c.flat.order(at); order != 0 && (c.due == 0 || order < c.due) {
			c.due = order
		}
	}
}

// A horizon is the time up to which a large hash's fields have expired. Zero hides none.
type horizon uint64

func (h horizon) hides(order uint64) bool { return order-1 < uint64(h) }

// purgeStep is how many expired fields one call of Expire removes from a large hash.
const purgeStep = 64

// Expire ends the fields whose deadline has passed. It returns how many, and
// whether none is left. A large hash stays due until it has freed them all.
func (c *Collection) Expire(now engine.Time) (expired int, none bool) {
	before := c.count
	switch {
	case !c.Due().Passed(now):
	case c.isFlat():
		c.expireFlat(now)
	default:
		c.expireLarge(now)
	}
	return before - c.count, c.count == 0
}

func (c *Collection) expireLarge(now engine.Time) {
	t := c.table
	t.horizon = max(t.horizon, horizon(now))
	hidden := c.tree.search(&Bound{Order: uint64(t.horizon) + 1})
	if c.count -= hidden - t.hidden; c.count == 0 {
		*c = empty(c.kind)
		return
	}
	purged := min(hidden, purgeStep)
	for e := range c.Range(0, purged, false) {
		t.replace(e.Key, nil)
	}
	c.tree.cut(0, purged)
	c.due = c.tree.root.lead
	if t.hidden = hidden - purged; t.hidden == 0 {
		t.horizon = 0
	}
}

func (c *Collection) expireFlat(now engine.Time) {
	kept := c.flat[:0]
	for at := 0; at < len(c.flat); {
		end := c.flat.next(at)
		if c.flat.entry(at).Deadline().Passed(now) {
			c.count--
		} else {
			kept = append(kept, c.flat[at:end]...)
		}
		at = end
	}
	c.flat = kept.trimmed()
	c.findDue()
}

// ShiftDeadlines returns a patch to a hash with its fields' deadlines so many
// milliseconds later. One that is malformed comes back as it was.
func ShiftDeadlines(patch []byte, ms int64) []byte {
	var shifted []byte
	for rest := chunk(patch); len(rest) > 0; {
		entry, after, ok := rest[1:].splitFirst()
		if !ok {
			return patch
		}
		e := entry.entry(0)
		if e.Deadline() > 0 {
			e.Order = uint64(e.Deadline().Add(ms))
		}
		shifted, rest = appendEntry(append(shifted, rest[0]), e), after
	}
	return shifted
}
