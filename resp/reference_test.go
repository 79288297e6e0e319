package resp

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tandemcache/tandem/internal/auth"
)

var update = flag.Bool("update", false, "rewrite docs/commands.md")

const referenceHead = `# Commands

Every command of the RESP port. This page is generated from the command table by ` + "`make docs`" + `.
[Compatibility](compatibility.md) says where they differ from Redis's, and what is left out.

Capitals stand for themselves, ` + "`[a]`" + ` is optional, and ` + "`a [a ...]`" + ` may be repeated.
`

func reference() string {
	t := newTable(families())
	var groups []string
	for _, f := range families() {
		if !slices.Contains(groups, f.group) {
			groups = append(groups, f.group)
		}
	}
	cell := strings.NewReplacer("|", `\|`).Replace
	var page strings.Builder
	page.WriteString(referenceHead)
	for _, group := range groups {
		title := strings.ToUpper(group[:1]) + strings.ReplaceAll(group[1:], "-", " ")
		if own, special := map[string]string{"generic": "Keys", "id": "IDs", "pubsub": "Publish and subscribe"}[group]; special {
			title = own
		}
		fmt.Fprintf(&page, "\n## %s\n\n| Command | What it does | ACL categories |\n|---|---|---|\n", title)
		for _, cmd := range t.all {
			if cmd.group == group && cmd.run != nil {
				usage := strings.TrimSpace(strings.ToUpper(strings.ReplaceAll(cmd.name, "|", " ")) + " " + cmd.syntax)
				fmt.Fprintf(&page, "| `%s` | %s | %s |\n", cell(usage), cell(cmd.summary), strings.Join(cmd.categories.Names(), " "))
			}
		}
	}
	return page.String()
}

func TestCommandReferenceIsCurrent(t *testing.T) {
	const path = "../docs/commands.md"
	want := reference()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s is stale (%v): run make docs", path, err)
	}
}

func TestEveryCommandIsDescribed(t *testing.T) {
	for _, cmd := range newTable(families()).all {
		takesArguments := cmd.subcommands == nil && !cmd.takes(1+strings.Count(cmd.name, "|"))
		if !strings.HasSuffix(cmd.summary, ".") || takesArguments && cmd.syntax == "" {
			t.Errorf("%s has summary %q and syntax %q", cmd.name, cmd.summary, cmd.syntax)
		}
	}
}

func TestRulesMayNameCommandsThatOnlyRedisHas(t *testing.T) {
	authority, err := auth.New(auth.Config{Commands: Catalog()})
	if err != nil {
		t.Fatal(err)
	}
	if err := authority.SetUser("app", "+@all", "-replicaof", "-debug|segfault", "+xadd", "-xgroup|destroy"); err != nil {
		t.Error(err)
	}
	if authority.SetUser("app", "-replicaoff") == nil {
		t.Error("a misspelt command was taken")
	}
}
