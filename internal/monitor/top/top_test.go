package top

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tandemcache/tandem/internal/monitor"
)

func serve(t *testing.T, password string, o monitor.Overview) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password || r.URL.Path != monitor.OverviewPath {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_ = json.NewEncoder(w).Encode(o)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestSeveralNodes(t *testing.T) {
	now := monitor.Point{Used: 1 << 20, Limit: 4 << 20, Hits: 3000, Misses: 1000, RESP: 4000, P99: 250}
	o := monitor.Overview{
		Now: now, History: []monitor.Point{{}, now},
		HotKeys: []monitor.HotKey{{Name: "a\x1b[2J\t\u202eb\n", PerSecond: 1500}},
		Cluster: &monitor.Cluster{Serving: true, Moves: []monitor.Move{{From: "x:1", To: "y:1", Slots: 9}}},
	}
	w, err := NewWatcher(Options{Password: "secret", Nodes: []string{
		serve(t, "secret", o), strings.TrimPrefix(serve(t, "secret", o), "http://"), serve(t, "another", o),
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	nodes := w.Fetch(t.Context())
	screen := strings.Join(strings.Fields(strings.Join(Render(nodes, 0, LongestList), " ")), " ")
	for _, want := range []string{
		"all 2.0 MiB 8.0 MiB 75.0% 8k 0 B 0 B 0 250 µs", "no figures", "1.0 MiB of 4.0 MiB (25.0%) ▃", "75.0% of 4k reads/s ▆",
		`1.5k 0 a\x1b[2J\t\u202eb\n`, "Moving 9 slots from x:1 to y:1.",
	} {
		if !strings.Contains(screen, want) {
			t.Errorf("no %q in %s", want, screen)
		}
	}
	if got := Render(nodes[2:], 0, 1); len(got) != 1 || !strings.Contains(got[0], "--password") {
		t.Errorf("with the wrong password: %q", got)
	}
}

func TestAddresses(t *testing.T) {
	for node, want := range map[string]string{
		"cache": "http://cache:9380", "cache:1": "http://cache:1", "::1": "http://[::1]:9380", "[::1]": "http://[::1]:9380",
		"https://proxy/cache/": "https://proxy/cache", "redis://cache": "", "cache:port": "", "": "",
	} {
		got := ""
		if request, err := (Options{DefaultPort: "9380"}).request(node); err == nil {
			got, _, _ = strings.Cut(request.URL.String(), monitor.OverviewPath)
		}
		if got != want {
			t.Errorf("%q means %q", node, got)
		}
	}
}
