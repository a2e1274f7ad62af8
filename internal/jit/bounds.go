package jit

import (
	"math"
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/ir"
	"github.com/softwave-gpu/softwave/internal/jit/x86"
)

// An access first checks that every active lane lies within one window: shared
// memory, the wave's private memory, or the allocation that its site last used.
// If one does not, nothing has been touched, and the interpreter does it all.

// The registers of an access.
const (
	hostReg = x86.RSI // the host address that offsets count from
	maskReg = x86.R8

	// Vector registers.
	lowestReg = 15 // the least offset in the window
	roomReg   = 14 // how much greater an offset may be
	highReg   = 13 // the high half that every address must have
)

// site is an access that is being compiled.
type site struct {
	*compiler
	*ir.Access
	step      *step
	op        ir.Op
	full      bool        // every lane takes part
	offsets   x86.Operand // of the lanes
	low, span int32       // of the elements of a lane
	slow      x86.Label
}

func (c *compiler) access(st *step, done x86.Label) bool {
	v := st.Value
	s := &site{compiler: c, Access: v.Aux.(*ir.Access), step: st, op: v.Op, offsets: address(st.In[ir.ArgLow][0])}
	if s.op == ir.Atomic && s.Like == ir.Const {
		return false
	}
	low, high := s.Span()
	s.low, s.span = low, high-low
	if s.Space == ir.Global {
		st.window = len(c.unit.steps) % (windowCount / 2)
		if s.op != ir.Load {
			st.window += windowCount / 2
		}
	}
	if !v.Uniform {
		for _, r := range []x86.Reg{hostReg, maskReg, x86.RDI, x86.R9} {
			c.vacate(r)
		}
	}
	again := c.Here()
	s.slow = c.rarely(func() {
		back := c.NewLabel()
		c.interpret(st, back)
		c.Bind(back)
		c.Imm(x86.Cmp, dword, retryField, 0)
		c.JumpIf(x86.NotEqual, again)
		c.Jump(done)
	})
	if v.Uniform {
		s.uniformLoad()
		return true
	}
	mask := s.arg(ir.ArgMask)
	if s.full = mask.IsConst(^uint64(0) >> (64 - c.block.Lanes)); !s.full {
		c.move(maskReg, mask)
		c.Op(x86.Test, qword, maskReg, direct(maskReg))
		c.JumpIf(x86.Equal, done)
	}
	if s.full && s.Space != ir.Private && s.stride() != 0 && (s.op == ir.Load || s.op == ir.Store && len(s.Offsets) == 1) {
		s.wholeRun(done)
	}
	s.findWindow()
	s.checkLanes()
	s.transfer()
	return true
}

// stride is by how much the offsets of lanes that lie end to end differ, or 0 if none can.
func (s *site) stride() uint32 { return uint32(s.Size >> s.Shift) }

// readOffset extends a lane's offset to 64 bits.
func (s *site) readOffset(to x86.Reg, offset x86.Operand) {
	if s.Signed || s.Space == ir.Shared {
		s.Op(x86.Movsxd, qword, to, offset)
	} else {
		s.Op(x86.Mov, dword, to, offset)
	}
}

// scale turns a register from an offset to bytes, or back.
func (s *site) scale(direction x86.Shift, r x86.Reg) {
	if s.Shift != 0 {
		s.ShiftImm(direction, qword, r, s.Shift)
	}
}

func (s *site) arg(i int) *ir.Value { return s.step.Value.Args[i] }

func (s *site) window(offset uintptr) x86.Operand {
	return field(unsafe.Offsetof(layout.windows) + uintptr(s.step.window)*unsafe.Sizeof(window{}) + offset)
}

func (s *site) windowBase() x86.Operand { return s.window(unsafe.Offsetof(window{}.base)) }
func (s *site) windowHost() x86.Operand { return s.window(unsafe.Offsetof(window{}.host)) }

// roomInWindow puts in RDX the last place in the window at which a lane's elements, and
// some more bytes, can start.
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

// uniformLoad is a load that is made once for the wave.
func (s *site) uniformLoad() {
	s.move(x86.RAX, s.arg(ir.ArgLow))
	s.locate(0, s.slow)
	for _, e := range s.elements() {
		s.Op(loads[s.Size], dword, x86.RDX, x86.At(x86.RAX, e.offset))
		s.Op(x86.Store, dword, x86.RDX, e.lanes)
	}
}

// locate turns the offset in RAX into a host address, if it and some more bytes are in the window.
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

// prefetchDistance is how far ahead of a wave that streams through memory the
// cache is filled. The CPU's own prefetcher stops at the end of each page.
const prefetchDistance = 2048

// wholeRun does the commonest case, in which all the lanes lie end to end, and
// jumps to done. In any other case it does nothing.
func (s *site) wholeRun(done x86.Label) {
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
	s.Vex(x86.Vpbroadcastd, first, 0, s.offsets)
	if !high.Uniform {
		s.Vex(x86.Vpbroadcastd, firstHigh, 0, s.lanesOf(high))
	}
	s.Vex(x86.Vpxor, wrong, wrong, direct(wrong))
	for lane := int32(0); lane < lanes; lane += sliceLanes {
		s.Vex(x86.Vpaddd, scratch, first, s.ramp(uint32(lane)*s.stride(), s.stride()))
		s.Vex(x86.Vpxor, scratch, scratch, s.offsets.Plus(4*lane))
		s.Vex(x86.Vpor, wrong, wrong, direct(scratch))
		if !high.Uniform {
			s.Vex(x86.Vpxor, scratch, firstHigh, s.lanesOf(high).Plus(4*lane))
			s.Vex(x86.Vpor, wrong, wrong, direct(scratch))
		}
	}
	s.Vex(x86.Vptest, wrong, 0, direct(wrong))
	s.JumpIf(x86.NotEqual, otherwise)
	s.scale(x86.Shl, x86.RAX)
	s.locate(more, otherwise)
	elements := s.elements()
	for lane := int32(0); lane < lanes; lane += sliceLanes {
		at := x86.At(x86.RAX, lane*size)
		if s.Space == ir.Global && lane*size%64 == 0 {
			s.Prefetch(at.Plus(prefetchDistance))
		}
		s.contiguous(elements, at, func(o x86.Operand) x86.Operand { return o.Plus(4 * lane) })
	}
	s.Jump(done)
	s.Bind(otherwise)
}

func (s *site) spread(to, from x86.Reg) {
	s.Vex(x86.Vmovd, to, 0, direct(from))
	s.Vex(x86.Vpbroadcastd, to, 0, direct(to))
}

// findWindow sets hostReg, and the vector registers that bound the offsets.
func (s *site) findWindow() {
	s.roomInWindow(0, s.slow)
	if s.Space != ir.Global {
		if s.Space == ir.Shared {
			s.Op(x86.Mov, qword, hostReg, field(unsafe.Offsetof(layout.shared)))
		} else {
			s.Op(x86.Mov, dword, hostReg, x86.At(waveReg, 4*PrivateWord))
			s.Op(x86.Add, qword, hostReg, field(unsafe.Offsetof(layout.private)))
		}
		s.Vex(x86.Vmovups, lowestReg, 0, s.ramp(uint32(-s.low), 0))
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
		s.Vex(x86.Vpbroadcastd, highReg, 0, first)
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

// checkLanes leaves for the slow path unless every active lane is in the window,
// and aligned where that is needed. It turns private offsets into host ones.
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
	s.Vex(x86.Vmovups, farthest, 0, direct(roomReg))
	s.Vex(x86.Vpxor, wrong, wrong, direct(wrong))
	check := func(slice func(x86.Operand) x86.Operand) {
		gather := func(op x86.Vex, into x86.Reg) {
			if !s.full {
				s.Vex(x86.Vpand, scratch, scratch, direct(active))
			}
			s.Vex(op, into, into, direct(scratch))
		}
		s.Vex(x86.Vmovups, offsets, 0, slice(s.offsets))
		s.Vex(x86.Vpsubd, scratch, offsets, direct(lowestReg))
		gather(x86.Vpmaxud, farthest)
		if !high.Uniform {
			s.Vex(x86.Vpxor, scratch, highReg, slice(s.lanesOf(high)))
			gather(x86.Vpor, wrong)
		}
		if alignment > 1 {
			s.Vex(x86.Vpslld, x86.Vpslld.Field, scratch, direct(offsets), s.Shift)
			s.Vex(x86.Vpaddd, scratch, scratch, direct(misalignment))
			s.Vex(x86.Vpand, scratch, scratch, s.ramp(uint32(alignment-1), 0))
			gather(x86.Vpor, wrong)
		}
		if s.Space == ir.Private {
			s.Vex(x86.Vpand, scratch, offsets, s.ramp(3, 0))
			s.Vex(x86.Vpxor, offsets, offsets, direct(scratch))
			s.Vex(x86.Vpslld, x86.Vpslld.Field, offsets, direct(offsets), s.laneBits())
			s.Vex(x86.Vpaddd, offsets, offsets, direct(scratch))
			s.Vex(x86.Vpaddd, offsets, offsets, slice(field(unsafe.Offsetof(layout.laneBytes))))
			s.Vex(x86.VmovupsTo, offsets, 0, slice(swizzled))
		}
	}
	switch {
	case s.full && alignment == 1 && s.Space != ir.Private:
		for at := int32(0); at < int32(4*s.block.Lanes); at += sliceBytes {
			check(func(o x86.Operand) x86.Operand { return o.Plus(at) })
		}
	default:
		s.eachSlice(false, func() {
			if !s.full {
				s.Vex(x86.Vmovups, active, 0, s.sliceOfMask(direct(maskReg), 0))
			}
			check(current)
		})
	}
	s.Vex(x86.Vpxor, farthest, farthest, direct(roomReg))
	s.Vex(x86.Vpor, wrong, wrong, direct(farthest))
	s.Vex(x86.Vptest, wrong, 0, direct(wrong))
	s.JumpIf(x86.NotEqual, s.slow)
	if s.Space == ir.Private {
		s.offsets = swizzled
	}
}
