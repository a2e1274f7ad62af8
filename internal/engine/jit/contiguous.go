package jit

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file is the accesses that touch one run of memory, and so need one check.

// uniformLoad is a load that is made once for the wave. It clobbers RAX, RCX and RDX.
//
//	mov rax, offset;  locate;  copyOnce
func (s *site) uniformLoad() {
	s.move(x86.RAX, s.arg(ir.ArgLow))
	s.locate(0, s.slow)
	s.copyOnce(0)
}

// scalarLoad is the commonest uniform load, an s_load: from a global address, with no offset and no limit.
// It says whether v is one. It clobbers RAX and RDX.
//
//	mov rax, address;  throughWindow;  copyOnce
func (c *compiler) scalarLoad(v *ir.Value) bool {
	a := v.Aux.(*ir.Access)
	if a.Space != ir.Global || a.Limited || !v.Args[ir.ArgLow].IsConst(0) {
		return false
	}
	// The address goes to memory only on the way to the interpreter.
	base, stand := v.Args[ir.ArgBase], *v
	stand.Args = slices.Clone(v.Args)
	stand.Args[ir.ArgBase] = v.Args[ir.ArgLimit]
	s := &site{compiler: c, Access: a, callout: c.newCallout(&stand), op: v.Op}
	if !c.unit.giveWindow(s.callout) {
		return false
	}
	low, high := a.Span()
	s.callout.exact, s.callout.In[ir.ArgBase] = &ir.Range{Low: low, High: high}, addressPlace
	done := c.NewLabel()
	c.move(x86.RAX, base)
	c.throughWindow(s.callout, x86.RAX, done)
	s.copyOnce(-low)
	c.Bind(done)
	return true
}

// copyOnce loads the elements that are at some distance from RAX: `mov edx, [rax+offset]; mov [result], edx` for each.
func (s *site) copyOnce(distance int32) {
	s.oneLane(s.elements(), x86.RDX, x86.At(x86.RAX, distance), func(o x86.Operand) x86.Operand { return o })
}

// locate turns the offset in RAX into a host address, if it and some more bytes are in the window. It clobbers RCX and RDX.
//
//	add rax, base;  lea rcx, [rax+low];  sub rcx, [window.base];  cmp rcx, room;  ja otherwise;  add rax, [window.host]
func (s *site) locate(more int32, otherwise x86.Label) {
	if s.Limited {
		s.move(x86.RDX, s.arg(ir.ArgLimit))
		s.Op(x86.Lea, qword, x86.RCX, x86.At(x86.RAX, s.low+s.span+more))
		s.Op(x86.Cmp, qword, x86.RCX, direct(x86.RDX))
		s.JumpIf(x86.Greater, otherwise)
	}
	if high := s.arg(ir.ArgHigh); !high.Uniform {
		s.Op(x86.Mov, dword, x86.RDX, s.lanesOf(high))
		s.ShiftImm(x86.Shl, qword, x86.RDX, 32)
		s.Op(x86.Or, qword, x86.RAX, direct(x86.RDX))
	}
	s.roomInWindow(more, otherwise)
	host := field(unsafe.Offsetof(layout.shared))
	if s.Space == ir.Shared {
		s.Op(x86.Movsxd, qword, x86.RAX, direct(x86.RAX))
		s.Op(x86.Lea, qword, x86.RCX, x86.At(x86.RAX, s.low))
	} else {
		if base := s.arg(ir.ArgBase); !base.IsConst(0) {
			s.move(x86.RCX, base)
			s.Op(x86.Add, qword, x86.RAX, direct(x86.RCX))
		}
		s.Op(x86.Lea, qword, x86.RCX, x86.At(x86.RAX, s.low))
		s.Op(x86.Sub, qword, x86.RCX, s.windowBase())
		host = s.windowHost()
	}
	s.Op(x86.Cmp, qword, x86.RCX, direct(x86.RDX))
	s.JumpIf(x86.Above, otherwise)
	s.Op(x86.Add, qword, x86.RAX, host)
}

// contiguousWave does the commonest case, in which all the lanes lie end to end, and jumps to done.
// Any other falls through. It clobbers RAX, RCX, RDX and vector registers 0 to 5.
//
//	compare the offsets with the first plus a ramp;  locate;  a vector move for each slice, and a prefetch for each line
func (s *site) contiguousWave(done x86.Label) {
	const first, firstHigh, wrong, scratch = 2, 3, 4, 5
	lanes, size, otherwise := int32(s.block.Lanes), int32(s.Size), s.NewLabel()
	more := (lanes - 1) * size
	// In 64 bits, so that a run which wraps is not taken for one.
	s.readOffset(x86.RAX, s.offsets)
	s.readOffset(x86.RDX, s.offsets.Plus(4*(lanes-1)))
	s.Op(x86.Sub, qword, x86.RDX, direct(x86.RAX))
	s.Imm(x86.Cmp, qword, direct(x86.RDX), more>>s.Shift)
	s.JumpIf(x86.NotEqual, otherwise)

	high := s.arg(ir.ArgHigh)
	s.sliceOp(x86.Vpbroadcastd, first, 0, s.offsets)
	if !high.Uniform {
		s.sliceOp(x86.Vpbroadcastd, firstHigh, 0, s.lanesOf(high))
	}
	s.sliceOp(x86.Vpxor, wrong, wrong, direct(wrong))
	for lane := int32(0); lane < lanes; lane += s.width() {
		s.sliceOp(x86.Vpaddd, scratch, first, s.ramp(uint32(lane)*s.stride(), s.stride()))
		s.sliceOp(x86.Vpxor, scratch, scratch, s.offsets.Plus(4*lane))
		s.sliceOp(x86.Vpor, wrong, wrong, direct(scratch))
		if !high.Uniform {
			s.sliceOp(x86.Vpxor, scratch, firstHigh, s.lanesOf(high).Plus(4*lane))
			s.sliceOp(x86.Vpor, wrong, wrong, direct(scratch))
		}
	}
	s.testZero(wrong)
	s.JumpIf(x86.NotEqual, otherwise)
	s.scale(x86.Shl, x86.RAX)
	s.locate(more, otherwise)
	elements := s.elements()
	for lane := int32(0); lane < lanes; lane += s.width() {
		at := x86.At(x86.RAX, lane*size)
		if s.Space == ir.Global && lane*size%64 == 0 {
			s.Prefetch(at.Plus(prefetchDistance))
		}
		s.contiguousSlice(elements, at, func(o x86.Operand) x86.Operand { return o.Plus(4 * lane) })
	}
	s.Jump(done)
	s.Bind(otherwise)
}

// contiguousMasked is contiguousWave for some of the lanes. The places of the others must be in the window too.
// Stores use `vmaskmovps`, a blend in LDS, or a mask register. It also clobbers RDI, R9 and, if it does the access, maskReg.
func (s *site) contiguousMasked(done x86.Label) {
	const first, scratch, data, start, inPlace = 2, 3, 4, x86.RDI, x86.R9
	lanes, size, otherwise := int32(s.block.Lanes), int32(s.Size), s.NewLabel()
	// Where lane 0 would be is worked out from both ends, in 64 bits, so that a run which wraps is not taken for one.
	startBy := func(to, lane x86.Reg) {
		s.readOffset(to, s.offsets.Indexed(lane, 4))
		s.ShiftImm(x86.Shl, dword, lane, uint8(bits.TrailingZeros32(s.stride())))
		s.Op(x86.Sub, qword, to, direct(lane))
	}
	s.Op(x86.Tzcnt, qword, x86.RAX, direct(maskReg))
	startBy(start, x86.RAX)
	s.Op(x86.Lzcnt, qword, x86.RAX, direct(maskReg))
	s.Imm(x86.Xor, dword, direct(x86.RAX), 63)
	startBy(x86.RDX, x86.RAX)
	s.Op(x86.Cmp, qword, start, direct(x86.RDX))
	s.JumpIf(x86.NotEqual, otherwise)

	s.spread(first, start)
	s.Const(inPlace, 0)
	for lane := int32(0); lane < lanes; lane += s.width() {
		s.sliceOp(x86.Vpaddd, scratch, first, s.ramp(uint32(lane)*s.stride(), s.stride()))
		s.equalBits(scratch, s.offsets.Plus(4*lane))
		s.ShiftImm(x86.Shl, qword, x86.RAX, uint8(lane))
		s.Op(x86.Or, qword, inPlace, direct(x86.RAX))
	}
	s.AndNot(qword, inPlace, inPlace, direct(maskReg))
	s.JumpIf(x86.NotEqual, otherwise)
	s.Op(x86.Mov, qword, x86.RAX, direct(start))
	s.scale(x86.Shl, x86.RAX)
	s.locate((lanes-1)*size, otherwise)
	s.Op(x86.Mov, qword, start, direct(x86.RAX))
	elements := s.elements()
	for lane := int32(0); lane < lanes; lane += s.width() {
		at := x86.At(start, lane*size)
		if s.Space == ir.Global && lane*size%cacheLine == 0 {
			s.Prefetch(at.Plus(prefetchDistance))
		}
		if s.op == ir.Load {
			s.contiguousSlice(elements, at, func(o x86.Operand) x86.Operand { return o.Plus(4 * lane) })
			continue
		}
		if s.width() == avx512Lanes {
			s.Vex(x86.KmovwTo, kReg, 0, direct(maskReg))
			s.ShiftImm(x86.Shr, qword, maskReg, avx512Lanes)
			s.contiguousAVX512(elements, at, kReg, func(o x86.Operand) x86.Operand { return o.Plus(4 * lane) })
			continue
		}
		at = at.Plus(elements[0].offset)
		s.Vex(x86.Vmovups, scratch, 0, s.expandByte(direct(maskReg)))
		s.ShiftImm(x86.Shr, qword, maskReg, avx2Lanes)
		if from := elements[0].lanes.Plus(4 * lane); s.Space == ir.Shared { // which no other thread has
			s.Vex(x86.Vmovups, data, 0, at)
			s.Vex(x86.Vblendvps, data, data, from, scratch<<4)
			s.Vex(x86.VmovupsTo, data, 0, at)
		} else {
			s.Vex(x86.Vmovups, data, 0, from)
			s.Vex(x86.VmaskmovpsTo, data, scratch, at)
		}
	}
	s.Jump(done)
	s.Bind(otherwise)
}

// privateRows moves private dwords that are at one offset in every lane, as spilled registers are.
// Each is then a vector in memory. It clobbers RAX, RCX, RDX, hostReg, maskReg and vector registers 0 and 1.
//
//	check the offset;  hostReg = the wave's scratch + offset*lanes;  a vector move for each slice, blended if it is masked
func (s *site) privateRows() {
	s.move(hostReg, s.arg(ir.ArgLow))
	s.roomInWindow(0, s.slow)
	s.Op(x86.Cmp, qword, hostReg, direct(x86.RDX))
	s.JumpIf(x86.Above, s.slow)
	s.Op(x86.Mov, dword, x86.RAX, direct(hostReg))
	s.Imm(x86.And, dword, direct(x86.RAX), 3)
	s.JumpIf(x86.NotEqual, s.slow)
	s.ShiftImm(x86.Shl, qword, hostReg, s.laneBits())
	s.Op(x86.Mov, dword, x86.RAX, x86.At(waveReg, 4*wave.ScratchOffset))
	s.Op(x86.Add, qword, hostReg, direct(x86.RAX))
	s.Op(x86.Add, qword, hostReg, field(unsafe.Offsetof(layout.private)))
	mask := s.arg(ir.ArgMask)
	merges := s.op == ir.Store && !mask.IsConst(s.allLanes())
	if merges {
		s.move(maskReg, mask)
	}
	s.eachRound(s.width(), false, func() {
		const data, active = 0, 1
		if merges {
			s.activeLanes(active)
		}
		for _, e := range s.elements() {
			from, to := current(x86.At(hostReg, e.offset)), current(e.lanes)
			if s.op == ir.Store {
				from, to = to, from
			}
			switch {
			case !merges:
				s.sliceOp(x86.Vmovups, data, 0, from)
			case s.width() == avx512Lanes:
				s.Evex(x86.Vmovups, data, 0, to)
				s.Masked(x86.Vmovups, kReg, data, 0, from)
			default:
				s.Vex(x86.Vmovups, data, 0, to)
				s.Vex(x86.Vblendvps, data, data, from, active<<4)
			}
			s.sliceOp(x86.VmovupsTo, data, 0, to)
		}
	})
}
