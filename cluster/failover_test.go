package cluster_test

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/cluster/topology"
)

func (n *node) serves(key string) bool {
	return n.Gate().Serves(slot.Of([]byte(key)), n.hub.Engine.Timeline().Now())
}

func (n *node) size() int {
	size, err := strconv.Atoi(n.dial().do("DBSIZE")[1:])
	n.rig.must(err)
	return size
}

func TestAReplicaTakesOverInTime(t *testing.T) {
	for name, c := range map[string]struct {
		victim int
		limit  time.Duration
	}{"the leader": {0, 5 * time.Second}, "a follower": {1, 3 * time.Second}} {
		t.Run("from "+name, func(t *testing.T) {
			simulate(t, func(r *rig) {
				r.grow(2, 2)
				r.fill()
				victim, bystander := r.nodes[c.victim], r.nodes[1-c.victim]
				heir, key, other := r.replicaOf(victim), victim.key("k"), bystander.key("k")
				client := victim.dial()
				client.expect("SET "+key+" old", "+OK")
				client.expect("WAIT 1 0", ":1")

				victim.isolate()
				began := time.Now()
				r.await("the replica serves", func() bool {
					if heir.serves(key) && victim.serves(key) || !bystander.serves(other) {
						r.Fatal("a slot has two owners, or a healthy node has lost its lease")
					}
					return heir.serves(key)
				})
				if took := time.Since(began); took > c.limit {
					r.Errorf("it took %s", took)
				}
				heir.dial().expect("SET "+key+" new GET", "old")
				client.expect("GET "+key, "-CLUSTERDOWN...")
				client.expect("DBSIZE", "-CLUSTERDOWN...")

				victim.heal()
				r.settle()
				client.expect("GET "+key, "-MOVED...")
				client.expect("READONLY", "+OK")
				client.expect("GET "+key, "new")
				r.expectSurvivors(keyCount)
			})
		})
	}
}

func TestSurvivorsTakeTheSlotsOfALonePrimaryEmpty(t *testing.T) {
	simulate(t, func(r *rig) {
		r.grow(3, 0)
		r.fill()
		victim := r.nodes[2]
		lost, key, lineage := victim.size(), victim.key("k"), victim.self().Lineage
		victim.isolate()
		r.await("a survivor serves", func() bool { return r.nodes[0].serves(key) || r.nodes[1].serves(key) })
		// It comes back with all its keys, and is given slots again.
		victim.heal()
		r.await("it is back", func() bool { return victim.self().Lineage != lineage })
		r.settle()
		r.expectSurvivors(keyCount - lost)
		if slots := victim.self().Slots.Len(); slots < slot.Count/3 {
			r.Errorf("it has %d slots", slots)
		}
	})
}

func TestAPrimaryThatReturnsEmptyYields(t *testing.T) {
	simulate(t, func(r *rig) {
		r.grow(1, 1)
		r.fill()
		primary := r.nodes[0]
		primary.dial().expect("WAIT 1 0", ":1")
		primary.kill()
		r.must(primary.start())
		r.settle()
		r.expectSurvivors(keyCount)
		if primary.self().Primary != r.nodes[1].ID() || primary.size() != keyCount {
			r.Errorf("it is %+v, with %d keys", primary.self().Primary, primary.size())
		}
	})
}

func TestALaggingReplicaIsPromotedEmpty(t *testing.T) {
	simulate(t, func(r *rig) {
		r.grow(2, 2)
		primary := r.nodes[1]
		heir, key, c := r.replicaOf(primary), primary.key("k"), primary.dial()
		c.expect("SET "+key+" old", "+OK")
		c.expect("WAIT 1 0", ":1")
		r.cut(primary.host, heir.host)
		c.expect("SET "+key+" new", "+OK")
		c.expect("WAIT 1 2500", ":0")
		primary.kill()
		r.settle()
		heir.dial().expect("GET "+key, "$-1")
	})
}

func TestAHandoverCostsNoWriteAndNoError(t *testing.T) {
	simulate(t, func(r *rig) {
		r.grow(1, 1)
		r.fill()
		first, second, stop := r.nodes[0], r.nodes[1], r.count()
		second.dial().expect("CLUSTER FAILOVER", "+OK")
		r.await("the roles are swapped", func() bool { return first.self().Primary != "" })
		r.settle()
		second.Leave()
		stop()
		second.stop()
		r.expectSurvivors(keyCount)
		// The only voter has to pass its vote on, too.
		r.must(second.start())
		r.settle()
		first.stop()
		time.Sleep(2 * lease)
		r.expectSurvivors(keyCount)
	})
}

func TestSlotsWaitForARestart(t *testing.T) {
	simulate(t, func(r *rig) {
		r.grow(3, 0)
		r.fill()
		resting, c := r.nodes[0], r.nodes[1].dial()
		key, lost, machine := resting.key("k"), resting.size(), resting.self().Machine
		resting.stop()
		c.expect("GET "+key, "-CLUSTERDOWN Hash slot not served")
		r.must(resting.start())
		r.settle()
		r.expectSurvivors(keyCount)
		c = resting.dial()
		want := fmt.Sprintf("%06x", resting.self().Machine)
		if made := c.do("ID.NEXT"); resting.self().Machine == machine || made[8:14] != want {
			r.Errorf("ID %s lacks a new machine field, %s", made, want)
		}

		// Past the grace its slots go to others, and its snapshot is out of date.
		resting.stop()
		r.settle()
		r.must(resting.start())
		r.settle()
		r.expectSurvivors(keyCount - lost)
	})
}

func TestAllNodesRestartWithTheirKeys(t *testing.T) {
	for _, together := range []bool{true, false} {
		t.Run(fmt.Sprint("together ", together), func(t *testing.T) {
			simulate(t, func(r *rig) {
				r.grow(3, 1)
				r.fill()
				var stopping sync.WaitGroup
				for _, n := range r.nodes {
					if stopping.Go(n.stop); !together {
						stopping.Wait()
					}
				}
				stopping.Wait()
				time.Sleep(time.Hour)
				for _, n := range r.nodes {
					r.must(n.start())
					time.Sleep(lease + lease/4)
				}
				r.settle()
				r.expectSurvivors(keyCount)
			})
		})
	}
}

func TestAFlushEmptiesEveryNode(t *testing.T) {
	simulate(t, func(r *rig) {
		r.grow(2, 1)
		r.fill()
		_, err := r.nodes[1].Propose(r.Context(), topology.Command{Op: topology.OpFlush, FlushAt: time.Now().Add(time.Second).UnixMilli()})
		r.must(err)
		r.expectSurvivors(keyCount)
		time.Sleep(time.Second + lease/12)
		r.settle()
		for _, n := range r.nodes {
			if size := n.size(); size != 0 {
				r.Errorf("%s has %d keys", n.host, size)
			}
		}
	})
}

func TestVotersAreReplacedAsTheyDie(t *testing.T) {
	simulate(t, func(r *rig) {
		r.grow(5, 0)
		if voters := r.nodes[0].Status().Voters; len(voters) != 5 {
			r.Fatalf("%d voters", len(voters))
		}
		for range 2 {
			r.leader().kill()
			r.settle()
		}
		r.fill()
		// With no majority, the rest stop serving.
		r.leader().kill()
		time.Sleep(lease)
		r.running()[0].dial().expect("GET key1", "-CLUSTERDOWN The cluster is down")
	})
}

func TestRemovingADeadVoterLeavesAMajority(t *testing.T) {
	for victim := 1; victim <= 2; victim++ {
		t.Run(fmt.Sprint("n", victim+1), func(t *testing.T) {
			simulate(t, func(r *rig) {
				r.grow(3, 0)
				dead := r.nodes[victim]
				dead.kill()
				r.settle()
				r.nodes[0].dial().expect("CLUSTER REMOVE "+string(dead.ID()), "+OK")
				time.Sleep(2 * lease)
				r.settle()
				r.fill()
			})
		})
	}
}

func TestAReplicaThatRestartsStillOutranksAnEmptyPrimary(t *testing.T) {
	simulate(t, func(r *rig) {
		r.grow(2, 1)
		r.fill()
		replica := r.nodes[2]
		primary := r.byID(replica.self().Primary)
		other := r.nodes[1-slices.Index(r.nodes, primary)]
		primary.dial().expect("WAIT 1 0", ":1")
		other.stop()
		primary.kill()
		replica.stop()
		r.must(other.start())
		r.must(replica.start())
		r.await("the replica is admitted", func() bool { return replica.Status().Leased })
		r.must(primary.start())
		r.settle()
		r.expectSurvivors(keyCount)
	})
}
