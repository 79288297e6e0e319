package operator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/gomodule/redigo/redis"
	"golang.org/x/sync/errgroup"

	"github.com/tandemcache/tandem/cluster/topology"
	"github.com/tandemcache/tandem/internal/bytesize"
)

const (
	countTimeout   = time.Second
	parallelCounts = 64
)

// Show prints the members, each primary above its replicas, and the moves.
func (c *Client) Show(ctx context.Context) error {
	s, err := c.Status(ctx)
	if err != nil {
		return err
	}
	members := s.Members()
	shard := func(n *topology.Node) string { return address(s.State, cmp.Or(n.Primary, n.ID)) }
	slices.SortFunc(members, func(a, b *topology.Node) int {
		return cmp.Or(cmp.Compare(shard(a), shard(b)), cmp.Compare(a.Primary, b.Primary), cmp.Compare(a.RESP(), b.RESP()))
	})
	keys := c.countKeys(ctx, members)

	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i := range cells {
			cells[i] = printable(cells[i])
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t")) // a strings.Builder cannot fail
	}
	row("NODE", "ADDRESS", "MEMCACHED", "ROLE", "HEALTH", "SLOTS", "KEYS", "LIMIT", "RAFT")
	for i, n := range members {
		row(abbreviate(n.ID), n.RESP(), orDash(n.MemcachePort), role(s.State, n), string(n.Health), orDash(n.Slots.Len()),
			keys[i], bytesize.Size(n.Weight).String(), vote(s, n.ID))
	}
	_ = table.Flush()
	for _, m := range s.Moves {
		text.WriteString(printable("Moving "+describeMove(s.State, m)) + ".\n")
	}
	if waiting := obstacle(s); waiting != "" {
		text.WriteString(printable("Waiting for "+waiting) + ".\n")
	}
	if !s.Leased {
		text.WriteString("This node is cut off from the majority: it serves nothing, and its view may be old.\n")
	}
	_, err = fmt.Fprint(c.out, text.String())
	return err
}

// countKeys asks each node that is up for its size.
func (c *Client) countKeys(ctx context.Context, nodes []*topology.Node) []string {
	counts := slices.Repeat([]string{"-"}, len(nodes))
	var asking errgroup.Group
	asking.SetLimit(parallelCounts)
	for i, n := range nodes {
		if n.Health != topology.Up {
			continue
		}
		asking.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, countTimeout)
			defer cancel()
			node := New(n.RESP(), c.out, c.options...)
			defer node.Close()
			count, err := redis.Int64(node.do(ctx, "DBSIZE"))
			if err == nil {
				counts[i] = strconv.FormatInt(count, 10)
			}
			return err
		})
	}
	_ = asking.Wait() // a node that does not answer has a dash
	return counts
}

func role(s *topology.State, n *topology.Node) string {
	role := "primary"
	if n.Primary != "" {
		if role = "replica of " + address(s, n.Primary); !n.InSync {
			role += ", not in sync"
		}
	}
	if n.Leaving {
		role += ", leaving"
	}
	return role
}

func vote(s topology.Status, id topology.ID) string {
	switch {
	case id == s.Leader:
		return "leader"
	case slices.Contains(s.Voters, id):
		return "voter"
	}
	return "-"
}

func orDash(n int) string {
	if n == 0 {
		return "-"
	}
	return strconv.Itoa(n)
}

// printable keeps what a node has announced from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !strconv.IsPrint(r) {
			return '?'
		}
		return r
	}, text)
}
