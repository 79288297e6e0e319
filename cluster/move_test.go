package cluster_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tandemcache/tandem/cluster/route"
	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/store/engine"
)

func TestGrowingAndShrinkingLosesNoWrite(t *testing.T) {
	simulate(t, func(r *rig) {
		r.grow(2, 0)
		r.fill()
		for range 2 {
			before := r.nodes[0].self().Slots
			r.must(r.prepare().start())
			stop := r.count()
			r.settle()
			stop()
			if after := r.nodes[0].self().Slots; !after.Minus(before).Empty() || after.Len()-slot.Count/len(r.nodes) > 1 {
				r.Fatalf("the first node went from %s to %s", before, after)
			}
		}
		leaver, stop := r.nodes[0], r.count()
		r.nodes[2].dial().expect("CLUSTER REMOVE "+string(leaver.ID()), "+OK")
		r.settle()
		stop()
		leaver.dial().expect("GET key1", "-MOVED...")
		leaver.stop()
		r.settle()
		r.expectSurvivors(keyCount)
		stored := int64(0)
		for _, n := range r.running() {
			stored += n.hub.Engine.NewTx().Len()
		}
		if stored != keyCount {
			r.Errorf("the stores hold %d keys", stored)
		}
		r.must(leaver.start())
		if err := <-leaver.Failed(); !strings.Contains(err.Error(), "--join") {
			r.Errorf("a removed node's return: %v", err)
		}
	})
}

func TestSharesFollowMemoryLimits(t *testing.T) {
	simulate(t, func(r *rig) {
		r.grow(1, 0)
		large := r.prepare()
		large.options.Limit *= 3
		r.must(large.start())
		r.settle()
		if got := large.self().Slots.Len(); got != slot.Count*3/4 {
			r.Errorf("it has %d slots", got)
		}
		c := large.dial()
		c.expect("CONFIG SET maxmemory 32mb", "+OK")
		time.Sleep(lease)
		c.expect("CLUSTER REBALANCE", "+OK")
		r.settle()
		if got := large.self().Slots.Len(); got != slot.Count/2 {
			r.Errorf("with less memory it has %d slots", got)
		}
	})
}

// tagged is in the upper half of the slots, which a second node takes.
const tagged = "{foo}"

func attrsOf(n *node, name string) engine.Attrs {
	tx, k := n.hub.Engine.NewTx(), n.hub.Engine.Key([]byte(name))
	tx.Lock(k)
	defer tx.Unlock()
	it, found := tx.Peek(k)
	if !found {
		n.rig.Fatalf("%s lacks %s", n.host, name)
	}
	return it.Attrs()
}

func TestMovesAndReplicasCarryAllOfAnItem(t *testing.T) {
	simulate(t, func(r *rig) {
		r.grow(1, 0)
		c := r.nodes[0].dial()
		c.expect("SET "+tagged+"s value EX 1000", "+OK")
		c.expect("FLAGS.SET "+tagged+"s 77", ":1")
		c.expect("RPUSH "+tagged+"l"+strings.Repeat(" element", 2000), ":2000")
		c.expect("SETRANGE "+tagged+"large 2200000 end", ":2200003")
		want := attrsOf(r.nodes[0], tagged+"s")
		r.grow(1, 2)
		owner := r.nodes[1]
		c = owner.dial()
		c.expect("LPOP "+tagged+"l", "element")
		c.expect("WAIT 1 0", ":1")
		for _, n := range []*node{owner, r.replicaOf(owner)} {
			if got := attrsOf(n, tagged+"s"); got != want {
				r.Errorf("%s has %+v, want %+v", n.host, got, want)
			}
			c = n.dial()
			c.expect("READONLY", "+OK")
			c.expect("GETRANGE "+tagged+"large 2200000 -1", "end")
			c.expect("LLEN "+tagged+"l", ":1999")
		}
	})
}

// awaitSeal returns when source has stopped serving some slot that it still owns.
func (r *rig) awaitSeal(source *node) (sealed slot.Slot) {
	r.Helper()
	r.await("a move is sealed", func() bool {
		for _, m := range source.Gate().State().Moves {
			sealed = m.Slots.Ranges()[0].First
			verdict, _ := source.Gate().Route(sealed, source.hub.Engine.Timeline().Now())
			if m.From == source.ID() && verdict == route.Wait {
				return true
			}
		}
		return false
	})
	return sealed
}

func TestAHeldSlotMakesRequestsWaitAndScriptsTryAgain(t *testing.T) {
	simulate(t, func(r *rig) {
		r.grow(1, 0)
		r.fill()
		source, c := r.nodes[0], r.nodes[0].dial()
		r.must(r.prepare().start())
		sealed, key := r.awaitSeal(source), ""
		for i := 0; key == "" || slot.Of([]byte(key)) != sealed; i++ {
			key = fmt.Sprint(i)
		}
		c.expect("EVAL return(redis.call('get','"+key+"')) 0", "-TRYAGAIN...")
		c.expect("GET "+key, fmt.Sprintf("-MOVED %d n2:6380", sealed))
	})
}

func TestADeathInMidMove(t *testing.T) {
	for _, victim := range []string{"source", "target", "leader"} {
		t.Run(victim, func(t *testing.T) {
			simulate(t, func(r *rig) {
				r.grow(3, 0)
				r.fill()
				source, target := r.nodes[1], r.prepare()
				r.must(target.start())
				r.awaitSeal(source)
				dead := map[string]*node{"source": source, "target": target, "leader": r.leader()}[victim]
				dead.isolate()
				time.Sleep(10 * latency) // for what was on its way
				dead.kill()
				// At most the keys of the slots that it had or was about to get are lost.
				r.settle()
				if found := r.survivors(); found < keyCount*6/10 || found == keyCount && dead != target {
					r.Errorf("%d keys are left", found)
				}
				r.fill()
				r.expectSurvivors(keyCount)
			})
		})
	}
}

func TestAnAbortedMoveLeavesNothingBehind(t *testing.T) {
	simulate(t, func(r *rig) {
		r.grow(3, 0)
		r.fill()
		source, target := r.nodes[1], r.prepare()
		r.must(target.start())
		r.awaitSeal(source)
		heal := r.cut(source.host, target.host)
		time.Sleep(lease)
		c := r.roam()
		for i := range keyCount {
			if reply := c.do(fmt.Sprint("DEL key", i)); reply != ":1" {
				r.Fatalf("key%d: %s", i, reply)
			}
		}
		heal()
		r.settle()
		r.expectSurvivors(0)
	})
}

// catchMidMove returns a second node, to which some keys have been copied.
func (r *rig) catchMidMove() *node {
	r.grow(1, 0)
	r.fill()
	target := r.prepare()
	r.must(target.start())
	r.await("keys arrive", func() bool { return target.hub.Engine.NewTx().Len() > 0 })
	return target
}

func TestAFlushOfTheTargetSparesKeysOnTheirWay(t *testing.T) {
	simulate(t, func(r *rig) {
		target := r.catchMidMove()
		c := target.dial()
		c.expect("DBSIZE", ":0")
		c.expect("KEYS *", "*0")
		c.expect("RANDOMKEY", "$-1")
		c.expect("FLUSHALL", "+OK")
		r.settle()
		r.expectSurvivors(keyCount)
	})
}

func TestSlotsStayWhereTheirKeysFit(t *testing.T) {
	simulate(t, func(r *rig) {
		r.grow(1, 0)
		c := r.nodes[0].dial()
		c.expect("SETRANGE "+tagged+" 6000000 x", ":6000001")
		small := r.prepare()
		small.options.Limit = 20 << 20
		r.must(small.start())
		time.Sleep(lease)
		c.expect("STRLEN "+tagged, ":6000001")
		c.expect("DEL "+tagged, ":1")
		r.settle()
	})
}

func TestWaitersWatchersAndTrackersLearnOfAMove(t *testing.T) {
	simulate(t, func(r *rig) {
		r.grow(1, 0)
		first := r.nodes[0]
		blocked, watcher, tracker := first.dial(), first.dial(), first.dial()
		blocked.send("BLPOP " + tagged + " 0")
		watcher.expect("WATCH "+tagged, "+OK")
		tracker.send("HELLO 3")
		tracker.send("CLIENT TRACKING ON")
		tracker.send("GET " + tagged)
		tracker.pipe.Receive()
		r.grow(1, 0)
		if reply := blocked.reply(); reply != "-MOVED 12182 n2:6380" {
			r.Errorf("the blocked client got %s", reply)
		}
		watcher.expect("MULTI", "+OK")
		watcher.expect("EXEC", "*-1")
		if push := string(tracker.pipe.Receive()); push != ">2\r\n$10\r\ninvalidate\r\n_\r\n" {
			r.Errorf("the tracking client got %q", push)
		}
	})
}

func TestAKeyThatIsGivenLongerJustInTimeIsNotLost(t *testing.T) {
	simulate(t, func(r *rig) {
		r.grow(1, 1)
		c, replica := r.nodes[0].dial(), r.nodes[1].dial()
		replica.expect("READONLY", "+OK")
		var fields, pairs string
		for i := range 1000 {
			fields, pairs = fmt.Sprint(fields, " f", i), fmt.Sprint(pairs, " f", i, " v")
		}
		for _, steps := range [][][2]string{
			{{"SET k v PX 100", "+OK"}, {"PERSIST k", ":1"}, {"GET k", "v"}},
			{{"PEXPIRE k 100", ":1"}, {"EXPIRE k 1000", ":1"}, {"GET k", "v"}},
			{{"HSETEX h PX 100 FIELDS 1000" + pairs, ":1"}, {"HPERSIST h FIELDS 1000" + fields, "*1000..."}, {"HLEN h", ":1000"}},
		} {
			c.expect(steps[0][0], steps[0][1])
			time.Sleep(99 * time.Millisecond) // the news takes longer than what is left
			c.expect(steps[1][0], steps[1][1])
			c.expect("WAIT 1 0", ":1")
			replica.expect(steps[2][0], steps[2][1])
		}
	})
}

func TestAPrefixDeleteKeepsToTheNodesOwnSlots(t *testing.T) {
	t.Run("arriving", func(t *testing.T) {
		simulate(t, func(r *rig) {
			target := r.catchMidMove()
			target.dial().expect("DELPREFIX key", ":0")
			r.settle()
			r.expectSurvivors(keyCount)
		})
	})
	t.Run("handed over", func(t *testing.T) {
		simulate(t, func(r *rig) {
			r.grow(1, 1)
			c := r.nodes[0].dial()
			for i := range 5000 {
				c.expect(fmt.Sprint("SET key", i, " v"), "+OK")
			}
			c.loop.Worker.Post(func() { // which runs after the first step
				r.nodes[1].dial().expect("CLUSTER FAILOVER", "+OK")
				r.await("the roles are swapped", func() bool { return r.nodes[0].self().Primary != "" })
			})
			c.expect("DELPREFIX key", "-TRYAGAIN...")
		})
	})
}
