// Package layers holds the module's imports to the order in docs/architecture.md.
package layers

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/tandemcache/tandem/"

// layer returns how far down a package is, or -1 if it has no place of its own.
func layer(pkg string) int {
	pkg, ours := strings.CutPrefix(pkg, module)
	switch {
	case strings.HasPrefix(pkg, "github.com/hashicorp/raft"):
		return layer(module + "cluster")
	case !ours:
		return -1
	case slices.Contains([]string{"cluster/slot", "cluster/plan", "cluster/topology", "cluster/route"}, pkg):
		// What the frontends need to know of a cluster. It does no I/O.
		return layer(module + "store")
	}
	top, _, _ := strings.Cut(pkg, "/")
	return slices.IndexFunc([][]string{{"cmd"}, {"cluster"}, {"server"}, {"memcache", "resp"}, {"store"}, {"expiry"}},
		func(folders []string) bool { return slices.Contains(folders, top) })
}

// Dependencies are followed through internal/, so that it is no way round.
func TestImportsPointDown(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for line := range strings.Lines(string(listing)) {
		pkg, deps, _ := strings.Cut(line, " ")
		for dep := range strings.FieldsSeq(deps) {
			from, to := layer(pkg), layer(dep)
			if from < 0 || to < 0 {
				continue
			}
			checked++
			if otherFrontend := from == layer(module+"resp") && to == from; to < from || otherFrontend {
				t.Errorf("%s depends on %s", pkg, dep)
			}
		}
	}
	if checked == 0 {
		t.Errorf("no imports found in:\n%s", listing)
	}
}
