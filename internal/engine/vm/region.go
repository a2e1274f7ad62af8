// Package vm is virtual memory as a GPU sees it: the address space of one process.
package vm

import "fmt"

// Region is one allocation. Exactly one of Host and Remote is set. It does not
// change once it is mapped.
type Region struct {
	Base, Size uint64
	Host       []byte
	Remote     Remote
	ReadOnly   bool
	// Shared says that the host, or another GPU, may use the memory while a kernel does.
	Shared bool
	Grain  Grain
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
