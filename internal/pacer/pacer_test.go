package pacer

import "testing"

const mib = 1 << 20

// fakeStore has a limit of 240 MiB, which allows 22 MiB of garbage.
type fakeStore struct{ arena, objects, history, charged int64 }

func (*fakeStore) Limit() int64             { return 240 * mib }
func (s *fakeStore) ArenaResident() int64   { return s.arena }
func (s *fakeStore) HeapUsed() int64        { return s.objects + s.history + s.charged }
func (s *fakeStore) HistoryUsed() int64     { return s.history }
func (s *fakeStore) ChargeHeap(bytes int64) { s.charged += bytes }

func TestPacerFollowsTheStore(t *testing.T) {
	store := new(fakeStore)
	p := pacer{store: store, percent: maxPercent}
	for _, step := range []struct {
		name                              string
		arena, objects, live, waste, free int64 // MiB
		percent                           int
		charged                           int64
		release                           bool
	}{
		{"only client buffers", 240, 0, 200, 50, 100, 40, 0, false},
		{"room to spare", 0, 50, 50, 5, 0, 100, 0, false},
		{"nearly full", 0, 200, 200, 5, 0, 31, 0, false},
		{"full", 40, 200, 200, 5, 20, 11, 0, false},
		{"fragmented", 30, 190, 190, 31, 0, 11, 20, false},
		{"much lies free", 30, 190, 190, 31, 40, 11, 20, true},
		{"a collection is deleted", 200, 30, 190, 100, 0, 11, 10, true},
		{"mostly client buffers", 200, 30, 600, 100, 0, 5, 10, false},
		{"flushed", 0, 0, 30, 100, 0, 100, 0, true},
	} {
		store.arena, store.objects = step.arena*mib, step.objects*mib
		release := p.step(heapState{live: step.live * mib, waste: step.waste * mib, free: step.free * mib})
		if p.percent != step.percent || store.charged != step.charged*mib || release != step.release {
			t.Errorf("%s: percent %d, charged %d MiB, release %v; want %d, %d, %v",
				step.name, p.percent, store.charged/mib, release, step.percent, step.charged, step.release)
		}
	}
}

func TestTheHistoryOfEvictedKeysEarnsNoGarbage(t *testing.T) {
	p := pacer{store: &fakeStore{arena: 234 * mib, history: 6 * mib}, percent: maxPercent}
	if p.step(heapState{live: 10 * mib}); p.percent != 15 {
		t.Errorf("percent %d, want that of 40%% of 4 MiB in 10", p.percent)
	}
}

func TestTheRuntimeHasTheMetrics(t *testing.T) {
	if heap := readHeap(); heap.waste <= 0 {
		t.Errorf("readHeap() = %+v", heap)
	}
}

func TestBuffersGoBackOnceClientsNoLongerNeedThem(t *testing.T) {
	var p pacer
	for second, step := range []struct {
		peak    int64
		release bool
	}{{1, false}, {0, false}, {200, false}, {198, false}, {200, false}, {30, true}, {30, false}, {0, true}, {0, false}} {
		if p.clientsReceded(step.peak*mib) != step.release {
			t.Errorf("in second %d, release is not %v", second, step.release)
		}
	}
}
