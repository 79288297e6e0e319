package cluster

import (
	"context"
	"errors"

	"github.com/tandemcache/tandem/cluster/bus"
	"github.com/tandemcache/tandem/cluster/stream"
	"github.com/tandemcache/tandem/store/snapshot"
)

// follow is a replica's side of a feed.
func (n *Node) follow(c *bus.Conn) {
	var ctx context.Context
	if n.acceptStream(c, func(o offer) error {
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.state == nil || n.primary != c.Peer.Node || n.lineage != o.Lineage {
			return errors.New("the receiver is not the sender's replica")
		}
		n.stopFollow()
		n.awaitWriters()
		ctx, n.stopFollow = context.WithCancel(n.tenure)
		return nil
	}) != nil {
		return
	}
	defer context.AfterFunc(ctx, c.Hangup)()
	defer n.followed.Store(0)
	n.fence() // it may have been a primary a moment ago
	if n.writing(ctx, func() error { n.empty(); return nil }) != nil {
		return
	}
	applier := snapshot.NewApplier(n.engine, snapshot.KeepTokens)
	err := stream.Receive(c, applier, func(apply func() error) error {
		return n.writing(ctx, apply)
	}, func(mark uint64, note stream.Note) error {
		n.followed.Store(mark)
		return n.heed(ctx, note)
	})
	if ctx.Err() == nil {
		n.log.Info("the stream from the primary has ended", "reason", err)
	}
}

// heed acts on a note from the primary. From a handover's seal on, requests wait
// here, or the two nodes would send a client back and forth.
func (n *Node) heed(ctx context.Context, note stream.Note) error {
	if _, err := n.AwaitVersion(ctx, note.Sealed); err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	n.heard = max(n.heard, note.Vouched)
	for _, t := range n.transfers {
		t.sealed = t.sealed || t.Handover && note.Sealed != 0
	}
	if note.Sealed != 0 || !n.stale.Empty() {
		n.publish()
	}
	return nil
}
