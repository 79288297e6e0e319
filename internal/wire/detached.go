package wire

// Detached returns a connection with no client behind it, for requests that
// reach the server some other way. It takes turns, and can be suspended, like
// any other, but has no ID and is not counted. Its handler keeps its output.
func (w *Worker) Detached(p Protocol, h Handler) *Conn {
	return &Conn{Protocol: p, Worker: w, Handler: h, transport: silence{}}
}

// silence is the transport of a detached connection.
type silence struct{}

func (silence) Read([]byte) (int, error)    { return 0, ErrWouldBlock }
func (silence) Write(p []byte) (int, error) { return len(p), nil }
func (silence) Linger() bool                { return false }
func (silence) Close()                      {}
