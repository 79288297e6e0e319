package latency

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestAbridge(t *testing.T) {
	args := slices.Repeat([][]byte{bytes.Repeat([]byte("a"), 129)}, 33)
	got := Abridge(args)
	if len(got) != 32 || got[0] != strings.Repeat("a", 128)+"... (1 more bytes)" || got[31] != "... (2 more arguments)" {
		t.Errorf("got %q", got)
	}
}

func TestSlowLogKeepsTheLatest(t *testing.T) {
	var log SlowLog
	for range 10 {
		log.Add(SlowCommand{}, 3)
	}
	if got := log.Latest(5); len(got) != 3 || got[0].ID != 9 || got[2].ID != 7 {
		t.Errorf("got %v", got)
	}
}

func TestSpikesKeepTheWorstOfEachSecond(t *testing.T) {
	var spikes Spikes
	spikes.Add("command", time.Unix(0, 0), time.Hour)
	for second := range int64(200) {
		spikes.Add("command", time.Unix(second, 0), time.Second)
		spikes.Add("command", time.Unix(second, 1), time.Millisecond)
	}
	event := spikes.Events()[0]
	if len(event.Samples) != historyLength || event.Samples[0] != (Sample{40, time.Second}) || event.Worst != time.Hour {
		t.Errorf("got %v", event)
	}
	if other, all := spikes.Reset("other"), spikes.Reset(); other != 0 || all != 1 {
		t.Errorf("reset %d, then %d", other, all)
	}
}

func TestHistogramIsWithinAQuarter(t *testing.T) {
	for took := time.Duration(0); took < 5*time.Minute; took += took/7 + 1 {
		var h Histogram
		h.Add(took, 99)
		h.Add(time.Hour, 1)
		if got := h.Percentile(99); got < took || got > took+took/4 || h.Total() != 100 || h.Within(got) != 99 {
			t.Fatalf("%d reads back as %d, of %d", took, got, h.Total())
		}
	}
}
