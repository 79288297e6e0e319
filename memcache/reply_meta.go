package memcache

import (
	"encoding/base64"
	"strconv"

	"github.com/tandemcache/tandem/store/engine"
)

// appendKey appends r's key as the client sent it.
func appendKey(dst []byte, r *request) []byte {
	if r.has(base64Key) {
		return base64.StdEncoding.AppendEncode(dst, r.key)
	}
	return append(dst, r.key...)
}

// appendEcho answers the flags that every meta reply answers, and ignores others.
func appendEcho(dst []byte, r *request, flag []byte) []byte {
	switch flag[0] {
	case 'O':
		dst = append(append(dst, ' '), flag...)
	case 'k':
		if dst = appendKey(append(dst, " k"...), r); r.has(base64Key) {
			dst = append(dst, " b"...)
		}
	}
	return dst
}

func appendFlag(dst []byte, letter byte, n uint64) []byte {
	return appendUint(append(dst, ' ', letter), n)
}

// metaEcho answers with a code and nothing about an item. usual says whether
// the code is the one that q hides.
func (s *session) metaEcho(r *request, result status, usual bool) {
	if result.isError() {
		s.fail(r, result)
	} else if !usual || !r.has(quiet) {
		s.metaLine(r, metaCodes[result])
	}
}

func (s *session) metaLine(r *request, code string) {
	out := append(s.worker.Out, code...)
	for flag, rest := cutWord(r.args); len(flag) > 0; flag, rest = cutWord(rest) {
		out = appendEcho(out, r, flag)
	}
	s.worker.Out = append(out, crlf...)
}

func (s *session) metaMissed(r *request) {
	if !r.has(quiet) {
		s.metaLine(r, "EN")
	}
}

// metaGot answers an mg that has an item, and returns the attributes that its
// flags ask the item to be left with.
func (s *session) metaGot(r *request, o *outcome) (attrs engine.Attrs, changed bool) {
	out, deadline, due := s.appendItemLine(s.worker.Out, r, o)
	marks := o.item.Marks()
	won := o.created
	if !o.created && (marks != 0 || due) {
		if marks&engine.MarkWon != 0 {
			out = append(out, " Z"...)
		}
		if marks&engine.MarkStale != 0 {
			out = append(out, " X"...)
		}
		won = marks&engine.MarkWon == 0
	}
	if won {
		out = append(out, " W"...)
		marks |= engine.MarkWon
	}
	s.finishItemReply(out, r, o)
	if !won && !r.has(setsTTL) {
		return attrs, false
	}
	before := o.item.Attrs()
	attrs = before
	attrs.Deadline, attrs.Marks = deadline, marks
	return attrs, attrs != before
}

// metaCounted answers an ma, and applies its T flag.
func (s *session) metaCounted(r *request, k engine.Key, o *outcome) {
	if o.status != statusOK {
		s.metaEcho(r, o.status, false)
		return
	}
	out, deadline, _ := s.appendItemLine(s.worker.Out, r, o)
	// memcached sends a seeded counter even to a quiet request.
	if o.created || !r.has(quiet) {
		s.finishItemReply(out, r, o)
	}
	if deadline != o.item.Deadline() {
		s.tx.SetDeadline(k, deadline)
	}
}

// appendItemLine appends the code of an mg or ma and answers its flags. They
// take effect in order: t before T shows the old deadline, and after it the
// new one. It returns the last deadline, and whether R found it near.
func (s *session) appendItemLine(out []byte, r *request, o *outcome) (_ []byte, deadline engine.Time, due bool) {
	it := o.item
	if r.has(withValue) {
		out = appendUint(append(out, "VA "...), uint64(it.Len()))
	} else {
		out = append(out, "HD"...)
	}
	if !o.created {
		deadline = it.Deadline()
	}
	for flag, rest := cutWord(r.args); len(flag) > 0; flag, rest = cutWord(rest) {
		switch letter := flag[0]; letter {
		case 'v':
		case 'c':
			out = appendFlag(out, 'c', it.CAS())
		case 't':
			out = strconv.AppendInt(append(out, " t"...), s.secondsLeft(deadline), 10)
		case 'T':
			deadline = s.deadline(r.exptime)
		case 'N':
			if o.created {
				deadline = s.deadline(r.vivifyTTL)
			}
		case 'R':
			due = deadline != engine.Never && deadline < s.deadline(r.recacheTTL)
		case 'f', 's', 'l', 'h':
			if r.op == opGet {
				out = appendFlag(out, letter, itemFigure(it, letter))
			}
		default:
			out = appendEcho(out, r, flag)
		}
	}
	return out, deadline, due
}

func itemFigure(it engine.Item, letter byte) uint64 {
	switch {
	case letter == 'f':
		return uint64(it.Flags())
	case letter == 's':
		return uint64(it.Len())
	case letter == 'l':
		return uint64(it.IdleSeconds())
	case it.Fetched():
		return 1
	}
	return 0
}

// finishItemReply makes out the output, ends its line and adds the value.
func (s *session) finishItemReply(out []byte, r *request, o *outcome) {
	w := s.worker
	if w.Out = append(out, crlf...); r.has(withValue) {
		w.AppendValue(o.item)
		w.Out = append(w.Out, crlf...)
	}
}

func (s *session) metaStored(r *request, o *outcome) {
	var cas, size uint64
	switch {
	case o.status.isError():
		s.fail(r, o.status)
		return
	case o.status != statusOK:
		size = uint64(r.valueLength())
	case r.has(quiet):
		return
	default:
		cas, size = o.item.CAS(), uint64(o.item.Len())
	}
	out := append(s.worker.Out, metaCodes[o.status]...)
	for flag, rest := cutWord(r.args); len(flag) > 0; flag, rest = cutWord(rest) {
		switch flag[0] {
		case 'c':
			out = appendFlag(out, 'c', cas)
		case 's':
			out = appendFlag(out, 's', size)
		default:
			out = appendEcho(out, r, flag)
		}
	}
	s.worker.Out = append(out, crlf...)
}

// inspect runs me.
func (s *session) inspect(r *request, k engine.Key) {
	s.tally(metaCommands)
	s.tx.Lock(k)
	defer s.tx.Unlock()
	it, found, _ := s.lookUp(k)
	if !found {
		s.line("EN")
		return
	}
	out := appendKey(append(s.worker.Out, "ME "...), r)
	s.worker.Out = append(appendMetadata(out, it, s.secondsLeft(it.Deadline()), it.IdleSeconds()), crlf...)
}

// appendMetadata appends what me and metadump say of an item. They differ in
// whether times are relative.
func appendMetadata(dst []byte, it engine.Item, expiry, lastAccess int64) []byte {
	dst = strconv.AppendInt(append(dst, " exp="...), expiry, 10)
	dst = strconv.AppendInt(append(dst, " la="...), lastAccess, 10)
	dst = appendUint(append(dst, " cas="...), it.CAS())
	dst = append(append(dst, " fetch="...), yesNo(it.Fetched())...)
	dst = appendUint(append(dst, " cls="...), itemClass)
	return strconv.AppendInt(append(dst, " size="...), it.Size(), 10)
}

func yesNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}
