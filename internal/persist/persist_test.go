package persist

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/tandemcache/tandem/store"
	"github.com/tandemcache/tandem/store/id"
	"github.com/tandemcache/tandem/store/snapshot"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A run stands for one server process.
type run struct {
	*Keeper
	t     *testing.T
	cache *store.Store
	log   bytes.Buffer
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, dir string, limit int64) *run {
	t.Helper()
	r := &run{t: t}
	var err error
	r.cache, err = store.Open(store.Options{MaxMemory: limit})
	must(t, err)
	t.Cleanup(func() { must(t, r.cache.Close()) })
	r.Keeper, err = Open(dir, r.cache.Engine(), slog.New(slog.NewTextHandler(&r.log, nil)))
	must(t, err)
	t.Cleanup(func() { _ = r.Close() })
	return r
}

const filled = 3000 // items, in about 3 MB

func startFilled(t *testing.T, dir string) *run {
	r := start(t, dir, 0)
	for i := range filled {
		must(t, r.cache.Set(fmt.Sprint(i), make([]byte, 1000), time.Hour))
	}
	return r
}

func (r *run) stop() {
	must(r.t, r.SaveForRestart())
	must(r.t, r.Close())
}

func (r *run) backup() error {
	done := make(chan error)
	must(r.t, r.Backup(func(err error) { done <- err }))
	return <-done
}

func (r *run) has(items int64, logged string) {
	r.t.Helper()
	if got := r.cache.Stats().Items; got != items || !strings.Contains(r.log.String(), logged) {
		r.t.Fatalf("%d items, want %d and %q in the log:\n%s", got, items, logged, &r.log)
	}
}

func (r *run) holdsFiles(want ...string) {
	r.t.Helper()
	entries, err := os.ReadDir(r.Path())
	must(r.t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if !slices.Equal(names, want) {
		r.t.Fatalf("the directory holds %q, want %q", names, want)
	}
}

func TestARestartIsWarmOnce(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	first := startFilled(t, dir)
	before, err := first.cache.GetItem("7")
	must(t, err)
	first.stop()
	if info, err := os.Stat(first.file(RestartFile)); err != nil || info.Mode() != 0o600 {
		t.Fatal(info, err)
	}

	second := start(t, dir, 0)
	must(t, second.WarmUp())
	second.has(filled, "snapshot loaded")
	must(t, second.cache.CompareAndSwap(before))
	if after, _ := second.cache.GetItem("7"); after.CAS <= before.CAS || second.Status().WarmStart == (id.ID{}) {
		t.Errorf("token %d follows %d; %+v", after.CAS, before.CAS, second.Status())
	}
	must(t, second.backup())
	must(t, second.Close()) // as a crash does

	third := start(t, dir, 0)
	must(t, third.WarmUp())
	third.has(0, "starting empty")
}

func TestADamagedSnapshotIsSetAside(t *testing.T) {
	for want, damage := range map[string]func([]byte) []byte{
		"truncated": func(file []byte) []byte { return file[:len(file)-1] },
		"corrupt":   func(file []byte) []byte { file[len(file)/2]++; return file },
	} {
		dir := t.TempDir()
		startFilled(t, dir).stop()
		path := filepath.Join(dir, RestartFile)
		file, err := os.ReadFile(path)
		must(t, err)
		must(t, os.WriteFile(path, damage(file), 0o600))
		r := start(t, dir, 0)
		must(t, r.WarmUp())
		r.has(0, want)
		r.holdsFiles(damagedFile)
	}
}

func TestASmallerLimitIsReported(t *testing.T) {
	dir := t.TempDir()
	startFilled(t, dir).stop()
	r := start(t, dir, 1<<20)
	must(t, r.WarmUp())
	kept := r.Status().Loaded
	r.has(kept, fmt.Sprintf("dropped=%d kept=%d", filled-kept, kept))
}

func TestRestoreReplacesTheWarmSnapshotOnlyIfItSucceeds(t *testing.T) {
	dir := t.TempDir()
	first := startFilled(t, dir)
	must(t, first.backup())
	must(t, first.cache.Clear())
	first.stop()

	second := start(t, dir, 0)
	if err := second.Restore(os.DevNull); !errors.Is(err, snapshot.ErrTruncated) {
		t.Fatal(err)
	}
	second.holdsFiles(BackupFile, RestartFile)
	must(t, second.Restore(second.file(BackupFile)))
	second.has(filled, "discarded")
	second.holdsFiles(BackupFile)
}

func TestADirectoryHasOneOwner(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"." + BackupFile + "123456", "." + BackupFile + ".mine"} {
		must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	r := start(t, dir, 0)
	r.holdsFiles("." + BackupFile + ".mine")
	if _, err := Open(dir, r.engine, r.Keeper.log); err == nil || !strings.Contains(err.Error(), "in use by another") {
		t.Fatal(err)
	}
}

func TestAFailedWriteKeepsTheLastBackup(t *testing.T) {
	r := startFilled(t, t.TempDir())
	must(t, r.backup())
	before := r.Status()

	// A limit on file sizes fails a write part way, as a full disk does.
	var limit unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &limit))
	must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1 << 20, Max: limit.Max}))
	backupErr, stopErr := r.backup(), r.SaveForRestart()
	must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &limit))

	after := r.Status()
	if !errors.Is(backupErr, unix.EFBIG) || !errors.Is(stopErr, unix.EFBIG) || !after.LastFailed || after.LastID != before.LastID {
		t.Fatalf("%v; %v; %+v", backupErr, stopErr, after)
	}
	r.holdsFiles(BackupFile)
	must(t, r.cache.Clear())
	must(t, Restore(r.file(BackupFile), r.engine, r.Keeper.log))
	r.has(filled, "file too large")
}

func TestOneBackupAtATime(t *testing.T) {
	r := startFilled(t, t.TempDir())
	tx := r.engine.NewTx()
	tx.LockAll() // holds the backup at its first step
	done := make(chan error, 1)
	must(t, r.Backup(func(err error) { done <- err }))
	if err := r.Backup(nil); !errors.Is(err, ErrBusy) {
		t.Errorf("a second backup: %v", err)
	}
	r.Keeper.stop(ErrStopping)
	tx.Unlock()
	if err := <-done; !errors.Is(err, ErrStopping) || !errors.Is(r.Backup(nil), ErrStopping) {
		t.Errorf("a backup while stopping: %v", err)
	}
	r.holdsFiles()
}
