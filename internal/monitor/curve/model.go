package curve

// queue is a FIFO of one model.
type queue uint8

const (
	absent queue = iota
	ghost        // evicted from probation, and remembered
	probation
	protected
	queues
)

// These follow the engine's eviction policy. TestPredictionsMatchRealReplays
// fails if the two drift apart.
const (
	probationShare = 10
	maxFrequency   = 3
)

// standing is a key's place in one model.
type standing struct {
	prev, next handle
	queue      queue
	frequency  uint8
}

type fifo struct {
	head, tail  handle
	keys, bytes int64
}

// model is a miniature of the cache at one size. It holds no values.
type model struct {
	index    int // of its standing in each key
	table    *table
	capacity int64
	queues   [queues]fifo
}

func (m *model) standing(h handle) *standing { return &m.table.keys[h].in[m.index] }

func (m *model) holds(h handle) bool { return m.standing(h).queue >= probation }

func (m *model) use(h handle) {
	s := m.standing(h)
	s.frequency = min(s.frequency+1, maxFrequency)
}

// admit stores a key that the model does not hold.
func (m *model) admit(h handle) {
	to := probation
	if m.standing(h).queue == ghost {
		to = protected
	}
	m.move(h, to, 0)
}

// move takes a key out of its queue, if it is in one, and puts it last in another.
func (m *model) move(h handle, to queue, frequency uint8) {
	s, size := m.standing(h), int64(m.table.keys[h].size)
	if s.queue != absent {
		q := &m.queues[s.queue]
		if s.prev == 0 {
			q.head = s.next
		} else {
			m.standing(s.prev).next = s.next
		}
		if s.next == 0 {
			q.tail = s.prev
		} else {
			m.standing(s.next).prev = s.prev
		}
		q.keys, q.bytes = q.keys-1, q.bytes-size
	}
	*s = standing{}
	if to == absent {
		return
	}
	q := &m.queues[to]
	*s = standing{prev: q.tail, queue: to, frequency: frequency}
	if q.tail == 0 {
		q.head = h
	} else {
		m.standing(q.tail).next = h
	}
	q.tail, q.keys, q.bytes = h, q.keys+1, q.bytes+size
}

// evict brings the model within its capacity.
func (m *model) evict() {
	waiting, proven, ghosts := &m.queues[probation], &m.queues[protected], &m.queues[ghost]
	for waiting.bytes+proven.bytes > m.capacity {
		onProbation := waiting.bytes*probationShare > waiting.bytes+proven.bytes
		h := proven.head
		if onProbation {
			h = waiting.head
		}
		switch frequency := m.standing(h).frequency; {
		case frequency > 0 && onProbation:
			m.move(h, protected, 0)
		case frequency > 0:
			m.move(h, protected, frequency-1)
		case onProbation:
			m.move(h, ghost, 0)
		default:
			m.forget(h)
		}
	}
	for ghosts.keys > waiting.keys+proven.keys {
		m.forget(ghosts.head)
	}
}

func (m *model) forget(h handle) {
	m.move(h, absent, 0)
	m.table.dropIfForgotten(h)
}
