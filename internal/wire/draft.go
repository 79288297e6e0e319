package wire

import "github.com/tandemcache/tandem/store/engine"

// A large value is read straight into pages of the store, which spares a copy.
// The handler then sees its request with that part of the value cut out.

const (
	// MinDrafted is the shortest value for which that saves more than it costs.
	MinDrafted = 2 * engine.DraftUnit
	// headSize is how much is read of a request that may have such a value.
	headSize = 4 << 10
	// bulkyTurns is how long after a large request another is thought likely.
	bulkyTurns = 64
)

// WorthDrafting reports whether StartDraft may be called for a value of which
// so much has arrived. A length that is only declared reserves nothing.
func (c *Conn) WorthDrafting(length, arrived int) bool {
	return length >= MinDrafted && c.draft == nil && arrived*trust >= engine.DraftUnit &&
		length-arrived >= MinDrafted/2 && length <= c.Worker.Hub.Engine.MaxValueSize()
}

// StartDraft begins a draft with what has arrived of a value, for the request
// with which Serve is about to stop. The last so many bytes of input are cut, and
// Serve is next called when the draft is full.
func (c *Conn) StartDraft(length int, arrived []byte, cut int) *engine.Draft {
	w := c.Worker
	c.draft, c.bulky, w.cut = w.Hub.Engine.NewDraft(length), bulkyTurns, cut
	n := 0
	for _, piece := range c.draft.Room(w.pieces, len(arrived)) {
		n += copy(piece, arrived[n:])
	}
	c.draft.Advance(n)
	c.Charge(c.draft.Size())
	return c.draft
}

// Draft returns the draft of the first request in the input, or nil.
func (c *Conn) Draft() *engine.Draft { return c.draft }

// EndDraft must follow when the handler has finished with that request.
func (c *Conn) EndDraft() {
	if d := c.draft; d != nil {
		c.Charge(-d.Size())
		d.Close()
		c.draft = nil
	}
}

// readDraft reads into the draft, and on as far as the head of the next request.
func (c *Conn) readDraft() (int, error) {
	w, d := c.Worker, c.draft
	missing, held := d.Missing(), d.Size()
	pieces := d.Room(w.pieces, maxRead)
	if missing <= maxRead {
		pieces = append(pieces, w.in[:c.headroom()])
	}
	var n int
	var err error
	switch {
	case !c.gathers:
		n, err = c.transport.Read(pieces[0])
	case w.Hub.reapers.Load() > 0: // a slow upload must not pass for silence
		n, err = c.transport.(Gatherer).ReadPieces(pieces, 0)
	default:
		n, err = c.transport.(Gatherer).ReadPieces(pieces, missing)
	}
	clear(pieces)
	w.pieces = pieces[:0]
	d.Advance(min(n, missing))
	c.in.append(c, w.in[:max(n-missing, 0)])
	c.Charge(d.Size() - held)
	return n, err
}

// headroom is how much to read for the rest of a request and the head of the next.
func (c *Conn) headroom() int { return max(min(int(c.expected), MinDrafted)-c.in.len(), 0) + headSize }

// noteServed follows a call of Serve that ran so many requests.
func (c *Conn) noteServed(requests, bytes int) {
	if requests > 0 && bytes >= requests*MinDrafted {
		c.bulky = bulkyTurns
	} else if c.bulky > 0 {
		c.bulky--
	}
}
