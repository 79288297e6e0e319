package clients

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestClientLibraries(t *testing.T) {
	n := startTandem(t)
	fleet := []string{n.memcache, startTandem(t).memcache, startTandem(t).memcache}
	env := append(n.env(), "MC_FLEET="+strings.Join(fleet, ","))
	// One at a time, since some compare the server's counters before and after.
	for _, file := range []string{"python/check.py", "php/check.php", "node/check.js", "java/Check.java"} {
		t.Run(filepath.Dir(file), func(t *testing.T) { t.Log(strings.TrimSpace(runProgram(t, env, file))) })
	}
}
