package monitor

import (
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/wire"
)

func TestTheDashboardInABrowser(t *testing.T) {
	browser, err := exec.LookPath("chromium")
	if err != nil || testing.Short() {
		t.Skip("needs chromium, and a few seconds")
	}
	r := newRig(t, auth.Config{Password: "secret"})
	r.options.Upstream = func() *Upstream { return &Upstream{State: "stopped", Reason: "<i>why</i>"} }
	r.options.Cluster = func() *Cluster { return &Cluster{Serving: true, Moves: []Move{{"a:1", "b:1", 3}}} }
	r.send(wire.Memcache, "192.0.2.1", strings.Repeat("<img src=x>:1\n", 19_999)+"cold")
	r.pass(1)
	server := httptest.NewServer(r.handler)
	defer server.Close()

	args := []string{
		"--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update", "--no-first-run",
		"--user-data-dir=" + t.TempDir(), "--virtual-time-budget=1500", "--dump-dom", strings.Replace(server.URL, "//", "//default:secret@", 1),
	}
	if os.Geteuid() == 0 { // it does not start as root otherwise
		args = append(args, "--no-sandbox")
	}
	dom, err := exec.CommandContext(t.Context(), browser, args...).Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"<code>&lt;img src=x&gt;:1</code>", "<code>&lt;img src=x&gt;:</code>", "stopped: &lt;i&gt;why&lt;/i&gt;",
		"of 20K reads/s", "<code>192.0.2.1</code>", "Moving 3 slots from a:1 to b:1.", `role="alert" hidden`,
	} {
		if !strings.Contains(string(dom), want) {
			t.Fatalf("no %s in\n%s", want, dom)
		}
	}
}
