package placement

import (
	"cmp"
	"crypto/md5"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strings"
)

// A ring gives each position to the node of the first point at or after it.
type ring []point

type point struct {
	position uint32
	node     int
}

// newRing hashes "NAME-0", "NAME-1" and so on, rounds times for each node.
func newRing(addrs []string, name func(addr string) string, rounds int, positions func(label []byte) []uint32) ring {
	var r ring
	for node, addr := range addrs {
		for round := range rounds {
			for _, position := range positions(fmt.Appendf(nil, "%s-%d", name(addr), round)) {
				r = append(r, point{position, node})
			}
		}
	}
	slices.SortStableFunc(r, func(a, b point) int { return cmp.Compare(a.position, b.position) })
	return r
}

func (r ring) owner(position uint32) int {
	i, _ := slices.BinarySearchFunc(r, position, func(p point, position uint32) int { return cmp.Compare(p.position, position) })
	return r[i%len(r)].node
}

func asWritten(addr string) string { return addr }

func withoutBrackets(addr string) string {
	return strings.Replace(strings.TrimPrefix(addr, "["), "]", "", 1)
}

func withoutDefaultPort(addr string) string {
	return strings.TrimSuffix(withoutBrackets(addr), ":11211")
}

const ketamaRounds = 40

// roundsIn repeats the clients' floating-point share of the ring, which falls
// just short of ketamaRounds for some fleet sizes and is then rounded down.
func roundsIn[F float32 | float64](nodes int) int {
	share := 1 / F(nodes)
	return int(F(share*ketamaRounds) * F(nodes)) //nolint:unconvert // It forces the rounding that the clients have.
}

func ketama(name func(string) string, rounds func(nodes int) int) func([]string) Locator {
	return func(addrs []string) Locator {
		r := newRing(addrs, name, rounds(len(addrs)), func(label []byte) (words []uint32) {
			sum := md5.Sum(label)
			for word := range slices.Chunk(sum[:], 4) {
				words = append(words, binary.LittleEndian.Uint32(word))
			}
			return words
		})
		return func(key []byte) int { return r.owner(md5Word(key)) }
	}
}

func libmemcachedConsistent(addrs []string) Locator {
	r := newRing(addrs, withoutDefaultPort, 100, func(label []byte) []uint32 { return []uint32{oneAtATime(label)} })
	return func(key []byte) int { return r.owner(oneAtATime(key)) }
}

// phpMemcache samples its ring at evenly spaced positions and picks a sample by
// the key's remainder.
func phpMemcache(addrs []string) Locator {
	const samples = 1024
	r := newRing(addrs, asWritten, 160, func(label []byte) []uint32 { return []uint32{crc32.ChecksumIEEE(label)} })
	return func(key []byte) int { return r.owner(crc32.ChecksumIEEE(key) % samples * (math.MaxUint32 / samples)) }
}
