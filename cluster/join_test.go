package cluster_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tandemcache/tandem/cluster/bus"
	"github.com/tandemcache/tandem/internal/persist"
	"github.com/tandemcache/tandem/store/engine"
	"github.com/tandemcache/tandem/store/snapshot"
)

func (r *rig) expectRefusal(n *node, reason string) {
	r.Helper()
	if err := n.start(); err == nil || !strings.Contains(err.Error(), reason) {
		r.Fatalf("got %v, want a refusal with %q", err, reason)
	}
}

// leaveSnapshot does what a standalone run with one key would.
func (n *node) leaveSnapshot(db int) {
	store, err := engine.Open(n.options)
	n.rig.must(err)
	defer store.Close()
	tx := store.NewTx()
	tx.Select(db)
	tx.LockAll()
	_, err = tx.Set(store.Key([]byte("k")), []byte("v"), engine.Attrs{})
	tx.Unlock()
	n.rig.must(err)
	var file strings.Builder
	_, err = snapshot.Write(&file, store, snapshot.WriteOptions{})
	n.rig.must(err)
	n.rig.must(os.WriteFile(filepath.Join(n.config.Dir, persist.RestartFile), []byte(file.String()), 0o600))
}

func TestMisfitsAreRefusedByName(t *testing.T) {
	simulate(t, func(r *rig) {
		stranger := r.prepare()
		r.must(stranger.start())
		stranger.stop()
		r.grow(1, 0)
		stranger.joinThrough(r.nodes[1])
		r.expectRefusal(stranger, "belongs to another cluster")

		n := r.prepare()
		guess, err := bus.DeriveKey("guess")
		r.must(err)
		n.config.Key = guess
		r.expectRefusal(n, "wrong cluster secret")
		n = r.prepare()
		n.config.Lease /= 2
		r.expectRefusal(n, "a lease of 1.2s")
		n = r.prepare()
		n.config.Address.Host = "elsewhere"
		r.expectRefusal(n, "cannot reach this node at elsewhere:16380")
		n = r.prepare()
		n.leaveSnapshot(0)
		r.expectRefusal(n, "the store has 1 keys")

		state := filepath.Join(stranger.config.Dir, "cluster", "node.json")
		for text, reason := range map[string]string{`{"Format":2,"Boot":"x"}`: "has format 2", `{"Format":1,`: "is damaged", `{}`: "is damaged"} {
			r.must(os.WriteFile(state, []byte(text), 0o600))
			r.expectRefusal(stranger, reason)
		}
	})
}

func TestAStandaloneServerFoundsAClusterWithItsKeys(t *testing.T) {
	simulate(t, func(r *rig) {
		n := r.prepare()
		n.leaveSnapshot(3)
		r.expectRefusal(n, "database 3")
		n.leaveSnapshot(0)
		r.must(n.start())
		n.dial().expect("GET k", "v")
	})
}

func TestASnapshotFromAnEarlierRunIsNotServed(t *testing.T) {
	simulate(t, func(r *rig) {
		r.grow(2, 0)
		n := r.nodes[1]
		key := n.key("k")
		n.dial().expect("SET "+key+" old", "+OK")
		n.stop()
		backup := filepath.Join(r.TempDir(), "backup")
		r.must(os.CopyFS(backup, os.DirFS(n.config.Dir)))
		r.must(n.start())
		n.dial().expect("SET "+key+" new GET", "old")
		n.stop()
		n.config.Dir = backup
		r.must(n.start())
		n.dial().expect("GET "+key, "$-1")
	})
}

func TestNodesThatAllChangeAddressMeetThroughASeed(t *testing.T) {
	simulate(t, func(r *rig) {
		r.grow(4, 0)
		r.fill()
		for _, n := range r.nodes {
			n.stop()
		}
		for _, n := range slices.Backward(r.nodes) {
			n.isolate()
			n.host, n.heal = "new-"+n.host, func() {}
			n.config.Address.Host, n.config.Connect = n.host, r.dialer(n.host)
			if n != r.nodes[0] {
				n.joinThrough(r.nodes[0])
			}
			r.must(n.start())
		}
		r.settle()
		// They remember the new addresses.
		for _, n := range r.nodes {
			n.stop()
		}
		for _, n := range r.nodes {
			r.must(n.start())
		}
		r.settle()
		r.expectSurvivors(keyCount)
	})
}
