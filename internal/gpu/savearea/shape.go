package savearea

import (
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
)

// This file makes the words of a control stack. Those that hold a state give the size of the waves that follow.

// shape is what a group's waves have been allocated.
type shape struct {
	arch                  isa.Arch
	lanes                 int
	vectors, accumulators uint32 // as amdhsa.Descriptor's VectorRegisters
	scalars               uint32
	lds                   int // bytes
}

func (a *Area) shapeOf(g *engine.HeldGroup) shape {
	s := shape{arch: a.Arch, lanes: g.Kernel.Lanes(a.Arch), scalars: g.Kernel.ScalarRegisters(a.Arch)}
	if a.Arch.Generation() == 9 {
		s.scalars = min(s.scalars, 112)
	}
	s.vectors, s.accumulators = g.Kernel.VectorRegisters(a.Arch)
	s.lds = (len(g.Shared) + s.ldsUnit() - 1) / s.ldsUnit() * s.ldsUnit()
	return s
}

func (s shape) ldsUnit() int {
	if s.arch == isa.GFX950 {
		return 1280
	}
	return 512
}

// The parts of a wave's record, in their order, are its VGPRs and AGPRs, its SGPRs, these two, the group's LDS if it is the first, and a gap.
const hardwareWords, temporaryWords = 16, 16

func (s shape) scalarsAt() int  { return 4 * int(s.vectors) * s.lanes }
func (s shape) hardwareAt() int { return s.scalarsAt() + 4*int(s.scalars) }
func (s shape) ldsAt() int      { return s.hardwareAt() + 4*(hardwareWords+temporaryWords) }

func (s shape) size(first bool) int {
	size := s.ldsAt()
	if first {
		size += s.lds
	}
	if s.arch.Generation() == 9 {
		size += 64
	}
	return size
}

func (s shape) state() []byte {
	const isState = 1 << 31
	lds := uint32(s.lds / s.ldsUnit())
	switch gcn := isState | s.scalars/16<<6 | lds<<9; {
	case s.arch.Has(isa.UnifiedRegisters):
		return words(gcn | (s.vectors/8 - 1) | (min(s.accumulators, s.vectors)/4-1)<<24)
	case s.arch.Generation() == 9:
		return words(gcn | ((s.vectors-s.accumulators)/4 - 1))
	}
	return words(isState|(s.vectors*uint32(s.lanes)/256-1)|lds<<10|bit(s.lanes == 32)<<24, 0)
}

// relaunch is the word for one wave. Its shader engine and its slot in that say where its scratch is.
func (s shape) relaunch(first, last, scratch bool, engine, slot uint32) uint32 {
	if !scratch {
		engine, slot = 0, 0
	}
	switch {
	case s.arch.Generation() > 9:
		return slot | bit(scratch)<<11 | bit(first)<<12 | engine<<24 | bit(last)<<29
	case s.arch.Has(isa.UnifiedRegisters):
		engine <<= 9
	default:
		engine <<= 11
	}
	return slot | engine | bit(scratch)<<15 | bit(last)<<16 | bit(first)<<17
}

func bit(set bool) uint32 {
	if set {
		return 1
	}
	return 0
}
