package resp

import (
	"strconv"

	"github.com/tidwall/redcon"

	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/store/engine"
)

// reply appends to a connection's output, in the version of RESP that it speaks.
// redcon encodes what the versions share; the types that RESP3 adds are here.
type reply struct {
	w     *wire.Worker
	resp3 bool
}

func (p *reply) ok()                   { p.w.Out = redcon.AppendOK(p.w.Out) }
func (p *reply) status(s string)       { p.w.Out = redcon.AppendString(p.w.Out, s) }
func (p *reply) errorLine(text string) { p.w.Out = redcon.AppendError(p.w.Out, text) }
func (p *reply) integer(n int64)       { p.w.Out = redcon.AppendInt(p.w.Out, n) }
func (p *reply) count(n int)           { p.integer(int64(n)) }
func (p *reply) bulkString(s string)   { p.w.Out = redcon.AppendBulkString(p.w.Out, s) }
func (p *reply) array(n int)           { p.w.Out = redcon.AppendArray(p.w.Out, n) }

func (p *reply) bulk(b []byte) {
	p.header('$', len(b))
	p.w.Out = append(append(p.w.Out, b...), '\r', '\n')
}

// raw appends bytes that are already encoded.
func (p *reply) raw(encoded string) { p.w.Out = append(p.w.Out, encoded...) }

// flag appends 1 or 0, which is how Redis's commands answer yes or no.
func (p *reply) flag(yes bool) {
	if yes {
		p.raw(":1\r\n")
	} else {
		p.raw(":0\r\n")
	}
}

func (p *reply) null()      { p.either("$-1\r\n", "_\r\n") }
func (p *reply) nullArray() { p.either("*-1\r\n", "_\r\n") }

func (p *reply) either(resp2, resp3 string) {
	if p.resp3 {
		p.raw(resp3)
	} else {
		p.raw(resp2)
	}
}

// mapOf begins n pairs, setOf n members, and pushOf an out-of-band message.

func (p *reply) mapOf(n int)  { p.aggregate('%', n, 2*n) }
func (p *reply) setOf(n int)  { p.aggregate('~', n, n) }
func (p *reply) pushOf(n int) { p.aggregate('>', n, n) }

func (p *reply) aggregate(marker byte, n, asArray int) {
	if p.resp3 {
		p.header(marker, n)
	} else {
		p.array(asArray)
	}
}

// header appends a marker and a length.
func (p *reply) header(marker byte, n int) {
	switch out := p.w.Out; {
	case n < 10:
		p.w.Out = append(out, marker, byte('0'+n), '\r', '\n')
	case n < 100:
		p.w.Out = append(out, marker, byte('0'+n/10), byte('0'+n%10), '\r', '\n')
	case n < 1000:
		p.w.Out = append(out, marker, byte('0'+n/100), byte('0'+n/10%10), byte('0'+n%10), '\r', '\n')
	default:
		p.w.Out = append(strconv.AppendInt(append(out, marker), int64(n), 10), '\r', '\n')
	}
}

// text appends prose that is meant to be shown as it is, such as INFO.
func (p *reply) text(b []byte) {
	if !p.resp3 {
		p.bulk(b)
		return
	}
	p.header('=', len("txt:")+len(b))
	p.w.Out = append(append(append(p.w.Out, "txt:"...), b...), '\r', '\n')
}

// bulkUint appends a number as a string, as cursors are sent.
func (p *reply) bulkUint(n uint64) {
	var digits [20]byte
	p.bulk(strconv.AppendUint(digits[:0], n, 10))
}

// value appends the bytes of an item in the selected database.
func (p *reply) value(it engine.Item) {
	p.header('$', it.Len())
	p.w.AppendValue(it)
	p.raw("\r\n")
}

// valueRange appends n of an item's bytes, from offset on.
func (p *reply) valueRange(it engine.Item, offset, n int) {
	p.header('$', n)
	p.w.AppendRange(it, offset, n)
	p.raw("\r\n")
}

func (p *reply) valueOrNull(it engine.Item, ok bool) {
	if ok {
		p.value(it)
	} else {
		p.null()
	}
}
