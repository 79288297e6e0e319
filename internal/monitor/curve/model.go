package curve

import "github.com/tandemcache/tandem/internal/eviction"

// queue is a FIFO of one model.
type queue uint8

const (
	absent queue = iota
	ghost        // evicted, and remembered
	probation
	protected
	queues
)

// standing is a key's place in one model.
type standing struct {
	prev, next handle
	queue      queue
	earned     eviction.Standing // with usedBit
}

const usedBit eviction.Standing = 1 << eviction.StandingBits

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
	judge    eviction.Judge
	balance  eviction.Balance
}

func (m *model) standing(h handle) *standing { return &m.table.keys[h].in[m.index] }

func (m *model) holds(h handle) bool { return m.standing(h).queue >= probation }

func (m *model) use(h handle) { m.standing(h).earned |= usedBit }

// admit stores a key that the model does not hold.
func (m *model) admit(h handle) {
	var earned eviction.Standing
	if s := m.standing(h); s.queue == ghost {
		earned = eviction.Returning(s.earned.Merit())
		m.judge.Returned(s.earned.Merit())
	}
	m.move(h, probation, earned)
}

// move takes a key out of its queue, if it is in one, and puts it last in another.
func (m *model) move(h handle, to queue, earned eviction.Standing) {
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
	*s = standing{prev: q.tail, queue: to, earned: earned}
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
		m.balance.Brief(&m.judge, waiting.keys+proven.keys, 1)
		onProbation := m.balance.FromProbation(waiting.bytes, proven.bytes)
		h := proven.head
		if onProbation {
			h = waiting.head
		}
		earned := m.standing(h).earned
		if next, laps := m.judge.Verdict(earned&^usedBit, earned&usedBit != 0, onProbation); laps > 0 {
			m.move(h, protected, next)
		} else {
			m.move(h, ghost, next)
			m.judge.Evicted(next.Merit())
		}
	}
	for ghosts.keys > eviction.GhostsPerKey*(waiting.keys+proven.keys) {
		m.forget(ghosts.head)
	}
}

func (m *model) forget(h handle) {
	m.move(h, absent, 0)
	m.table.dropIfForgotten(h)
}
