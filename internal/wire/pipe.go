package wire

import (
	"io"
	"math"
)

// Loop is a driver with no sockets and no goroutine: its caller runs it. Tests
// and in-process callers use it to reach a frontend.
type Loop struct {
	Worker *Worker
	// Posted receives when tasks are waiting for Run.
	Posted chan struct{}
}

// NewLoop adds a worker that is run by hand.
func (h *Hub) NewLoop() *Loop {
	l := &Loop{Posted: make(chan struct{}, 1)}
	l.Worker = h.NewWorker(func() {
		select {
		case l.Posted <- struct{}{}:
		default:
		}
	})
	return l
}

// Run does all the work that can be done without waiting.
func (l *Loop) Run() {
	for {
		l.Worker.RunTasks()
		select {
		case <-l.Posted:
		default:
			return
		}
	}
}

// Pipe is the client's end of a connection on a Loop.
type Pipe struct {
	Conn *Conn
	// Window is how much output may wait for Receive before the server stalls.
	Window int

	loop           *Loop
	sent, received []byte
	ended, closed  bool
}

// Dial opens a connection to f, whatever the hub's limit on clients.
func (l *Loop) Dial(f Frontend, e Endpoints) *Pipe {
	p := &Pipe{loop: l, Window: math.MaxInt}
	l.Worker.Hub.slots.Add(1)
	p.Conn = l.Worker.Open(f, (*pipeEnd)(p), e)
	return p
}

// Send delivers data and runs the loop.
func (p *Pipe) Send(data []byte) {
	p.sent = append(p.sent, data...)
	p.run()
}

// CloseWrite ends the input and runs the loop.
func (p *Pipe) CloseWrite() {
	p.ended = true
	p.run()
}

// Receive runs the loop and takes the output so far.
func (p *Pipe) Receive() []byte {
	p.run()
	received := p.received
	p.received = nil
	return received
}

// Closed reports whether the server has closed the connection.
func (p *Pipe) Closed() bool { return p.closed }

func (p *Pipe) run() {
	p.Conn.Ready()
	p.loop.Run()
}

// pipeEnd is the server's end of a Pipe.
type pipeEnd Pipe

func (p *pipeEnd) Read(into []byte) (int, error) {
	n := copy(into, p.sent)
	p.sent = p.sent[n:]
	switch {
	case n > 0:
		return n, nil
	case p.ended:
		return 0, io.EOF
	}
	return 0, ErrWouldBlock
}

func (p *pipeEnd) Write(data []byte) (int, error) {
	n := min(len(data), p.Window-len(p.received))
	if p.received = append(p.received, data[:n]...); n < len(data) {
		return n, ErrWouldBlock
	}
	return n, nil
}

func (*pipeEnd) Linger() bool { return false }
func (p *pipeEnd) Close()     { p.closed = true }
