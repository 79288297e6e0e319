package monitor

import "github.com/tandemcache/tandem/internal/upstream"

// describeUpstream puts a bridge's status in the terms of an Overview. It returns nil if there is no fleet.
func describeUpstream(s upstream.Status) *Upstream {
	if s.State == upstream.Detached {
		return nil
	}
	u := &Upstream{
		State: string(s.State), Reason: s.Reason, Reading: s.State == upstream.On,
		Hits: s.Hits, Misses: s.Misses, Failures: s.Failures, Pending: s.Pending,
	}
	for _, n := range s.Nodes {
		u.Nodes = append(u.Nodes, UpstreamNode{n.Addr, n.Problem})
	}
	return u
}
