package server

import (
	"errors"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	eventsPerRound = 256
	// yieldEvery is below the 10 ms after which the runtime takes a goroutine's
	// processor by force, and then checks on it every 20 us for a while.
	yieldEvery = 5 * time.Millisecond
)

// poller waits on epoll. gnet's poller, which the other systems use, gives one
// event at a time, and calls the scheduler and polls twice whenever it runs out.
// Between unpipelined requests that is all the time.
type poller struct {
	epoll  int
	wakeup int // an eventfd, which is never read: each write is an edge
	state  atomic.Int32
}

const (
	pollerBusy = iota
	pollerAsleep
	pollerWoken
)

func openPoller() (p *poller, err error) {
	p = new(poller)
	if p.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	if p.wakeup, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK); err != nil {
		return nil, errors.Join(os.NewSyscallError("eventfd", err), unix.Close(p.epoll))
	}
	if err := p.add(p.wakeup, unix.EPOLLIN); err != nil {
		return nil, errors.Join(err, p.close())
	}
	return p, nil
}

func (p *poller) close() error { return errors.Join(unix.Close(p.epoll), unix.Close(p.wakeup)) }

// watch reports a socket's changes until it is closed.
func (p *poller) watch(fd int) error { return p.add(fd, unix.EPOLLIN|unix.EPOLLOUT|unix.EPOLLRDHUP) }

func (p *poller) add(fd int, events uint32) error {
	return os.NewSyscallError("epoll_ctl",
		unix.EpollCtl(p.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: events | unix.EPOLLET, Fd: int32(fd)}))
}

// wake has the loop run its tasks. Any goroutine may call it.
func (p *poller) wake() {
	if p.state.Swap(pollerWoken) == pollerAsleep {
		_, _ = unix.Write(p.wakeup, []byte{1, 0, 0, 0, 0, 0, 0, 0})
	}
}

// run drives l until it is finished.
func (p *poller) run(l *eventLoop) error {
	var events [eventsPerRound]unix.EpollEvent
	for yielded := l.worker.Tx.Now(); !l.finished(); {
		timeout := 0
		if p.state.CompareAndSwap(pollerBusy, pollerAsleep) {
			timeout = -1
		}
		n, err := unix.EpollWait(p.epoll, events[:], timeout)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return os.NewSyscallError("epoll_wait", err)
		}
		woken := p.state.Swap(pollerBusy) == pollerWoken
		for _, e := range events[:max(n, 0)] {
			if int(e.Fd) != p.wakeup {
				l.notice(int(e.Fd), e.Events&unix.EPOLLIN != 0, e.Events&(unix.EPOLLRDHUP|unix.EPOLLHUP|unix.EPOLLERR) != 0)
			}
		}
		l.serveReady()
		if woken {
			l.worker.RunTasks()
		}
		if now := l.worker.Tx.Now(); int64(now-yielded) >= yieldEvery.Milliseconds() {
			yielded = now
			runtime.Gosched()
		}
	}
	return nil
}
