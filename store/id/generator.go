package id

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

const (
	counterBits = 24
	counterMask = 1<<counterBits - 1
)

// A Machine is the 3-byte field that tells generators apart. Generators with
// different Machines never make the same ID.
type Machine [3]byte

// MachineOf returns the Machine for the low 24 bits of a number that some
// authority, such as a cluster, hands out.
func MachineOf(n uint32) Machine { return Machine{byte(n >> 16), byte(n >> 8), byte(n)} }

// RandomMachine returns a Machine for use where nobody assigns one. Unlike a
// hash of the host name, it differs between clones of one image.
func RandomMachine() Machine { return MachineOf(rand.Uint32()) }

// String returns 6 hex digits.
func (m Machine) String() string { return hex.EncodeToString(m[:]) }

// A Generator makes IDs that strictly increase, whatever the clock does. It is
// safe for concurrent use.
type Generator struct {
	now     func() time.Time
	machine Machine
	process uint16
	// firstCount starts each second. It is random, which makes a collision
	// rarer still, and below 2^23, which leaves room for 8 million IDs.
	firstCount uint64
	// last is seconds<<24 | counter, so a full counter carries into the next
	// second and never wraps.
	last atomic.Uint64
}

// NewGenerator returns a Generator whose IDs carry machine.
//
// The process field is drawn at random. A PID would not do: it can pass 16
// bits, it is 1 in every container, and it can come back after a restart
// within the same second.
func NewGenerator(machine Machine) *Generator {
	return &Generator{
		now:        time.Now,
		machine:    machine,
		process:    uint16(rand.Uint32()),
		firstCount: rand.Uint64N(1 << (counterBits - 1)),
	}
}

// Next returns a new ID. If the clock steps back, IDs keep the latest time
// seen until it catches up. If a second's counter runs out, they borrow from
// the next second.
func (g *Generator) Next() ID {
	seconds := uint64(min(max(g.now().Unix(), 0), math.MaxUint32))
	floor := seconds<<counterBits | g.firstCount
	for {
		last := g.last.Load()
		if next := max(last+1, floor); g.last.CompareAndSwap(last, next) {
			return g.compose(next)
		}
	}
}

func (g *Generator) compose(stamp uint64) (id ID) {
	binary.BigEndian.PutUint32(id[0:], uint32(stamp>>counterBits))
	copy(id[4:], g.machine[:])
	binary.BigEndian.PutUint16(id[7:], g.process)
	id[9], id[10], id[11] = byte(stamp>>16), byte(stamp>>8), byte(stamp)
	return id
}
