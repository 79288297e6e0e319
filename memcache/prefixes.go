package memcache

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tandemcache/tandem/store/engine"
)

const (
	prefixDelimiter = ":"
	maxPrefixes     = 10_000
)

// prefixCounts is the table of "stats detail": requests by the part of their
// key before the first delimiter.
type prefixCounts struct {
	enabled atomic.Bool

	mu     sync.Mutex
	counts map[string]*prefixCount
}

type prefixCount struct{ gets, hits, sets, deletes uint64 }

// runCountingPrefix is run while "stats detail" is on.
func (s *session) runCountingPrefix(r *request, k engine.Key) {
	hits := func() uint64 { return s.local.counts[getHits].Load() + s.local.counts[touchHits].Load() }
	before := hits()
	s.run(r, k)
	prefix, _, ok := bytes.Cut(r.key, []byte(prefixDelimiter))
	counted := r.op == opGet || r.op == opStore || r.op == opDelete
	if ok && counted && fitsInLine(prefix) && !s.front.prefixes.add(prefix, r.op, hits() > before) {
		s.tally(prefixesDropped)
	}
}

// add reports false if the table has no room for prefix.
func (p *prefixCounts) add(prefix []byte, o op, hit bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	count := p.counts[string(prefix)]
	if count == nil {
		if len(p.counts) >= maxPrefixes {
			return false
		}
		if p.counts == nil {
			p.counts = make(map[string]*prefixCount)
		}
		count = new(prefixCount)
		p.counts[string(prefix)] = count
	}
	switch {
	case o == opStore:
		count.sets++
	case o == opDelete:
		count.deletes++
	case hit:
		count.hits++
		fallthrough
	default:
		count.gets++
	}
	return true
}

func (p *prefixCounts) reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.counts = nil
}

// dump returns the table as lines, the last of which is END and has no newline.
func (p *prefixCounts) dump() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var out []byte
	for _, prefix := range slices.Sorted(maps.Keys(p.counts)) {
		c := p.counts[prefix]
		out = fmt.Appendf(out, "PREFIX %s get %d hit %d set %d del %d\r\n", prefix, c.gets, c.hits, c.sets, c.deletes)
	}
	return string(out) + "END"
}

// statsDetail runs "stats detail on|off|dump".
func (s *session) statsDetail(r *request, args []byte) {
	prefixes := &s.front.prefixes
	switch action, _ := cutWord(args); {
	case string(action) == "on" || string(action) == "off":
		prefixes.enabled.Store(string(action) == "on")
		s.replyText(r, "OK", "")
	case string(action) == "dump" && r.dialect == dialectBinary:
		s.packet(r, 0, "detailed", prefixes.dump()+crlf)
		s.packet(r, 0, "", "")
	case string(action) == "dump":
		s.line(prefixes.dump())
	case r.dialect == dialectBinary:
		s.fail(r, statusNotFound)
	default:
		s.line("CLIENT_ERROR usage: stats detail on|off|dump")
	}
}
