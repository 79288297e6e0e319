package expiry

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

func TestWheelAgainstPlainMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	span := func() Time { return Time(random.Int64N(1 << random.IntN(42))) }
	var wheel Wheel
	want := make(map[Handle]Time)
	now := Time(1_900_000_000_000)
	for range 20_000 {
		h := Handle(1 + random.IntN(200))
		switch random.IntN(10) {
		case 0:
			wheel.Schedule(h, Never)
			delete(want, h)
		case 1:
			now += span() >> 8
			for h := wheel.PopDue(now); h != 0; h = wheel.PopDue(now) {
				if !want[h].Passed(now) {
					t.Fatalf("handle %d, due at %d, fell due at %d", h, want[h], now)
				}
				delete(want, h)
			}
			for h, due := range want {
				if due <= now || wheel.Due(h) != due {
					t.Fatalf("handle %d, due at %d, is left at %d", h, due, now)
				}
			}
		default:
			want[h] = [...]Time{now + span(), now + span(), now - span()>>8, math.MaxInt64}[random.IntN(4)]
			wheel.Schedule(h, want[h])
		}
		if _, scheduled := want[wheel.Soonest()]; scheduled != (len(want) > 0) {
			t.Fatalf("Soonest returned %d with %d timers", wheel.Soonest(), len(want))
		}
	}
}

func TestSettingTheWallClockMovesOnlyCalendarTimes(t *testing.T) {
	clock := NewFakeClock(time.UnixMilli(1_000_000))
	line := NewTimeline(clock)
	deadline := line.Now().Add(5000)

	clock.SetWall(time.UnixMilli(1_000_003))
	line.Sync()
	if got := line.UnixMilli(deadline); got != 1_005_000 {
		t.Errorf("jitter moved the deadline to %d", got)
	}

	clock.SetWall(time.UnixMilli(9_000_000))
	line.Sync()
	if deadline.Passed(line.Now()) || line.UnixMilli(deadline) != 9_005_000 || line.FromUnixMilli(9_005_000) != deadline {
		t.Errorf("deadline %d is at %d on the calendar; now is %d", deadline, line.UnixMilli(deadline), line.Now())
	}
	clock.Advance(5 * time.Second)
	if !deadline.Passed(line.Now()) {
		t.Error("the deadline did not pass")
	}
}

func TestAddSaturatesAndNeverMeansNever(t *testing.T) {
	if late, early := Time(10).Add(math.MaxInt64), Time(10).Add(-10); late != math.MaxInt64 || early != 1 {
		t.Errorf("got %d and %d", late, early)
	}
}
