package load

import (
	"math"
	"math/bits"
)

// Access is the order in which keys are drawn.
type Access int

const (
	Uniform    Access = iota
	Zipf              // the key of rank r has a share proportional to 1/r
	OneKey            // always the first key
	Sequential        // every element of every key in turn
)

const zipfDraws = 1 << 20

// picker draws keys and elements.
type picker struct {
	access         Access
	keys, elements uint64
	state          uint64 // of the random sequence
	position       uint64
	zipf           []uint32 // drawn beforehand, because a power costs more than a request
}

func newPicker(w Workload, seed uint64) picker {
	p := picker{access: w.Access, keys: uint64(w.Keys), elements: uint64(max(w.Elements, 1)), state: mix(seed)}
	if w.Access == Zipf {
		p.zipf = make([]uint32, zipfDraws)
		for i := range p.zipf {
			rank := math.Pow(float64(w.Keys+1), float64(p.random()>>11)/(1<<53))
			// Scatter the ranks, so that hot keys were not stored side by side.
			p.zipf[i] = uint32(uint64(rank) * 2654435761 % p.keys)
		}
	}
	return p
}

func (p *picker) next() (key, element uint32) {
	p.position++
	switch p.access {
	case Sequential:
		i := p.position - 1
		return uint32(i / p.elements % p.keys), uint32(i % p.elements)
	case Zipf:
		return p.zipf[p.position%zipfDraws], 0
	case OneKey:
		return 0, 0
	}
	k, rest := bits.Mul64(p.random(), p.keys)
	e, _ := bits.Mul64(rest, p.elements)
	return uint32(k), uint32(e)
}

func (p *picker) random() uint64 {
	p.state += 0x9e3779b97f4a7c15
	return mix(p.state)
}

// mix spreads every bit of x over the result.
func mix(x uint64) uint64 {
	hi, lo := bits.Mul64(x^0x2d358dccaa6c78a5, x^0x8bb84b93962eacc9)
	return hi ^ lo
}
