package persist

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"github.com/tandemcache/tandem/store/engine"
	"github.com/tandemcache/tandem/store/id"
	"github.com/tandemcache/tandem/store/snapshot"
)

// WarmUp loads the snapshot that the last run left, if any, into the empty
// engine, and removes it: after a crash it would hold values that have since
// changed. Call it before serving. A damaged snapshot is set aside, and leaves
// the engine empty.
func (k *Keeper) WarmUp() error {
	path := k.file(RestartFile)
	loaded, err := load(path, k.engine, snapshot.KeepTokens, k.log)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		k.log.Info("starting empty: no snapshot was left by a clean stop", "dir", k.path)
		return nil
	case isDamage(err):
		k.log.Error("starting empty", "error", err, "moved_to", k.file(damagedFile))
		empty(k.engine)
		err = os.Rename(path, k.file(damagedFile))
	case err == nil:
		k.noteLoad(loaded, loaded.ID)
		err = os.Remove(path)
	}
	if err != nil {
		return err
	}
	return k.dir.Sync()
}

func isDamage(err error) bool {
	return errors.Is(err, snapshot.ErrCorrupt) || errors.Is(err, snapshot.ErrTruncated) ||
		errors.Is(err, snapshot.ErrNotSnapshot) || errors.Is(err, snapshot.ErrVersion)
}

// empty undoes a partial load. Its items are sound in themselves, but the lost
// end of the file may have said that they were about to be flushed.
func empty(e *engine.Engine) {
	tx := e.NewTx()
	tx.Origin.Source = engine.SourceCopy
	tx.LockAll()
	defer tx.Unlock()
	for db := range engine.Databases {
		tx.Flush(db)
	}
}

// Restore is [Restore] in place of WarmUp. Once the backup is in, it discards the
// snapshot that the last run left, which no longer follows from what is served.
func (k *Keeper) Restore(path string) error {
	loaded, err := load(path, k.engine, snapshot.NewTokens, k.log)
	if err != nil {
		return err
	}
	k.noteLoad(loaded, id.ID{})
	if err := os.Remove(k.file(RestartFile)); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	k.log.Warn("discarded the last run's snapshot in favour of the backup", "file", k.file(RestartFile))
	return k.dir.Sync()
}

func (k *Keeper) noteLoad(loaded snapshot.Loaded, warmStart id.ID) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.status.WarmStart, k.status.Loaded, k.status.Expired = warmStart, loaded.Stored, loaded.Expired
}

// Restore loads a backup into an empty engine, and leaves the file alone.
func Restore(path string, e *engine.Engine, log *slog.Logger) error {
	_, err := load(path, e, snapshot.NewTokens, log)
	return err
}

func load(path string, e *engine.Engine, tokens snapshot.Tokens, log *slog.Logger) (snapshot.Loaded, error) {
	start := time.Now()
	file, err := os.Open(path)
	if err != nil {
		return snapshot.Loaded{}, err
	}
	defer func() { _ = file.Close() }() // it was only read
	loaded, err := snapshot.Read(file, e, tokens)
	if err != nil {
		return loaded, fmt.Errorf("%s: %w", path, withoutPath(err))
	}
	evicted := int64(e.NewTx().Stats().Evicted)
	loaded.Stored -= evicted
	log.Info("snapshot loaded", "file", path, "id", loaded.ID, "age", time.Since(loaded.ID.Time()).Truncate(time.Second),
		"items", loaded.Stored, "expired", loaded.Expired, "took", since(start))
	if dropped := evicted + loaded.Refused; dropped > 0 {
		log.Warn("the snapshot does not all fit in the memory limit", "dropped", dropped, "kept", loaded.Stored, "maxmemory", e.Limit())
	}
	return loaded, nil
}
