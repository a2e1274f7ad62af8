package interp

import (
	"cmp"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

// element is the memory that one lane reads or writes at once.
type element struct {
	space   ir.Space
	address uint64
	size    int
	lane    int
}

// find gives an element's bytes, if they lie together in memory that the host
// has mapped. It rewrites an address in a window as one in that space.
func (m *Machine) find(e *element, write bool) (p []byte, absent bool) {
	windowed := false
	if e.space == ir.Global {
		if r := m.Region(e.address); r != nil {
			if write {
				r = m.Writable(r, e.address)
			}
			at := e.address - r.Base
			if r.Host == nil || at+uint64(e.size) > r.Size || write && r.ReadOnly {
				return nil, false
			}
			return r.Host[at:][:e.size], false
		}
		// Some hardware puts the lane number in the top bits of a private address.
		switch high := uint32(e.address >> 32); {
		case high == m.BackingWindow && int(uint32(e.address))+e.size <= len(m.Backing):
			return m.Backing[uint32(e.address):][:e.size], false
		case high == m.SharedWindow:
			e.space, windowed = ir.Shared, true
		case high&^(63<<20) == m.PrivateWindow:
			e.space = ir.Private
		default:
			return nil, false
		}
	}
	e.address = uint64(uint32(e.address))
	at, all := e.address, m.Shared
	if e.space == ir.Private {
		if at%4+uint64(e.size) > 4 {
			return nil, false
		}
		at, all = at&^3*uint64(m.Lanes)+uint64(4*e.lane)+at%4, m.Private
	}
	if at+uint64(e.size) > uint64(len(all)) {
		return nil, e.space == ir.Shared && !windowed && (!m.StrictShared || !write && len(all) > 0)
	}
	return all[at:][:e.size], false
}

// Region is the allocation that holds a global address, or nil.
func (m *Machine) Region(address uint64) *vm.Region {
	if r := m.region; r != nil && address-r.Base < r.Size {
		return r
	}
	if address>>47 != 0 {
		return nil
	}
	if m.region = m.Global.Find(address); m.region != nil && m.Bounds != nil {
		m.region = m.Bounds.Narrow(m.region, address)
	}
	if m.region != nil && m.region.Remote != nil {
		m.region = m.region.Near(address, false)
	}
	if m.region != nil && m.Watch != nil {
		m.Watch.Read(m.region)
	}
	return m.region
}

// Writable gives for a region that holds an address one that may be written
// there, if the space has that, or else the same.
func (m *Machine) Writable(r *vm.Region, address uint64) *vm.Region {
	if r.ReadOnly {
		if w := m.writable; w == nil || address-w.Base >= w.Size {
			if m.writable = m.Global.FindWritable(address); m.writable != nil {
				m.writable = m.writable.Near(address, true)
			}
		}
		r = cmp.Or(m.writable, r)
	}
	if m.Writes != nil {
		m.Writes(address)
	}
	if m.Watch != nil {
		return m.Watch.Write(r, address)
	}
	return r
}

// Watch is told of the global memory that a machine is about to use, at least once after each Forget.
type Watch interface {
	Read(r *vm.Region)
	// Write gives the part of r around an address that may be written without a further call.
	Write(r *vm.Region, address uint64) *vm.Region
}

// transfer moves an element whose bytes find could not give.
func (m *Machine) transfer(e *element, x uint64, store bool) (uint64, bool) {
	buffer := make([]byte, 8)
	write(buffer, x)
	switch e.space {
	case ir.Shared:
		return 0, false
	case ir.Global:
		err := vm.Transfer(m.Global, e.address, buffer[:e.size], store)
		return read(buffer[:e.size]), err == nil
	}
	for i := range e.size {
		p, _ := m.find(&element{ir.Private, e.address + uint64(i), 1, e.lane}, store)
		switch {
		case p == nil:
			return 0, false
		case store:
			p[0] = buffer[i]
		default:
			buffer[i] = p[0]
		}
	}
	return read(buffer[:e.size]), true
}

func (m *Machine) load(e *element) (uint64, bool) {
	p, absent := m.find(e, false)
	switch {
	case p != nil:
		return read(p), true
	case absent:
		return 0, true
	}
	return m.transfer(e, 0, false)
}

func (m *Machine) store(e *element, x uint64) bool {
	p, ok := m.find(e, true)
	if p != nil {
		write(p, x)
		return true
	}
	if !ok {
		_, ok = m.transfer(e, x, true)
	}
	return ok
}

func (m *Machine) update(e *element, f ir.LaneFunc, a, b uint64) (uint64, bool) {
	p, absent := m.find(e, true)
	switch {
	case absent:
		return 0, true
	case e.space == ir.Global && e.address%uint64(e.size) != 0:
		return 0, false
	case p == nil:
		if e.space != ir.Global {
			return 0, false
		}
		old, err := vm.Update(m.Global, e.address, e.size, func(old uint64) uint64 { return f(old, a, b) })
		return old, err == nil
	case e.space != ir.Global:
		old := read(p)
		write(p, f(old, a, b))
		return old, true
	}
	for {
		if old := read(p); swapIfEqual(p, old, f(old, a, b)) {
			return old, true
		}
	}
}
