package expiry

import "math/bits"

const (
	slotBits = 6
	slots    = 1 << slotBits
	levels   = 11 // 66 bits of milliseconds: every Time fits
)

// Handle names a timer. Zero is not a handle. The wheel's memory grows with
// the largest handle used, so handles should be dense.
type Handle uint32

type timer struct {
	due        Time // Never while not scheduled
	prev, next Handle
	slot       uint16
}

// Wheel is a hierarchical timing wheel with a resolution of one millisecond.
// Level n has 64 slots of 64^n ms. A timer sits on the level of the highest
// digit in which its deadline differs from the wheel's position, and drops to
// a lower level when the position reaches its slot. Every operation takes
// amortised constant time, however far the clock jumps.
//
// The zero Wheel is empty and ready. It is not safe for concurrent use.
type Wheel struct {
	position Time
	occupied [levels]uint64
	heads    [levels * slots]Handle
	timers   []timer
}

// Schedule sets h to fall due at due, replacing any earlier schedule.
// A due of Never cancels it.
func (w *Wheel) Schedule(h Handle, due Time) {
	if int(h) < len(w.timers) && w.timers[h].due != Never {
		w.unlink(h)
	}
	if due == Never {
		return
	}
	if missing := int(h) + 1 - len(w.timers); missing > 0 {
		w.timers = append(w.timers, make([]timer, missing)...)
	}
	w.link(h, due)
}

// PopDue removes and returns a handle that is due at now, or zero.
func (w *Wheel) PopDue(now Time) Handle {
	for {
		slot, start, ok := w.firstSlot()
		if !ok || start > now {
			return 0
		}
		w.position = start
		h := w.heads[slot]
		if slot < slots {
			w.unlink(h)
			return h
		}
		for ; h != 0; h = w.heads[slot] {
			due := w.timers[h].due
			w.unlink(h)
			w.link(h, due)
		}
	}
}

// Soonest returns a handle from the first slot that will fall due, or zero if
// the wheel is empty.
func (w *Wheel) Soonest() Handle {
	slot, _, ok := w.firstSlot()
	if !ok {
		return 0
	}
	return w.heads[slot]
}

// Due returns when h falls due, or Never.
func (w *Wheel) Due(h Handle) Time {
	if int(h) >= len(w.timers) {
		return Never
	}
	return w.timers[h].due
}

// firstSlot finds the occupied slot that comes first, and the time it begins.
func (w *Wheel) firstSlot() (slot int, start Time, ok bool) {
	for level, occupied := range w.occupied {
		if occupied == 0 {
			continue
		}
		digit, shift := bits.TrailingZeros64(occupied), level*slotBits
		above := w.position >> shift &^ (slots - 1)
		return level*slots + digit, (above | Time(digit)) << shift, true
	}
	return 0, 0, false
}

func (w *Wheel) link(h Handle, due Time) {
	at := max(due, w.position)
	level := (bits.Len64(uint64(at^w.position)|1) - 1) / slotBits
	digit := int(at>>(level*slotBits)) & (slots - 1)
	slot := level*slots + digit

	next := w.heads[slot]
	w.timers[h] = timer{due: due, next: next, slot: uint16(slot)}
	if next != 0 {
		w.timers[next].prev = h
	}
	w.heads[slot] = h
	w.occupied[level] |= 1 << digit
}

func (w *Wheel) unlink(h Handle) {
	t := w.timers[h]
	w.timers[h] = timer{}
	if t.next != 0 {
		w.timers[t.next].prev = t.prev
	}
	if t.prev != 0 {
		w.timers[t.prev].next = t.next
		return
	}
	w.heads[t.slot] = t.next
	if t.next == 0 {
		w.occupied[t.slot/slots] &^= 1 << (t.slot % slots)
	}
}
