package amd64

import (
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/engine/amd64/x86"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/target"
)

// This file implements target.Scalars.

func sizeOf(t ir.Type) x86.Size { return t == ir.I64 }

func (c *code) Const(value uint64) reg {
	r := c.scalars[value]
	if r == 0 {
		r = c.newReg(general)
		c.scalars[value], c.vregs[r].home, c.vregs[r].value = r, immediate, value
	}
	return r
}

// small gives a register as the constant that an instruction holds, if it can be one.
func (c *code) small(t ir.Type, r reg) (int32, bool) {
	v := &c.vregs[r]
	return int32(v.value), v.home == immediate && (t == ir.I32 || v.value == uint64(int32(v.value)))
}

// second completes an instruction with its second operand.
func (c *code) second(in *inst, op x86.Op, t ir.Type, y reg) {
	in.op, in.size = op, sizeOf(t)
	if in.imm, in.hasImm = c.small(t, y); !in.hasImm || op == x86.Imul {
		in.src[1], in.hasImm = y, false
	}
}

func (c *code) Variable(t ir.Type, at target.Mem) reg {
	r := c.newReg(general)
	v := &c.vregs[r]
	if v.variable = true; at.Base != 0 {
		v.home, v.address, v.size = inMemory, at, uint8(t.Bits()/8)
	}
	return r
}

func (c *code) Assign(variable, x reg) {
	if c.vregs[variable].class == vector {
		x = c.asVector(x)
	}
	c.add(assigned, variable, x)
	c.vregs[x].hint, c.vregs[variable].epoch = variable, 0
}

// Advance emits `lea x, [x + by]`.
func (c *code) Advance(variable reg, by int32) {
	if variable > target.Fixed {
		c.Assign(variable, c.Address(target.At(variable, by)))
		return
	}
	in := c.add(unary, variable).at(target.At(variable, by))
	in.op, in.size = x86.Lea, x86.Qword
}

func (c *code) Copy(x reg) reg {
	if v := &c.vregs[x]; v.home == immediate || v.home == pooled || v.home == nowhere && !v.variable && x > target.Fixed {
		return x
	}
	return c.add(assigned, c.newReg(c.vregs[x].class), x).dst
}

func (c *code) unary(op x86.Op, size x86.Size, x reg) *inst {
	in := c.add(unary, c.newReg(general), 0, x)
	in.op, in.size = op, size
	return in
}

var (
	twoOperandOps = map[ir.Op]x86.Op{ir.Add: x86.Add, ir.Sub: x86.Sub, ir.Mul: x86.Imul, ir.And: x86.And, ir.Or: x86.Or, ir.Xor: x86.Xor}
	counts        = map[ir.Op]x86.Op{ir.LeadingZeros: x86.Lzcnt, ir.TrailingZeros: x86.Tzcnt, ir.OnesCount: x86.Popcnt}
	scalarShifts  = map[ir.Op]struct {
		constant x86.Shift
		variable x86.Vex
	}{ir.Shl: {x86.Shl, x86.Shlx}, ir.Shr: {x86.Shr, x86.Shrx}, ir.Sar: {x86.Sar, x86.Sarx}}
)

func (c *code) Scalar(op ir.Op, t ir.Type, args ...reg) reg {
	x, y := args[0], args[len(args)-1]
	switch a, b := &c.vregs[x], &c.vregs[y]; {
	case a.home == immediate && b.home == immediate && (op.Bitwise() || counts[op] != x86.Op{} || op == ir.Mul):
		return c.Const((&ir.Value{Op: op, Type: t, Args: []*ir.Value{{Type: t}}}).Func()(a.value, b.value, 0) & t.Ones())
	case op == ir.Mul && b.home == immediate && bits.OnesCount64(b.value) == 1:
		op, y = ir.Shl, c.Const(uint64(bits.TrailingZeros64(b.value)))
	}
	if (op == ir.Shl || op == ir.Sub) && y == c.Const(0) {
		return c.Copy(x)
	}
	switch op {
	case ir.Splat:
		return c.Copy(x)
	case ir.Lo:
		return c.unary(x86.Mov, x86.Dword, x).dst
	case ir.Hi:
		return c.Scalar(ir.Shr, ir.I64, x, c.Const(32))
	case ir.Pack:
		if y == c.Const(0) {
			return c.Copy(x)
		}
		if x == c.Const(0) {
			return c.Scalar(ir.Shl, ir.I64, y, c.Const(32))
		}
		return c.Scalar(ir.Or, ir.I64, c.Scalar(ir.Shl, ir.I64, y, c.Const(32)), x)
	case ir.MulWideU:
		return c.Scalar(ir.Mul, ir.I64, x, y)
	case ir.MulWideS:
		return c.Scalar(ir.Mul, ir.I64, c.ExtendSigned(x), c.ExtendSigned(y))
	case ir.AndNot:
		return c.vex(x86.Andn.Quad(sizeOf(t)), general, y, x).dst
	case ir.Shl, ir.Shr, ir.Sar:
		count, small := c.small(ir.I32, y)
		if !small {
			return c.vex(scalarShifts[op].variable.Quad(sizeOf(t)), general, y, x).dst
		}
		in := c.add(shifted, c.newReg(general), x).with(byte(count))
		in.size, in.cond = sizeOf(t), x86.Cond(scalarShifts[op].constant)
		return in.dst
	case ir.MinU, ir.MaxU:
		return c.Choose(target.Condition{Op: ir.LeU, Type: t, X: x, Y: y, Not: op == ir.MaxU}, t, x, y)
	case ir.MinS, ir.MaxS:
		return c.Choose(target.Condition{Op: ir.LtS, Type: t, X: x, Y: y, Not: op == ir.MaxS}, t, x, y)
	case ir.LeadingZeros, ir.TrailingZeros, ir.OnesCount:
		return c.unary(counts[op], sizeOf(t), x).dst
	}
	host, known := twoOperandOps[op]
	if !known {
		return 0
	}
	if imm, small := c.small(t, y); small && op == ir.Add { // lea leaves x as it is
		return c.unary(x86.Lea, sizeOf(t), 0).at(target.At(x, imm)).dst
	}
	in := c.add(twoOperand, c.newReg(general), x)
	c.second(in, host, t, y)
	in.commutes = op != ir.Sub
	return in.dst
}

// Choose emits `cmp; mov r, y; cmovcc r, x`.
func (c *code) Choose(k target.Condition, t ir.Type, x, y reg) reg {
	cond := c.compare(k)
	in := c.add(twoOperand, c.newReg(general), y, x)
	in.op, in.size, in.chooses = x86.Cmov(cond), sizeOf(t), true
	return in.dst
}

func (c *code) ExtendSigned(x reg) reg {
	if imm, small := c.small(ir.I32, x); small {
		return c.Const(uint64(imm))
	}
	return c.unary(x86.Movsxd, x86.Qword, x).dst
}

func (c *code) LowestCleared(x reg) reg {
	in := c.vex(x86.Blsr.Quad(x86.Qword), general, 0, x)
	in.form = shiftedBy
	return in.dst
}

func (c *code) Address(m target.Mem) reg { return c.unary(x86.Lea, x86.Qword, 0).at(m).dst }

// pool makes a register whose home is some constant words.
func (c *code) pool(k class, words []uint32) reg {
	r := c.newReg(k)
	c.vregs[r].home, c.vregs[r].label, c.constants = pooled, c.asm.NewLabel(), append(c.constants, constant{r, words})
	return r
}

func (c *code) Table(words []uint32) reg { return c.pool(general, words) }

var (
	reads  = [...]x86.Op{1: x86.Movzx8, 2: x86.Movzx16, 4: x86.Mov, 8: x86.Mov}
	writes = [...]x86.Op{1: x86.Store8, 2: x86.Store16, 4: x86.Store, 8: x86.Store}
)

func (c *code) Read(m target.Mem, size int) reg { return c.unary(reads[size], size == 8, 0).at(m).dst }

func (c *code) write(op, withImm x86.Op, m target.Mem, size int, x reg) {
	in := c.add(written, 0).at(m)
	in.op, in.size = withImm, size == 8
	if in.imm, in.hasImm = c.small(ir.Type(size/4), x); !in.hasImm || size < 4 {
		in.op, in.src[0], in.hasImm = op, x, false
	}
}

func (c *code) Write(m target.Mem, size int, x reg) { c.write(writes[size], x86.Mov, m, size, x) }

func (c *code) AddTo(m target.Mem, t ir.Type, x reg) {
	c.write(x86.AddTo, x86.Add, m, int(t.Bits()/8), x)
}

// FetchAdd emits `lock xadd [m], x`.
func (c *code) FetchAdd(m target.Mem, t ir.Type, x reg) reg {
	in := c.add(written, c.newReg(general), x).at(m)
	in.op, in.size, in.locked = x86.Xadd, sizeOf(t), true
	return in.dst
}

// CompareSwap emits `mov rax, old; lock cmpxchg [m], next; mov r, rax`.
func (c *code) CompareSwap(m target.Mem, t ir.Type, old, next reg) reg {
	in := c.add(swapped, c.newReg(general), old, next).at(m)
	in.size = sizeOf(t)
	return in.dst
}

func (c *code) Move(to, from target.Mem, size int) {
	if size <= 8 {
		c.Write(to, size, c.Read(from, size))
		return
	}
	load, store := x86.Vmovups, x86.VmovupsTo
	if size == 16 {
		load, store = load.Short(), store.Short()
	}
	c.vexTo(store, c.vex(load, vector, 0, 0).at(from).dst).at(to)
}

// Fence emits `lock or [ctx.next], 0`, which is quicker than mfence.
func (c *code) Fence() {
	in := c.add(written, 0).at(target.At(target.Context, c.frame.Next)).with(0)
	in.op, in.locked = x86.Or, true
}

func (c *code) Prefetch(m target.Mem) { c.add(raw, 0).at(m).emit = (*x86.Asm).Prefetch }
