package vm

import (
	"fmt"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
)

// Space is a set of regions. The zero value is empty and ready.
type Space struct {
	// Behind, if set before the space is used, is asked for the addresses that no mapped region holds.
	// When it takes a region back, it must call Withdraw.
	Behind func(addr uint64) *Region

	edit      sync.Mutex                 // serialises changes to all but accesses; readers take no lock
	regions   atomic.Pointer[[]*Region]  // sorted by Base; replaced whole
	current   atomic.Pointer[generation] // nil for the first
	first     generation
	unsettled []*generation // those that have ended, and may still be held
	// accesses is read-locked for one read or write by those who take no hold, such as the poller and the driver. It is locked before edit.
	accesses sync.RWMutex
}

func (s *Space) all() []*Region {
	if p := s.regions.Load(); p != nil {
		return *p
	}
	return nil
}

// firstEndingAfter is the index of the first region whose end is above addr.
func firstEndingAfter(all []*Region, addr uint64) int {
	return sort.Search(len(all), func(i int) bool { return all[i].Base+all[i].Size > addr })
}

// Find returns the region that holds addr, or nil.
func (s *Space) Find(addr uint64) *Region {
	all := s.all()
	if i := firstEndingAfter(all, addr); i < len(all) && all[i].Base <= addr {
		return all[i]
	}
	if s.Behind != nil {
		return s.Behind(addr)
	}
	return nil
}

// FindWritable is Find for a write.
func (s *Space) FindWritable(addr uint64) *Region {
	if r := s.Find(addr); r != nil && !r.ReadOnly {
		return r
	}
	return nil
}

// Map adds a region, unless it overlaps another.
func (s *Space) Map(r *Region) error {
	s.edit.Lock()
	defer s.edit.Unlock()
	all := s.all()
	i := firstEndingAfter(all, r.Base)
	if r.Base+r.Size <= r.Base || s.Overlaps(r.Base, r.Base+r.Size) {
		return fmt.Errorf("cannot map %d bytes at %#x: the range is empty or in use", r.Size, r.Base)
	}
	next := slices.Insert(slices.Clone(all), i, r)
	s.regions.Store(&next)
	return nil
}

// Overlaps says whether a mapped region holds any address from start to end.
func (s *Space) Overlaps(start, end uint64) bool {
	all := s.all()
	i := firstEndingAfter(all, start)
	return i < len(all) && all[i].Base < end
}

// Unmap removes regions. When it returns nothing uses their Host any longer.
func (s *Space) Unmap(regions ...*Region) {
	s.Withdraw(regions...)
	s.Settle()
}

// Withdraw removes regions and does not wait. Their Host may be in use until the space has been settled.
func (s *Space) Withdraw(regions ...*Region) {
	s.edit.Lock()
	defer s.edit.Unlock()
	if len(regions) > 0 {
		s.regions.Store(new(slices.DeleteFunc(slices.Clone(s.all()), func(r *Region) bool { return slices.Contains(regions, r) })))
	}
	s.endGeneration()
}

// Read fills p from addr, across regions if need be.
func (s *Space) Read(addr uint64, p []byte) error {
	s.accesses.RLock()
	defer s.accesses.RUnlock()
	return s.Transfer(addr, p, false)
}

// Write stores p at addr, across regions if need be.
func (s *Space) Write(addr uint64, p []byte) error {
	s.accesses.RLock()
	defer s.accesses.RUnlock()
	return s.Transfer(addr, p, true)
}

// Transfer is Read or Write for a caller that holds the space.
func (s *Space) Transfer(addr uint64, p []byte, write bool) error { return Transfer(s, addr, p, write) }

// Before gives the nearest region that ends at or below addr, or nil.
func (s *Space) Before(addr uint64) *Region {
	all := s.all()
	if i := firstEndingAfter(all, addr); i > 0 {
		return all[i-1]
	}
	return nil
}
