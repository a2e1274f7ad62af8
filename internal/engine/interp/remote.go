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
