package resp

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tandemcache/tandem/internal/bytesize"
	"github.com/tandemcache/tandem/store/engine"
)

// info is one section of INFO as it is being filled in.
type info struct {
	names  []string
	values map[string]string
	// store gathers the engine's statistics, once for all sections.
	store func() *engine.Stats
}

// text sets a field. A later value replaces an earlier one, in its place.
func (i *info) text(name, value string) {
	if _, known := i.values[name]; !known {
		i.names = append(i.names, name)
	}
	i.values[name] = strings.Map(func(r rune) rune {
		if r < ' ' {
			return ' '
		}
		return r
	}, value)
}

func (i *info) int(name string, n int64)       { i.text(name, strconv.FormatInt(n, 10)) }
func (i *info) uint(name string, n uint64)     { i.text(name, strconv.FormatUint(n, 10)) }
func (i *info) decimal(name string, f float64) { i.text(name, strconv.FormatFloat(f, 'f', 2, 64)) }

// size sets a field and its _human twin.
func (i *info) size(name string, bytes int64) {
	i.int(name, bytes)
	i.text(name+"_human", bytesize.Size(bytes).String())
}

type infoSection struct {
	title string
	// onRequest keeps a long section out of a plain INFO.
	onRequest bool
	fill      []func(*info)
}

// addInfo adds fields to a section, which need not exist yet. It must be called
// before serving. fill may run with every shard locked.
func (s *Server) addInfo(section string, fill func(*info)) {
	at := slices.IndexFunc(s.sections, func(known infoSection) bool { return strings.EqualFold(known.title, section) })
	if at < 0 {
		at = len(s.sections)
		s.sections = append(s.sections, infoSection{
			title: strings.ToUpper(section[:1]) + section[1:], onRequest: section == "commandstats" || section == "latencystats",
		})
	}
	s.sections[at].fill = append(s.sections[at].fill, fill)
}

func (section *infoSection) wantedBy(names [][]byte) bool {
	return len(names) == 0 && !section.onRequest || slices.ContainsFunc(names, func(name []byte) bool {
		return is(name, strings.ToLower(section.title)) || is(name, "all") || is(name, "everything") ||
			is(name, "default") && !section.onRequest
	})
}

func (c *conn) info(r *request) error {
	var gathered *engine.Stats
	store := func() *engine.Stats {
		if gathered == nil {
			gathered = new(c.tx.Stats())
		}
		return gathered
	}
	var text []byte
	for _, section := range c.server.sections {
		if !section.wantedBy(r.args[1:]) {
			continue
		}
		if text != nil {
			text = append(text, "\r\n"...)
		}
		text = fmt.Appendf(text, "# %s\r\n", section.title)
		fields := info{values: map[string]string{}, store: store}
		for _, fill := range section.fill {
			fill(&fields)
		}
		for _, name := range fields.names {
			text = fmt.Appendf(text, "%s:%s\r\n", name, fields.values[name])
		}
	}
	c.text(text)
	return nil
}
