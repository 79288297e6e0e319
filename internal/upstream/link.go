package upstream

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tandemcache/tandem/internal/mcclient"
)

const (
	// silenceLimit is far above a request's timeout, so that a slow node still
	// gets its deletes.
	silenceLimit = 5 * time.Second
	redialPause  = 100 * time.Millisecond
	batchKeys    = 1024
	// remarkEvery is how often a marker that matters is stored again, since the
	// node may have evicted it, or have been flushed.
	remarkEvery = time.Second
	// warmBytes is about how much a round fetches for Warm, while clients may be waiting.
	warmBytes = 512 << 10
)

var errSlow = errors.New("slow to answer")

// A link is the connection to one node, and the work that waits for it.
type link struct {
	fleet *fleet
	addr  string
	wake  chan struct{}

	// These belong to run.
	markedAt time.Time
	warmKeys int   // how many came to warmBytes lately
	marked   bool  // the node has been seen to hold a marker
	noteErr  error // why no file stands in for the marker

	// The rest is guarded by fleet.mu.
	queued      map[string]struct{} // deletes for the next round
	queuedBytes int
	sending     []string  // deletes of this round that are not acknowledged
	asked       []*flight // fetches that are not answered, oldest first
	warming     []*flight // those that only Warm waits for, and that are yet to be asked
	problem     error     // while set, requests do not wait for this node
}

func (l *link) nudge() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *link) run(ctx context.Context) {
	for {
		began := time.Now()
		connected, err := l.serve(ctx)
		if err == nil {
			return
		}
		// A connection that was dropped while idle is no outage yet.
		if connected && time.Since(began) > redialPause && ctx.Err() == nil {
			continue
		}
		l.setProblem(err)
		l.unreached()
		select {
		case <-l.fleet.closing:
			l.giveUp()
			return
		case <-time.After(redialPause):
		}
	}
}

// serve works on one connection, and returns no error once the fleet has closed.
func (l *link) serve(ctx context.Context) (connected bool, err error) {
	o := &l.fleet.options
	conn, err := mcclient.Dial(ctx, l.addr, mcclient.Options{User: o.User, Password: o.Password, TLS: o.TLS, Timeout: silenceLimit})
	if err != nil {
		return false, err
	}
	defer conn.Close()
	if err := l.mark(conn); err != nil {
		return false, err
	}
	remark := time.NewTicker(remarkEvery)
	defer remark.Stop()
	for closing := false; ; {
		for worked := true; worked; {
			if worked, err = l.round(conn); err == nil {
				err = l.noteHealth(conn)
			}
			if err != nil {
				return true, err
			}
		}
		if closing {
			return true, l.unmark(conn)
		}
		select {
		case <-l.wake:
		case <-remark.C:
		case <-l.fleet.closing:
			closing = true
		}
	}
}

// noteHealth follows a round. A node that was slow stays so until it answers in time.
func (l *link) noteHealth(conn *mcclient.Conn) error {
	l.fleet.mu.Lock()
	slow := errors.Is(l.problem, errSlow)
	l.fleet.mu.Unlock()
	if slow {
		if err := l.mark(conn); err != nil || time.Since(l.markedAt) > l.fleet.options.Timeout {
			l.nudge() // to ask again
			return err
		}
	}
	l.setProblem(nil)
	return nil
}

// round sends the queued deletes and then, once all are acknowledged, the
// fetches that were queued by the same moment. A fetch that a later delete
// overtakes has been called off by then.
func (l *link) round(conn *mcclient.Conn) (worked bool, err error) {
	f := l.fleet
	if err := l.sendDeletes(conn); err != nil { // those that a broken connection left
		return false, err
	}
	f.mu.Lock()
	if len(l.queued) > 0 {
		l.sending = slices.AppendSeq(make([]string, 0, len(l.queued)), maps.Keys(l.queued))
		l.queued, l.queuedBytes = map[string]struct{}{}, 0
	}
	warm := min(max(l.warmKeys, 1), len(l.warming))
	l.asked, l.warming = append(l.asked, l.warming[:warm]...), l.warming[warm:]
	asked := l.asked
	worked = len(l.sending)+len(asked) > 0
	f.mu.Unlock()

	if time.Since(l.markedAt) >= remarkEvery && !l.upToDate() {
		if err := l.mark(conn); err != nil {
			return false, err
		}
	}
	if err := l.sendDeletes(conn); err != nil {
		return false, err
	}
	fetched := 1
	for batch := range slices.Chunk(asked, batchKeys) {
		keys := make([]string, len(batch))
		for i, fl := range batch {
			keys[i] = fl.key
		}
		if err := conn.Get(keys, func(i int, item *mcclient.Item) error {
			if f.load(batch[i], item); item != nil {
				fetched += len(item.Value)
			}
			return nil
		}); err != nil {
			return false, err
		}
		f.mu.Lock()
		l.asked = l.asked[len(batch):]
		f.mu.Unlock()
	}
	if warm > 0 {
		l.warmKeys = min(len(asked)*warmBytes/fetched, 2*max(l.warmKeys, 1), batchKeys)
	}
	return worked, nil
}

// sendDeletes may read l.sending unlocked: only this goroutine changes it.
func (l *link) sendDeletes(conn *mcclient.Conn) error {
	for batch := range slices.Chunk(l.sending, batchKeys) {
		if err := conn.Delete(batch); err != nil {
			return err
		}
		l.fleet.bridge.invalidations.Add(uint64(len(batch)))
		l.fleet.mu.Lock()
		l.sending = l.sending[len(batch):]
		l.fleet.mu.Unlock()
	}
	return nil
}

// setProblem with an error also releases those who wait for the node.
func (l *link) setProblem(err error) {
	f := l.fleet
	f.mu.Lock()
	wasDown := l.problem != nil && !errors.Is(l.problem, errSlow)
	if l.problem = err; err != nil {
		for _, fl := range slices.Concat(l.asked, l.warming) {
			f.land(fl, Unknown)
		}
		l.asked, l.warming = nil, nil
	}
	f.mu.Unlock()
	switch {
	case err != nil && !wasDown:
		f.bridge.log.Warn("upstream is unreachable", "addr", l.addr, "error", err)
	case err == nil && wasDown:
		f.bridge.log.Info("upstream is back", "addr", l.addr)
	}
}
