package upstream_test

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
)

// A node is a memcached with the few commands that a bridge sends, which can
// be held up or cut off.
type node struct {
	addr string

	mu      sync.Mutex
	changed *sync.Cond
	values  map[string]string
	log     []string // the requests so far, such as "mg key"
	holding string   // a command whose replies wait
	down    bool
}

func newNode(t *testing.T, keys ...string) *node {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	n := &node{addr: listener.Addr().String(), values: map[string]string{}}
	n.changed = sync.NewCond(&n.mu)
	for _, key := range keys {
		n.values[key] = "old"
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go n.serve(conn)
		}
	}()
	t.Cleanup(func() { _ = listener.Close(); n.hold("") })
	return n
}

func (n *node) serve(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	for in := bufio.NewScanner(conn); in.Scan(); {
		words := append(strings.Fields(in.Text()), "")
		if words[0] == "add" {
			in.Scan()
		}
		reply := n.answer(words[0], words[1], in.Text())
		if _, err := fmt.Fprint(conn, reply); err != nil || reply == "" {
			return
		}
	}
}

func (n *node) answer(command, key, data string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	value, found := n.values[key]
	n.log = append(n.log, command+" "+key)
	for n.holding == command {
		n.changed.Wait()
	}
	switch {
	case n.down:
		return ""
	case command == "mn":
		return "MN\r\n"
	case command == "mg" && found:
		return fmt.Sprintf("VA %d f7 t100\r\n%s\r\n", len(value), value)
	case command == "mg":
		return "EN\r\n"
	case command == "md":
		delete(n.values, key)
		return "HD\r\n"
	case command == "add" && found:
		return "NOT_STORED\r\n"
	case command == "add":
		n.values[key] = data
		return "STORED\r\n"
	}
	return "ERROR\r\n"
}

func (n *node) hold(command string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.holding = command
	n.changed.Broadcast()
}

func (n *node) setDown(down bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.down = down
}

func (n *node) has(key string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	_, found := n.values[key]
	return found
}

func (n *node) count(request string) (count int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, seen := range n.log {
		if seen == request {
			count++
		}
	}
	return count
}
