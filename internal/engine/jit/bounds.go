package jit

import (
	"math"
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

func windowField(s *callout, offset uintptr) x86.Operand {
	return field(unsafe.Offsetof(layout.windows) + uintptr(s.window)*unsafe.Sizeof(window{}) + offset)
}

func (s *site) window(offset uintptr) x86.Operand { return windowField(s.callout, offset) }

func (s *site) windowBase() x86.Operand { return s.window(unsafe.Offsetof(window{}.base)) }
func (s *site) windowHost() x86.Operand { return s.window(unsafe.Offsetof(window{}.host)) }

// roomInWindow puts in RDX the last place in the window at which a lane's elements, and some more bytes, can start.
//
//	mov rdx, [window.size];  sub rdx, span + more;  jb otherwise
func (s *site) roomInWindow(more int32, otherwise x86.Label) {
	switch s.Space {
	case ir.Global:
		s.Op(x86.Mov, qword, x86.RDX, s.window(unsafe.Offsetof(window{}.size)))
	case ir.Shared:
		s.Op(x86.Mov, qword, x86.RDX, field(unsafe.Offsetof(layout.sharedSize)))
	case ir.Private:
		s.Op(x86.Mov, qword, x86.RDX, field(unsafe.Offsetof(layout.PrivateSize)))
		s.ShiftImm(x86.Shr, qword, x86.RDX, s.laneBits())
	}
	s.Imm(x86.Sub, qword, direct(x86.RDX), s.span+more)
	s.JumpIf(x86.Below, otherwise)
}

func (s *site) laneBits() uint8 { return uint8(4 + s.block.Lanes/32) }

// spread emits `vmovd to, from; vpbroadcastd to, to`.
func (s *site) spread(to, from x86.Reg) {
	s.Vex(x86.Vmovd, to, 0, direct(from))
	s.sliceOp(x86.Vpbroadcastd, to, 0, direct(to))
}

// findWindow sets hostReg, lowestReg, roomReg and highReg. It clobbers RAX, RCX and RDX.
//
//	lowestReg = (window.base - base) >> shift;  roomReg = how far the window goes on from there;  hostReg = base + window.host
func (s *site) findWindow() {
	s.roomInWindow(0, s.slow)
	if s.Space != ir.Global {
		if s.Space == ir.Shared {
			s.Op(x86.Mov, qword, hostReg, field(unsafe.Offsetof(layout.shared)))
		} else {
			s.Op(x86.Mov, dword, hostReg, x86.At(waveReg, 4*wave.ScratchOffset))
			s.Op(x86.Add, qword, hostReg, field(unsafe.Offsetof(layout.private)))
		}
		s.sliceOp(x86.Vmovups, lowestReg, 0, s.ramp(uint32(-s.low), 0))
		s.spread(roomReg, x86.RDX)
		return
	}
	s.move(hostReg, s.arg(ir.ArgBase))
	if high := s.arg(ir.ArgHigh); !high.Uniform {
		first := s.lanesOf(high)
		if !s.full {
			s.Op(x86.Tzcnt, qword, x86.RAX, direct(maskReg))
			first = first.Indexed(x86.RAX, 4)
		}
		s.sliceOp(x86.Vpbroadcastd, highReg, 0, first)
		s.Op(x86.Mov, dword, x86.RAX, first)
		s.ShiftImm(x86.Shl, qword, x86.RAX, 32)
		s.Op(x86.Add, qword, hostReg, direct(x86.RAX))
	}
	// RAX and RDX become the least and the greatest offset. The greatest stays
	// short of the type's, so that no run of lanes can wrap.
	s.Op(x86.Mov, qword, x86.RAX, s.windowBase())
	s.Op(x86.Sub, qword, x86.RAX, direct(hostReg))
	s.Imm(x86.Sub, qword, direct(x86.RAX), s.low)
	s.Op(x86.Add, qword, x86.RDX, direct(x86.RAX))
	confine := func(r x86.Reg, beyond x86.Cond) {
		s.Op(x86.Cmp, qword, r, direct(x86.RCX))
		s.Op(x86.Cmov(beyond), qword, r, direct(x86.RCX))
	}
	if s.Shift != 0 {
		s.Imm(x86.Add, qword, direct(x86.RAX), 1<<s.Shift-1)
		s.scale(x86.Sar, x86.RAX)
		s.scale(x86.Sar, x86.RDX)
	}
	var least int64
	if s.Signed {
		least = math.MinInt32
	}
	s.Const(x86.RCX, uint64(least))
	confine(x86.RAX, x86.Less)
	s.Const(x86.RCX, uint64(least+math.MaxUint32-1024))
	confine(x86.RDX, x86.Greater)
	if s.Limited {
		s.move(x86.RCX, s.arg(ir.ArgLimit))
		s.Imm(x86.Sub, qword, direct(x86.RCX), s.low+s.span)
		confine(x86.RDX, x86.Greater)
	}
	s.Op(x86.Sub, qword, x86.RDX, direct(x86.RAX))
	s.JumpIf(x86.Less, s.slow)
	s.spread(lowestReg, x86.RAX)
	s.spread(roomReg, x86.RDX)
	s.Op(x86.Add, qword, hostReg, s.windowHost())
}

// checkQuickly passes the usual access, whose base is in its window and whose offsets count up from there,
// and sets hostReg. Any other falls through. It clobbers RAX, RDX and vector registers 0 and 1.
//
//	room = what is left of the window after the base;  vpmaxud of room and all the offsets;  je passed if that is room
func (s *site) checkQuickly(passed x86.Label) {
	global := s.Space == ir.Global
	if s.Space == ir.Private || s.Limited || s.low < 0 || !s.arg(ir.ArgHigh).Uniform || global && s.op == ir.Atomic {
		return
	}
	const greatest, room = 0, 1
	otherwise := s.NewLabel()
	s.roomInWindow(s.low, otherwise)
	if global {
		s.move(hostReg, s.arg(ir.ArgBase))
		s.Op(x86.Mov, qword, x86.RAX, direct(hostReg))
		s.Op(x86.Sub, qword, x86.RAX, s.windowBase())
		s.Op(x86.Sub, qword, x86.RDX, direct(x86.RAX))
		s.JumpIf(x86.Below, otherwise)
		s.Op(x86.Add, qword, hostReg, s.windowHost())
		s.scale(x86.Shr, x86.RDX)
		s.Const(x86.RAX, math.MaxInt32)
		s.Op(x86.Cmp, qword, x86.RDX, direct(x86.RAX))
		s.Op(x86.Cmov(x86.Above), qword, x86.RDX, direct(x86.RAX))
	} else {
		s.Op(x86.Mov, qword, hostReg, field(unsafe.Offsetof(layout.shared)))
	}
	s.spread(room, x86.RDX)
	from := x86.Reg(room)
	for at := int32(0); at < int32(4*s.block.Lanes); at += 4 * s.width() {
		s.sliceOp(x86.Vpmaxud, greatest, from, s.offsets.Plus(at))
		from = greatest
	}
	s.equalBits(greatest, direct(room))
	s.Imm(x86.Cmp, dword, direct(x86.RAX), 1<<s.width()-1)
	s.JumpIf(x86.Equal, passed)
	s.Bind(otherwise)
}

// checkLanes leaves for the slow path unless every active lane is in the window, and aligned where that is needed.
// It turns private offsets into host ones. It clobbers RAX, RCX, RDX and vector registers 0 to 5.
//
//	for each slice:  vpsubd t, offsets, lowestReg;  vpand t, active;  vpmaxud farthest, t
//	jne slow unless farthest is roomReg
func (s *site) checkLanes() {
	const farthest, wrong, offsets, scratch, active, misalignment = 0, 1, 2, 3, 4, 5
	high, alignment := s.arg(ir.ArgHigh), 1
	switch {
	case s.Space == ir.Private:
		alignment = s.Size
	case s.op == ir.Atomic && s.Space == ir.Global:
		alignment = int(s.span)
	}
	if alignment > 1 {
		s.Op(x86.Lea, dword, x86.RAX, x86.At(hostReg, s.low))
		s.spread(misalignment, x86.RAX)
	}
	swizzled := field(unsafe.Offsetof(layout.scratch))
	s.sliceOp(x86.Vmovups, farthest, 0, direct(roomReg))
	s.sliceOp(x86.Vpxor, wrong, wrong, direct(wrong))
	check := func(slice func(x86.Operand) x86.Operand) {
		gather := func(op x86.Vex, into x86.Reg) {
			if !s.full {
				s.sliceOp(x86.Vpand, scratch, scratch, direct(active))
			}
			s.sliceOp(op, into, into, direct(scratch))
		}
		s.sliceOp(x86.Vmovups, offsets, 0, slice(s.offsets))
		s.sliceOp(x86.Vpsubd, scratch, offsets, direct(lowestReg))
		gather(x86.Vpmaxud, farthest)
		if !high.Uniform {
			s.sliceOp(x86.Vpxor, scratch, highReg, slice(s.lanesOf(high)))
			gather(x86.Vpor, wrong)
		}
		if alignment > 1 {
			s.sliceOp(x86.Vpslld, x86.Vpslld.Field, scratch, direct(offsets), s.Shift)
			s.sliceOp(x86.Vpaddd, scratch, scratch, direct(misalignment))
			s.sliceOp(x86.Vpand, scratch, scratch, s.ramp(uint32(alignment-1), 0))
			gather(x86.Vpor, wrong)
		}
		if s.Space == ir.Private {
			s.sliceOp(x86.Vpand, scratch, offsets, s.ramp(3, 0))
			s.sliceOp(x86.Vpxor, offsets, offsets, direct(scratch))
			s.sliceOp(x86.Vpslld, x86.Vpslld.Field, offsets, direct(offsets), s.laneBits())
			s.sliceOp(x86.Vpaddd, offsets, offsets, direct(scratch))
			s.sliceOp(x86.Vpaddd, offsets, offsets, slice(field(unsafe.Offsetof(layout.laneBytes))))
			s.sliceOp(x86.VmovupsTo, offsets, 0, slice(swizzled))
		}
	}
	switch {
	case s.full && alignment == 1 && s.Space != ir.Private:
		for at := int32(0); at < int32(4*s.block.Lanes); at += 4 * s.width() {
			check(func(o x86.Operand) x86.Operand { return o.Plus(at) })
		}
	default:
		s.eachRound(s.width(), false, func() {
			if !s.full {
				s.activeLanes(active)
			}
			check(current)
		})
	}
	s.sliceOp(x86.Vpxor, farthest, farthest, direct(roomReg))
	s.sliceOp(x86.Vpor, wrong, wrong, direct(farthest))
	s.testZero(wrong)
	s.JumpIf(x86.NotEqual, s.slow)
	if s.Space == ir.Private {
		s.offsets = swizzled
	}
}
