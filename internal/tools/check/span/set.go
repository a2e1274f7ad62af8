package span

import (
	"maps"
	"slices"
)

// Page is the size of the parts of a Set.
const Page = 4096

// Set is some addresses. Its zero value is empty.
type Set struct {
	pages map[uint64]*[Page / 64]uint64 // a bit for each byte, by the address of the first
	// last is the page that was added to most lately.
	last   *[Page / 64]uint64
	lastAt uint64
}

func (s *Set) page(at uint64) *[Page / 64]uint64 {
	if s.last == nil || s.lastAt != at {
		if s.pages == nil {
			s.pages = map[uint64]*[Page / 64]uint64{}
		}
		if s.last, s.lastAt = s.pages[at], at; s.last == nil {
			s.last = new([Page / 64]uint64)
			s.pages[at] = s.last
		}
	}
	return s.last
}

// Add puts in some bytes.
func (s *Set) Add(first, size uint64) {
	for end := first + size; first < end; first = first&^63 + 64 {
		s.page(first &^ (Page - 1))[first%Page/64] |= ^uint64(0) >> (64 - min(end-first, 64)) << (first % 64)
	}
}

// Join puts in those of another set.
func (s *Set) Join(other *Set) {
	for at, theirs := range other.pages {
		mine := s.page(at)
		for i, bits := range theirs {
			mine[i] |= bits
		}
	}
}

// Has says whether an address is in the set.
func (s *Set) Has(address uint64) bool {
	page := s.pages[address&^(Page-1)]
	return page != nil && page[address%Page/64]>>(address%64)&1 != 0
}

// Pages gives, in order, the address of each page that holds any.
func (s *Set) Pages() []uint64 { return slices.Sorted(maps.Keys(s.pages)) }
