package engine

import "math/bits"

// pageSet is a two-level bitmap of pages. One word of it covers a region:
// 64 pages, the 2 MiB of a huge page.
type pageSet struct {
	regions []uint64
	summary []uint64 // bit r is set if regions[r] is not empty
	count   int
}

const (
	pagesPerRegion  = 64
	regionsPerChunk = pagesPerChunk / pagesPerRegion
	wholeRegion     = ^uint64(0)
)

func (s *pageSet) growByChunk() {
	s.regions = append(s.regions, make([]uint64, regionsPerChunk)...)
	if len(s.regions) > len(s.summary)*64 {
		s.summary = append(s.summary, 0)
	}
}

func (s *pageSet) setRegion(r int, pages uint64) {
	s.count += bits.OnesCount64(pages) - bits.OnesCount64(s.regions[r])
	s.regions[r] = pages
	if pages == 0 {
		s.summary[r/64] &^= 1 << (r % 64)
	} else {
		s.summary[r/64] |= 1 << (r % 64)
	}
}

func (s *pageSet) add(id pageID) {
	r := int(id / pagesPerRegion)
	s.setRegion(r, s.regions[r]|1<<(id%pagesPerRegion))
}

func (s *pageSet) has(id pageID) bool {
	return s.regions[id/pagesPerRegion]>>(id%pagesPerRegion)&1 != 0
}

// takeLowest removes and returns the first page of a set that is not empty.
// Preferring low pages lets high regions fall wholly free.
func (s *pageSet) takeLowest() pageID {
	top := 0
	for s.summary[top] == 0 {
		top++
	}
	r := top*64 + bits.TrailingZeros64(s.summary[top])
	pages := s.regions[r]
	s.setRegion(r, pages&(pages-1))
	return pageID(r*pagesPerRegion + bits.TrailingZeros64(pages))
}
