package jit

import (
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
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
	callout   *callout
	op        ir.Op
	full      bool        // every lane takes part
	offsets   x86.Operand // of the lanes
	low, span int32       // of the elements of a lane
	slow      x86.Label

	// An access with a pattern is written out slice by slice.
	pointer x86.Reg
	first   int // lane of the slice; without a pattern, counting from laneReg
}

// access emits a load, a store or an atomic that has no pattern, if it can. It spills RSI, RDI, R8 and R9,
// and clobbers those, RAX, RCX, RDX and all vector and mask registers.
//
//	again: if no lane is active: jmp done
//	       if the lanes lie end to end: one range check, vector moves, jmp done
//	       range check of every lane, or jmp slow;  move each slice as its offsets allow
//	slow:  interpret;  afterCallout
func (c *compiler) access(st *callout, done x86.Label) bool {
	v := st.Value
	s := &site{compiler: c, Access: v.Aux.(*ir.Access), callout: st, op: v.Op, offsets: address(st.In[ir.ArgLow][0])}
	if s.op == ir.Atomic && s.Like == ir.Const {
		return false
	}
	low, high := s.Span()
	s.low, s.span = low, high-low
	if s.Space == ir.Global && !c.unit.giveWindow(st) {
		return false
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
		c.afterCallout(again, done)
	})
	if v.Uniform {
		s.uniformLoad()
		return true
	}
	if s.arg(ir.ArgLow).Uniform {
		s.privateRows()
		return true
	}
	mask := s.arg(ir.ArgMask)
	if s.full = mask.IsConst(s.allLanes()); !s.full {
		c.move(maskReg, mask)
		c.Op(x86.Test, qword, maskReg, direct(maskReg))
		c.JumpIf(x86.Equal, done)
	}
	switch {
	case s.Scattered || s.Space == ir.Private || s.op == ir.Atomic || !s.mayBeContiguous():
	case s.full:
		s.contiguousWave(done)
	case c.unrolls && s.arg(ir.ArgHigh).Uniform && (s.op == ir.Load || s.Size == 4 || s.width() == avx512Lanes):
		s.contiguousMasked(done)
	}
	checked := c.NewLabel()
	if s.block.Hot && s.full {
		s.checkQuickly(checked)
	}
	s.findWindow()
	s.checkLanes()
	c.Bind(checked)
	s.transfer()
	return true
}

// stride is by how much the offsets of lanes that lie end to end differ, or 0 if none can.
func (s *site) stride() uint32 { return uint32(s.Size >> s.Shift) }

func (s *site) signed() bool { return s.Signed || s.Space == ir.Shared }

// readOffset extends a lane's offset to 64 bits.
func (s *site) readOffset(to x86.Reg, offset x86.Operand) {
	if s.signed() {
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

func (s *site) allLanes() uint64 { return wave.AllLanes(s.block.Lanes) }

func (s *site) arg(i int) *ir.Value { return s.callout.Value.Args[i] }
