package memcache

import (
	"encoding/binary"
	"strconv"

	"github.com/tandemcache/tandem/store/engine"
)

func (s *session) line(text string) {
	s.worker.Out = append(append(s.worker.Out, text...), crlf...)
}

// appendUint is strconv.AppendUint with a short cut for usual flags and sizes.
func appendUint(dst []byte, n uint64) []byte {
	switch {
	case n < 10:
		return append(dst, '0'+byte(n))
	case n >= 100 && n < 1000:
		return append(dst, '0'+byte(n/100), '0'+byte(n/10%10), '0'+byte(n%10))
	}
	return strconv.AppendUint(dst, n, 10)
}

// replyText answers a request that succeeded, unless it is quiet, with a line
// or with the value of a binary packet.
func (s *session) replyText(r *request, line, value string) {
	switch {
	case r.has(quiet):
	case r.dialect == dialectBinary:
		s.packet(r, 0, "", value)
	default:
		s.line(line)
	}
}

// fail answers with a status other than statusOK. Only the text dialect's
// noreply hides failures.
func (s *session) fail(r *request, why status) {
	if r.dialect == dialectBinary {
		code, message := why.binary()
		s.packet(r, code, "", message)
	} else if r.dialect == dialectMeta || !r.has(quiet) {
		s.line(textLines[why])
	}
}

func (s *session) reject(r *request) {
	switch r.problem {
	case errBadChunk:
		s.tally(setCommands)
	case errLineTooLong:
		s.tally(linesTooLong)
	}
	s.logRefusal(r)
	s.fail(r, r.problem)
}

func (s *session) replyStored(r *request, o *outcome) {
	switch {
	case r.dialect == dialectMeta:
		s.metaStored(r, o)
	case o.status == statusNotStored && r.dialect == dialectBinary && r.mode == modeAdd:
		s.fail(r, statusExists)
	case o.status == statusNotStored && r.dialect == dialectBinary && r.mode == modeReplace:
		s.fail(r, statusNotFound)
	case o.status != statusOK:
		s.fail(r, o.status)
	case r.has(quiet):
	case r.dialect == dialectText:
		s.worker.Out = append(s.worker.Out, "STORED\r\n"...)
	default:
		s.worker.Out = appendHeader(s.worker.Out, r, header{cas: o.item.CAS()})
	}
}

func (s *session) replyDeleted(r *request, o *outcome) {
	switch {
	case r.dialect == dialectMeta:
		s.metaEcho(r, o.status, o.status == statusOK)
	case o.status != statusOK:
		s.fail(r, o.status)
	default:
		s.replyText(r, "DELETED", "")
	}
}

func (s *session) replyCounted(r *request, k engine.Key, o *outcome, number uint64) {
	switch {
	case r.dialect == dialectMeta:
		s.metaCounted(r, k, o)
	case o.status != statusOK:
		s.fail(r, o.status)
	case r.has(quiet):
	case r.dialect == dialectText:
		s.worker.Out = append(o.item.AppendValue(s.worker.Out), crlf...)
	default:
		out := appendHeader(s.worker.Out, r, header{value: 8, cas: o.item.CAS()})
		s.worker.Out = binary.BigEndian.AppendUint64(out, number)
	}
}

// textGot answers a touch, or one key of a get line.
func (s *session) textGot(r *request, it engine.Item, found bool) {
	w := s.worker
	switch {
	case r.op == opTouch && found:
		s.replyText(r, "TOUCHED", "")
	case r.op == opTouch:
		s.fail(r, statusNotFound)
	case found:
		out := append(append(w.Out, "VALUE "...), r.key...)
		out = appendUint(append(out, ' '), uint64(it.Flags()))
		out = appendUint(append(out, ' '), uint64(it.Len()))
		if r.has(withCAS) {
			out = appendUint(append(out, ' '), it.CAS())
		}
		w.Out = append(out, crlf...)
		w.AppendValue(it)
		w.Out = append(w.Out, crlf...)
	}
	if r.has(lastKey) {
		w.Out = append(w.Out, "END\r\n"...)
	}
}
