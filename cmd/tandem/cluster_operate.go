package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/tandemcache/tandem/cluster/operator"
)

type clusterCommand struct {
	Status    clusterStatus    `cmd:"" help:"Show the members, their slots and the moves under way."`
	Rebalance clusterRebalance `cmd:"" help:"Spread the slots in proportion to the primaries' memory limits."`
	Remove    clusterRemove    `cmd:"" help:"Move a node's slots to the others, and drop it."`
	Failover  clusterFailover  `cmd:"" help:"Swap the roles of a primary and its replica, losing nothing."`
}

// clusterAccess is the flags that lead to a cluster.
type clusterAccess struct {
	Server   string        `short:"s" default:"127.0.0.1:6380" placeholder:"HOST:PORT" help:"The RESP port of any node (${default})."`
	User     string        `env:"-" placeholder:"NAME" help:"An ACL user to log in as."`
	Password string        `short:"a" env:"TANDEM_PASSWORD,TANDEM_REQUIREPASS" placeholder:"PASSWORD" help:"The password to log in with."`
	TLS      bool          `env:"-" help:"Connect with TLS."`
	Trust    clientTLS     `embed:"" envprefix:"TANDEM_CLIENT_"`
	Timeout  time.Duration `default:"10m" env:"-" placeholder:"TIME" help:"How long to wait for the cluster (${default})."`
}

func (a *clusterAccess) operate(ctx context.Context, out console, do func(context.Context, *operator.Client) error) error {
	if _, _, err := net.SplitHostPort(a.Server); err != nil {
		return fmt.Errorf("--server: %q is not HOST:PORT", a.Server)
	}
	if a.Timeout <= 0 {
		return errors.New("--timeout must be above 0")
	}
	secure, err := a.Trust.config()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, a.Timeout)
	defer cancel()
	client := operator.New(a.Server, out.Out, redis.DialUsername(a.User), redis.DialPassword(a.Password),
		redis.DialUseTLS(a.TLS || a.Trust != clientTLS{}), redis.DialTLSConfig(secure))
	defer client.Close()
	return do(ctx, client)
}

type clusterStatus struct {
	Access clusterAccess `embed:""`
	Wait   bool          `env:"-" help:"First wait until the node serves, no slot is moving and the replicas are in sync."`
	JSON   bool          `env:"-" help:"Print the whole state as JSON."`
}

// Run prints the status.
func (c *clusterStatus) Run(ctx context.Context, out console) error {
	printed := out
	if c.JSON {
		printed.Out = out.Err // progress must not spoil the JSON
	}
	return c.Access.operate(ctx, printed, func(ctx context.Context, client *operator.Client) error {
		if c.Wait {
			if err := client.AwaitReady(ctx); err != nil {
				return err
			}
		}
		if !c.JSON {
			return client.Show(ctx)
		}
		status, err := client.Status(ctx)
		if err != nil {
			return err
		}
		return json.NewEncoder(out.Out).Encode(status)
	})
}

type clusterRebalance struct {
	Access clusterAccess `embed:""`
}

// Run rebalances, and returns when that is complete.
func (c *clusterRebalance) Run(ctx context.Context, out console) error {
	return c.Access.operate(ctx, out, func(ctx context.Context, client *operator.Client) error { return client.Rebalance(ctx) })
}

type clusterRemove struct {
	Access clusterAccess `embed:""`
	Node   string        `arg:"" help:"The node's HOST:PORT, or the start of its ID."`
}

// Run removes a node, and returns when that is complete.
func (c *clusterRemove) Run(ctx context.Context, out console) error {
	return c.Access.operate(ctx, out, func(ctx context.Context, client *operator.Client) error { return client.Remove(ctx, c.Node) })
}

type clusterFailover struct {
	Access clusterAccess `embed:""`
	Node   string        `arg:"" help:"The HOST:PORT, or the start of the ID, of the primary or of the replica to promote."`
}

// Run hands a primary's slots over, and returns when that is complete.
func (c *clusterFailover) Run(ctx context.Context, out console) error {
	return c.Access.operate(ctx, out, func(ctx context.Context, client *operator.Client) error { return client.Failover(ctx, c.Node) })
}
