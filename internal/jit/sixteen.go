package jit

import (
	"math/bits"
	"slices"

	"github.com/softwave-gpu/softwave/internal/ir"
	"github.com/softwave-gpu/softwave/internal/jit/x86"
)

// This file moves an access's data with AVX-512. A loop's read of sixteen lanes
// would stall on two writes of eight, so what is loaded ends in one write.

// narrows store a slice of elements end to end.
var narrows = [...]x86.Vex{1: x86.VpmovdbTo, 2: x86.VpmovdwTo, 4: x86.VmovupsTo}

// whole is contiguous, for a slice as wide as those of loops.
func (s *site) whole(elements []element, first x86.Operand, slice func(x86.Operand) x86.Operand) {
	if s.width() == wideLanes {
		s.sixteen(elements, first, 0, slice)
	} else {
		s.contiguous(elements, first, slice)
	}
}

// sixteen moves lanes that lie end to end: all, or only those of a mask register.
func (s *site) sixteen(elements []element, first x86.Operand, mask x86.Reg, slice func(x86.Operand) x86.Operand) {
	for _, e := range elements {
		at := first.Plus(e.offset)
		switch {
		case s.op == ir.Store:
			s.Evex(x86.Vmovups, 0, 0, slice(e.lanes))
			s.Masked(narrows[s.Size], mask, 0, 0, at)
			continue
		case mask == 0:
			s.Evex(widens[s.Size], 0, 0, at)
		default:
			s.Masked(widens[s.Size], mask|x86.Zeroing, 0, 0, at)
		}
		s.Evex(x86.VmovupsTo, 0, 0, slice(e.lanes))
	}
}

// trySixteen moves the slice at laneReg if its active lanes lie end to end, and jumps to done.
func (s *site) trySixteen(elements []element, done x86.Label) {
	const start, same = x86.RAX, kReg + 1
	otherwise, mask := s.NewLabel(), x86.Reg(0)
	if s.full {
		s.readOffset(start, current(s.offsets))
	} else {
		// The offsets in a window stop short of wrapping, but where lane 0 would be may lie below them all.
		s.ShiftBy(x86.Shr, qword, x86.RDI, direct(maskReg), laneReg)
		s.Imm(x86.And, dword, direct(x86.RDI), 1<<wideLanes-1)
		s.JumpIf(x86.Equal, done)
		s.Op(x86.Tzcnt, dword, x86.RDX, direct(x86.RDI))
		s.Op(x86.Lea, dword, start, x86.At(x86.RDX, 0).Indexed(laneReg, 1))
		s.readOffset(start, s.offsets.Indexed(start, 4))
		s.ShiftImm(x86.Shl, dword, x86.RDX, uint8(bits.TrailingZeros32(s.stride())))
		s.Op(x86.Sub, qword, start, direct(x86.RDX))
		mask = kReg
		s.Vex(x86.KmovwTo, mask, 0, direct(x86.RDI))
	}
	const differs = 4
	s.spread(0, start)
	s.Evex(x86.Vpaddd, 0, 0, s.ramp(0, s.stride()))
	s.Masked(x86.Vpcmpud, mask, same, 0, current(s.offsets), differs)
	s.Vex(x86.Kortestw, same, 0, direct(same))
	s.JumpIf(x86.NotEqual, otherwise)
	first := x86.At(hostReg, 0).Indexed(start, 1<<s.Shift)
	if s.Space == ir.Global {
		s.Prefetch(first.Plus(prefetchDistance))
	}
	s.sixteen(elements, first, mask, current)
	s.Jump(done)
	s.Bind(otherwise)
}

// byHalves moves the slice at laneReg with code that moves eight lanes.
func (s *site) byHalves(elements []element, eight func()) {
	top := s.Here()
	if eight(); s.width() != wideLanes {
		return
	}
	s.Imm(x86.Xor, dword, direct(laneReg), sliceLanes)
	s.Op(x86.Mov, dword, x86.RAX, direct(laneReg))
	s.Imm(x86.And, dword, direct(x86.RAX), sliceLanes)
	s.JumpIf(x86.NotEqual, top)
	s.rejoin(elements, current)
}

// rejoin writes again, as one, two halves that have been loaded.
func (s *site) rejoin(elements []element, slice func(x86.Operand) x86.Operand) {
	if s.op != ir.Load {
		return
	}
	for _, e := range elements {
		at := slice(e.lanes)
		s.Vex(x86.Vmovups, 0, 0, at)
		s.Evex(x86.Vinsert256, 0, 0, at.Plus(sliceBytes), 1)
		s.Evex(x86.VmovupsTo, 0, 0, at)
	}
}

// patternedSixteen moves the slice at s.first of an access with a pattern.
func (s *site) patternedSixteen(elements []element) {
	switch slice := s.Pattern[s.first:][:wideLanes]; {
	case spaced(slice, int32(s.Size)) && (s.op == ir.Load || len(elements) == 1):
		s.sixteen(elements, s.inSlice(0), 0, s.here)
	case s.op == ir.Load && s.Size == 4 && spaced(slice, 0):
		for _, e := range elements {
			s.Evex(x86.Vpbroadcastd, 0, 0, s.inSlice(0).Plus(e.offset))
			s.Evex(x86.VmovupsTo, 0, 0, s.here(e.lanes))
		}
	case s.op == ir.Load && s.Size == 4 && s.pickWords(elements, slice):
	default:
		s.patternedEight(elements)
		s.first += sliceLanes
		s.patternedEight(elements)
		s.first -= sliceLanes
		s.rejoin(elements, s.here)
	}
}

// pickWords loads a slice with permutations of a few stretches of its range, if it can.
func (s *site) pickWords(elements []element, slice []int32) bool {
	const mostStretches, stretch, firstReg = 4, 4 * wideLanes, 2
	r := pointerOf(s.step.Value).Aux.(*ir.Range)
	var wanted, starts []int32
	for _, e := range elements {
		for _, offset := range slice {
			wanted = append(wanted, offset+e.offset)
		}
	}
	if r.High-r.Low < stretch || slices.ContainsFunc(wanted, func(at int32) bool { return (r.High-at)%4 != 0 }) {
		return false
	}
	for _, at := range slices.Sorted(slices.Values(wanted)) {
		if len(starts) == 0 || at >= starts[len(starts)-1]+stretch {
			starts = append(starts, min(at, r.High-stretch))
		}
	}
	if len(starts) > mostStretches {
		return false
	}
	var from []x86.Operand
	for i, start := range starts {
		s.Evex(x86.Vmovups, firstReg+x86.Reg(i), 0, x86.At(s.pointer, start-r.Low))
		from = append(from, direct(firstReg+x86.Reg(i)))
	}
	for i, e := range elements {
		var picks [wideLanes]uint32
		for lane, at := range wanted[i*wideLanes:][:wideLanes] {
			n := slices.IndexFunc(starts, func(start int32) bool { return at < start+stretch })
			picks[lane] = uint32(n*wideLanes) + uint32(at-starts[n])/4
		}
		s.permuteWide(from, picks)
		s.Evex(x86.VmovupsTo, 0, 0, s.here(e.lanes))
	}
	return true
}
