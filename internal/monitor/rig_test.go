package monitor

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/transcript"
	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/store/engine"
)

const storedValue = "a value that must never be shown"

// lookAside is a frontend whose every line is a key to read, and to store if it is missing.
type lookAside struct {
	protocol wire.Protocol
	conn     *wire.Conn
}

func (f lookAside) Protocol() wire.Protocol        { return f.protocol }
func (f lookAside) Open(c *wire.Conn) wire.Handler { return lookAside{f.protocol, c} }
func (lookAside) Refusal() []byte                  { return nil }
func (lookAside) Close()                           {}

func (f lookAside) Serve(in []byte) int {
	in = in[:bytes.LastIndexByte(in, '\n')+1]
	w := f.conn.Worker
	traffic := &w.Traffic[f.protocol]
	for line := range bytes.Lines(in) {
		f.conn.Commands.Add(1)
		traffic.Commands.Add(1)
		k := w.Hub.Engine.Key(line[:len(line)-1])
		w.Tx.Lock(k)
		if _, ok := w.Tx.Get(k); ok {
			traffic.Hits.Add(1)
		} else if _, err := w.Tx.Set(k, []byte(storedValue), engine.Attrs{}); err == nil {
			traffic.Misses.Add(1)
		}
		w.Tx.Unlock()
		w.Out = append(w.Out, '.')
	}
	return len(in)
}

type rig struct {
	*transcript.Rig
	*Monitor
	t       *testing.T
	handler http.Handler
}

func newRig(t *testing.T, config auth.Config) *rig {
	authority, err := auth.New(config)
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{Rig: transcript.NewRig(t), t: t}
	r.Monitor = New(Options{Hub: r.Hub, Auth: authority, Hosts: []string{"cache.example"}})
	r.handler = r.Monitor.handler()
	return r
}

// send requests the keys on a new connection from host, which is left open.
func (r *rig) send(p wire.Protocol, host string, keys ...string) *wire.Pipe {
	pipe := r.Loop.Dial(lookAside{protocol: p}, wire.Endpoints{Remote: netip.AddrPortFrom(netip.MustParseAddr(host), 5000)})
	for _, key := range keys {
		pipe.Send([]byte(key + "\n"))
	}
	return pipe
}

func (r *rig) pass(seconds int) {
	for range seconds {
		r.Clock.Advance(time.Second)
		r.tick()
	}
}

// request is an HTTP request from loopback to localhost, unless it says otherwise.
type request struct{ method, path, host, from, login string }

func (r *rig) do(q request) *httptest.ResponseRecorder {
	hr := httptest.NewRequest(q.method, "http://localhost:9380"+q.path, nil)
	hr.RemoteAddr = "127.0.0.1:1"
	if q.from != "" {
		hr.RemoteAddr = q.from + ":1"
	}
	if q.host != "" {
		hr.Host = q.host
	}
	if user, password, ok := strings.Cut(q.login, ":"); ok {
		hr.SetBasicAuth(user, password)
	}
	response := httptest.NewRecorder()
	r.handler.ServeHTTP(response, hr)
	return response
}

func (r *rig) look(query, login string) (o Overview) {
	r.t.Helper()
	body := r.do(request{path: OverviewPath + query, login: login}).Body.Bytes()
	if err := json.Unmarshal(body, &o); err != nil || bytes.Contains(body, []byte(storedValue)) {
		r.t.Fatalf("%v in %s", err, body)
	}
	return o
}
