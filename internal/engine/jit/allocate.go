package jit

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
)

// emit gives the loop's instructions registers, and encodes them.
func (l *loopCompiler) emit() {
	for i := len(l.code) - 1; i >= 0; i-- {
		in := &l.code[i]
		for j, r := range in.src {
			in.later[j], r.next, r.uses = r.next, int32(i), r.uses+1
		}
	}
	for i := range l.code {
		l.busy = 0
		l.encode(&l.code[i])
	}
	for _, p := range l.spills {
		l.slots.Release(p)
	}
}

// freeRegister finds a register, taking it if need be from the vreg that is needed last.
func (l *loopCompiler) freeRegister() x86.Reg {
	best, farthest := 0, -1
	for i, r := range l.vregs {
		switch {
		case l.busy>>i&1 != 0:
		case r == nil:
			return x86.Reg(i)
		case r.distance() > farthest:
			best, farthest = i, r.distance()
		}
	}
	r := l.vregs[best]
	if r.from == computed {
		slot := l.slots.Take(&ir.Value{Type: ir.I32})
		l.spills = append(l.spills, slot)
		r.from, r.address = loaded, address(slot[0])
		l.vector(x86.VmovupsTo, r.reg, 0, r.address)
	}
	r.inReg, l.vregs[best] = false, nil
	return r.reg
}

// distance ranks a vreg for eviction. One that is in memory already goes sooner.
func (r *vreg) distance() int {
	if r.from != computed {
		return int(r.next) + 16
	}
	return int(r.next)
}

func (l *loopCompiler) hold(r *vreg, reg x86.Reg) x86.Reg {
	r.inReg, r.reg, l.vregs[reg] = true, reg, r
	l.busy |= 1 << reg
	return reg
}

// fetch copies a vreg to a register, with one load or broadcast. For a table it clobbers RAX.
func (l *loopCompiler) fetch(to x86.Reg, r *vreg) {
	switch {
	case r.inReg:
		l.vector(x86.Vmovups, to, 0, direct(r.reg))
	case r.from == broadcast:
		l.vector(x86.Vpbroadcastd, to, 0, r.address)
	case r.from == masked:
		l.Evex(x86.Vpmovm2d, to, 0, direct(r.mask))
	case r.from == tabled:
		l.Op(x86.Lea, qword, x86.RAX, r.address)
		l.vector(x86.Vmovups, to, 0, current(x86.At(x86.RAX, 0)))
	default:
		l.vector(x86.Vmovups, to, 0, r.address)
	}
}

func (l *loopCompiler) inRegister(r *vreg) x86.Reg {
	if r.inReg {
		return l.hold(r, r.reg)
	}
	reg := l.freeRegister()
	l.fetch(reg, r)
	return l.hold(r, reg)
}

// foldable says that an instruction had best read r straight from memory.
func (r *vreg) foldable() bool { return !r.inReg && r.from == loaded && r.uses == 1 }

func (l *loopCompiler) anywhere(r *vreg) x86.Operand {
	if r.foldable() || r.from == loaded && !r.inReg && !slices.Contains(l.vregs, nil) {
		return r.address
	}
	return direct(l.inRegister(r))
}

// retire notes that an instruction has read its sources, and frees those that nothing else will.
func (l *loopCompiler) retire(in *instruction) {
	for j, r := range slices.Backward(in.src) {
		if r.next, r.uses = in.later[j], r.uses-1; r.uses == 0 && r.inReg {
			r.inReg, l.vregs[r.reg] = false, nil
			l.busy &^= 1 << r.reg
		}
	}
}

// destination gives the result a register, which may be that of a dead source.
func (l *loopCompiler) destination(in *instruction) x86.Reg {
	l.retire(in)
	return l.hold(in.dst, l.freeRegister())
}

func (l *loopCompiler) encode(in *instruction) {
	for _, r := range in.src {
		if r.inReg {
			l.busy |= 1 << r.reg
		}
	}
	if l.avx512() && l.encodeAVX512(in) {
		return
	}
	switch in.form {
	case binary, commutes:
		x, y := in.src[0], in.src[1]
		if in.form == commutes && x.foldable() {
			x, y = y, x
		}
		first, second := l.inRegister(x), l.anywhere(y)
		l.vector(in.op, l.destination(in), first, second, in.imm...)
	case unary:
		from := l.anywhere(in.src[0])
		l.vector(in.op, l.destination(in), 0, from, in.imm...)
	case shifting:
		from := l.inRegister(in.src[0])
		l.vector(in.op, in.op.Field, l.destination(in), direct(from), in.imm...)
	case outward:
		from := l.inRegister(in.src[0])
		l.vector(in.op, from, 0, direct(l.destination(in)), in.imm...)
	case blend:
		ifFalse, condition, ifTrue := l.inRegister(in.src[0]), l.inRegister(in.src[2]), l.anywhere(in.src[1])
		l.vector(in.op, l.destination(in), ifFalse, ifTrue, byte(condition)<<4)
	case fused:
		l.encodeFused(in)
	case store:
		l.encodeStore(in)
	case ballot:
		l.maskBits(in.src[0])
		l.retire(in)
		if l.rolled {
			l.ShiftBy(x86.Shl, qword, x86.RAX, direct(x86.RAX), laneReg)
		}
		if in.slice != 0 {
			l.ShiftImm(x86.Shl, qword, x86.RAX, in.slice*uint8(l.width))
		}
		l.Op(x86.OrTo, qword, x86.RAX, in.address)
	case unballot:
		l.vector(x86.Vmovups, l.destination(in), 0, l.expandMask(in.address, in.slice))
	case require:
		l.maskBits(in.src[0])
		l.retire(in)
		l.Imm(x86.Cmp, dword, direct(x86.RAX), 1<<l.width-1)
		l.JumpIf(x86.NotEqual, l.deoptimise)
	}
}

// expandMask gives the address of a slice of conditions, one for each of this round's bits of a mask in memory. It clobbers RAX and RDX.
func (l *loopCompiler) expandMask(mask x86.Operand, slice uint8) x86.Operand {
	if l.rolled {
		return l.sliceOfMask(mask, slice)
	}
	return l.expandByte(mask.Plus(int32(slice)))
}

// sliceOfMask is the same in a loop on laneReg, for a mask anywhere. It clobbers RAX and RDX.
func (c *compiler) sliceOfMask(mask x86.Operand, slice uint8) x86.Operand {
	c.ShiftBy(x86.Shr, qword, x86.RAX, mask, laneReg)
	if slice != 0 {
		c.ShiftImm(x86.Shr, dword, x86.RAX, slice*avx2Lanes)
	}
	return c.expandByte(direct(x86.RAX))
}

// expandByte is the same for eight bits, by a table.
//
//	movzx eax, bits;  shl eax, 5;  lea rdx, [runtime.masks];  the answer is [rdx + rax]
func (c *compiler) expandByte(bits x86.Operand) x86.Operand {
	c.Op(x86.Movzx8, dword, x86.RAX, bits)
	c.ShiftImm(x86.Shl, dword, x86.RAX, 5)
	c.Op(x86.Lea, qword, x86.RDX, x86.AtLabel(c.Outside(c.arena.runtime.masks)))
	return x86.At(x86.RDX, 0).Indexed(x86.RAX, 1)
}

// encodeFused picks the form of FMA that overwrites a source which is dead or
// must be loaded anyway. Each keeps the order of the two factors.
func (l *loopCompiler) encodeFused(in *instruction) {
	a, b, c := in.src[0], in.src[1], in.src[2]
	op, target, middle, last := x86.Vfmadd231ps, c, a, b
	dies := func(r *vreg) bool { return r.inReg && r.uses == 1 }
	switch {
	case dies(c):
	case dies(a):
		op, target, middle, last = x86.Vfmadd132ps, a, c, b
	case dies(b):
		op, target, middle, last = x86.Vfmadd213ps, b, a, c
	}
	if in.op != x86.Vfmadd213ps {
		op = op.Double()
	}
	second, third := l.inRegister(middle), l.anywhere(last)
	reg := target.reg
	if !dies(target) {
		reg = l.freeRegister()
		l.fetch(reg, target)
	}
	l.retire(in)
	l.vector(op, l.hold(in.dst, reg), second, third)
}

func (l *loopCompiler) encodeStore(in *instruction) {
	from := l.inRegister(in.src[0])
	// What the store overwrites may still be needed.
	if old := l.memory[in.address]; old != nil && old.uses > 0 && old.address == in.address {
		l.inRegister(old)
		old.from = computed
	}
	l.vector(in.op, from, 0, in.address)
	l.retire(in)
}
