package jit

import (
	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
)

// Uniform integers live in general registers; an I32 has its upper half clear.

func sizeOf(v *ir.Value) x86.Size { return v.Type == ir.I64 }

// immediate is a constant as an instruction holds it, if one can.
func immediate(t ir.Type, c uint64) (int32, bool) {
	return int32(c), t == ir.I32 || c == uint64(int32(c))
}

func smallConstant(v *ir.Value) (int32, bool) {
	imm, fits := immediate(v.Type, v.Imm)
	return imm, fits && v.Op == ir.Const
}

// vacate frees a register, keeping its value in memory.
func (c *compiler) vacate(r x86.Reg) {
	if v := c.regs[r]; v != nil {
		c.placeOf(v)
		c.held[v.ID].inReg, c.regs[r] = false, nil
	}
}

// allocate gives v a register: a free one, or that of the value that lasts longest.
func (c *compiler) allocate(v *ir.Value) x86.Reg {
	var best x86.Reg
	for _, r := range valueRegs {
		if c.locked>>r&1 != 0 {
			continue
		}
		if c.regs[r] == nil {
			best = r
			break
		}
		if best == 0 || c.held[c.regs[r].ID].last > c.held[c.regs[best].ID].last {
			best = r
		}
	}
	c.vacate(best)
	return c.assign(v, best)
}

func (c *compiler) assign(v *ir.Value, r x86.Reg) x86.Reg {
	h := &c.held[v.ID]
	h.inReg, h.reg, c.regs[r] = true, r, v
	c.locked |= 1 << r
	return r
}

// move copies a uniform value to a register, and leaves the flags alone.
func (c *compiler) move(r x86.Reg, v *ir.Value) {
	switch h := &c.held[v.ID]; {
	case v.Op == ir.Const:
		c.Const(r, v.Imm)
	case !h.inReg:
		c.Op(x86.Mov, sizeOf(v), r, address(h.place[0]))
	case h.reg != r:
		c.Op(x86.Mov, sizeOf(v), r, direct(h.reg))
	}
}

// register brings a value into a register, where it stays for this instruction.
func (c *compiler) register(v *ir.Value) x86.Reg {
	h := &c.held[v.ID]
	if !h.inReg {
		r := c.allocate(v)
		h.inReg = false
		c.move(r, v)
	}
	return c.assign(v, h.reg)
}

func (c *compiler) operand(v *ir.Value) x86.Operand {
	if h := &c.held[v.ID]; !h.inReg && v.Op != ir.Const {
		return address(h.place[0])
	}
	return direct(c.register(v))
}

// beside gives v a register: x's own, if nothing else needs it.
func (c *compiler) beside(v, x *ir.Value) x86.Reg {
	h := &c.held[x.ID]
	if h.inReg && h.last == c.now && !c.putLater(x) {
		return c.assign(v, h.reg)
	}
	if h.inReg {
		c.locked |= 1 << h.reg
	}
	return c.allocate(v)
}

// overwriting gives v a register that holds x.
func (c *compiler) overwriting(v, x *ir.Value) x86.Reg {
	r := c.beside(v, x)
	c.move(r, x)
	return r
}

// putLater says whether a value is still to be written to the state in this stage.
func (c *compiler) putLater(v *ir.Value) bool {
	for _, p := range c.stages[c.now].puts {
		if p.Value == v {
			return true
		}
	}
	return false
}

// putScalar emits `mov [wave+word], value`. It clobbers RAX.
func (c *compiler) putScalar(p ir.Put) {
	c.locked = 0
	v, to := p.Value, interp.Register(false, p.Index, p.Value.Type, 0)
	if imm, ok := smallConstant(v); ok {
		c.Imm(x86.Mov, sizeOf(v), address(to[0]), imm)
		return
	}
	h, from := &c.held[v.ID], x86.RAX
	if h.inReg {
		from = h.reg
	}
	if v.Op == ir.Const || !h.inReg {
		c.move(from, v)
	}
	if c.Op(x86.Store, sizeOf(v), from, address(to[0])); !h.inMemory {
		h.place, h.inMemory = to, true
	}
}

// withSecond gives a function that applies an instruction to a register and y.
func (c *compiler) withSecond(op x86.Op, y *ir.Value) func(x86.Reg) {
	if imm, ok := smallConstant(y); ok && op != x86.Imul {
		return func(r x86.Reg) { c.Imm(op, sizeOf(y), direct(r), imm) }
	}
	second := c.operand(y)
	return func(r x86.Reg) { c.Op(op, sizeOf(y), r, second) }
}

var (
	scalarOps = map[ir.Op]x86.Op{
		ir.Add: x86.Add, ir.Sub: x86.Sub, ir.Mul: x86.Imul, ir.And: x86.And, ir.Or: x86.Or, ir.Xor: x86.Xor,
		ir.LeadingZeros: x86.Lzcnt, ir.TrailingZeros: x86.Tzcnt, ir.OnesCount: x86.Popcnt,
	}
	scalarShifts = map[ir.Op]x86.Shift{ir.Shl: x86.Shl, ir.Shr: x86.Shr, ir.Sar: x86.Sar}
	// conditions is when a comparison holds, or when min or max gives its second argument.
	conditions = map[ir.Op]x86.Cond{
		ir.Eq: x86.Equal, ir.LtS: x86.Less, ir.LeU: x86.BelowEqual,
		ir.MinU: x86.Above, ir.MaxU: x86.Below, ir.MinS: x86.Greater, ir.MaxS: x86.Less,
	}
)

// scalarForm says whether scalar can compile a uniform operation.
func scalarForm(v *ir.Value) bool {
	switch v.Op {
	case ir.Splat, ir.Lo, ir.Hi, ir.Pack, ir.MulWideU, ir.MulWideS, ir.AndNot, ir.Select, ir.ReadLane:
		return true
	}
	_, plain := scalarOps[v.Op]
	_, compares := conditions[v.Op]
	return plain || compares || v.Op.Shifts()
}

// scalar computes a uniform value in one of valueRegs, which it may first spill to the frame. It clobbers RAX.
//
//	add r, y                               and likewise for most
//	xor r, r;  cmp x, y;  setcc r;  neg r  for a comparison
//	cmp r, y;  cmovcc r, y                 for a minimum or a maximum
func (c *compiler) scalar(v *ir.Value) {
	x, y, size := v.Args[0], v.Args[len(v.Args)-1], sizeOf(v)
	switch v.Op {
	case ir.Splat:
		c.overwriting(v, x)
	case ir.Lo:
		from := c.operand(x)
		c.Op(x86.Mov, dword, c.allocate(v), from)
	case ir.Hi:
		c.ShiftImm(x86.Shr, qword, c.overwriting(v, x), 32)
	case ir.Pack:
		if y.IsConst(0) {
			c.overwriting(v, x)
			return
		}
		if x.IsConst(0) {
			c.ShiftImm(x86.Shl, qword, c.overwriting(v, y), 32)
			return
		}
		if v.ExtendsSign() {
			from := c.operand(x)
			c.Op(x86.Movsxd, qword, c.allocate(v), from)
			return
		}
		c.move(x86.RAX, x)
		r := c.overwriting(v, y)
		c.ShiftImm(x86.Shl, qword, r, 32)
		c.Op(x86.Or, qword, r, direct(x86.RAX))
	case ir.Add, ir.Sub, ir.Mul, ir.And, ir.Or, ir.Xor:
		if imm, small := smallConstant(y); small && v.Op == ir.Add && c.held[x.ID].inReg {
			from := c.register(x)
			c.Op(x86.Lea, size, c.beside(v, x), x86.At(from, imm))
			return
		}
		apply := c.withSecond(scalarOps[v.Op], y)
		apply(c.overwriting(v, x))
	case ir.MulWideU, ir.MulWideS:
		c.move(x86.RAX, y)
		r := c.overwriting(v, x)
		if v.Op == ir.MulWideS {
			c.Op(x86.Movsxd, qword, x86.RAX, direct(x86.RAX))
			c.Op(x86.Movsxd, qword, r, direct(r))
		}
		c.Op(x86.Imul, qword, r, direct(x86.RAX))
	case ir.AndNot:
		cleared, from := c.register(y), c.operand(x)
		c.AndNot(size, c.allocate(v), cleared, from)
	case ir.Shl, ir.Shr, ir.Sar:
		if y.Op == ir.Const {
			c.ShiftImm(scalarShifts[v.Op], size, c.overwriting(v, x), uint8(y.Imm))
			return
		}
		count, from := c.register(y), c.operand(x)
		c.ShiftBy(scalarShifts[v.Op], size, c.allocate(v), from, count)
	case ir.MinU, ir.MaxU, ir.MinS, ir.MaxS:
		second := c.operand(y)
		r := c.overwriting(v, x)
		c.Op(x86.Cmp, size, r, second)
		c.Op(x86.Cmov(conditions[v.Op]), size, r, second)
	case ir.Eq, ir.LtS, ir.LeU:
		compare, first, r := c.withSecond(x86.Cmp, y), c.register(x), c.allocate(v)
		c.Op(x86.Xor, dword, r, direct(r))
		compare(first)
		c.Set(conditions[v.Op], r)
		c.Neg(dword, r)
	case ir.Select:
		condition, chosen := c.register(x), c.operand(v.Args[1])
		r := c.overwriting(v, y)
		c.Op(x86.Test, dword, condition, direct(condition))
		c.Op(x86.Cmov(x86.NotEqual), size, r, chosen)
	case ir.LeadingZeros, ir.TrailingZeros, ir.OnesCount:
		from := c.operand(x)
		c.Op(scalarOps[v.Op], sizeOf(x), c.allocate(v), from)
	case ir.ReadLane:
		if y.Op == ir.Const {
			c.Op(x86.Mov, dword, c.allocate(v), c.lanesOf(x).Plus(4*int32(y.Imm)))
			return
		}
		c.move(x86.RAX, y)
		c.Op(x86.Mov, dword, c.allocate(v), c.lanesOf(x).Indexed(x86.RAX, 4))
	}
}
