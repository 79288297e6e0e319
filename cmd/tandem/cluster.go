package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/tandemcache/tandem/cluster"
	"github.com/tandemcache/tandem/cluster/bus"
	"github.com/tandemcache/tandem/cluster/forward"
	"github.com/tandemcache/tandem/cluster/topology"
	"github.com/tandemcache/tandem/internal/monitor"
	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/server"
	"github.com/tandemcache/tandem/store/id"
)

const (
	busPortOffset = 10000
	minLease      = 200 * time.Millisecond
)

type clusterFlags struct {
	Cluster       bool          `group:"Cluster" help:"Be a node of a cluster. Without --join, a new node starts one. It needs --cluster-secret and --dir."`
	Join          string        `group:"Cluster" placeholder:"HOST:PORT" help:"Join the cluster of the node that has this RESP port, and take a share of its slots."`
	Replica       bool          `group:"Cluster" help:"With --join, back up the primary that has the fewest replicas instead."`
	ClusterSecret string        `group:"Cluster" placeholder:"SECRET" help:"What the nodes of one cluster share, to encrypt their bus and know each other."`
	ClusterPort   port          `group:"Cluster" placeholder:"PORT" help:"The port for other nodes. The default is the RESP port plus 10000."`
	ClusterLease  time.Duration `group:"Cluster" placeholder:"TIME" default:"2.4s" help:"How long a silent node keeps its slots (${default}). It must be the same on all nodes."`
	ClusterGrace  time.Duration `group:"Cluster" placeholder:"TIME" default:"1m" help:"How long the slots of a cleanly stopped node wait for it (${default})."`

	ClusterAnnounceHost         string `group:"Cluster" placeholder:"HOST" help:"The address or name by which clients and other nodes reach this one. The default follows from --bind."`
	ClusterAnnouncePort         port   `group:"Cluster" placeholder:"PORT" help:"The RESP port as they see it, behind NAT."`
	ClusterAnnounceMemcachePort port   `group:"Cluster" placeholder:"PORT" help:"The memcached port as they see it."`
	ClusterAnnounceBusPort      port   `group:"Cluster" placeholder:"PORT" help:"The cluster port as they see it."`
}

func (f *clusterFlags) attach(l *launch) error {
	if !f.Cluster && f.Join == "" {
		return f.checkStandalone(l)
	}
	if err := f.check(l); err != nil {
		return err
	}
	l.beforeServing(func(srv *server.Server) error { return f.start(l, srv) })
	return nil
}

func (f *clusterFlags) checkStandalone(l *launch) error {
	switch {
	case f.Replica:
		return errors.New("--replica needs --join")
	case l.keeper != nil && cluster.HasState(l.keeper.Path()):
		return fmt.Errorf("--dir: %s belongs to a node of a cluster; add --cluster, or use another directory", l.keeper.Path())
	}
	return nil
}

func (f *clusterFlags) check(l *launch) error {
	_, _, joinErr := net.SplitHostPort(f.Join)
	switch host := f.ClusterAnnounceHost; {
	case f.ClusterSecret == "":
		return errors.New("a cluster needs --cluster-secret, the same on all of its nodes")
	case l.keeper == nil:
		return errors.New("a cluster needs --dir, one for each node")
	case len(l.addresses(l.flags.Listen.Port, defaultRESPPort)) == 0:
		return errors.New("a cluster needs the RESP port: see --port")
	case f.Join != "" && joinErr != nil:
		return fmt.Errorf("--join: expected HOST:PORT, not %q", f.Join)
	case f.Replica && f.Join == "" && !cluster.HasState(l.keeper.Path()):
		return errors.New("--replica needs --join")
	case f.ClusterLease < minLease || f.ClusterLease > time.Hour:
		return fmt.Errorf("--cluster-lease: %s is not between %s and 1h", f.ClusterLease, minLease)
	case f.ClusterGrace < 0:
		return errors.New("--cluster-grace cannot be negative")
	case net.ParseIP(host).IsUnspecified():
		return fmt.Errorf("--cluster-announce-host: nobody can connect to %s", host)
	case net.ParseIP(host) == nil && strings.ContainsFunc(host, func(r rune) bool { return r <= ' ' || strings.ContainsRune(":@,[]/", r) }):
		return fmt.Errorf("--cluster-announce-host: expected an address or a name, with no port, not %q", host)
	}
	return nil
}

func (f *clusterFlags) start(l *launch, srv *server.Server) error {
	node, err := f.open(l, srv)
	if err != nil {
		return err
	}
	srv.RESP().JoinCluster(node)
	l.member = fmt.Sprint(node.ID())
	forwarder := forward.Attach(node, srv)
	l.monitored.Cluster = func() *monitor.Cluster { return monitor.DescribeCluster(node.Status()) }
	l.failed, l.beforeDraining = node.Failed(), node.Leave
	l.afterServing(func() error {
		forwarder.Close()
		err := node.Close()
		if err != nil {
			l.keeper.ForgoRestart() // nothing would say which slots the snapshot is good for
		}
		return err
	})
	return f.blame(node.Start(l.stopping))
}

func (f *clusterFlags) blame(err error) error {
	if f.Join != "" {
		return blame("--join", err)
	}
	return blame("--cluster", err)
}

func (f *clusterFlags) open(l *launch, srv *server.Server) (node *cluster.Node, err error) {
	config := cluster.Config{
		Lease: f.ClusterLease, Grace: f.ClusterGrace,
		Hub: srv.Hub(), Dir: l.keeper.Path(), Replica: f.Replica,
		Warm: l.keeper.Status().WarmStart != id.ID{},
	}
	defer func() {
		if err != nil {
			closeAll(config.Listeners)
		}
	}()
	if config.Key, err = bus.DeriveKey(f.ClusterSecret); err != nil {
		return nil, blame("--cluster-secret", err)
	}
	resp := firstTCP(srv.RESPAddrs())
	if config.Listeners, err = f.listen(l, resp.Port); err != nil {
		return nil, blame("--cluster-port", err)
	}
	if f.Join != "" {
		config.FindSeed = func(ctx context.Context) (string, error) { return cluster.AskForBus(ctx, f.Join, l.tlsFor("resp")) }
	}
	config.Address = topology.Address{
		Host:         f.ClusterAnnounceHost,
		Port:         cmp.Or(int(f.ClusterAnnouncePort), resp.Port),
		MemcachePort: cmp.Or(int(f.ClusterAnnounceMemcachePort), firstTCP(srv.MemcacheAddrs()).Port),
		BusPort:      cmp.Or(int(f.ClusterAnnounceBusPort), config.Listeners[0].Addr().(*net.TCPAddr).Port),
	}
	if config.Address.Host == "" {
		if config.Address.Host, err = ownHost(srv.RESPAddrs(), f.Join); err != nil {
			return nil, err
		}
	}
	node, err = cluster.Open(l.stopping, config)
	return node, f.blame(err)
}

func (f *clusterFlags) listen(l *launch, respPort int) (listeners []net.Listener, err error) {
	if f.ClusterPort == 0 && respPort+busPortOffset > math.MaxUint16 {
		return nil, fmt.Errorf("must be named, since the RESP port plus %d is too high", busPortOffset)
	}
	busPort := cmp.Or(f.ClusterPort, port(respPort+busPortOffset))
	var bound []net.Addr
	for _, address := range l.addresses(&busPort, 0) {
		listener, err := wire.ListenTCP(address)
		if err != nil {
			return listeners, err
		}
		listeners, bound = append(listeners, listener), append(bound, listener.Addr())
	}
	l.announce("cluster", bound)
	return listeners, nil
}

func closeAll(listeners []net.Listener) {
	for _, listener := range listeners {
		_ = listener.Close()
	}
}

func firstTCP(addrs []net.Addr) *net.TCPAddr {
	for _, addr := range addrs {
		if tcp, ok := addr.(*net.TCPAddr); ok {
			return tcp
		}
	}
	return &net.TCPAddr{}
}

// ownHost chooses the address that others are likeliest to reach: one that is
// bound by name, or else the one that leads to the seed, or else any interface's.
func ownHost(bound []net.Addr, seed string) (string, error) {
	var candidates []net.IP
	for _, addr := range bound {
		tcp, ok := addr.(*net.TCPAddr)
		if !ok {
			continue
		} else if !tcp.IP.IsUnspecified() {
			candidates = append(candidates, tcp.IP)
			continue
		}
		interfaces, err := net.InterfaceAddrs()
		if err != nil {
			return "", fmt.Errorf("cannot tell this node's address, so name it with --cluster-announce-host: %w", err)
		}
		candidates = append(candidates, localTowards(seed))
		for _, own := range interfaces {
			if network, ok := own.(*net.IPNet); ok && (network.IP.To4() != nil || tcp.IP.To4() == nil) {
				candidates = append(candidates, network.IP)
			}
		}
	}
	for _, fits := range []func(net.IP) bool{net.IP.IsGlobalUnicast, net.IP.IsLoopback} {
		if i := slices.IndexFunc(candidates, fits); i >= 0 {
			return candidates[i].String(), nil
		}
	}
	return "", errors.New("cannot tell this node's address, so name it with --cluster-announce-host")
}

// localTowards returns the address that a call to addr would come from, or nil.
// Connecting a UDP socket only looks up the route.
func localTowards(addr string) net.IP {
	c, err := net.Dial("udp", addr)
	if err != nil {
		return nil
	}
	defer func() { _ = c.Close() }()
	return c.LocalAddr().(*net.UDPAddr).IP
}
