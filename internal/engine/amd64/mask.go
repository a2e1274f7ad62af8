package amd64

import (
	"github.com/softwave-gpu/softwave/internal/engine/amd64/x86"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/target"
)

// This file is conditions. With AVX2 they are vectors. With AVX-512 they stay
// in mask registers, and become vectors only for an instruction that needs one.

func (c *code) isMask(r reg) bool { return c.vregs[r].class == mask }

// converted gives a condition in its other class, with `vpmovm2d` or `vpmovd2m`.
func (c *code) converted(op x86.Vex, k class, r reg) reg {
	if twin := c.recall(r).twin; twin != 0 {
		return twin
	}
	in := c.add(threeOperand, c.newReg(k), 0, r)
	in.vex, in.evex = op, true
	c.recall(r).twin = in.dst
	return in.dst
}

func (c *code) asVector(r reg) reg {
	if c.isMask(r) {
		return c.converted(x86.Vpmovm2d, vector, r)
	}
	return r
}

func (c *code) asMask(r reg) reg {
	if c.isMask(r) {
		return r
	}
	return c.converted(x86.Vpmovd2m, mask, r)
}

// comparison appends one, whose result is of the host's class for conditions.
func (c *code) comparison(op x86.Vex, x, y reg) *inst {
	in := c.op(op, x, y)
	if c.AVX512 {
		c.vregs[in.dst].class = mask
	}
	return in
}

// joined makes one condition of those for the two registers of an I64: `vshufps` or `kunpckbw`.
func (c *code) joined(parts target.Slice) (r reg) {
	if c.AVX512 {
		r = c.vex(x86.Kunpckbw, mask, parts[1], parts[0]).dst
	} else {
		r = c.evens(parts[0], parts[1])
	}
	v := c.recall(r)
	v.quads, v.half = parts, bothHalves
	return r
}

// parted is the reverse: `vunpck` or `kshiftrw`.
func (c *code) parted(r reg) (parts target.Slice) {
	if v := c.recall(r); v.half == bothHalves {
		return v.quads
	}
	if c.AVX512 {
		parts[0] = c.asMask(r)
		parts[1] = c.vex(x86.Kshiftrw, mask, 0, parts[0]).with(8).dst
	} else {
		parts = c.interleave(r, r)
	}
	v := c.recall(r)
	v.quads, v.half = parts, bothHalves
	return parts
}

// choose is x where a condition holds, else y: `vblendvps`, or `vpblendmd` or `vpblendmq`.
func (c *code) choose(t ir.Type, condition, x, y reg) reg {
	op, f := x86.Vblendvps, blended
	if c.AVX512 {
		op, f, condition = [...]x86.Vex{ir.I32: x86.Vpblendmd, ir.I64: x86.Vpblendmq}[t], threeOperand, c.asMask(condition)
	}
	in := c.op(op, y, x)
	in.form, in.src[2] = f, condition
	return in.dst
}

var bitwiseOps = map[ir.Op]struct{ vector, mask x86.Vex }{
	ir.And: {x86.Vpand, x86.Kandw}, ir.Or: {x86.Vpor, x86.Korw}, ir.Xor: {x86.Vpxor, x86.Kxorw}, ir.AndNot: {x86.Vpandn, x86.Kandnw},
}

func (c *code) bitwise(op ir.Op, x, y reg) reg {
	if op == ir.AndNot || op == ir.And && c.isMask(y) {
		x, y = y, x
	}
	ones, isKnown := c.known(y)
	switch host := bitwiseOps[op]; {
	case c.isMask(x) && c.isMask(y):
		return c.vex(host.mask, mask, x, y).dst
	case c.isMask(x) && op == ir.Xor && isKnown && ones == ^uint32(0):
		return c.vex(x86.Knotw, mask, 0, x).dst
	case c.isMask(x) && op == ir.And:
		in := c.op(x86.Vmovups, 0, y)
		in.src[2], in.zeroing = x, true
		return in.dst
	case op == ir.AndNot:
		return c.binary(host.vector, x, y)
	default:
		return c.commuting(host.vector, x, y)
	}
}

// Bits emits `vmovmskps` or `kmovw`.
func (c *code) Bits(condition reg) reg {
	if c.AVX512 {
		return c.vex(x86.KmovwFrom, general, 0, c.asMask(condition)).dst
	}
	return c.vex(x86.Vmovmskps, general, 0, condition).dst
}

// Condition emits `rorx; kmovw`, or `rorx; and; vmovups` from the context's table.
func (c *code) Condition(bits reg, first int) reg {
	const rowBits = 5
	if !c.AVX512 {
		first -= rowBits
	}
	if first != 0 {
		bits = c.vex(x86.Rorx.Quad(x86.Qword), general, 0, bits).with(byte(first & 63)).dst
	}
	if c.AVX512 {
		return c.vex(x86.KmovwTo, mask, 0, bits).dst
	}
	return c.load(target.At(target.Context, c.frame.Conditions).Indexed(c.Scalar(ir.And, ir.I32, bits, c.Const(0xff<<rowBits)), 1))
}
