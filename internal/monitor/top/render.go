package top

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tandemcache/tandem/internal/monitor"
)

const (
	sparkLen = 40 // seconds
	none     = "-"
)

// frame builds the lines of one screen.
type frame struct {
	text    strings.Builder
	columns *tabwriter.Writer
	listLen int
}

// Render lays out the nodes, with at most listLen entries in each list: a line
// for each if there are several, and then the details of the chosen one.
func Render(nodes []Node, chosen, listLen int) []string {
	f := newFrame(listLen)
	if len(nodes) > 1 {
		f.summary(nodes, chosen)
	}
	if n := nodes[chosen]; n.Err != nil {
		f.row(n.Name + ": " + n.Err.Error())
	} else {
		f.vitals(n)
		f.keys(n)
		f.migration(n)
		f.cluster(n.Cluster)
	}
	return strings.Split(f.finish(), "\n")
}

// Summary returns a line for each node, and one for their total.
func Summary(nodes []Node) string {
	f := newFrame(0)
	f.summary(nodes, -1)
	return f.finish() + "\n"
}

func newFrame(listLen int) *frame {
	f := &frame{listLen: listLen}
	f.columns = tabwriter.NewWriter(&f.text, 0, 0, 2, ' ', 0)
	return f
}

func (f *frame) finish() string {
	_ = f.columns.Flush() // a Builder cannot fail
	return strings.TrimRight(f.text.String(), "\n")
}

// row is the only way into the frame, so whatever a server sent is escaped.
func (f *frame) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = monitor.Printable(cell)
	}
	_, _ = fmt.Fprintln(f.columns, strings.Join(cells, "\t"))
}

func (f *frame) summary(nodes []Node, chosen int) {
	f.row("  NODE", "USED", "LIMIT", "HITS", "REQ/S", "READ/S", "WRITTEN/S", "EVICT/S", "P99")
	line := func(name string, p monitor.Point) {
		f.row(name, size(p.Used), size(p.Limit), share(p.Hits, p.Misses), count(p.RESP+p.Memcache), size(p.Read), size(p.Written), count(p.Evicted), latency(p.P99))
	}
	var all monitor.Point
	for i, n := range nodes {
		name := "  " + n.Name
		if i == chosen {
			name = "> " + n.Name
		}
		if n.Err != nil {
			f.row(name, "no figures", "", "", "", "", "", "", "")
			continue
		}
		p := n.Now
		line(name, p)
		all = monitor.Point{
			Used: all.Used + p.Used, Limit: all.Limit + p.Limit, Hits: all.Hits + p.Hits, Misses: all.Misses + p.Misses,
			RESP: all.RESP + p.RESP, Memcache: all.Memcache + p.Memcache, Read: all.Read + p.Read, Written: all.Written + p.Written,
			Evicted: all.Evicted + p.Evicted, P99: max(all.P99, p.P99),
		}
	}
	line("  all", all)
	f.row()
}

func (f *frame) vitals(n Node) {
	p, recent := n.Now, n.History[max(len(n.History)-sparkLen, 0):]
	f.row(fmt.Sprintf("%s  Tandem %s  up %v  items %s  connections %d", n.Name, n.Version, time.Duration(n.UptimeSeconds)*time.Second, count(n.Items), n.Connections))
	f.row("Space", fmt.Sprintf("%s of %s (%s)", size(p.Used), size(p.Limit), share(float32(p.Used), float32(p.Limit-p.Used))),
		spark(recent, float32(p.Limit), func(p monitor.Point) float32 { return float32(p.Used) }))
	f.row("Hit ratio", fmt.Sprintf("%s of %s reads/s", share(p.Hits, p.Misses), count(p.Hits+p.Misses)),
		spark(recent, 1, func(p monitor.Point) float32 { return p.Hits / (p.Hits + p.Misses) }))
	f.row("Bytes/s", fmt.Sprintf("%s read, %s written", size(p.Read), size(p.Written)),
		spark(recent, 0, func(p monitor.Point) float32 { return p.Read + p.Written }))
	f.row("Removed/s", fmt.Sprintf("%s evicted, %s expired", count(p.Evicted), count(p.Expired)),
		spark(recent, 0, func(p monitor.Point) float32 { return p.Evicted + p.Expired }))
	f.row("Latency", fmt.Sprintf("p50 %s, p99 %s, p99.9 %s", latency(p.P50), latency(p.P99), latency(p.P999)))
	f.row("Requests/s", fmt.Sprintf("%s RESP (%s), %s memcached", count(p.RESP), share(p.RESP, p.Memcache), count(p.Memcache)))
	f.row("More memory?", n.Advice)
	var predictions []string
	for _, c := range n.Curve {
		predictions = append(predictions, fmt.Sprintf("%s: %.1f%%", size(c.Limit), 100*c.HitRatio))
	}
	if predictions != nil {
		f.row("", strings.Join(predictions, "  "))
	}
}

// list adds a table, unless it is empty.
func (f *frame) list[T any](entries []T, cells func(T) []string, headings ...string) {
	if len(entries) > 0 {
		f.row()
		f.row(headings...)
	}
	for _, entry := range entries[:min(len(entries), f.listLen)] {
		f.row(cells(entry)...)
	}
}

// Names come last in their rows, so that a long one pushes nothing aside.
func (f *frame) keys(n Node) {
	if n.KeysHidden {
		f.row("Keys", "hidden from this user")
	}
	f.list(n.HotKeys, func(k monitor.HotKey) []string { return []string{count(k.PerSecond), fmt.Sprint(k.DB), k.Name} },
		"ACCESSES/S", "DB", "HOT KEY")
	f.list(n.Prefixes, func(p monitor.Prefix) []string {
		return []string{size(p.Bytes), count(p.Items), fmt.Sprint(p.DB), p.Name}
	},
		"MEMORY", "ITEMS", "DB", "PREFIX")
}

func (f *frame) migration(n Node) {
	f.list(n.MemcacheClients, func(c monitor.Client) []string {
		return []string{c.Address, fmt.Sprint(c.Connections), count(c.Requests), (time.Duration(c.IdleSeconds) * time.Second).String()}
	}, fmt.Sprintf("MEMCACHED CLIENTS (%d)", n.MemcacheAddresses), "OPEN", "REQUESTS", "IDLE")
	if u := n.Upstream; u != nil {
		p := n.Now
		f.row()
		f.row("Upstream", strings.TrimSuffix(u.State+": "+u.Reason, ": "))
		f.row("", fmt.Sprintf("%s hit of %s fetches/s, %s failed, %s invalidations waiting",
			share(p.UpstreamHits, p.UpstreamMisses), count(p.UpstreamHits+p.UpstreamMisses), count(u.Failures), count(u.Pending)))
		for _, node := range u.Nodes {
			f.row("", node.Address+" "+cmp.Or(node.Problem, "answering"))
		}
	}
}

func (f *frame) cluster(c *monitor.Cluster) {
	if c == nil {
		return
	}
	f.row()
	if !c.Serving {
		f.row("Out of touch with the cluster's majority, and not serving.")
	}
	f.row("CLUSTER NODE", "HEALTH", "SLOTS", "ROLE")
	for _, n := range c.Nodes {
		f.row(n.Address, n.Health, fmt.Sprint(n.Slots), n.Role)
	}
	for _, m := range c.Moves {
		f.row(fmt.Sprintf("Moving %d slots from %s to %s.", m.Slots, m.From, m.To))
	}
}

// spark draws a value of each point as a bar. A full bar is the largest of them, or else full.
func spark(points []monitor.Point, full float32, value func(monitor.Point) float32) string {
	bars := []rune("▁▂▃▄▅▆▇█")
	for _, p := range points {
		if v := value(p); v > full {
			full = v
		}
	}
	line := slices.Repeat([]rune{' '}, len(points))
	for i, p := range points {
		if height := float64(value(p) / full); height > 0 {
			line[i] = bars[int(math.Round(min(height, 1)*float64(len(bars)-1)))]
		}
	}
	return string(line)
}

func size[N int64 | float32](n N) string { return humanize.IBytes(uint64(max(n, 0))) }

func count[N int64 | uint64 | float32 | float64](n N) string {
	return strings.ReplaceAll(humanize.SIWithDigits(math.Round(float64(n)), 1, ""), " ", "")
}

func share(part, rest float32) string {
	if part+rest == 0 {
		return none
	}
	return fmt.Sprintf("%.1f%%", 100*part/(part+rest))
}

func latency(micros float32) string {
	if micros == 0 {
		return none
	}
	return humanize.SIWithDigits(float64(micros)/1e6, 1, "s")
}
