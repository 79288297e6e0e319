package wire

import (
	"sync"

	"github.com/tandemcache/tandem/store/engine"
)

const (
	readSize = 256 << 10
	// maxRead bounds one read into the memory of a large request.
	maxRead = 4 * readSize
	// flushSize is how much output ends a turn.
	flushSize = 256 << 10
	// stepsPerTurn bounds the requests that one connection runs while others wait.
	stepsPerTurn = 2048

	// A value is copied into the output unless that would pass maxCopied. Then
	// the output refers to it, if it is worth the cost of a reference.
	maxCopied     = 2 * flushSize
	minReferenced = 256
	referenceCost = 256
	// From minLent on, a reference costs less than the copy that it saves.
	minLent = 64 << 10
)

// Worker is one event loop's state, which its connections use in turn.
type Worker struct {
	// Out is the output of the connection whose turn it is. Handlers append to it.
	Out []byte
	// Tx has been ticked, and has its Origin set, when a turn begins.
	Tx *engine.Tx
	// CopyValues keeps references out of Out, for a caller that reads it back.
	CopyValues bool
	Hub        *Hub
	Traffic    [Protocols]Traffic

	conn       *Conn
	steps      int
	cut        int // bytes of input that Serve has moved to a draft
	references []reference
	in         []byte
	pieces     [][]byte
	foreseen   []engine.Key
	turns      sync.Mutex // held during each turn, for Barrier
	stopwatch  stopwatch

	mu       sync.Mutex
	tasks    []func()
	spare    []func()
	signaled bool
	signal   func()
}

// NewWorker adds a worker. signal is called from any goroutine when tasks have
// been posted, and must lead to a call of RunTasks without blocking.
func (h *Hub) NewWorker(signal func()) *Worker {
	w := &Worker{Hub: h, Tx: h.Engine.NewTx(), signal: signal}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.workers = append(h.workers, w)
	return w
}

// Post has task run on the worker. Any goroutine may call it, under any lock.
func (w *Worker) Post(task func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tasks = append(w.tasks, task)
	if !w.signaled {
		w.signaled = true
		w.signal()
	}
}

// RunTasks runs the tasks posted so far. Those that they post wait for the next
// call, so that a busy connection cannot starve the loop.
func (w *Worker) RunTasks() {
	w.mu.Lock()
	tasks := w.tasks
	w.tasks, w.signaled = w.spare, false
	w.mu.Unlock()
	for _, task := range tasks {
		task()
	}
	clear(tasks)
	w.spare = tasks[:0]
}

// Stop runs the last tasks. After it the worker's signal is never called.
func (w *Worker) Stop() {
	w.mu.Lock()
	w.signal = func() {}
	w.mu.Unlock()
	w.RunTasks()
}

// reference stands for part of a value at a place in the output.
type reference struct {
	at             int
	hold           *engine.Hold
	offset, length int
}

// AppendValue adds the value of an item in the selected database to the output.
// Once the output is large, it adds a reference that is read as the client
// catches up, and that still shows the value as it is now.
func (w *Worker) AppendValue(it engine.Item) {
	if length := it.Len(); w.copies(length) {
		w.Out = it.AppendValue(w.Out)
	} else {
		w.refer(it, 0, length)
	}
}

// AppendRange is AppendValue for length bytes of the value from offset on.
func (w *Worker) AppendRange(it engine.Item, offset, length int) {
	if w.copies(length) {
		w.Out = it.AppendRange(w.Out, offset, length)
	} else {
		w.refer(it, offset, length)
	}
}

func (w *Worker) copies(length int) bool {
	if length < minReferenced || w.CopyValues {
		return true
	}
	return len(w.Out)+length <= maxCopied && len(w.references) == 0 && (length < minLent || !w.conn.gathers)
}

func (w *Worker) refer(it engine.Item, offset, length int) {
	w.references = append(w.references, reference{len(w.Out), w.Tx.Hold(it, w.conn), offset, length})
	w.steps = 0
}

// Rewind takes back the output from an earlier len(Out) on.
func (w *Worker) Rewind(mark int) {
	for n := len(w.references); n > 0 && w.references[n-1].at >= mark; n-- {
		w.references[n-1].hold.Release()
		w.references = w.references[:n-1]
	}
	w.Out = w.Out[:mark]
}

// Overflowed reports whether the output alone is past the client budget, in
// which case it drops the connection. Whatever builds a reply of unbounded size
// must ask now and then, and stop if so.
func (w *Worker) Overflowed() bool {
	over := int64(len(w.Out)+len(w.references)*referenceCost) > w.Hub.Budget.Load()
	if over {
		w.conn.drop(OverBudget)
	}
	return over
}
