package interp

import (
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

// remoteRun does in one transfer a load or store whose lanes lie end to end in
// remote memory, where each transfer is a system call.
func (m *Machine) remoteRun(acc *ir.Access, op ir.Op, mask uint64, at *addresses, data, out [][]uint32) bool {
	low, high := acc.Span()
	each := acc.Size * len(acc.Offsets)
	if mask == 0 || acc.Limited || int(high-low) != each {
		return false
	}
	start := at.at(bits.TrailingZeros64(mask))
	if r := m.Region(start + uint64(low)); r == nil || r.Remote == nil {
		return false
	}
	next := start
	for lane := range lanesOf(mask) {
		if at.at(lane) != next {
			return false
		}
		next += uint64(each)
	}
	buffer := make([]byte, next-start)
	visit := func(f func(p []byte, i, lane int)) {
		for lane := range lanesOf(mask) {
			for i, offset := range acc.Offsets {
				f(buffer[at.at(lane)-start+uint64(offset-low):][:acc.Size], i, lane)
			}
		}
	}
	if op == ir.Store {
		visit(func(p []byte, i, lane int) { write(p, uint64(data[i][lane])) })
	}
	if vm.Transfer(m.Global, start+uint64(low), buffer, op == ir.Store) != nil {
		return false
	}
	if op == ir.Load {
		visit(func(p []byte, i, lane int) { out[i][lane] = uint32(read(p)) })
	}
	return true
}

// remoteUpdate is remoteRun for an atomic, whose lanes may also share a place with the one before.
func (m *Machine) remoteUpdate(acc *ir.Access, mask uint64, at *addresses, data, out [][]uint32) bool {
	if mask == 0 || acc.Limited {
		return false
	}
	size, offset := uint64(acc.Size*len(acc.Offsets)), uint64(acc.Offsets[0])
	start := at.at(bits.TrailingZeros64(mask)) + offset
	r := m.Region(start)
	if r == nil || r.Remote == nil || r.ReadOnly || start%size != 0 || m.Ignores(acc, r) {
		return false
	}
	if _, own := r.Remote.(vm.Updater); own {
		return false
	}
	last := start
	for lane := range lanesOf(mask) {
		next := at.at(lane) + offset
		if next != last && next != last+size {
			return false
		}
		last = next
	}
	buffer := make([]byte, last+size-start)
	m.RemoteUpdates.Lock()
	defer m.RemoteUpdates.Unlock()
	if vm.Transfer(m.Global, start, buffer, false) != nil {
		return false
	}
	before := string(buffer)
	for lane := range lanesOf(mask) {
		p := buffer[at.at(lane)+offset-start:][:size]
		old := read(p)
		write(p, acc.Update.Apply(old, operand(data, 0, int(size), lane), operand(data, 1, int(size), lane)))
		for i := range out {
			out[i][lane] = uint32(old >> (32 * i))
		}
	}
	return string(buffer) == before || vm.Transfer(m.Global, start, buffer, true) == nil
}
