package jit

import (
	"math"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
)

// atomic updates memory a lane at a time. Only global memory is seen by other
// threads, and needs a lock. It clobbers what access does.
func (s *site) atomic() {
	if s.full && s.Like == ir.Add {
		s.eachSlice(true, func() {
			for lane := range int32(avx2Lanes) {
				s.updateLane(s.inSlice(lane), func(o x86.Operand) x86.Operand { return current(o).Plus(4 * lane) })
			}
		})
		return
	}
	s.move(x86.RDI, s.arg(ir.ArgMask))
	s.Const(laneReg, 0)
	s.eachBit(func(memory x86.Operand) {
		s.updateLane(memory, func(o x86.Operand) x86.Operand { return o.Indexed(x86.RDX, 4) })
	})
}

// updateLane does one lane, whose part of a vector lane gives. It clobbers RAX, R9 and, but for a sum, maskReg.
// Sums leave laneReg alone; the other operations run in eachBit, and put it back to 0.
//
//	lock xadd [address], r9                                                      for a sum
//	mov rax, [address];  again: rcx = combine(rax, r9);  lock cmpxchg [address], rcx;  jne again
func (s *site) updateLane(memory x86.Operand, lane func(x86.Operand) x86.Operand) {
	const operand, pointer, next = x86.R9, maskReg, laneReg
	words := len(s.Offsets)
	size, old := x86.Size(words == 2), operand
	fetch := func(to, spare x86.Reg, n int) {
		data := s.callout.In[ir.ArgData+n*words:]
		if s.Op(x86.Mov, dword, to, lane(address(data[0][0]))); size == qword {
			s.Op(x86.Mov, dword, spare, lane(address(data[1][0])))
			s.ShiftImm(x86.Shl, qword, spare, 32)
			s.Op(x86.Or, qword, to, direct(spare))
		}
	}
	locked := func(op x86.Op, r x86.Reg, at x86.Operand) {
		if s.Space == ir.Global {
			s.Lock()
		}
		s.Op(op, size, r, at)
	}
	fetch(operand, pointer, 0)
	memory = memory.Plus(s.Offsets[0])
	switch {
	case s.Like != ir.Add:
		s.Op(x86.Lea, qword, pointer, memory)
		memory, old = x86.At(pointer, 0), x86.RAX
		if s.Like == ir.Select {
			// One that is going to fail is only a load, and needs no lock.
			differs := s.NewLabel()
			fetch(next, old, 1)
			s.Op(x86.Mov, size, old, memory)
			s.Op(x86.Cmp, size, old, direct(next))
			s.JumpIf(x86.NotEqual, differs)
			locked(x86.Cmpxchg, operand, memory)
			s.Bind(differs)
		} else {
			s.Op(x86.Mov, size, old, memory)
			again := s.Here()
			s.combine(size, next, old, operand)
			locked(x86.Cmpxchg, next, memory)
			s.JumpIf(x86.NotEqual, again)
		}
		s.Const(laneReg, 0)
	case slices.ContainsFunc(s.callout.Value.Results, func(r *ir.Value) bool { return r != nil }):
		locked(x86.Xadd, operand, memory)
	default:
		locked(x86.AddTo, operand, memory)
		return
	}
	for i, to := range s.callout.Out {
		if i == 1 {
			s.ShiftImm(x86.Shr, qword, old, 32)
		}
		if to[0].Area != interp.Constant {
			s.Op(x86.Store, dword, old, lane(address(to[0])))
		}
	}
}

func (s *site) combine(size x86.Size, to, old, operand x86.Reg) {
	if s.FlushesInputs {
		s.flush(operand)
	}
	s.Op(x86.Mov, size, to, direct(old))
	switch condition, chooses := conditions[s.Like]; {
	case s.Like == ir.Splat:
		s.Op(x86.Mov, size, to, direct(operand))
	case s.Like == ir.FAdd:
		add := x86.Vaddps
		if size == qword {
			add = add.Double()
		}
		if s.FlushesInputs {
			s.flush(to)
		}
		s.Vex(x86.Vmovd.Quad(size), 0, 0, direct(to))
		s.Vex(x86.Vmovd.Quad(size), 1, 0, direct(operand))
		s.Vex(add.Short(), 0, 0, direct(1))
		s.Vex(x86.VmovdTo.Quad(size), 0, 0, direct(to))
		if s.FlushesResult {
			s.flush(to)
		}
	case chooses:
		s.Op(x86.Cmp, size, to, direct(operand))
		s.Op(x86.Cmov(condition), size, to, direct(operand))
	default:
		s.Op(scalarOps[s.Like], size, to, direct(operand))
	}
}

// flush replaces a subnormal f32 in a general register by the zero of its sign.
func (s *site) flush(r x86.Reg) {
	normal := s.NewLabel()
	s.Imm(x86.Test, dword, direct(r), 0x7f800000)
	s.JumpIf(x86.NotEqual, normal)
	s.Imm(x86.And, dword, direct(r), math.MinInt32)
	s.Bind(normal)
}
