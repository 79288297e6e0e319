package resp

import (
	"encoding/binary"
	"iter"

	"github.com/tandemcache/tandem/store/engine"
)

// A commandQueue holds a transaction's commands in less room than they took on
// the wire, because redis-py wraps every pipeline in MULTI, however long.
//
// A command lies within one chunk, as uvarints and bytes: its size on the wire,
// its number of arguments, and then the length and bytes of each.
type commandQueue struct {
	chunks   [][]byte
	count    int
	capacity int // of all chunks

	// The command that queued is yielding.
	current request
	keys    []engine.Key
}

const (
	minQueueChunk = 1 << 10
	maxQueueChunk = 1 << 20
)

// push copies r.
func (q *commandQueue) push(r *request) {
	need := 2 * binary.MaxVarintLen32
	for _, arg := range r.args {
		need += binary.MaxVarintLen32 + len(arg)
	}
	last := len(q.chunks) - 1
	if last < 0 || cap(q.chunks[last])-len(q.chunks[last]) < need {
		// Only small commands share a chunk, so that its unused end is small too.
		size := min(max(q.capacity/4, minQueueChunk), maxQueueChunk)
		if need > size/8 {
			size = max(need, minQueueChunk)
		}
		q.chunks, q.capacity, last = append(q.chunks, make([]byte, 0, size)), q.capacity+size, last+1
	}
	chunk := binary.AppendUvarint(q.chunks[last], uint64(r.size))
	chunk = binary.AppendUvarint(chunk, uint64(len(r.args)))
	for _, arg := range r.args {
		chunk = append(binary.AppendUvarint(chunk, uint64(len(arg))), arg...)
	}
	q.chunks[last] = chunk
	q.count++
}

// emptied returns an empty queue that reuses the memory of q.
func (q *commandQueue) emptied() commandQueue {
	if len(q.chunks) == 0 {
		return *q
	}
	last := q.chunks[len(q.chunks)-1][:0]
	clear(q.chunks)
	return commandQueue{chunks: append(q.chunks[:0], last), capacity: cap(last), current: request{args: q.current.args}, keys: q.keys}
}

// queued yields the commands of c's transaction, resolved. A request is valid
// until the next, and the bytes of its arguments until the transaction ends.
func (c *conn) queued() iter.Seq[*request] {
	return func(yield func(*request) bool) {
		q := &c.transaction.queue
		r := &q.current
		for _, rest := range q.chunks {
			number := func() int {
				n, width := binary.Uvarint(rest)
				rest = rest[width:]
				return int(n)
			}
			for len(rest) > 0 {
				r.size, r.args = number(), r.args[:0]
				for range number() {
					length := number()
					r.args, rest = append(r.args, rest[:length:length]), rest[length:]
				}
				if q.keys = c.server.resolve(r, q.keys[:0]); !yield(r) {
					return
				}
			}
		}
	}
}
