package engine

import (
	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/engine/opt"
)

// layout says how all the waves of a dispatch start, if they are alike. It is zero if they are not.
type layout struct {
	row               int // how many lanes of a wave have the same y
	coordinates, vgpr int // how many of a thread's the kernel is told, and in how many registers
	mode              uint32
}

func (j *job) layout() layout {
	x, y, arch := int(j.Block[0]), int(j.Block[1]), j.Device.Arch
	for axis, threads := range j.Grid {
		if threads%uint32(j.Block[axis]) != 0 {
			return layout{}
		}
	}
	if j.zeroed || x%j.lanes != 0 && (j.lanes%x != 0 || x*y%j.lanes != 0) {
		return layout{}
	}
	return layout{min(x, j.lanes), j.kernel.ThreadIDs(), j.kernel.ThreadIDRegisters(arch), j.kernel.Mode(arch)}
}

// start is the same, for the optimiser. It is nil for the zero layout.
func (l layout) start(lanes int) *opt.Start {
	if l.row == 0 {
		return nil
	}
	const most = amdhsa.MaxGroupThreads - 1
	start, first := &opt.Start{Mode: l.mode, Threads: make([]opt.Numbering, l.vgpr)}, [3]uint32{0, most &^ uint32(lanes/l.row-1), most}
	if l.row == lanes {
		first[0] = most &^ uint32(lanes-1)
	}
	for i, bits := range threadRegisters(first, l.coordinates, l.vgpr) {
		start.Threads[i].First = bits
	}
	for lane := range lanes {
		for i, offset := range threadRegisters([3]uint32{uint32(lane % l.row), uint32(lane / l.row)}, l.coordinates, l.vgpr) {
			start.Threads[i].Offsets[lane] = offset
		}
	}
	return start
}

// threadRegisters gives what so many registers hold of so many of a thread's coordinates.
func threadRegisters(id [3]uint32, coordinates, registers int) []uint32 {
	if clear(id[coordinates:]); registers < coordinates {
		id[0] = amdhsa.PackThreadID(id)
	}
	return id[:registers]
}
