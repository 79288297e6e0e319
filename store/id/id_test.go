package id

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func generatorAt(now *time.Time) *Generator {
	g := NewGenerator(MachineOf(0xabcdef))
	g.now = func() time.Time { return *now }
	return g
}

func TestTextRoundTrips(t *testing.T) {
	want := NewGenerator(RandomMachine()).Next()
	text, err := json.Marshal(want)
	if err != nil || string(text) != `"`+want.String()+`"` {
		t.Fatalf("Marshal = %s, %v", text, err)
	}
	var got ID
	if err := json.Unmarshal([]byte(strings.ToUpper(string(text))), &got); err != nil || got != want {
		t.Fatalf("Unmarshal = %v, %v; want %v", got, err, want)
	}
}

func TestParseRefusesAnythingButHexDigits(t *testing.T) {
	for _, n := range []int{0, 22, 23, 25, 26} {
		if _, err := Parse(strings.Repeat("a", n)); err == nil {
			t.Errorf("%d digits were accepted", n)
		}
	}
	if id, err := Parse(strings.Repeat("a", 23) + "g"); err == nil || id != (ID{}) {
		t.Errorf("Parse = %v, %v", id, err)
	}
}

func TestTimeIsUnsigned(t *testing.T) {
	now := time.Date(2100, 1, 2, 3, 4, 5, 0, time.UTC)
	if id := generatorAt(&now).Next(); !id.Time().Equal(now) || id.Machine().String() != "abcdef" {
		t.Fatalf("%v has time %v and machine %v", id, id.Time(), id.Machine())
	}
}

func TestIDsIncreaseWhenTheClockStepsBack(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	g := generatorAt(&now)
	last := g.Next()
	for _, step := range []time.Duration{0, -time.Hour, time.Second, 2 * time.Hour, -100 * 365 * 24 * time.Hour} {
		now = now.Add(step)
		next := g.Next()
		if next.Compare(last) <= 0 {
			t.Fatalf("after a step of %v, %v follows %v", step, next, last)
		}
		last = next
	}
}

func TestAFullCounterBorrowsTheNextSecond(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	g := generatorAt(&now)
	g.firstCount = counterMask
	full, carried := g.Next(), g.Next()
	if full.Counter() != counterMask || carried.Counter() != 0 || carried.Time().Unix() != now.Unix()+1 {
		t.Fatalf("%v then %v", full, carried)
	}
}

func TestRestartsWithinASecondDiffer(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	seen := map[ID]bool{}
	for range 50 {
		seen[generatorAt(&now).Next()] = true
	}
	if len(seen) != 50 {
		t.Fatalf("50 restarts gave %d distinct first IDs", len(seen))
	}
}

func TestConcurrentIDsAreDistinct(t *testing.T) {
	const workers, each = 4, 10_000
	g := NewGenerator(RandomMachine())
	ids := make([]ID, workers*each)
	var wg sync.WaitGroup
	for mine := range slices.Chunk(ids, each) {
		wg.Go(func() {
			for i := range mine {
				mine[i] = g.Next()
			}
			if !slices.IsSortedFunc(mine, ID.Compare) {
				t.Error("one goroutine's IDs are out of order")
			}
		})
	}
	wg.Wait()
	slices.SortFunc(ids, ID.Compare)
	if n := len(slices.Compact(ids)); n != workers*each {
		t.Fatalf("%d distinct IDs of %d", n, workers*each)
	}
}
