package jit

import (
	"math/bits"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
)

// This file moves an access's data with AVX-512. A loop's read of sixteen lanes
// would stall on two writes of eight, so what is loaded ends in one write.

// narrows store a slice of elements end to end.
var narrows = [...]x86.Vex{1: x86.VpmovdbTo, 2: x86.VpmovdwTo, 4: x86.VmovupsTo}

// contiguousSlice is contiguous, for a slice as wide as those of loops.
func (s *site) contiguousSlice(elements []element, first x86.Operand, slice func(x86.Operand) x86.Operand) {
	if s.width() == avx512Lanes {
		s.contiguousAVX512(elements, first, 0, slice)
	} else {
		s.contiguous(elements, first, slice)
	}
}

// contiguousAVX512 moves lanes that lie end to end: all, or only those of a mask register.
// It emits `vmovups`, `vpmovzx` or `vpmovd`, and clobbers vector register 0.
func (s *site) contiguousAVX512(elements []element, first x86.Operand, mask x86.Reg, slice func(x86.Operand) x86.Operand) {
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

// moveAVX512 moves the slice at laneReg, in the cheapest way that its offsets and mask allow.
// It may move the rest of the wave too, and then jumps to finished. It clobbers what moveAVX2 does, k1, k2 and registers 16 up.
func (s *site) moveAVX512(elements []element, finished x86.Label) {
	const active, astray, differs = x86.RDI, kReg + 1, 4
	done, mask := s.NewLabel(), x86.Reg(0)
	// compare jumps to a label unless the active lanes have the offsets in register 0.
	compare := func(otherwise x86.Label) {
		s.Masked(x86.Vpcmpud, mask, astray, 0, current(s.offsets), differs)
		s.Vex(x86.Kortestw, astray, 0, direct(astray))
		s.JumpIf(x86.NotEqual, otherwise)
	}
	if !s.full {
		s.ShiftBy(x86.Shr, qword, active, direct(maskReg), laneReg)
		s.Imm(x86.And, dword, direct(active), 1<<avx512Lanes-1)
		s.JumpIf(x86.Equal, done)
		mask = kReg
		s.Vex(x86.KmovwTo, mask, 0, direct(active))
	}
	if s.mayBeContiguous() {
		otherwise := s.NewLabel()
		s.startOfSlice(active)
		s.spread(0, x86.RAX)
		s.Evex(x86.Vpaddd, 0, 0, s.ramp(0, s.stride()))
		compare(otherwise)
		first := x86.At(hostReg, 0).Indexed(x86.RAX, 1<<s.Shift)
		if s.Space == ir.Global {
			s.Prefetch(first.Plus(prefetchDistance))
		}
		s.contiguousAVX512(elements, first, mask, current)
		s.Jump(done)
		s.Bind(otherwise)
	}
	if !s.full {
		s.Imm(x86.Cmp, dword, direct(active), 1<<avx512Lanes-1)
		s.JumpIf(x86.NotEqual, s.rarely(func() {
			s.ifRagged(elements, finished)
			s.laneByLane(elements)
			s.Jump(done)
		}))
	}
	if s.mayBroadcast() {
		apart := s.NewLabel()
		s.Evex(x86.Vpbroadcastd, 0, 0, current(s.offsets))
		compare(apart)
		s.broadcast(elements, avx512Lanes)
		s.Jump(done)
		s.Bind(apart)
	}
	s.byHalves(elements, s.apart)
	s.Bind(done)
}

// startOfSlice puts in RAX the offset that the slice's first lane would have, if all lay end to end
// with its first active one. That takes 64 bits: offsets in a window stop short of wrapping only upward.
func (s *site) startOfSlice(active x86.Reg) {
	if s.full {
		s.readOffset(x86.RAX, current(s.offsets))
		return
	}
	s.Op(x86.Tzcnt, dword, x86.RDX, direct(active))
	s.Op(x86.Lea, dword, x86.RAX, x86.At(x86.RDX, 0).Indexed(laneReg, 1))
	s.readOffset(x86.RAX, s.offsets.Indexed(x86.RAX, 4))
	s.ShiftImm(x86.Shl, dword, x86.RDX, uint8(bits.TrailingZeros32(s.stride())))
	s.Op(x86.Sub, qword, x86.RAX, direct(x86.RDX))
}

// byHalves moves a slice as wide as those of loops, with code that moves eight lanes.
func (s *site) byHalves(elements []element, eight func([]element)) {
	if s.width() != avx512Lanes {
		eight(elements)
		return
	}
	elements = slices.Clone(elements)
	for i := 0; i < min(len(elements), 16) && s.Size == 4; i++ { // smaller ones may be moved a lane at a time
		elements[i].joint = x86.Reg(16 + i) // the code for eight lanes uses none of these
	}
	eight(elements)
	s.first += avx2Lanes
	eight(elements)
	s.first -= avx2Lanes
}

// deliver takes eight lanes of an element that have been loaded. Both halves of a slice must come this way, or neither.
func (s *site) deliver(r x86.Reg, e element, to x86.Operand) {
	switch {
	case e.joint == 0:
		s.Vex(x86.VmovupsTo, r, 0, to)
	case s.first%avx512Lanes == 0:
		s.Evex(x86.Vmovups, e.joint, 0, direct(r))
	default:
		s.Evex(x86.Vinsert256, e.joint, e.joint, direct(r), 1)
		s.Evex(x86.VmovupsTo, e.joint, 0, to.Plus(-avx2Bytes))
	}
}

// patternedAVX512 moves the slice at s.first of an access with a pattern.
func (s *site) patternedAVX512(elements []element) {
	switch slice := s.Pattern[s.first:][:avx512Lanes]; {
	case spaced(slice, int32(s.Size)) && (s.op == ir.Load || len(elements) == 1):
		s.contiguousAVX512(elements, s.inSlice(0), 0, s.here)
	case s.op == ir.Load && s.Size == 4 && spaced(slice, 0):
		s.broadcast(elements, avx512Lanes)
	case s.op == ir.Load && s.Size == 4 && s.pickWords(elements, slice):
	default:
		s.byHalves(elements, s.patternedAVX2)
	}
}

// pickWords loads a slice with permutations of a few stretches of its range, if it can.
func (s *site) pickWords(elements []element, slice []int32) bool {
	const mostStretches, stretch, firstReg = 4, 4 * avx512Lanes, 2
	r := pointerOf(s.callout.Value).Aux.(*ir.Range)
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
		var picks [avx512Lanes]uint32
		for lane, at := range wanted[i*avx512Lanes:][:avx512Lanes] {
			n := slices.IndexFunc(starts, func(start int32) bool { return at < start+stretch })
			picks[lane] = uint32(n*avx512Lanes) + uint32(at-starts[n])/4
		}
		s.permuteAVX512(from, picks)
		s.Evex(x86.VmovupsTo, 0, 0, s.here(e.lanes))
	}
	return true
}
