package report

import (
	"encoding/xml"
	"strings"
	"testing"
)

func sample() Table {
	return Table{Title: "Speed", Method: "How.", Format: "%.1f", Lines: []Line{
		{Name: "get", Mean: "mean", Figures: map[string]float64{Tandem: 8, "Redis": 1, "Valkey": 0.5}},
		{Name: "a<b", Mean: "mean", Figures: map[string]float64{Tandem: 1, "memcached": 2}},
		{Name: "alone", Figures: map[string]float64{Tandem: 1}},
	}}
}

func TestMarkdown(t *testing.T) {
	const want = `### Speed

How.

| case     | Tandem | memcached | Redis | Valkey |     ratio |
| -------- | -----: | --------: | ----: | -----: | --------: |
| get      |    8.0 |           |   1.0 |    0.5 |     8.00x |
| a<b      |    1.0 |       2.0 |       |        |     0.50x |
| alone    |    1.0 |           |       |        |           |
| **mean** |        |           |       |        | **2.00x** |
`
	if got := sample().Markdown(); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestTheBestPeerIsTheLowestWhenLowerIsBest(t *testing.T) {
	line := Line{Figures: map[string]float64{Tandem: 20, Variant: 10, "Redis": 80, "Valkey": 60}}
	if ratio, ok := (Table{LowerIsBest: true}).ratio(line); !ok || ratio != 3 {
		t.Errorf("ratio %v", ratio)
	}
}

func TestChartShowsLossesToo(t *testing.T) {
	svg := Chart([]Table{sample()})
	var parsed struct {
		Bars []struct {
			Class string `xml:"class,attr"`
		} `xml:"rect"`
	}
	if err := xml.NewDecoder(strings.NewReader(svg)).Decode(&parsed); err != nil {
		t.Fatal(err)
	}
	if len(parsed.Bars) != 2 || parsed.Bars[0].Class != "win" || parsed.Bars[1].Class != "loss" {
		t.Errorf("bars %v", parsed.Bars)
	}
}
