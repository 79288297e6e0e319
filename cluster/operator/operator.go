// Package operator is the client behind "tandem cluster". It asks any node for a
// change over RESP, and follows the cluster until the change is complete.
package operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/tandemcache/tandem/cluster/topology"
)

const (
	pollInterval = 25 * time.Millisecond
	// replyTimeout allows for an election, since a change is answered once Raft has it.
	replyTimeout = 15 * time.Second
	// shortID is how many digits of a node's ID are shown.
	shortID = 8
	// leastID is how many digits name a node.
	leastID = 4
)

// A Client operates a cluster through one of its nodes. It sends nothing twice,
// since a second failover would undo the first.
type Client struct {
	address string
	options []redis.DialOption
	out     io.Writer
	conn    redis.Conn // nil until needed, and after a failure
}

// New returns a client for the node at a RESP address. Progress goes to out.
func New(address string, out io.Writer, options ...redis.DialOption) *Client {
	return &Client{address: address, options: options, out: out}
}

// Close closes the connection.
func (c *Client) Close() {
	if c.conn != nil {
		_ = c.conn.Close() // nothing is in flight
		c.conn = nil
	}
}

func (c *Client) do(ctx context.Context, command string, args ...any) (reply any, err error) {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	if c.conn == nil {
		conn, err := redis.DialContext(ctx, "tcp", c.address, append(slices.Clip(c.options), redis.DialReadTimeout(replyTimeout))...)
		if err != nil {
			return nil, err
		}
		c.conn = conn
	}
	if reply, err = redis.DoContext(c.conn, ctx, command, args...); c.conn.Err() != nil {
		c.Close()
	}
	return reply, err
}

// Status returns the node's view of the cluster.
func (c *Client) Status(ctx context.Context) (status topology.Status, err error) {
	text, err := redis.Bytes(c.do(ctx, "CLUSTER", "STATUS"))
	if err == nil {
		err = json.Unmarshal(text, &status)
	}
	if err == nil && status.State == nil {
		err = errors.New("it has not joined a cluster yet")
	}
	if _, broken := errors.AsType[net.Error](err); broken || err == nil {
		return status, err
	}
	return status, fmt.Errorf("asking %s, which must be the RESP port of a cluster's node: %w", c.address, err)
}

// AwaitReady returns once the node answers and serves, no slot is moving, and
// every replica that is up is in sync.
func (c *Client) AwaitReady(ctx context.Context) error {
	for {
		_, err := c.Status(ctx)
		if _, refused := errors.AsType[redis.Error](err); refused {
			return err
		}
		if err == nil {
			break
		}
		if !pause(ctx) {
			return err
		}
	}
	_, err := c.follow(ctx, func(s topology.Status) bool {
		return s.Leased && s.Settled() && !slices.ContainsFunc(s.Members(), func(n *topology.Node) bool {
			return n.Primary != "" && n.Health == topology.Up && !n.InSync
		})
	})
	return err
}

// Rebalance spreads the slots in proportion to the primaries' memory limits.
func (c *Client) Rebalance(ctx context.Context) error {
	before, err := c.Status(ctx)
	if err != nil {
		return err
	}
	after, err := c.change(ctx, topology.Status.Settled, "REBALANCE")
	if err != nil {
		return err
	}
	moved := 0
	for _, n := range after.Members() {
		if old := before.Node(n.ID); old != nil {
			moved += n.Slots.Minus(old.Slots).Len()
		}
	}
	return c.say("The cluster is balanced: %d slots moved.", moved)
}

// Remove moves a node's slots to the others, and then drops it.
func (c *Client) Remove(ctx context.Context, name string) error {
	n, err := c.find(ctx, name)
	if err != nil {
		return err
	}
	after, err := c.change(ctx, func(s topology.Status) bool {
		now := s.Node(n.ID)
		return now == nil || !now.Leaving
	}, "REMOVE", string(n.ID))
	if err != nil {
		return err
	}
	switch now := after.Node(n.ID); {
	case now == nil:
		return c.say("%s has been removed.", n.RESP())
	case now.Removed:
		return c.say("%s has been removed. It redirects and forwards until you stop it.", n.RESP())
	}
	return fmt.Errorf("%s stays: no other primary is left to take its slots", n.RESP())
}

// Failover swaps the roles of a primary and a replica. name is either of them.
func (c *Client) Failover(ctx context.Context, name string) error {
	n, err := c.find(ctx, name)
	if err != nil {
		return err
	}
	primary := n.ID
	if !n.IsPrimary() {
		primary = n.Primary
	}
	after, err := c.change(ctx, func(s topology.Status) bool {
		return !slices.ContainsFunc(s.Moves, func(m topology.Move) bool { return m.Handover && m.From == primary })
	}, "FAILOVER", string(n.ID))
	if err != nil {
		return err
	}
	if old := after.Node(primary); old != nil && old.Primary != "" {
		return c.say("%s is now the primary, and %s its replica.", address(after.State, old.Primary), old.RESP())
	}
	return errors.New("the handover was abandoned, and the roles are as they were")
}

// find returns the member with a RESP address, or whose ID starts with name.
func (c *Client) find(ctx context.Context, name string) (*topology.Node, error) {
	status, err := c.Status(ctx)
	if err != nil {
		return nil, err
	}
	found := status.Select(func(n *topology.Node) bool {
		return !n.Removed && (n.RESP() == name || len(name) >= leastID && strings.HasPrefix(string(n.ID), name))
	})
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("no member is %q: give its address or its ID, as \"tandem cluster status\" shows them", name)
	case 1:
		return found[0], nil
	}
	return nil, fmt.Errorf("%q fits %d members: give more of the ID", name, len(found))
}

// change sends a subcommand of CLUSTER, and waits for its effect.
func (c *Client) change(ctx context.Context, done func(topology.Status) bool, words ...any) (topology.Status, error) {
	if _, err := c.do(ctx, "CLUSTER", words...); err != nil {
		return topology.Status{}, err
	}
	status, err := c.follow(ctx, done)
	if err != nil {
		err = fmt.Errorf("stopped watching, but the cluster carries on: %w", err)
	}
	return status, err
}

func (c *Client) follow(ctx context.Context, done func(topology.Status) bool) (topology.Status, error) {
	p := progress{started: time.Now()}
	for {
		status, err := c.Status(ctx)
		if err != nil {
			return status, err
		}
		for _, line := range p.news(status) {
			if err := c.say("%5.1fs  %s", time.Since(p.started).Seconds(), line); err != nil {
				return status, err
			}
		}
		if done(status) {
			return status, nil
		}
		if !pause(ctx) {
			return status, ctx.Err()
		}
	}
}

func (c *Client) say(format string, args ...any) error {
	_, err := fmt.Fprintln(c.out, printable(fmt.Sprintf(format, args...)))
	return err
}

func pause(ctx context.Context) bool {
	select {
	case <-time.After(pollInterval):
		return true
	case <-ctx.Done():
		return false
	}
}
