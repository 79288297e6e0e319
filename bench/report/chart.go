package report

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// The chart's geometry, in pixels. The axis is logarithmic, so that a loss by
// half is as long as a win by two.
const (
	chartWidth = 860
	labelsEnd  = 370
	levelX     = 540 // where the ratio is 1
	doubling   = 66
	lineHeight = 17
	plotTop    = 52
	minLog     = -2
	maxLog     = 4
)

const chartStyle = `svg{background:#fff}text{font:12px system-ui,sans-serif;fill:#1f2328}.title{font-weight:600}
line{stroke:#d1d9e0}.win{fill:#1f6feb}.loss{fill:#d1570f}
@media(prefers-color-scheme:dark){svg{background:#0d1117}text{fill:#e6edf3}line{stroke:#3d444d}}`

// Chart draws every line's ratio to its best peer as a bar.
func Chart(tables []Table) string {
	var bars strings.Builder
	y := plotTop
	for _, t := range tables {
		titled := false
		for _, l := range t.Lines {
			ratio, ok := t.ratio(l)
			if !ok {
				continue
			}
			if !titled {
				y += lineHeight * 3 / 2
				fmt.Fprintf(&bars, `<text class="title" x="12" y="%d">%s</text>`+"\n", y, html.EscapeString(t.Title))
				titled = true
			}
			y += lineHeight
			end := levelX + doubling*min(max(math.Log2(ratio), minLog), maxLog)
			class := "win"
			if ratio < 1 {
				class = "loss"
			}
			fmt.Fprintf(&bars, `<text x="%d" y="%d" text-anchor="end">%s</text>`, labelsEnd, y, html.EscapeString(l.Name))
			fmt.Fprintf(&bars, `<rect class="%s" x="%.1f" y="%d" width="%.1f" height="11"/>`, class, min(end, levelX), y-10, max(math.Abs(end-levelX), 1))
			fmt.Fprintf(&bars, `<text x="%.1f" y="%d">%.2fx</text>`+"\n", max(end, levelX)+5, y, ratio)
		}
	}

	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d">`+"\n<style>%s</style>\n", chartWidth, y+lineHeight, chartStyle)
	svg.WriteString(`<text class="title" x="12" y="20">Tandem against the best peer on the same protocol (further right is better)</text>` + "\n")
	for log := minLog; log <= maxLog; log++ {
		fmt.Fprintf(&svg, `<line x1="%d" x2="%[1]d" y1="%d" y2="%d"/><text x="%[1]d" y="%[4]d" text-anchor="middle">%gx</text>`+"\n",
			levelX+doubling*log, plotTop, y+6, plotTop-6, math.Exp2(float64(log)))
	}
	return svg.String() + bars.String() + "</svg>\n"
}
