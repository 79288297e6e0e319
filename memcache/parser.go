package memcache

const (
	maxKeyLength = 250
	// maxLine bounds a command line, and maxKeyList a get line, which has room
	// for 100,000 keys of 40 bytes.
	maxLine    = 8 << 10
	maxKeyList = 4 << 20
	// maxLogin bounds a value until the client has logged in.
	maxLogin = 17 << 10
)

type framing uint8

const (
	framingUnknown framing = iota // decided by a connection's first byte
	framingLines                  // text and meta
	framingBinary
)

// A parser cuts a connection's input into requests. It keeps no bytes: the
// caller presents an incomplete request again, from its start, once more of it
// has arrived. The parser remembers how far it got, so that the total work is
// linear however the input is split.
type parser struct {
	scanned int32 // the pending line has no newline before this offset
	need    int32 // the pending request is known to be this long
	valueAt int32 // where its value starts, if that may be drafted
	list    keyList
	framing framing
}

// keyList is the state between two keys of a get line.
type keyList struct {
	exptime int64
	left    int32 // bytes up to and including the newline; 0 outside a line
	options options
}

// limits are the sizes that a connection may send at present.
type limits struct {
	value, keyList int
	drafted        int // bytes of the value that have been cut out of the input
}

// keyBuffer holds a key decoded from base64. Decoding in place would spoil
// the input for a request that has to be parsed again.
type keyBuffer [maxKeyLength * 3 / 4]byte

// next parses the request at the start of in, which must not be empty, into r.
// It reports false if the request is incomplete, and r then has what is known of it.
func (p *parser) next(in []byte, r *request, decoded *keyBuffer, lim limits) bool {
	if len(in) < int(p.need) {
		return false
	}
	*r = request{}
	var size int
	switch {
	case p.list.left > 0:
		size = p.nextKey(in, r)
		r.options |= laterKey
	case p.framing == framingLines:
		size = p.parseLine(in, r, decoded, lim)
	case p.framing == framingBinary:
		size = parseBinary(in, r, lim)
	default:
		p.framing = framingLines
		if in[0] == magicRequest {
			p.framing = framingBinary
		}
		return p.next(in, r, decoded, lim)
	}
	if size > len(in) {
		if p.need = int32(size); r.op == opStore && r.value != nil && r.mode != modeAppend && r.mode != modePrepend {
			p.valueAt = int32(len(in) - len(r.value))
		}
		return false
	}
	p.scanned, p.need, p.valueAt = 0, 0, 0
	r.raw = in[:size]
	return true
}

// valueLength is the length of the value at valueAt.
func (p *parser) valueLength() int {
	if p.framing == framingLines {
		return int(p.need-p.valueAt) - len(crlf)
	}
	return int(p.need - p.valueAt)
}

// rewind puts the parser back to where it was before it produced r.
func (p *parser) rewind(r *request) {
	p.restart()
	if r.has(laterKey) {
		p.list = keyList{left: int32(len(r.raw)) + r.lineRest, options: r.options &^ lastKey, exptime: r.exptime}
	}
}

// restart has the parser expect the start of a request.
func (p *parser) restart() { *p = parser{framing: p.framing} }
