package bus

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"strings"
	"testing"
)

func newBus(t *testing.T, self Identity, secret string) *Bus {
	t.Helper()
	key, err := DeriveKey(secret)
	if err != nil {
		t.Fatal(err)
	}
	return New(self, key, slog.New(slog.DiscardHandler))
}

// echoNode serves node "a" of cluster "one", and returns its address.
func echoNode(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	b := newBus(t, Identity{Cluster: "one", Node: "a"}, "secret")
	b.Handle("echo", func(c *Conn) {
		for frame, err := c.Receive(); err == nil && c.Send(frame) == nil; frame, err = c.Receive() {
		}
	})
	done := make(chan struct{})
	go func() { b.Serve(t.Context(), listener); close(done) }()
	t.Cleanup(func() { <-done })
	return listener.Addr().String()
}

func TestFramesReachAMember(t *testing.T) {
	addr := echoNode(t)
	b := newBus(t, Identity{Node: "b"}, "secret")
	if err := b.Discover(t.Context(), addr); err != nil || b.Self().Cluster != "one" {
		t.Fatalf("discovered %q: %v", b.Self().Cluster, err)
	}
	c, err := b.Dial(t.Context(), "a", addr, "echo")
	if err != nil {
		t.Fatal(err)
	}
	defer c.Hangup()
	for _, size := range []int{0, 1, 100_000} {
		part := bytes.Repeat([]byte{'x'}, size)
		if err := c.Send(part, part); err != nil {
			t.Fatal(err)
		}
		if got, err := c.Receive(); err != nil || !bytes.Equal(got, append(part, part...)) {
			t.Fatalf("sent %d bytes, got %d: %v", 2*size, len(got), err)
		}
	}
}

func TestStrangersAreRefusedByName(t *testing.T) {
	addr := echoNode(t)
	dial := func(cluster, secret string) error {
		_, err := newBus(t, Identity{Cluster: cluster, Node: "b"}, secret).Dial(context.Background(), "z", addr, "echo")
		return err
	}
	if err := dial("one", "guess"); !errors.Is(err, ErrWrongSecret) {
		t.Errorf("with the wrong secret: %v", err)
	}
	for cluster, want := range map[string]string{
		"two": "node b belongs to another cluster, two", "": "another cluster", "one": "this is node a, and not z",
	} {
		if err := dial(cluster, "secret"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("from cluster %q: %v", cluster, err)
		}
	}
}

func TestTheListenerChecksTheCallersKey(t *testing.T) {
	addr := echoNode(t)
	for name, change := range map[string]func(*tls.Config){
		"another key": func(*tls.Config) {},
		"no key":      func(config *tls.Config) { config.Certificates = nil },
	} {
		b := newBus(t, Identity{Cluster: "one", Node: "b"}, "guess")
		b.tls.VerifyConnection = nil
		change(b.tls)
		if _, err := b.Dial(t.Context(), "a", addr, "echo"); err == nil {
			t.Errorf("a caller with %s was served", name)
		}
	}
}
