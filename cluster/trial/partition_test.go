package trial

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tandemcache/tandem/cluster/slot"
)

var inside = flag.Bool("inside", false, "set by TestPartition when it has entered its own network namespace")

// subnet exists only inside the test's own namespace.
const subnet = "10.77.0."

func (r *rig) shell(words ...string) {
	r.Helper()
	if output, err := exec.Command(words[0], words[1:]...).CombinedOutput(); err != nil {
		r.Fatalf("%v: %v\n%s", words, err, output)
	}
}

// isolate gives n a namespace on the test's bridge, and returns its flags.
func (n *node) isolate(number int) []string {
	r := n.rig
	holder := exec.Command("unshare", "--net", "sh", "-c", "echo; exec sleep 3600")
	entered, err := holder.StdoutPipe()
	r.must(err)
	r.must(holder.Start())
	r.Cleanup(func() { _, _ = holder.Process.Kill(), holder.Wait() })
	_, err = entered.Read(make([]byte, 1))
	r.must(err)
	pid := strconv.Itoa(holder.Process.Pid)
	n.host, n.namespace = fmt.Sprint(subnet, number), []string{"nsenter", "--target", pid, "--net"}
	r.shell("sh", "-ec", fmt.Sprintf("ip link add v%s type veth peer name eth0 netns %[1]s; ip link set v%[1]s master hub up", pid))
	n.shell("ip link set lo up; ip link set eth0 up; ip address add " + n.host + "/24 dev eth0")
	return []string{"--bind", n.host, "--trust", subnet + "0/24"}
}

func (n *node) shell(script string) {
	n.rig.shell(append(slices.Clone(n.namespace), "sh", "-ec", script)...)
}

// cut silently drops what passes between n and some others. Clients still reach it.
func (n *node) cut(from ...*node) (heal func()) {
	var hosts []string
	for _, other := range from {
		hosts = append(hosts, other.host)
	}
	n.shell(fmt.Sprintf(`nft 'table ip cut {
		chain in { type filter hook input priority 0; ip saddr { %s } drop; }
		chain out { type filter hook output priority 0; ip daddr { %[1]s } drop; }
	}'`, strings.Join(hosts, ",")))
	return func() { n.shell("nft delete table ip cut") }
}

// TestPartition needs unshare, nsenter, ip and nft, and leave to make namespaces.
// It runs itself again in one, so the machine's own network is never changed.
func TestPartition(t *testing.T) {
	r := newRig(t)
	if !*inside {
		words := []string{"--net", os.Args[0], "-test.run=^TestPartition$", "-test.v", "-inside", "-tandem", *binary, "-keys", strconv.Itoa(*keyCount)}
		if os.Geteuid() != 0 {
			words = slices.Insert(words, 0, "--map-root-user")
		}
		output, err := exec.Command("unshare", words...).CombinedOutput()
		t.Logf("\n%s", output)
		r.must(err)
		return
	}
	r.shell("sh", "-ec", "ip link add hub type bridge; ip address add "+subnet+"254/24 dev hub; ip link set hub up")
	r.isolated = true
	l := r.grow(3, 3).fill(*keyCount / 10)
	r.cutOffPrimary(l, false)
	r.cutOffPrimary(l, true)
	r.cutOffLeaderAlone(l)
}

func (r *rig) cutOffPrimary(l *ledger, leads bool) {
	victim := r.primary(leads)
	slots, key := r.status().Node(victim.id).Slots, r.keyOf(victim, "probe")
	stop := l.through(r.running()...).load()

	ctx, stopAsking := context.WithCancel(r.Context())
	defer stopAsking()
	var asking sync.WaitGroup
	var lastServed time.Time // when the last read that it served was sent
	asking.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			if asked := time.Now(); victim.client.Exists(ctx, key).Err() == nil {
				lastServed = asked
			}
		}
	})
	heal := victim.cut(r.others(victim)...)
	start := time.Now()
	r.awaitWrite(r.others(victim), key, "new")
	takenOver := time.Now()
	r.timed(fmt.Sprintf("from cutting off a primary (leader=%v) to the next write", leads), start)
	time.Sleep(time.Second)
	healed := time.Now()
	heal()
	r.checkOwners()
	r.timed("from healing to a whole cluster", healed)
	stopAsking()
	asking.Wait()
	if r.Logf("it last served %v before its heir's first write", takenOver.Sub(lastServed)); !lastServed.Before(takenOver) {
		r.Error("there were two owners")
	}
	// Its replica could not hear of its last writes, and may have been too far behind to keep.
	stop().requireWithin(r, "the partition", slots, slots)
	l.through(r.running()...).audit().requireWithin(r, "audit", slots, slots)
}

// An election alone must not lapse anybody's lease.
func (r *rig) cutOffLeaderAlone(l *ledger) {
	leader := r.node(r.status().Leader)
	if r.status().Node(leader.id).IsPrimary() {
		leader.operate("failover", leader.resp)
	}
	r.checkOwners()
	stop := l.through(r.others(leader)...).load()
	heal := leader.cut(r.others(leader)...)
	r.awaitDown(r.others(leader)[0], leader)
	heal()
	r.checkOwners()
	stop().requireClean(r, "an election")
	l.audit().requireWithin(r, "audit", slot.Set{}, slot.Set{})
}
