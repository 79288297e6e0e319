// Package top shows the overviews of one or several servers in a terminal.
package top

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/tandemcache/tandem/internal/monitor"
)

const (
	fetchTimeout = 3 * time.Second
	maxOverview  = 8 << 20
)

// Options says which servers to watch, and how to log in to them.
type Options struct {
	// Nodes are HOST, HOST:PORT or a URL, of each server's HTTP port.
	Nodes          []string
	DefaultPort    string
	User, Password string
	TLS            *tls.Config // for https, which it makes the default
}

// Watcher fetches overviews.
type Watcher struct {
	client   http.Client
	names    []string
	requests []*http.Request
}

// NewWatcher checks the nodes' addresses. It does not connect yet.
func NewWatcher(o Options) (*Watcher, error) {
	w := &Watcher{client: http.Client{Timeout: fetchTimeout, Transport: &http.Transport{TLSClientConfig: o.TLS}}}
	for i, node := range o.Nodes {
		request, err := o.request(node)
		if err != nil {
			// The text is not quoted, since it may hold a password.
			return nil, fmt.Errorf("node %d is not HOST, HOST:PORT or an http or https URL", i+1)
		}
		w.names, w.requests = append(w.names, request.URL.Host), append(w.requests, request)
	}
	return w, nil
}

func (o Options) request(node string) (*http.Request, error) {
	direct := !strings.Contains(node, "://")
	if direct {
		if _, _, err := net.SplitHostPort(node); err != nil {
			node = net.JoinHostPort(strings.Trim(node, "[]"), o.DefaultPort)
		}
		if node = "://" + node; o.TLS != nil {
			node = "s" + node
		}
		node = "http" + node
	}
	request, err := http.NewRequest(http.MethodGet, strings.TrimSuffix(node, "/")+monitor.OverviewPath+"?history=minutes", nil)
	if err != nil {
		return nil, err
	}
	if request.URL.Hostname() == "" || request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return nil, errors.ErrUnsupported
	}
	if direct {
		// The server's check of this header guards browsers. A URL keeps its own, for proxies.
		request.Host = "localhost"
	}
	if o.Password != "" || o.User != "" {
		request.SetBasicAuth(o.User, o.Password)
	}
	return request, nil
}

// Node is one server's answer.
type Node struct {
	Name string
	monitor.Overview
	Err error
}

// Fetch asks all the servers at once.
func (w *Watcher) Fetch(ctx context.Context) []Node {
	nodes := make([]Node, len(w.requests))
	var fetches sync.WaitGroup
	for i, request := range w.requests {
		fetches.Go(func() {
			nodes[i].Name = w.names[i]
			nodes[i].Err = w.fetch(request.Clone(ctx), &nodes[i].Overview)
		})
	}
	fetches.Wait()
	return nodes
}

// Close drops the connections.
func (w *Watcher) Close() { w.client.CloseIdleConnections() }

func (w *Watcher) fetch(request *http.Request, into *monitor.Overview) error {
	response, err := w.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		var dialing *net.OpError
		if failure.Timeout() || errors.As(err, &dialing) && dialing.Op == "dial" {
			return failure.Err
		}
		return fmt.Errorf("%w (is this the server's --http-port?)", failure.Err)
	}
	defer func() { _ = response.Body.Close() }()
	switch response.StatusCode {
	case http.StatusOK:
		return json.NewDecoder(io.LimitReader(response.Body, maxOverview)).Decode(into)
	case http.StatusUnauthorized:
		return errors.New("it needs the right --password")
	}
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 200)) // the status says enough if this fails
	return fmt.Errorf("%s: %s", response.Status, strings.TrimSpace(string(reason)))
}
