// Package persist keeps a server's snapshots in a directory: the one that makes
// a restart warm, and the backup that SAVE and BGSAVE write.
package persist

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tandemcache/tandem/store/engine"
	"github.com/tandemcache/tandem/store/id"
)

// The files in the directory.
const (
	RestartFile = "restart.snapshot"
	BackupFile  = "backup.snapshot"
	damagedFile = "restart.damaged"
)

// Errors of Backup.
var (
	ErrBusy     = errors.New("a backup is already being written")
	ErrStopping = errors.New("the server is stopping")
)

// Status is what a Keeper has done so far.
type Status struct {
	// WarmStart names the snapshot that this run began from, if it is not zero.
	WarmStart id.ID
	// Loaded and Expired count the items of the snapshot read at the start.
	Loaded, Expired int64

	Backups     int64     // finished
	Running     time.Time // when the backup in progress began; zero if there is none
	LastSuccess time.Time // zero if there has been none
	LastID      id.ID
	LastTook    time.Duration
	LastFailed  bool
}

// A Keeper owns a directory, which no other process can open until Close.
type Keeper struct {
	path   string
	dir    *os.File // holds the lock
	engine *engine.Engine
	log    *slog.Logger

	stopping context.Context
	stop     context.CancelCauseFunc
	backups  sync.WaitGroup
	forgone  atomic.Bool

	mu     sync.Mutex
	status Status
}

// Open creates the directory if need be, and locks it.
func Open(path string, e *engine.Engine, log *slog.Logger) (*Keeper, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	k := &Keeper{path: path, dir: dir, engine: e, log: log}
	if err := k.claim(); err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	k.stopping, k.stop = context.WithCancelCause(context.Background())
	return k, nil
}

// claim locks the directory itself, so a crash leaves no lock file to explain.
func (k *Keeper) claim() error {
	if err := unix.Flock(int(k.dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return fmt.Errorf("%s is in use by another Tandem process, which may still be writing its snapshot", k.path)
	} else if err != nil {
		return fmt.Errorf("cannot lock %s: %w", k.path, err)
	}
	if err := unix.Access(k.path, unix.W_OK); err != nil {
		return fmt.Errorf("cannot write in %s: %w", k.path, err)
	}
	entries, err := k.dir.ReadDir(0)
	for _, entry := range entries {
		if isUnfinished(entry.Name()) {
			err = errors.Join(err, os.Remove(k.file(entry.Name())))
		}
	}
	return err
}

// isUnfinished recognises what a crash leaves of a snapshot being written.
func isUnfinished(name string) bool {
	stem := strings.TrimRight(name, "0123456789")
	return stem != name && (stem == "."+RestartFile || stem == "."+BackupFile)
}

func (k *Keeper) file(name string) string { return filepath.Join(k.path, name) }

// Path returns the directory's absolute path.
func (k *Keeper) Path() string { return k.path }

// Status returns a copy of the current figures.
func (k *Keeper) Status() Status {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.status
}

// Backup starts writing BackupFile, which replaces the one before only when it
// is complete. Unless Backup fails, done is later called on another goroutine.
func (k *Keeper) Backup(done func(error)) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case k.stopping.Err() != nil:
		return ErrStopping
	case !k.status.Running.IsZero():
		return ErrBusy
	}
	k.status.Running = time.Now()
	k.backups.Go(func() {
		name, err := k.save(k.stopping, BackupFile)
		if err != nil {
			k.log.Error("backup failed", "error", err)
		}
		k.noteBackup(name, err)
		done(err)
	})
	return nil
}

func (k *Keeper) noteBackup(name id.ID, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	s := &k.status
	s.LastTook, s.LastFailed, s.Running = time.Since(s.Running), err != nil, time.Time{}
	if err == nil {
		s.Backups, s.LastSuccess, s.LastID = s.Backups+1, time.Now(), name
	}
}

func (k *Keeper) abandonBackups() {
	k.mu.Lock()
	k.stop(ErrStopping)
	k.mu.Unlock()
	k.backups.Wait()
}

// ForgoRestart makes SaveForRestart write nothing.
func (k *Keeper) ForgoRestart() { k.forgone.Store(true) }

// SaveForRestart writes the snapshot that the next start loads. Nothing may write
// to the engine from now on. It abandons any backup in progress.
func (k *Keeper) SaveForRestart() error {
	if k.abandonBackups(); k.forgone.Load() {
		return nil
	}
	if _, err := k.save(context.Background(), RestartFile); err != nil {
		return fmt.Errorf("the next start will be empty: %w", err)
	}
	return nil
}

// Close abandons any backup in progress and unlocks the directory.
func (k *Keeper) Close() error {
	k.abandonBackups()
	return k.dir.Close()
}
