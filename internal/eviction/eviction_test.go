package eviction

import "testing"

// idleLaps counts how often an unused key is spared in the protected queue.
func idleLaps(s Standing) (count int) {
	for s, laps := s.Judge(false, false); laps > 0; s, laps = s.Judge(false, false) {
		count++
	}
	return count
}

func TestMeritBuysIdleLaps(t *testing.T) {
	var s Standing
	if _, laps := s.Judge(false, true); laps != 0 {
		t.Errorf("a key that was never used earned %d laps", laps)
	}
	for used := 1; used < 10; used++ {
		s, _ = s.Judge(true, used == 1)
		if got, want := idleLaps(s), min(used, MaxMerit)-1; got != want {
			t.Errorf("after %d laps in use: %d idle laps, want %d", used, got, want)
		}
	}
}

func TestReturningKeyIsProtectedAndKeepsItsMerit(t *testing.T) {
	if s, laps := Returning(3).Judge(false, true); laps != 4 || s.Merit() != 4 || idleLaps(s) != 3 {
		t.Errorf("merit %d, %d laps", s.Merit(), laps)
	}
}
