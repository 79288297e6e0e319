package control

import (
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tandemcache/tandem/cluster/bus"
	"github.com/tandemcache/tandem/cluster/topology"
)

// A slowMember takes each state only once it is released.
type slowMember struct {
	Member
	released chan struct{}
}

func (m slowMember) React(*topology.State) { <-m.released }

func TestClosingAnswersWhatIsCommittedButNotYetApplied(t *testing.T) {
	key, err := bus.DeriveKey("secret")
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		log, member := slog.New(slog.DiscardHandler), slowMember{released: make(chan struct{})}
		p, err := Open(Config{
			Lease: time.Second, Dir: t.TempDir(), Found: true, Member: member, Log: log,
			Bus: bus.New(bus.Identity{Node: "a", Addr: "h:1"}, key, log),
		})
		if err != nil {
			t.Fatal(err)
		}
		for p.reign.Load() == nil {
			time.Sleep(time.Millisecond)
		}
		var callers sync.WaitGroup
		const proposals = 20
		for range proposals {
			callers.Go(func() { _, _ = p.answer(request{Command: &topology.Command{Op: topology.OpRebalance}}) })
			synctest.Wait()
		}
		callers.Go(func() { err = p.Close() })
		synctest.Wait()
		close(member.released)
		callers.Wait()
		if err != nil || p.State().Version != proposals {
			t.Errorf("closed at version %d: %v", p.State().Version, err)
		}
	})
}
