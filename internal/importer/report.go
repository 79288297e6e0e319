package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tandemcache/tandem/internal/keyprefix"
)

// A Report counts what became of the sources' keys.
type Report struct {
	mu sync.Mutex
	// Warmed is set if the target fetched the items through its read-through.
	DryRun, Warmed bool
	Copied         int64
	// Expired items were listed, and had expired or been removed by their turn.
	Expired int64
	// Skipped and Failed are counted by reason.
	Skipped, Failed Counts
	// Flagged counts the copied items that have non-zero flags, by key prefix.
	Flagged Counts
	// Evicted is how many items the target evicted meanwhile.
	Evicted int64
}

// Counts is a tally by name. Names beyond the first thousand share one entry.
type Counts map[string]int64

const (
	maxNames   = 1000
	shownNames = 20
	others     = "(others)"
)

func (c *Counts) add(name string) {
	if *c == nil {
		*c = Counts{}
	}
	if _, known := (*c)[name]; !known && len(*c) >= maxNames {
		name = others
	}
	(*c)[name]++
}

// Total is the sum over all names.
func (c Counts) Total() (total int64) {
	for _, n := range c {
		total += n
	}
	return total
}

func (r *Report) copied(key string, flags uint32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Copied++
	if flags != 0 {
		r.Flagged.add(keyprefix.Of(key))
	}
}

func (r *Report) expired() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Expired++
}

func (r *Report) skipped(reason string) { r.count(&r.Skipped, reason) }
func (r *Report) failed(reason string)  { r.count(&r.Failed, reason) }

func (r *Report) count(counts *Counts, reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	counts.add(reason)
}

// String lays the report out for a terminal.
func (r *Report) String() string {
	var out strings.Builder
	if r.DryRun {
		out.WriteString("Dry run: nothing was written. If the target has room for every item, a real run would give:\n")
	}
	fmt.Fprintf(&out, "copied: %d\nexpired: %d\n", r.Copied, r.Expired)
	r.Skipped.print(&out, "skipped")
	r.Failed.print(&out, "failed")
	r.Flagged.print(&out, "non-zero flags")
	if len(r.Flagged) > 0 {
		out.WriteString("Flags mark a value that its client serialized or compressed. A Redis client will not decode it.\n")
	}
	if r.Warmed && !r.DryRun {
		out.WriteString("The target fetched the items itself, through --upstream.\n")
	}
	if r.Evicted > 0 {
		fmt.Fprintf(&out, "The target evicted %d items meanwhile: raise its --maxmemory to keep everything.\n", r.Evicted)
	}
	return out.String()
}

func (c Counts) print(out *strings.Builder, title string) {
	rest := c.Total()
	fmt.Fprintf(out, "%s: %d\n", title, rest)
	names := slices.SortedFunc(maps.Keys(c), func(a, b string) int { return cmp.Or(cmp.Compare(c[b], c[a]), cmp.Compare(a, b)) })
	names = slices.DeleteFunc(names, func(name string) bool { return name == others })
	for _, name := range names[:min(len(names), shownNames)] {
		// Keys and servers' messages must not reach a terminal as escapes.
		quoted := strconv.Quote(name)
		fmt.Fprintf(out, "%10d  %s\n", c[name], quoted[1:len(quoted)-1])
		rest -= c[name]
	}
	if rest > 0 {
		fmt.Fprintf(out, "%10d  %s\n", rest, others)
	}
}
