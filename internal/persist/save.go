package persist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"

	"github.com/tandemcache/tandem/store/id"
	"github.com/tandemcache/tandem/store/snapshot"
)

// syncEvery bytes the disk is set to work, so that it keeps pace with the scan
// and dirty pages do not pile up against a container's memory limit.
const syncEvery = 32 << 20

// save replaces a file with a new snapshot, or leaves it as it was.
func (k *Keeper) save(ctx context.Context, name string) (id.ID, error) {
	start, path := time.Now(), k.file(name)
	written, err := k.replace(ctx, path)
	if err != nil {
		return id.ID{}, fmt.Errorf("cannot write %s: %w", path, withoutPath(err))
	}
	k.log.Info("snapshot written", "file", path, "id", written.ID, "items", written.Items, "bytes", written.Bytes, "took", since(start))
	return written.ID, nil
}

func (k *Keeper) replace(ctx context.Context, path string) (snapshot.Written, error) {
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(k.path), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return snapshot.Written{}, err
	}
	defer func() { _ = file.Cleanup() }() // the next Open removes whatever this cannot
	w := syncingWriter{ctx: ctx, file: file.File}
	w.syncs.SetLimit(1)
	written, err := snapshot.Write(&w, k.engine, snapshot.WriteOptions{})
	if err := cmp.Or(err, w.syncs.Wait()); err != nil {
		return written, err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return written, err
	}
	return written, k.dir.Sync()
}

type syncingWriter struct {
	ctx      context.Context
	file     *os.File
	syncs    errgroup.Group
	unsynced int
}

func (w *syncingWriter) Write(p []byte) (int, error) {
	if w.ctx.Err() != nil {
		return 0, context.Cause(w.ctx)
	}
	if w.unsynced += len(p); w.unsynced >= syncEvery && w.syncs.TryGo(w.file.Sync) {
		w.unsynced = 0
	}
	return w.file.Write(p)
}

// withoutPath keeps a temporary file's name out of a message.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func since(start time.Time) time.Duration { return time.Since(start).Round(time.Millisecond) }
