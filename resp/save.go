package resp

import (
	"errors"
	"time"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/persist"
	"github.com/tandemcache/tandem/internal/settings"
	"github.com/tandemcache/tandem/store/id"
)

func saveCommands() []command {
	return []command{
		{
			name: "save", arity: 1, flags: admin | noScript | noMulti, run: (*conn).save,
			summary: "Writes a backup, and answers when it is on disk. Other clients carry on.",
		},
		{
			name: "bgsave", arity: -1, flags: admin | noScript, run: (*conn).backgroundSave,
			syntax: "[SCHEDULE]", summary: "Starts writing a backup.",
		},
		{
			name: "lastsave", arity: 1, flags: fast, categories: auth.Admin | auth.Dangerous, run: (*conn).lastSave,
			summary: "Returns the Unix time of the last backup, or else of the server's start.",
		},
	}
}

const errNoDirectory = replyError("ERR there is nowhere to save to: start the server with --dir")

func (s *Server) startBackup(done func(error)) error {
	if s.Keeper == nil {
		return errNoDirectory
	}
	err := s.Keeper.Backup(done)
	if errors.Is(err, persist.ErrBusy) {
		return replyError("ERR Background save already in progress")
	}
	return err
}

func (c *conn) save(*request) error {
	err := c.server.startBackup(func(err error) {
		c.wire.Resume(func() {
			if err != nil {
				c.fail(err)
			} else {
				c.ok()
			}
		})
	})
	if err == nil {
		c.wire.Suspend()
	}
	return err
}

func (c *conn) backgroundSave(r *request) error {
	if len(r.args) > 2 || len(r.args) == 2 && !is(r.args[1], "schedule") {
		return errSyntax
	}
	// The keeper logs a failure, and INFO shows it.
	if err := c.server.startBackup(func(error) {}); err != nil {
		return err
	}
	c.status("Background saving started")
	return nil
}

func (c *conn) lastSave(*request) error {
	c.integer(c.server.saveStatus().LastSuccess.Unix())
	return nil
}

// saveStatus counts the start as the last save until there is one, as Redis does.
func (s *Server) saveStatus() (status persist.Status) {
	if s.Keeper != nil {
		status = s.Keeper.Status()
	}
	if status.LastSuccess.IsZero() {
		status.LastSuccess = s.RunID.Time()
	}
	return status
}

// backupSettings tell tools where to find what BGSAVE wrote.
func (s *Server) backupSettings() []settings.Setting {
	return []settings.Setting{settings.Fixed("dbfilename", persist.BackupFile), settings.Shown("dir", func() string {
		if s.Keeper == nil {
			return ""
		}
		return s.Keeper.Path()
	})}
}

// persistenceInfo reports backups under the names of Redis's RDB fields.
func (s *Server) persistenceInfo(i *info) {
	status := s.saveStatus()
	running, runningFor, lastTook, outcome := int64(0), int64(-1), int64(-1), "ok"
	if !status.Running.IsZero() {
		running, runningFor = 1, int64(time.Since(status.Running).Seconds())
	}
	if status.LastTook > 0 {
		lastTook = int64(status.LastTook.Seconds())
	}
	if status.LastFailed {
		outcome = "err"
	}
	i.int("loading", 0) // clients are answered only once any snapshot is loaded
	i.int("async_loading", 0)
	i.int("rdb_bgsave_in_progress", running)
	i.int("rdb_last_save_time", status.LastSuccess.Unix())
	i.text("rdb_last_bgsave_status", outcome)
	i.int("rdb_last_bgsave_time_sec", lastTook)
	i.int("rdb_current_bgsave_time_sec", runningFor)
	i.int("rdb_saves", status.Backups)
	i.int("rdb_last_load_keys_expired", status.Expired)
	i.int("rdb_last_load_keys_loaded", status.Loaded)
	i.int("aof_enabled", 0)
	i.int("aof_rewrite_in_progress", 0)
	i.int("aof_rewrite_scheduled", 0)
	if status.WarmStart != (id.ID{}) {
		i.text("tandem_warm_start_id", status.WarmStart.String())
	}
	if status.LastID != (id.ID{}) {
		i.text("tandem_last_backup_id", status.LastID.String())
	}
}
