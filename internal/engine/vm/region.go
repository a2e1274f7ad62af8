// Package vm is virtual memory as a GPU sees it: the address space of one process.
package vm

import "fmt"

// Region is one allocation. Exactly one of Host and Remote is set. It does not
// change once it is mapped.
type Region struct {
	Base, Size uint64
	Host       []byte
	Remote     Remote
	Offset     uint64 // of Base in Remote
	ReadOnly   bool
	// Shared says that the host, or another GPU, may use the memory while a kernel does.
	Shared bool
	Grain  Grain
	// OnHost says that the memory is the host's, and not a GPU's.
	OnHost bool
	// Rights, if set, says which of the process's GPUs may use it.
	Rights *Rights
	// Warm, if set, makes a part of Host faster to use. It is called while the memory is held, when much of that part may be about to be used.
	Warm func(address, size uint64)
}

// Grain is a kind of memory, as far as atomics can tell. Recordings store these numbers.
type Grain uint8

// The grains.
const (
	Coarse Grain = iota
	FineDevice
	FineHost
)

func (g Grain) String() string {
	return [...]string{"coarse-grained memory", "fine-grained device memory", "fine-grained host memory"}[g]
}

// Part is a region for those of some bytes that r holds. There must be at least one.
func (r *Region) Part(base, size uint64) *Region {
	part, end := *r, min(base+size, r.Base+r.Size)
	base = max(base, r.Base)
	size = end - base
	if part.Base, part.Size, part.Offset = base, size, r.Offset+base-r.Base; r.Host != nil {
		part.Host = r.Host[base-r.Base:][:size]
	}
	return &part
}

// OfHost says whether the region is the program's own pages, and not memory that the driver has allocated.
func (r *Region) OfHost() bool {
	_, ok := r.Remote.(Viewer)
	return ok
}

// OffsetOf is that of an address in Remote.
func (r *Region) OffsetOf(address uint64) int64 { return int64(r.Offset + address - r.Base) }

// Remote is memory that softwave has not mapped, such as a program's private pages.
type Remote interface {
	ReadAt(p []byte, off int64) (int, error)
	WriteAt(p []byte, off int64) (int, error)
	// Update replaces the aligned word of 4 or 8 bytes at off with a function of it.
	Update(off int64, size int, f func(old uint64) uint64) (old uint64, err error)
}

// Viewer is a Remote that can have its memory mapped, at a cost that is worth paying for a kernel.
type Viewer interface {
	// View maps what it can around an offset, from low to high. The view is valid while the space is held.
	View(off, low, high uint64, write bool) View
}

// View is a mapped part of a Remote. Host is nil if there is none. Warm is that of Region, for offsets.
type View struct {
	Offset   uint64
	Host     []byte
	ReadOnly bool
	Warm     func(off, size uint64)
}

// Near gives a part of r around an address that has Host, if a Viewer can supply that, and otherwise r.
func (r *Region) Near(address uint64, write bool) *Region {
	viewer, ok := r.Remote.(Viewer)
	if !ok {
		return r
	}
	v := viewer.View(uint64(r.OffsetOf(address)), r.Offset, r.Offset+r.Size, write)
	if v.Host == nil {
		return r
	}
	near := r.Part(r.Base+v.Offset-r.Offset, uint64(len(v.Host)))
	near.Host, near.Remote, near.ReadOnly = v.Host, nil, r.ReadOnly || v.ReadOnly
	if v.Warm != nil {
		near.Warm = func(address, size uint64) { v.Warm(uint64(r.OffsetOf(address)), size) }
	}
	return near
}

// Memory is what a dispatch runs in: a Space, or a tool's view of one. A view may make its regions
// as they are asked for, and so learn what is read and written. They may then be parts of an allocation, and overlap.
type Memory interface {
	// Find gives a region that holds an address, or nil. If it is ReadOnly, FindWritable may still give another.
	Find(addr uint64) *Region
	// FindWritable is Find for a write.
	FindWritable(addr uint64) *Region
	// Hold must come before any Find whose Host is to be used.
	Hold() Hold
}

// Unmapped is the error for an address that no region holds, or for a write to
// one that is read-only.
type Unmapped struct{ Address uint64 }

func (u *Unmapped) Error() string { return fmt.Sprintf("address %#x is not mapped", u.Address) }

// Read fills p from addr, across regions if need be.
func Read(m Memory, addr uint64, p []byte) error {
	defer m.Hold().Release()
	return Transfer(m, addr, p, false)
}

// Transfer reads or writes p at addr, across regions if need be. The caller holds the memory.
func Transfer(m Memory, addr uint64, p []byte, write bool) error {
	for len(p) > 0 {
		find := Memory.Find
		if write {
			find = Memory.FindWritable
		}
		r := find(m, addr)
		if r == nil {
			return &Unmapped{addr}
		}
		off := addr - r.Base
		part := p[:min(uint64(len(p)), r.Size-off)]
		var err error
		switch {
		case r.Remote != nil && write:
			_, err = r.Remote.WriteAt(part, r.OffsetOf(addr))
		case r.Remote != nil:
			_, err = r.Remote.ReadAt(part, r.OffsetOf(addr))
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
