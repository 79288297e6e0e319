package monitor

import (
	"context"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/wire"
)

func TestWhoIsAnswered(t *testing.T) {
	const remote = "192.0.2.1"
	network := []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
	open, locked := auth.Config{}, auth.Config{Password: "secret", MemcacheTrust: network}
	for _, c := range []struct {
		config auth.Config
		request
		want int
	}{
		{open, request{path: "/"}, 200},
		{open, request{path: "/healthz", host: "[::1]:9380"}, 200},
		{open, request{path: "/", host: "Cache.Example.:80"}, 200},
		{open, request{path: "/", host: "elsewhere.example"}, 421},
		{open, request{path: "/", host: "localhost.elsewhere.example"}, 421},
		{open, request{path: "/metrics", host: "elsewhere.example", login: ":any"}, 421},
		{open, request{path: "/metrics", from: remote}, 401},
		{open, request{path: "/metrics", from: remote, login: ":any"}, 401},
		{open, request{path: "/", method: "POST"}, 405},
		{open, request{path: "/missing"}, 404},
		{open, request{path: "/../http.go"}, 400},
		{locked, request{path: "/"}, 401},
		{locked, request{path: "/healthz"}, 401},
		{locked, request{path: OverviewPath, from: remote}, 401},
		{locked, request{path: "/metrics", login: "default:wrong"}, 401},
		{locked, request{path: "/style.css", login: "default:secret"}, 200},
		{locked, request{path: "/metrics", login: ":secret", from: remote, host: "elsewhere.example"}, 200},
		{locked, request{path: OverviewPath, login: ":secret", host: "elsewhere.example"}, 421},
		{auth.Config{Password: "secret", Trust: network}, request{path: "/", from: remote}, 200},
	} {
		if got := newRig(t, c.config).do(c.request); got.Code != c.want {
			t.Errorf("%+v with password %q: %d %s", c.request, c.config.Password, got.Code, got.Body)
		}
	}
}

func TestAUserSeesOnlyWhatItsCommandsWouldShow(t *testing.T) {
	r := newRig(t, auth.Config{Password: "secret"})
	for name, rules := range map[string]string{"app": "+get ~*", "scraper": "+info", "tenant": "+@all ~tenant:*"} {
		if err := r.options.Auth.SetUser(name, strings.Fields("on >pw "+rules)...); err != nil {
			t.Fatal(err)
		}
	}
	r.send(wire.Memcache, "192.0.2.1", "private:1")
	if metrics, health := r.do(request{path: "/metrics", login: "app:pw"}), r.do(request{path: "/healthz", login: "app:pw"}); metrics.Code != 403 || health.Code != 200 {
		t.Errorf("without INFO: metrics %d, health %d", metrics.Code, health.Code)
	}
	for login, want := range map[string][2]int{"scraper:pw": {0, 0}, "tenant:pw": {0, 1}, ":secret": {1, 1}} {
		if o := r.look("", login); [2]int{len(o.Prefixes), len(o.MemcacheClients)} != want {
			t.Errorf("%s sees %+v", login, o)
		}
	}
}

func TestMetrics(t *testing.T) {
	r := newRig(t, auth.Config{})
	r.options.Upstream = func() *Upstream { return &Upstream{Reading: true, Hits: 7} }
	r.options.Cluster = func() *Cluster { return &Cluster{Nodes: []Node{{Health: "up", Self: true, Slots: 5}}} }
	r.send(wire.Memcache, "127.0.0.1", strings.Repeat("private\n", 999)+"private")
	r.pass(1)
	body := r.do(request{path: "/metrics"}).Body.String()
	for _, line := range []string{
		"# TYPE tandem_hits_total counter", `tandem_hits_total{protocol="memcache"} 999`, `tandem_misses_total{protocol="memcache"} 1`,
		`tandem_read_bytes_total{protocol="memcache"} 8000`, `tandem_requests_total{protocol="resp"} 0`, "tandem_items 1",
		`tandem_request_duration_seconds_bucket{le="+Inf"} 1000`, `tandem_predicted_hit_ratio{limit_factor="0.5"} 0.999`,
		`tandem_upstream_fetches_total{result="hit"} 7`, "tandem_cluster_slots_owned 5", "tandem_cluster_serving 0",
	} {
		if !strings.Contains(body, "\n"+line+"\n") {
			t.Errorf("no line %s", line)
		}
	}
	if strings.Contains(body, "private") {
		t.Error("a key is in the metrics")
	}
	if got := r.do(request{path: "/healthz"}).Code; got != http.StatusServiceUnavailable {
		t.Errorf("a node that is not serving has health %d", got)
	}
}

func TestThePageLoadsNothingFromOutsideAndParsesNoMarkup(t *testing.T) {
	r := newRig(t, auth.Config{})
	forbidden := regexp.MustCompile(`https?://[^w]|innerHTML|outerHTML|insertAdjacentHTML`)
	files, err := fs.ReadDir(page, "page")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		got := r.do(request{path: "/" + strings.TrimSuffix(file.Name(), "index.html")})
		if got.Code != 200 || forbidden.Match(got.Body.Bytes()) || !strings.HasPrefix(got.Header().Get("Content-Security-Policy"), "default-src 'self';") {
			t.Errorf("%s: %d, %q, %v", file.Name(), got.Code, forbidden.Find(got.Body.Bytes()), got.Header())
		}
	}
}

func TestServeLeavesNothingRunning(t *testing.T) {
	r := newRig(t, auth.Config{})
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- r.Serve(ctx, listener) }()
	response, err := http.Head("http://" + listener.Addr().String() + "/healthz")
	if err != nil || response.StatusCode != http.StatusOK || response.Body.Close() != nil {
		t.Errorf("%v, %v", response, err)
	}
	stop()
	if err := <-served; err != nil {
		t.Error(err)
	}
}
