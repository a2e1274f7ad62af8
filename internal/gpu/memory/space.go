// Package memory is the GPU address space of one process.
package memory

import (
	"fmt"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
)

// Remote is memory that softwave cannot map, such as a program's private pages.
// Offsets count from the start of its region.
type Remote interface {
	ReadAt(p []byte, off int64) (int, error)
	WriteAt(p []byte, off int64) (int, error)
}

// Updater is a Remote that makes atomic updates itself.
type Updater interface {
	// Update replaces the aligned word of 4 or 8 bytes at off with a function of it.
	Update(off int64, size int, f func(old uint64) uint64) (old uint64, err error)
}

// View is an address space that makes its regions as they are asked for, and so
// learns what is read and written. They may be parts of an allocation, and
// overlap. Those that it gives for reading are ReadOnly.
type View interface {
	Find(addr uint64, write bool) *Region
	Pin() (generation uint64)
	Unpin()
}

// Region is one allocation. Exactly one of Host and Remote is set. It does not
// change once it is mapped.
type Region struct {
	Base, Size uint64
	Host       []byte
	Remote     Remote
	ReadOnly   bool
	// Shared says that the host, or another GPU, may use the memory while a kernel does.
	Shared bool
}

// Space is a set of regions. The zero value is empty and ready.
type Space struct {
	// View, if set, stands in for the regions and the pins.
	View View

	edit       sync.Mutex
	regions    atomic.Pointer[[]*Region] // sorted by Base; replaced whole
	behind     atomic.Pointer[[]*Region] // see MapBehind; replaced whole
	generation atomic.Uint64
	pins       sync.RWMutex
}

// Unmapped is the error for an address that no region holds, or for a write to
// one that is read-only.
type Unmapped struct{ Address uint64 }

func (u *Unmapped) Error() string { return fmt.Sprintf("address %#x is not mapped", u.Address) }

func (s *Space) all() []*Region { return load(&s.regions) }

func load(list *atomic.Pointer[[]*Region]) []*Region {
	if p := list.Load(); p != nil {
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
	if s.View != nil {
		return s.View.Find(addr, false)
	}
	all := s.all()
	if i := firstEndingAfter(all, addr); i < len(all) && all[i].Base <= addr {
		return all[i]
	}
	for _, r := range load(&s.behind) {
		if addr-r.Base < r.Size {
			return r
		}
	}
	return nil
}

// FindWritable is Find for a write.
func (s *Space) FindWritable(addr uint64) *Region {
	if s.View != nil {
		return s.View.Find(addr, true)
	}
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
	if r.Base+r.Size <= r.Base || i < len(all) && all[i].Base < r.Base+r.Size {
		return fmt.Errorf("cannot map %d bytes at %#x: the range is empty or in use", r.Size, r.Base)
	}
	next := slices.Insert(slices.Clone(all), i, r)
	s.regions.Store(&next)
	return nil
}

// MapBehind adds a region that may overlap others. It is found only at addresses that no region from Map holds.
func (s *Space) MapBehind(r *Region) {
	s.edit.Lock()
	defer s.edit.Unlock()
	s.behind.Store(new(append(slices.Clone(load(&s.behind)), r)))
}

// Unmap removes regions. When it returns nothing uses their Host any longer.
func (s *Space) Unmap(regions ...*Region) {
	s.edit.Lock()
	for _, list := range []*atomic.Pointer[[]*Region]{&s.regions, &s.behind} {
		list.Store(new(slices.DeleteFunc(slices.Clone(load(list)), func(r *Region) bool { return slices.Contains(regions, r) })))
	}
	s.edit.Unlock()

	s.pins.Lock()
	s.generation.Add(1)
	s.pins.Unlock()
}

// Pin keeps the Host of every region found valid until Unpin, which must come
// soon: Unmap waits for it. Pins do not nest. A region found under an earlier
// pin is still valid if the generation returned is the same.
func (s *Space) Pin() (generation uint64) {
	if s.View != nil {
		return s.View.Pin()
	}
	s.pins.RLock()
	return s.generation.Load()
}

// Unpin ends a Pin.
func (s *Space) Unpin() {
	if s.View != nil {
		s.View.Unpin()
	} else {
		s.pins.RUnlock()
	}
}

// Read fills p from addr, across regions if need be.
func (s *Space) Read(addr uint64, p []byte) error {
	s.Pin()
	defer s.Unpin()
	return s.Transfer(addr, p, false)
}

// Write stores p at addr, across regions if need be.
func (s *Space) Write(addr uint64, p []byte) error {
	s.Pin()
	defer s.Unpin()
	return s.Transfer(addr, p, true)
}

// Transfer is Read or Write for a caller that holds a pin.
func (s *Space) Transfer(addr uint64, p []byte, write bool) error {
	for len(p) > 0 {
		find := s.Find
		if write {
			find = s.FindWritable
		}
		r := find(addr)
		if r == nil {
			return &Unmapped{addr}
		}
		off := addr - r.Base
		part := p[:min(uint64(len(p)), r.Size-off)]
		var err error
		switch {
		case r.Remote != nil && write:
			_, err = r.Remote.WriteAt(part, int64(off))
		case r.Remote != nil:
			_, err = r.Remote.ReadAt(part, int64(off))
		case write:
			copy(r.Host[off:], part)
		default:
			copy(part, r.Host[off:])
		}
		if err != nil {
			return &Unmapped{addr}
		}
		addr, p = addr+uint64(len(part)), p[len(part):]
	}
	return nil
}
