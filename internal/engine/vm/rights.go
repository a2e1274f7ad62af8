package vm

import "sync/atomic"

// This file lets the GPUs of a process, which share its addresses, differ in what they may use.

// Rights says which GPUs may read a region, and which may write it. With the zero value none may.
type Rights struct{ bits atomic.Uint64 }

// Grant replaces a region's rights with two sets, which have a bit for each GPU.
// It says whether any has been taken away. That may still be in use until the space has been settled.
func (s *Space) Grant(r *Region, readers, writers uint32) (narrowed bool) {
	s.edit.Lock()
	defer s.edit.Unlock()
	bits := uint64(readers) | uint64(writers)<<32
	if narrowed = r.Rights.bits.Swap(bits)&^bits != 0; narrowed {
		s.endGeneration()
	}
	return narrowed
}

// Allows says whether a GPU may read the region, or write it.
func (r *Region) Allows(gpu int, write bool) bool {
	if write {
		gpu += 32
	}
	return (!write || !r.ReadOnly) && (r.Rights == nil || r.Rights.bits.Load()>>gpu&1 != 0)
}

// Forbids says whether an address is in a region that a GPU may not read, or write.
func (s *Space) Forbids(gpu int, addr uint64, write bool) bool {
	r := s.Find(addr)
	return r != nil && !r.Allows(gpu, write)
}

// ForGPU is a space, or a tool's view of it, as one GPU may use it.
type ForGPU struct {
	Memory
	Space *Space
	GPU   int
}

// Find implements Memory.
func (v ForGPU) Find(addr uint64) *Region {
	if v.Space.Forbids(v.GPU, addr, false) {
		return nil
	}
	r := v.Memory.Find(addr)
	if r != nil && !r.ReadOnly && v.Space.Forbids(v.GPU, addr, true) {
		r = new(*r)
		r.ReadOnly = true
	}
	return r
}

// FindWritable implements Memory.
func (v ForGPU) FindWritable(addr uint64) *Region {
	if v.Space.Forbids(v.GPU, addr, true) {
		return nil
	}
	return v.Memory.FindWritable(addr)
}
