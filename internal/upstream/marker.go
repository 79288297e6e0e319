package upstream

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tandemcache/tandem/internal/mcclient"
	"github.com/tandemcache/tandem/store/engine"
)

// MarkerKey begins the key that a node holds while a run may owe it deletes.
// Only a run that ends with nothing stale takes it away. Kept on the node, it
// needs no disk here, and lasts exactly as long as the values that it warns of.
// Until the node has been reached, a file stands in for it.
const MarkerKey = "tandem:upstream-in-use"

// travels reports whether key is fetched and invalidated. No client's request may touch a marker.
func travels(key []byte) bool {
	return mcclient.LegalKey(key) && !bytes.HasPrefix(key, []byte(MarkerKey))
}

func (l *link) markerKey() string {
	if l.fleet.options.Name == "" {
		return MarkerKey
	}
	return fmt.Sprintf("%s:%.8x", MarkerKey, sha256.Sum256([]byte(l.fleet.options.Name)))
}

func (l *link) notePath() string {
	o := &l.fleet.options
	return filepath.Join(o.Dir, fmt.Sprintf("tandem-upstream-%.8x.unreached", sha256.Sum256([]byte(o.Name+"\n"+l.addr))))
}

func (l *link) leaveNote() {
	file, err := os.OpenFile(l.notePath(), os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = file.Close()
	}
	switch {
	case errors.Is(err, fs.ErrExist):
		l.distrust()
	case err != nil:
		l.noteErr = err
	}
}

// unreached follows a failure to connect.
func (l *link) unreached() {
	if !l.marked && l.noteErr != nil {
		l.fleet.stop(fmt.Sprintf("%s is unreachable, and that cannot be recorded for the next start: %v", l.addr, l.noteErr))
	}
}

func (l *link) removeNote() {
	if err := os.Remove(l.notePath()); err != nil && l.noteErr == nil && !errors.Is(err, fs.ErrNotExist) {
		l.fleet.bridge.log.Warn("the next start will not read through", "error", err)
	}
}

func (l *link) distrust() {
	f := l.fleet
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.vouched {
		f.stopLocked(fmt.Sprintf("%s may have missed invalidations: another server is using it or an earlier run crashed or had stopped reading through", l.addr))
	}
}

// mark comes before anything else on a connection.
func (l *link) mark(conn *mcclient.Conn) error {
	l.markedAt = time.Now()
	added, err := conn.Add(l.markerKey(), l.fleet.run)
	if err == nil && !l.marked && l.fleet.bridge.holds(l.markerKey(), l.fleet.run) {
		return errors.New("that address is this server's own") // its deletes would remove whatever is written
	}
	if err == nil && !added && !l.marked {
		err = conn.Get([]string{l.markerKey()}, func(_ int, item *mcclient.Item) error {
			if item == nil || string(item.Value) != l.fleet.run {
				l.distrust()
			}
			return nil
		})
	}
	if err == nil && !l.marked {
		l.marked = true
		l.removeNote()
	}
	return err
}

// unmark follows the last round.
func (l *link) unmark(conn *mcclient.Conn) error {
	if !l.upToDate() {
		return l.mark(conn)
	}
	return conn.Delete([]string{l.markerKey()})
}

// giveUp ends a run while the node is unreachable.
func (l *link) giveUp() {
	if !l.marked && l.upToDate() {
		l.removeNote()
	}
}

func (l *link) upToDate() bool {
	l.fleet.mu.Lock()
	defer l.fleet.mu.Unlock()
	return l.fleet.state != Stopped && len(l.queued)+len(l.sending) == 0 && l.fleet.bridge.store.PendingFlush() == engine.Never
}
