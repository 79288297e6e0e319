package eviction

import "testing"

func briefed(b *Balance) *Judge {
	j := new(Judge)
	b.Brief(j, 1000, 1)
	return j
}

// idleLaps counts how often an unused key is spared in the protected queue.
func idleLaps(j *Judge, s Standing) (count int) {
	for s, laps := j.Verdict(s, false, false); laps > 0; s, laps = j.Verdict(s, false, false) {
		count++
	}
	return count
}

func TestMeritBuysIdleLaps(t *testing.T) {
	j := briefed(new(Balance))
	var s Standing
	if _, laps := j.Verdict(s, false, true); laps != 0 {
		t.Errorf("a key that was never used earned %d laps", laps)
	}
	for used := 1; used < 10; used++ {
		s, _ = j.Verdict(s, true, used == 1)
		if got, want := idleLaps(j, s), min(used, MaxMerit)-1; got != want {
			t.Errorf("after %d laps in use: %d idle laps, want %d", used, got, want)
		}
	}
}

func TestReturningKeysKeepTheirMeritButNotAllAreReadmitted(t *testing.T) {
	j, spared := briefed(new(Balance)), 0
	for range 100 {
		s, laps := j.Verdict(Returning(3), false, true)
		if s.Merit() != 4 || laps != 0 && laps != 4 {
			t.Fatalf("merit %d, %d laps", s.Merit(), laps)
		}
		spared += int(laps / 4)
	}
	if spared != 100/readmission {
		t.Errorf("%d of 100 were spared", spared)
	}
}

func TestTheQueueWhoseKeysReturnGrows(t *testing.T) {
	var b Balance
	j := briefed(&b)
	missOnly := func(merit uint8) {
		for range 10_000 {
			j.Evicted(0)
			j.Evicted(2)
			j.Returned(merit)
			b.Brief(j, 1000, 1)
		}
	}
	if missOnly(0); b.FromProbation(90, 10) || idleLaps(j, MaxMerit) != 0 {
		t.Errorf("new keys return, yet probation has %.2f and merit buys %d laps", b.share(), j.maxLaps)
	}
	if missOnly(2); !b.FromProbation(11, 89) || idleLaps(j, MaxMerit) != MaxMerit-1 {
		t.Errorf("proven keys return, yet probation has %.2f and merit buys %d laps", b.share(), j.maxLaps)
	}
}
