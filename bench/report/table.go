// Package report turns measurements into Markdown tables and an SVG chart.
package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// Columns with a meaning of their own. Any other column is a peer.
const (
	Tandem  = "Tandem"
	Variant = "Variant" // a second Tandem, built or started differently
)

// Table is one comparison, in one unit.
type Table struct {
	Title       string
	Method      string // a paragraph under the title
	Format      string // of a figure, such as "%.2f"
	LowerIsBest bool
	NoteHeading string
	Lines       []Line
}

// Line holds one case's figures, by server. A server that was not measured has none.
type Line struct {
	Name    string
	Figures map[string]float64
	Note    string
	Mean    string // lines that share this name also get a geometric mean under it
}

// ratio says how many times better than the best peer Tandem did.
func (t Table) ratio(l Line) (float64, bool) {
	ratio := math.Inf(1)
	for server := range l.Figures {
		if r, ok := t.against(l, server); ok && server != Tandem && server != Variant {
			ratio = min(ratio, r)
		}
	}
	return ratio, !math.IsInf(ratio, 1)
}

func (t Table) against(l Line, server string) (float64, bool) {
	ours, theirs := l.Figures[Tandem], l.Figures[server]
	if t.LowerIsBest {
		ours, theirs = theirs, ours
	}
	return ours / theirs, ours > 0 && theirs > 0
}

// columns lists the servers measured: Tandem, its variant, then the peers by name.
func (t Table) columns() []string {
	var columns []string
	for _, l := range t.Lines {
		for server := range l.Figures {
			columns = append(columns, server)
		}
	}
	order := func(server string) string {
		if server == Tandem || server == Variant {
			return " " + server
		}
		return strings.ToLower(server)
	}
	slices.SortFunc(columns, func(a, b string) int { return strings.Compare(order(a), order(b)) })
	return slices.Compact(columns)
}

// Markdown renders the table, padded so that it also reads well in a terminal.
func (t Table) Markdown() string {
	servers := t.columns()
	varied := slices.Contains(servers, Variant)
	heading := slices.Concat([]string{"case"}, servers, []string{"ratio"})
	if varied {
		heading = append(heading, "to variant")
	}
	if t.NoteHeading != "" {
		heading = append(heading, t.NoteHeading)
	}
	rows := [][]string{heading}
	for _, l := range t.Lines {
		row := []string{l.Name}
		for _, server := range servers {
			figure, ok := l.Figures[server]
			row = append(row, cell(t.Format, figure, ok))
		}
		ratio, ok := t.ratio(l)
		row = append(row, cell("%.2fx", ratio, ok))
		if varied {
			ratio, ok = t.against(l, Variant)
			row = append(row, cell("%.3fx", ratio, ok))
		}
		if t.NoteHeading != "" {
			row = append(row, l.Note)
		}
		rows = append(rows, row)
	}
	for _, m := range t.means() {
		row := make([]string, len(heading))
		row[0], row[len(servers)+1] = "**"+m.name+"**", fmt.Sprintf("**%.2fx**", m.ratio)
		rows = append(rows, row)
	}
	return fmt.Sprintf("### %s\n\n%s\n\n%s", t.Title, t.Method, align(rows))
}

type mean struct {
	name  string
	ratio float64
}

func (t Table) means() []mean {
	var means []mean
	logs := map[string][]float64{}
	for _, l := range t.Lines {
		if ratio, ok := t.ratio(l); ok && l.Mean != "" {
			if logs[l.Mean] == nil {
				means = append(means, mean{l.Mean, 1})
			}
			logs[l.Mean] = append(logs[l.Mean], math.Log(ratio))
		}
	}
	for i, m := range means {
		for _, log := range logs[m.name] {
			means[i].ratio *= math.Exp(log / float64(len(logs[m.name])))
		}
	}
	return means
}

func cell(format string, figure float64, ok bool) string {
	if !ok {
		return ""
	}
	return fmt.Sprintf(format, figure)
}

// align lays out a heading and its rows, the first column to the left and the rest to the right.
func align(rows [][]string) string {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, text := range row {
			widths[i] = max(widths[i], len(text), 3)
		}
	}
	rule := []string{strings.Repeat("-", widths[0])}
	for _, width := range widths[1:] {
		rule = append(rule, strings.Repeat("-", width-1)+":")
	}
	widths[0] = -widths[0]
	var b strings.Builder
	for _, row := range slices.Insert(rows, 1, rule) {
		for i, text := range row {
			fmt.Fprintf(&b, "| %*s ", widths[i], text)
		}
		b.WriteString("|\n")
	}
	return b.String()
}
