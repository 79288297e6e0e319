//go:build !linux

package server

import (
	"errors"

	gneterrors "github.com/panjf2000/gnet/v2/pkg/errors"
	"github.com/panjf2000/gnet/v2/pkg/netpoll"
	"golang.org/x/sys/unix"
)

// poller waits on gnet's poller. Wake-ups come through a pipe and not through
// its own queue, because that is drained until it is empty, and so starves the
// sockets when tasks post tasks.
type poller struct {
	kqueue *netpoll.Poller
	wakeup [2]int
}

func openPoller() (*poller, error) {
	kqueue, err := netpoll.OpenPoller()
	if err != nil {
		return nil, err
	}
	p := &poller{kqueue: kqueue}
	if err := unix.Pipe(p.wakeup[:]); err != nil {
		return nil, errors.Join(err, kqueue.Close())
	}
	unix.CloseOnExec(p.wakeup[0])
	unix.CloseOnExec(p.wakeup[1])
	if err := kqueue.AddRead(&netpoll.PollAttachment{FD: p.wakeup[0]}, false); err != nil {
		return nil, errors.Join(err, p.close())
	}
	return p, nil
}

func (p *poller) close() error {
	return errors.Join(p.kqueue.Close(), unix.Close(p.wakeup[0]), unix.Close(p.wakeup[1]))
}

// watch reports a socket's changes until it is closed.
func (p *poller) watch(fd int) error {
	return p.kqueue.AddReadWrite(&netpoll.PollAttachment{FD: fd}, true)
}

// wake has the loop run its tasks. A worker calls it at most once between two
// runs, so it never blocks.
func (p *poller) wake() { _, _ = unix.Write(p.wakeup[1], []byte{0}) }

// run drives l until it is finished.
func (p *poller) run(l *eventLoop) error {
	err := p.kqueue.Polling(func(fd int, event netpoll.IOEvent, flags netpoll.IOFlags) error {
		if fd == p.wakeup[0] {
			var signal [1]byte
			_, _ = unix.Read(fd, signal[:])
			l.worker.RunTasks()
		} else {
			l.notice(fd, netpoll.IsReadEvent(event), netpoll.IsErrorEvent(event, flags))
			l.serveReady()
		}
		if l.finished() {
			return gneterrors.ErrEngineShutdown
		}
		return nil
	})
	if errors.Is(err, gneterrors.ErrEngineShutdown) {
		return nil
	}
	return err
}
