package cluster_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// converse takes lines of a request, " -> " and its reply.
func (c *client) converse(script string) {
	c.rig.Helper()
	for line := range strings.Lines(strings.TrimSpace(script)) {
		request, reply, _ := strings.Cut(strings.TrimSpace(line), " -> ")
		c.expect(request, reply)
	}
}

// The first node keeps bar (slot 5061) and b (3300), and the second takes foo (12182).
func TestRedisClusterProtocol(t *testing.T) {
	simulate(t, func(r *rig) {
		r.grow(2, 2)
		first, second := r.nodes[0], r.nodes[1]
		first.dial().converse(`
			CLUSTER KEYSLOT foo -> :12182
			GET foo -> -MOVED 12182 n2:6380
			ASKING -> +OK
			GET foo -> -MOVED 12182 n2:6380
			MSET bar 1 {bar}2 2 -> +OK
			MGET bar b -> -CROSSSLOT Keys in request don't hash to the same slot
			CLUSTER COUNTKEYSINSLOT 5061 -> :2
			CLUSTER COUNTKEYSINSLOT 16384 -> -ERR Invalid slot
			CLUSTER GETKEYSINSLOT 5061 1 -> *1 ...
			CLUSTER GETKEYSINSLOT 5060 9 -> *0
			CLUSTER GETKEYSINSLOT 5061 -1 -> -ERR Invalid slot or number of keys
			SELECT 0 -> +OK
			SELECT 1 -> -ERR SELECT is not allowed in cluster mode
			MOVE bar 1 -> -ERR MOVE is not allowed in cluster mode
			SWAPDB 0 1 -> -ERR SWAPDB is not allowed in cluster mode
			COPY bar {bar}3 DB 1 -> -ERR Copying to another database is not allowed in cluster mode
			SORT {bar}l BY w* -> -ERR BY option of SORT denied in Cluster mode...
			SORT {bar}l BY {bar}* GET # -> *0
			SPUBLISH foo hello -> -MOVED 12182 n2:6380
			CONFIG GET cluster-enabled -> *2 $15 cluster-enabled $3 yes
			MULTI -> +OK
			GET foo -> -MOVED 12182 n2:6380
			EXEC -> -EXECABORT...
			MULTI -> +OK
			GET bar -> +QUEUED
			GET b -> +QUEUED
			EXEC -> -CROSSSLOT...
			EXEC -> -ERR EXEC without MULTI
			EVAL return(1) 1 foo -> -MOVED 12182 n2:6380
			EVAL return(redis.call('get','bar')) 1 b -> 1
			EVAL return(redis.call('get','foo')) 0 -> -ERR Script attempted to access a non local key in a cluster node...
			EVAL return(redis.call('mget','bar','b')) 0 -> -ERR Command 'mget' in script attempted...
			WAIT 1 0 -> :1
			WAIT 0 0 -> :1
			WAIT 2 50 -> :1
			ROLE -> *3 $6 master ...
			CLUSTER REMOVE nobody -> -ERR unknown node nobody
			CLUSTER BUS -> n1:16380
			CLUSTER MYID -> ` + string(first.ID()))
		r.replicaOf(first).dial().converse(`
			GET bar -> -MOVED 5061 n1:6380
			SPUBLISH bar hello -> :0
			READONLY -> +OK
			GET bar -> 1
			GET foo -> -MOVED 12182 n2:6380
			SET bar 2 -> -MOVED 5061 n1:6380
			EVAL return(1) 1 bar -> -MOVED 5061 n1:6380
			EVAL_RO return(redis.call('get','bar')) 1 bar -> 1
			EVAL return(redis.call('set','bar',2)) 0 -> -ERR Script attempted to access a non local key...
			FLUSHALL -> -READONLY You can't write against a read only replica.
			WAIT 1 1 -> -ERR WAIT cannot be used with replica instances.
			ROLE -> *5 $5 slave $2 n1 :6380 $9 connected ...
			READWRITE -> +OK
			GET bar -> -MOVED 5061 n1:6380`)

		c := second.dial()
		entry := func(n *node) string { return fmt.Sprintf("*4 $2 %s :6380 $40 %s *0", n.host, n.ID()) }
		c.expect("CLUSTER SLOTS", fmt.Sprintf("*2 *4 :0 :8191 %s %s *4 :8192 :16383 %s %s",
			entry(first), entry(r.replicaOf(first)), entry(second), entry(r.replicaOf(second))))
		c.expect("CLUSTER SHARDS", "*2 *4 $5 slots *2 :0 :8191 $5 nodes *2 *14 $2 id $40 "+string(first.ID())+" $4 port :6380 ...")
		for request, pattern := range map[string]string{
			"CLUSTER NODES":                          `(?m)^[0-9a-f]{40} n2:6380@16380 myself,master - 0 0 \d+ connected 8192-16383$`,
			"CLUSTER REPLICAS " + string(first.ID()): `@16380 slave ` + string(first.ID()) + ` 0 0 \d+ connected$`,
			"CLUSTER INFO":                           `(?s)^cluster_state:ok\r.*slots_ok:16384\r.*known_nodes:4\r\ncluster_size:2\r`,
			"INFO":                                   `(?s)redis_mode:cluster\r.*role:master\r\nconnected_slaves:1\r.*cluster_enabled:1\r`,
			"HELLO 2":                                `mode \$7 cluster \$4 role \$6 master`,
		} {
			if reply := c.do(request); !regexp.MustCompile(pattern).MatchString(reply) {
				r.Errorf("%s: %q does not match %s", request, reply, pattern)
			}
		}
	})
}
