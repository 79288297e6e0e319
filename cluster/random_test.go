package cluster_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tandemcache/tandem/cluster/topology"
)

var seeds = flag.Uint64("seeds", 1, "how many random histories of each kind to run")

func eachSeed(t *testing.T, test func(*rig, *rand.Rand)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			simulate(t, func(r *rig) { test(r, rand.New(rand.NewPCG(seed, 0))) })
		})
	}
}

// operate asks for something that must cost no key. It may be refused.
func (r *rig) operate(random *rand.Rand, n *node) {
	ctx, cancel := context.WithTimeout(r.Context(), lease)
	defer cancel()
	op := []topology.Op{topology.OpFailover, topology.OpFailover, topology.OpRebalance}[random.IntN(3)]
	n.hub.Engine.SetLimit(int64(1+random.IntN(3)) << 25)
	_, _ = n.Propose(ctx, topology.Command{Op: op, Node: n.ID()})
}

// briefly is mostly short enough to land in the middle of whatever is going on.
func briefly(random *rand.Rand) time.Duration {
	return random.N(20 * latency << (2 * random.IntN(5)))
}

func TestNoMixOfCleanOperationsLosesAKey(t *testing.T) {
	eachSeed(t, func(r *rig, random *rand.Rand) {
		r.grow(2, 1)
		r.fill()
		for range 12 {
			nodes := r.running()
			switch n := nodes[random.IntN(len(nodes))]; random.IntN(6) {
			case 0:
				added := r.prepare()
				added.config.Replica = random.IntN(2) == 0
				r.must(added.start())
			case 1:
				n.dial().do("CLUSTER REMOVE " + string(n.ID()))
			case 2, 3:
				r.operate(random, n)
			default:
				n.stop()
				time.Sleep(briefly(random))
				n.joinThrough(nodes[(slices.Index(nodes, n)+1)%len(nodes)])
				r.must(n.start())
				r.await("it is back", func() bool { return n.Status().Leased })
			}
			time.Sleep(briefly(random))
		}
		r.settle()
		r.expectSurvivors(keyCount)
	})
}

// A register is a key whose value is the time at which it was written.
type register struct {
	key     string
	written []time.Time // the acknowledged writes
}

// probe reads and writes reg on whichever node serves it.
func (r *rig) probe(reg *register, conns map[*node]*client) {
	serving := slices.DeleteFunc(r.running(), func(n *node) bool { return !n.serves(reg.key) })
	if len(serving) > 1 && serving[0].serves(reg.key) {
		r.Fatalf("%s and %s both serve %s", serving[0].host, serving[1].host, reg.key)
	} else if len(serving) == 0 {
		return
	}
	if conns[serving[0]] == nil {
		conns[serving[0]] = serving[0].dial()
	}
	now := time.Now()
	reply := conns[serving[0]].do(fmt.Sprintf("SET %s %d GET", reg.key, now.UnixNano()))
	if strings.HasPrefix(reply, "-") {
		return
	}
	if nanos, err := strconv.ParseInt(reply, 10, 64); err == nil {
		lost := reg.written[slices.IndexFunc(reg.written, time.Unix(0, nanos).Equal)+1:]
		if len(lost) > 0 && lost[len(lost)-1].Sub(lost[0]) > 2*lease {
			r.Fatalf("%s went back by %s on %s", reg.key, lost[len(lost)-1].Sub(lost[0]), serving[0].host)
		}
		reg.written = reg.written[:len(reg.written)-len(lost)]
	}
	reg.written = append(reg.written, now)
}

func TestNoMixOfFaultsMakesTwoOwnersOrAnOldValue(t *testing.T) {
	eachSeed(t, func(r *rig, random *rand.Rand) {
		r.grow(3, 2)
		registers, conns := make([]register, 8), map[*node]*client{}
		var cuts []func()
		for range 14 {
			switch n, fault := r.nodes[random.IntN(len(r.nodes))], random.IntN(6); {
			case !n.up:
				delete(conns, n)
				r.must(n.start())
			case fault == 0:
				n.kill()
			case fault == 1:
				n.stop()
			case fault == 2:
				r.operate(random, n)
			case fault == 3 && len(cuts) > 0:
				cuts[0]()
				cuts = cuts[1:]
			default:
				cuts = append(cuts, r.cut(n.host, []string{everyone, r.nodes[random.IntN(len(r.nodes))].host}[fault%2]))
			}
			for end := time.Now().Add(briefly(random)); time.Now().Before(end); time.Sleep(20 * latency) {
				for i := range registers {
					registers[i].key = fmt.Sprint("register", i)
					r.probe(&registers[i], conns)
				}
			}
		}
		for _, heal := range cuts {
			heal()
		}
		for _, n := range r.nodes {
			if !n.up {
				r.must(n.start())
			}
		}
		r.settle()
		clear(conns)
		for i := range registers {
			r.probe(&registers[i], conns)
		}
	})
}
