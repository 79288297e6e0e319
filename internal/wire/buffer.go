package wire

import "github.com/panjf2000/gnet/v2/pkg/pool/byteslice"

const (
	// maxPooled is the largest buffer taken from the Go heap. Larger ones are
	// mapped, so that they cost only what is written and go back at once.
	maxPooled = 2 << 20
	// While clients hold more than 1/keptShare of their budget, a buffer of
	// minDiscarded or more is pooled without its pages.
	keptShare    = 8
	minDiscarded = 64 << 10
)

// buffer is a queue of bytes that holds no memory while it is empty. Its
// connection is charged for what it holds.
type buffer struct {
	memory     []byte
	start, end int
	charged    int
}

func (b *buffer) bytes() []byte { return b.memory[b.start:b.end] }
func (b *buffer) len() int      { return b.end - b.start }

// spare returns room for at least n more bytes. Follow it with extend.
func (b *buffer) spare(c *Conn, n int) []byte {
	// Sliding only when half is consumed keeps the copying linear.
	fits := b.end+n <= len(b.memory)
	switch slide := b.start >= b.len() && b.len()+n <= len(b.memory); {
	case slide && (!fits || b.start > maxPooled):
		b.start, b.end = 0, copy(b.memory, b.bytes())
	case !fits:
		memory := allocate(b.len() + n)
		end := copy(memory, b.bytes())
		c.Worker.Hub.deallocate(b.memory)
		b.memory, b.start, b.end = memory, 0, end
	}
	return b.memory[b.end:]
}

func (b *buffer) extend(c *Conn, n int) {
	b.end += n
	touched := len(b.memory)
	if touched > maxPooled {
		touched = b.end
	}
	if touched > b.charged {
		c.Charge(touched - b.charged)
		b.charged = touched
	}
}

func (b *buffer) append(c *Conn, data []byte) {
	if len(data) > 0 {
		b.extend(c, copy(b.spare(c, len(data)), data))
	}
}

func (b *buffer) truncate(n int) { b.end = b.start + n }

func (b *buffer) consume(c *Conn, n int) {
	if b.start += n; b.start == b.end && b.memory != nil {
		c.Worker.Hub.deallocate(b.memory)
		c.Charge(-b.charged)
		*b = buffer{}
	}
}

func allocate(size int) []byte {
	if size > maxPooled {
		return mapBuffer(max(size*2, min(size*16, 1<<30)))
	}
	memory := byteslice.Get(max(size, 64))
	return memory[:cap(memory)]
}

func (h *Hub) deallocate(memory []byte) {
	if len(memory) > maxPooled {
		unmapBuffer(memory)
		return
	}
	// The budget that it frees may go to drafts or mappings, which cannot reuse it.
	if len(memory) >= minDiscarded && h.Held() > h.Budget.Load()/keptShare {
		discardBuffer(memory)
	}
	byteslice.Put(memory)
}
