package resp

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/cluster/topology"
)

// mode and role are as HELLO, INFO and ROLE give them.

func (s *Server) mode() string {
	if s.cluster != nil {
		return "cluster"
	}
	return "standalone"
}

func roleOf(n *topology.Node, replica string) string {
	if n.Primary != "" {
		return replica
	}
	return "master"
}

// A shard is a primary and then its replicas.
type shard []*topology.Node

// shardsOf lists the shards in the order of their first slots.
func shardsOf(state *topology.State) []shard {
	members, first := map[topology.ID]shard{}, map[topology.ID]int{}
	var shards []shard
	for _, n := range state.Members() {
		members[n.Primary] = append(members[n.Primary], n)
	}
	for _, primary := range members[""] {
		shards, first[primary.ID] = append(shards, append(shard{primary}, members[primary.ID]...)), slot.Count
		for s := range primary.Slots.All() {
			first[primary.ID] = int(s)
			break
		}
	}
	slices.SortStableFunc(shards, func(a, b shard) int { return cmp.Compare(first[a[0].ID], first[b[0].ID]) })
	return shards
}

func healthOf(n *topology.Node) string {
	switch {
	case n.Health == topology.Down:
		return "failed"
	case n.Primary != "" && (!n.InSync || n.Health != topology.Up):
		return "loading"
	}
	return "online"
}

func (c *conn) clusterSlots(*request) error {
	type entry struct {
		slot.Range
		nodes shard
	}
	var entries []entry
	for _, nodes := range shardsOf(c.server.hub.Gate.State()) {
		ranges := nodes[0].Slots.Ranges()
		nodes = slices.DeleteFunc(nodes, func(n *topology.Node) bool { return n.Primary != "" && healthOf(n) != "online" })
		for _, r := range ranges {
			entries = append(entries, entry{r, nodes})
		}
	}
	if len(entries) == 0 {
		return errClusterDown // clients would keep an empty map
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.First, b.First) })
	c.array(len(entries))
	for _, e := range entries {
		c.array(2 + len(e.nodes))
		c.count(int(e.First))
		c.count(int(e.Last))
		for _, n := range e.nodes {
			c.array(4)
			c.bulkString(n.Host)
			c.count(n.Port)
			c.bulkString(string(n.ID))
			c.mapOf(0)
		}
	}
	return nil
}

func (c *conn) clusterShards(*request) error {
	shards := shardsOf(c.server.hub.Gate.State())
	if len(shards) == 0 {
		return errClusterDown
	}
	offsets := c.server.offsets()
	c.array(len(shards))
	for _, nodes := range shards {
		c.mapOf(2)
		c.bulkString("slots")
		ranges := nodes[0].Slots.Ranges()
		c.array(2 * len(ranges))
		for _, r := range ranges {
			c.count(int(r.First))
			c.count(int(r.Last))
		}
		c.bulkString("nodes")
		c.array(len(nodes))
		for _, n := range nodes {
			c.mapOf(7)
			c.textField("id", string(n.ID))
			c.intField("port", int64(n.Port))
			c.textField("ip", n.Host)
			c.textField("endpoint", n.Host)
			c.textField("role", roleOf(n, "replica"))
			c.intField("replication-offset", offsets[n.ID])
			c.textField("health", healthOf(n))
		}
	}
	return nil
}

func (s *Server) describeNode(state *topology.State, n *topology.Node) string {
	flags, link, epoch := roleOf(n, "slave"), "connected", n.Epoch
	if n.ID == s.hub.Gate.Self() {
		flags = "myself," + flags
	}
	switch n.Health {
	case topology.Down:
		flags, link = flags+",fail", "disconnected"
	case topology.Resting:
		flags, link = flags+",fail?", "disconnected"
	case topology.Up:
	}
	if primary := state.Node(n.Primary); primary != nil {
		epoch = primary.Epoch
	}
	return strings.TrimSpace(fmt.Sprintf("%s %s@%d %s %s 0 0 %d %s %s",
		n.ID, endpoint(n), n.BusPort, flags, cmp.Or(n.Primary, "-"), epoch, link, n.Slots))
}

func (c *conn) clusterNodes(*request) error {
	state, self := c.server.hub.Gate.State(), c.server.hub.Gate.Self()
	var text []byte
	for _, n := range state.Select(func(n *topology.Node) bool { return !n.Removed || n.ID == self }) {
		text = fmt.Appendln(text, c.server.describeNode(state, n))
	}
	c.text(text)
	return nil
}

func (c *conn) clusterReplicas(r *request) error {
	state := c.server.hub.Gate.State()
	primary := state.Node(topology.ID(r.args[2]))
	if primary == nil {
		return replyError("ERR Unknown node " + quotable(r.args[2], quotedLength))
	} else if primary.Primary != "" {
		return replyError("ERR The specified node is not a master")
	}
	var lines []string
	for _, n := range state.Replicas(primary.ID) {
		lines = append(lines, c.server.describeNode(state, n))
	}
	c.bulks(lines)
	return nil
}

func (c *conn) clusterInfo(*request) error {
	gate := c.server.hub.Gate
	state, slots, size, verdict := gate.State(), map[topology.Health]int{}, 0, "ok"
	for _, n := range state.Select(func(n *topology.Node) bool { return !n.Slots.Empty() }) {
		slots[n.Health] += n.Slots.Len()
		size++
	}
	if !gate.Leased(c.tx.Now()) || slots[topology.Down] > 0 {
		verdict = "fail"
	}
	self := c.server.self()
	c.text(fmt.Appendf(nil, "cluster_state:%s\r\ncluster_slots_assigned:%d\r\ncluster_slots_ok:%d\r\n"+
		"cluster_slots_pfail:%d\r\ncluster_slots_fail:%d\r\ncluster_known_nodes:%d\r\ncluster_size:%d\r\n"+
		"cluster_current_epoch:%d\r\ncluster_my_epoch:%d\r\ncluster_moves:%d\r\n",
		verdict, slots[topology.Up]+slots[topology.Resting]+slots[topology.Down], slots[topology.Up],
		slots[topology.Resting], slots[topology.Down], len(state.Members()), size,
		state.Version, cmp.Or(state.Node(self.Primary), self).Epoch, len(state.Moves)))
	return nil
}

// links returns this node's streams, and the nodes at their other ends.
func (s *Server) links() (links []topology.Link, peers []*topology.Node) {
	if s.cluster == nil {
		return nil, nil
	}
	state := s.hub.Gate.State()
	for _, link := range s.cluster.Links() {
		if peer := state.Node(link.Peer); peer != nil {
			links, peers = append(links, link), append(peers, peer)
		}
	}
	return links, peers
}

// offsets puts this node and its replicas on one scale, on which differences are
// bytes of lag. Each stream counts from its own start.
func (s *Server) offsets() map[topology.ID]int64 {
	links, _ := s.links()
	offsets, head := map[topology.ID]int64{}, uint64(0)
	for _, link := range links {
		head = max(head, link.Offset+link.Behind)
	}
	for _, link := range links {
		offsets[link.Peer] = int64(head - link.Behind)
	}
	offsets[s.self().ID] = int64(head)
	return offsets
}

// primary returns the node that this one replicates, or nil.
func (s *Server) primary() *topology.Node {
	if s.cluster == nil {
		return nil
	}
	return s.hub.Gate.State().Node(s.self().Primary)
}

func (s *Server) replicationInfo(i *info) {
	self, offsets := s.self(), s.offsets()
	links, peers := s.links()
	i.text("role", roleOf(self, "slave"))
	if primary := s.primary(); primary != nil {
		i.text("master_host", primary.Host)
		i.int("master_port", int64(primary.Port))
		i.text("master_link_status", map[bool]string{true: "up", false: "down"}[len(links) > 0 && self.InSync])
		i.int("slave_repl_offset", offsets[self.ID])
		i.int("slave_read_only", 1)
		links = nil
	}
	i.int("connected_slaves", int64(len(links)))
	for n, link := range links {
		i.text("slave"+strconv.Itoa(n), fmt.Sprintf("ip=%s,port=%d,state=online,offset=%d,lag=%d",
			peers[n].Host, peers[n].Port, offsets[link.Peer], int(link.Lag.Seconds())))
	}
	i.int("master_repl_offset", offsets[self.ID])
}

func (s *Server) clusterInfo(i *info) {
	i.int("cluster_enabled", 0)
	if s.cluster != nil {
		i.int("cluster_enabled", 1)
	}
}

func (c *conn) role(*request) error {
	self, offsets := c.server.self(), c.server.offsets()
	links, peers := c.server.links()
	if primary := c.server.primary(); primary != nil {
		c.array(5)
		c.bulkString("slave")
		c.bulkString(primary.Host)
		c.count(primary.Port)
		c.bulkString(map[bool]string{true: "connected", false: "sync"}[len(links) > 0 && self.InSync])
		c.integer(offsets[self.ID])
		return nil
	}
	c.array(3)
	c.bulkString("master")
	c.integer(offsets[self.ID])
	c.array(len(peers))
	for _, n := range peers {
		c.bulks([]string{n.Host, strconv.Itoa(n.Port), strconv.FormatInt(offsets[n.ID], 10)})
	}
	return nil
}
