package resp

import (
	"errors"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/persist"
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

func (s *Server) startBackup(done func(error)) error {
	if s.Keeper == nil {
		return replyError("ERR there is nowhere to save to: start the server with --dir")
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
