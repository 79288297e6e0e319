package memcache

import "encoding/binary"

// A batch is the reply allowance in bytes, as a little-endian uint32, and then
// requests that are already parsed and authorized:
//
//	offset  size  field
//	0       4     op, dialect, mode and problem, a byte each
//	4       4     options, little-endian
//	8       1     key length, and then the key
//
// That is all of a plain text get. Others go on with their numbers as varints,
// then args, value and the start of a binary header, each after its length.
//
// The answer to a batch is a reply for each request that ran: a little-endian
// uint32 of twice the length, plus one if it was refused, and then the bytes.
const (
	wordSize     = 4
	encodedFixed = 9
	// echoedHeader is as much of a binary request as its response repeats.
	echoedHeader = 16
)

func (r *request) isPlainGet() bool {
	return r.op == opGet && r.dialect == dialectText && !r.has(setsTTL)
}

func appendRequest(dst []byte, r *request) []byte {
	var key, header []byte
	if r.op.hasKey() {
		key = r.key
	}
	dst = append(dst, byte(r.op), byte(r.dialect), byte(r.mode), byte(r.problem))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(r.options))
	dst = append(append(dst, byte(len(key))), key...)
	if r.isPlainGet() {
		return dst
	}
	for _, n := range [...]uint64{
		uint64(r.flags), uint64(r.exptime), uint64(r.vivifyTTL), uint64(r.recacheTTL), r.cas, r.newCAS, r.delta, r.initial,
	} {
		dst = binary.AppendUvarint(dst, n)
	}
	if r.dialect == dialectBinary {
		header = r.raw[:echoedHeader]
	}
	for _, part := range [...][]byte{r.args, r.value, header} {
		dst = append(binary.AppendUvarint(dst, uint64(len(part))), part...)
	}
	return dst
}

// cutRequest decodes the request at the start of in. The request aliases in.
func cutRequest(in []byte, r *request) (rest []byte) {
	keyEnd := encodedFixed + int(in[8])
	*r = request{}
	r.op, r.dialect, r.mode, r.problem = op(in[0]), dialect(in[1]), storeMode(in[2]), status(in[3])
	r.options, r.key = options(binary.LittleEndian.Uint32(in[4:])), in[encodedFixed:keyEnd]
	if rest = in[keyEnd:]; r.isPlainGet() {
		return rest
	}
	number := func() uint64 {
		n, size := binary.Uvarint(rest)
		rest = rest[size:]
		return n
	}
	part := func() (p []byte) {
		size := number()
		p, rest = rest[:size], rest[size:]
		return p
	}
	r.flags, r.exptime, r.vivifyTTL, r.recacheTTL = uint32(number()), int64(number()), int64(number()), int64(number())
	r.cas, r.newCAS, r.delta, r.initial = number(), number(), number(), number()
	r.args, r.value, r.raw = part(), part(), part()
	return rest
}

// sealReply fills in the word that was left free at out[start], before a reply.
func sealReply(out []byte, start int, refused bool) {
	word := uint32(len(out)-start-wordSize) << 1
	if refused {
		word++
	}
	binary.LittleEndian.PutUint32(out[start:], word)
}

func cutReply(in []byte) (reply []byte, refused bool, rest []byte) {
	word := binary.LittleEndian.Uint32(in)
	end := wordSize + word>>1
	return in[wordSize:end], word&1 != 0, in[end:]
}
