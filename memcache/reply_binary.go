package memcache

import (
	"encoding/binary"

	"github.com/tandemcache/tandem/store/engine"
)

// header is what a response's header says, beyond what it copies from the request.
type header struct {
	status             uint16
	extras, key, value int // lengths
	cas                uint64
}

func appendHeader(dst []byte, r *request, h header) []byte {
	be := binary.BigEndian
	opcode, opaque := uint64(r.raw[1]), uint64(be.Uint32(r.raw[12:]))
	dst = be.AppendUint64(dst, magicResponse<<56|opcode<<48|uint64(h.key)<<32|uint64(h.extras)<<24|uint64(h.status))
	dst = be.AppendUint64(dst, uint64(h.extras+h.key+h.value)<<32|opaque)
	return be.AppendUint64(dst, h.cas)
}

// packet appends a response that has no extras and no CAS token.
func (s *session) packet(r *request, status uint16, key, value string) {
	out := appendHeader(s.worker.Out, r, header{status: status, key: len(key), value: len(value)})
	s.worker.Out = append(append(out, key...), value...)
}

// binaryGot answers the gets and touches, whose quiet forms hide a miss.
func (s *session) binaryGot(r *request, it engine.Item, found bool) {
	w := s.worker
	var key []byte
	if r.has(withKey) {
		key = r.key
	}
	switch {
	case found:
		h := header{extras: 4, key: len(key), cas: it.CAS()}
		if r.op == opGet {
			h.value = it.Len()
		}
		w.Out = append(binary.BigEndian.AppendUint32(appendHeader(w.Out, r, h), it.Flags()), key...)
		if r.op == opGet {
			w.AppendValue(it)
		}
	case r.has(quiet):
	case r.has(withKey):
		code, _ := statusNotFound.binary()
		w.Out = append(appendHeader(w.Out, r, header{status: code, key: len(key)}), key...)
	default:
		s.fail(r, statusNotFound)
	}
}
