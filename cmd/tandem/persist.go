package main

import (
	"errors"
	"fmt"

	"github.com/tandemcache/tandem/internal/persist"
	"github.com/tandemcache/tandem/server"
)

type persistFlags struct {
	Dir     string `group:"Restarts" placeholder:"DIR" help:"Keep the cache here across a clean restart, and write backups here. Without it no item is written to disk."`
	Restore string `group:"Restarts" placeholder:"FILE" help:"Start from this backup, as SAVE or BGSAVE wrote it."`
}

// attach locks the directory at once, but loads only when the ports are bound,
// so that a start which fails early leaves the snapshot for the next.
func (f *persistFlags) attach(l *launch) (err error) {
	if f.Dir == "" {
		if f.Restore != "" {
			l.beforeServing(func(*server.Server) error {
				return blame("--restore", persist.Restore(f.Restore, l.cache.Engine(), l.log))
			})
		}
		return nil
	}
	if l.keeper, err = persist.Open(f.Dir, l.cache.Engine(), l.log); err != nil {
		return blame("--dir", err)
	}
	loaded := false
	l.beforeServing(func(srv *server.Server) error {
		srv.RESP().Keeper = l.keeper
		err := f.load(l.keeper)
		loaded = err == nil
		return err
	})
	l.afterServing(func() (err error) {
		if loaded {
			err = l.keeper.SaveForRestart()
		}
		return errors.Join(err, l.keeper.Close())
	})
	return nil
}

func (f *persistFlags) load(keeper *persist.Keeper) error {
	if f.Restore != "" {
		return blame("--restore", keeper.Restore(f.Restore))
	}
	return blame("--dir", keeper.WarmUp())
}

// blame names the flag behind an error, if there is one.
func blame(flag string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", flag, err)
}
