package collection

import "github.com/tandemcache/tandem/store/engine"

// Deadline returns when a hash's field expires, or [engine.Never].
func (e Entry) Deadline() engine.Time { return engine.Time(e.Order) }

// Due returns the earliest deadline of a hash's fields, or [engine.Never].
func (c *Collection) Due() engine.Time { return engine.Time(c.due) }

// findDue recomputes the earliest deadline of a flat hash.
func (c *Collection) findDue() {
	c.due = 0
	for at := 0; at < len(c.flat); at = c.flat.next(at) {
		if order := c.flat.order(at); order != 0 && (c.due == 0 || order < c.due) {
			c.due = order
		}
	}
}

// Expire drops the fields whose deadline has passed, and reports whether none is left.
func (c *Collection) Expire(now engine.Time) (none bool) {
	switch {
	case !c.Due().Passed(now):
	case c.isFlat():
		c.expireFlat(now)
	default:
		if c.cut(0, c.tree.search(&Bound{Order: uint64(now) + 1})); c.tree != nil {
			c.due = c.tree.root.lead
		}
	}
	return c.count == 0
}

func (c *Collection) expireFlat(now engine.Time) {
	kept := c.flat[:0]
	for at, end := 0, 0; at < len(c.flat); at = end {
		if end = c.flat.next(at); c.flat.entry(at).Deadline().Passed(now) {
			c.count--
		} else {
			kept = append(kept, c.flat[at:end]...)
		}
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
