package store_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// An embedder must not link the server's libraries, nor need cgo, on any system.
func TestDependenciesStayFew(t *testing.T) {
	allowed := []string{"github.com/tandemcache/tandem", "github.com/cespare/xxhash/v2", "golang.org/x/sys"}
	for _, system := range []string{"linux", "darwin", "windows"} {
		list := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", ".")
		list.Env = append(os.Environ(), "GOOS="+system, "CGO_ENABLED=0")
		modules, err := list.Output()
		is(t, err, nil)
		for module := range strings.FieldsSeq(string(modules)) {
			if !slices.Contains(allowed, module) {
				t.Errorf("on %s, package store depends on %s", system, module)
			}
		}
	}
}
