package memcache

import (
	"bytes"
	"encoding/base64"
	"math"
	"slices"
	"strconv"

	"github.com/tandemcache/tandem/store/engine"
)

const (
	// The store has no size classes. Tools that ask by class find every item in this one.
	itemClass = 1
	// memcached's classes are numbered below this.
	classLimit = 64
	// dumpStep is how many items a dump visits before others have a turn.
	dumpStep = 1024
)

// startDump lists up to limit strings, one step at a time, and then sends end.
// appendItem may leave an item out.
func (s *session) startDump(limit uint64, end string, appendItem func(dst []byte, it engine.Item) []byte) {
	var cursor engine.Cursor
	w := s.worker
	visit := func(it engine.Item) {
		if limit == 0 || it.Kind() != engine.KindString || len(it.Key()) == 0 || len(it.Key()) > maxKeyLength {
			return
		}
		if s.gate != nil && !s.gate.Holds(it.Key()) {
			return
		}
		before := len(w.Out)
		if w.Out = appendItem(w.Out, it); len(w.Out) > before {
			limit--
		}
	}
	s.job = func() bool {
		if limit > 0 {
			cursor = s.tx.Scan(cursor, dumpStep, visit)
		}
		done := cursor == 0 || limit == 0
		if done {
			s.line(end)
		}
		return done
	}
}

// cacheDump runs "stats cachedump <class> <limit>".
func (s *session) cacheDump(args []byte) {
	var words [2][]byte
	if splitWords(args, words[:]) < len(words) {
		s.line("CLIENT_ERROR bad command line")
		return
	}
	class, classOK := parseUint64(words[0])
	limit, limitOK := parseUint64(words[1])
	switch {
	case !classOK || !limitOK:
		s.line(textLines[errBadFormat])
	case class >= classLimit:
		s.line("CLIENT_ERROR Illegal slab id")
	case class != itemClass:
		s.line("END")
	case limit == 0:
		s.startDump(math.MaxUint64, "END", s.appendCacheDumpItem)
	default:
		s.startDump(limit, "END", s.appendCacheDumpItem)
	}
}

func (s *session) appendCacheDumpItem(dst []byte, it engine.Item) []byte {
	if !fitsInLine(it.Key()) {
		return dst
	}
	dst = append(append(dst, "ITEM "...), it.Key()...)
	dst = appendUint(append(dst, " ["...), uint64(it.Len()))
	dst = strconv.AppendInt(append(dst, " b; "...), max(s.expiryDate(it), 0), 10)
	return append(dst, " s]\r\n"...)
}

// expiryDate returns the Unix time of an item's deadline, or -1 if it has none.
func (s *session) expiryDate(it engine.Item) int64 {
	if it.Deadline() == engine.Never {
		return -1
	}
	return s.unixSeconds(it.Deadline())
}

// fitsInLine reports whether key can stand as a word of a reply line.
func fitsInLine(key []byte) bool {
	return !slices.ContainsFunc(key, func(c byte) bool { return c <= ' ' || c == 0x7f })
}

// crawler runs lru_crawler.
func (s *session) crawler(r *request) {
	var words [2][]byte
	count := splitWords(r.args, words[:])
	action := string(words[0])
	if count == 1 && action == "enable" { // expiry is always on
		s.line("OK")
		return
	}
	if count != 2 || action != "metadump" && action != "mgdump" && action != "crawl" {
		s.line(textLines[errUnknownCommand])
		return
	}
	limit, ok := itemsInClasses(words[1])
	switch {
	case !ok:
		s.line("BADCLASS invalid class id")
	case action == "metadump" && len(s.worker.Out) > 0:
		s.line("ERROR cannot pipeline other commands before metadump")
	case action == "metadump":
		s.startDump(limit, "END", s.appendMetaDumpItem)
	case action == "mgdump":
		s.startDump(limit, "EN", appendMetaGetLine)
	default: // a crawl frees expired items, which the store's next sweep does anyway
		s.line("OK")
	}
}

// itemsInClasses reads "all", "hash" or a list of classes, and returns no limit
// if they take in itemClass and 0 otherwise.
func itemsInClasses(classes []byte) (limit uint64, ok bool) {
	if string(classes) == "all" || string(classes) == "hash" {
		return math.MaxUint64, true
	}
	for word := range bytes.SplitSeq(classes, []byte(",")) {
		class, ok := parseUint(word, classLimit-1)
		if !ok || class == 0 {
			return 0, false
		}
		if class == itemClass {
			limit = math.MaxUint64
		}
	}
	return limit, true
}

func (s *session) appendMetaDumpItem(dst []byte, it engine.Item) []byte {
	const hex = "0123456789ABCDEF"
	dst = append(dst, "key="...)
	for _, c := range it.Key() {
		if 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '-' || c == '.' || c == '_' || c == '~' {
			dst = append(dst, c)
		} else {
			dst = append(dst, '%', hex[c>>4], hex[c&15])
		}
	}
	return append(appendMetadata(dst, it, s.expiryDate(it), s.unixSeconds(s.tx.Now())-it.IdleSeconds()), '\n')
}

func appendMetaGetLine(dst []byte, it engine.Item) []byte {
	switch key := it.Key(); {
	case fitsInLine(key):
		return append(append(append(dst, "mg "...), key...), crlf...)
	case base64.StdEncoding.EncodedLen(len(key)) <= maxKeyLength:
		return append(base64.StdEncoding.AppendEncode(append(dst, "mg "...), key), " b\r\n"...)
	}
	return dst
}
