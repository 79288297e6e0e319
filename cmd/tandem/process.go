package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"os/user"
	"strconv"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/tandemcache/tandem/internal/bytesize"
)

type processFlags struct {
	User    string            `short:"u" placeholder:"NAME" help:"When started as root, run as this user."`
	Pidfile string            `short:"P" placeholder:"FILE" help:"Keep the process ID in this file."`
	Set     map[string]string `placeholder:"NAME=VALUE" help:"Start with a setting that CONFIG SET could change, such as notify-keyspace-events=Ex."`
	Verbose int               `short:"v" type:"counter" help:"Log debugging detail too."`

	level slog.LevelVar
}

func (f *processFlags) logger(to io.Writer) *slog.Logger {
	if f.Verbose > 0 {
		f.level.Set(slog.LevelDebug)
	}
	return slog.New(slog.NewTextHandler(to, &slog.HandlerOptions{Level: &f.level}))
}

// defaultMemory is half of the cgroup's limit or, without one, of the machine's
// memory. The other half is for client buffers and everything else.
func defaultMemory() (bytesize.Size, error) {
	machine, err := memlimit.FromSystem()
	if err != nil {
		return 0, fmt.Errorf("cannot tell how much memory there is, so give --maxmemory: %w", err)
	}
	if cgroup, err := memlimit.FromCgroup(); err == nil {
		machine = min(machine, cgroup)
	}
	return bytesize.Size(machine / 2), nil
}

// reservedDescriptors are kept from clients, for listeners, event loops, files
// and links to other servers.
func reservedDescriptors(threads int) int { return 32 + 2*threads }

// fitClients returns how many of the wanted clients the descriptor limit has
// room for, after raising the limit if it can.
func fitClients(wanted, threads int) (int, error) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return 0, err
	}
	reserved := uint64(reservedDescriptors(threads))
	needed := uint64(wanted) + reserved
	// The runtime has raised the soft limit already; the hard one takes privilege.
	if needed <= limit.Cur || unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: needed, Max: max(needed, limit.Max)}) == nil {
		return wanted, nil
	}
	if limit.Cur <= reserved {
		return 0, fmt.Errorf("a limit of %d open files leaves none for clients: raise it with ulimit -n", limit.Cur)
	}
	return int(limit.Cur - reserved), nil
}

// becomeUser gives up root for good.
func becomeUser(name string) error {
	account, err := user.Lookup(name)
	if err != nil {
		return err
	}
	uid, uidErr := strconv.Atoi(account.Uid)
	gid, gidErr := strconv.Atoi(account.Gid)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return err
	}
	// Package syscall changes every thread. The groups go first, while they can.
	return errors.Join(syscall.Setgroups(nil), syscall.Setgid(gid), syscall.Setuid(uid))
}

func writePIDFile(path string) error {
	err := renameio.WriteFile(path, []byte(strconv.Itoa(os.Getpid())+"\n"), 0o644)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		failed.Path = path // and not the temporary file's
	}
	return err
}

func removePIDFile(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
