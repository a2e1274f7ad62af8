package amd64

import (
	"github.com/softwave-gpu/softwave/internal/engine/amd64/x86"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/target"
)

// This file chooses the instructions for the IR's elementwise operations.

// operation is the arguments of Lanewise.
type operation struct {
	op      ir.Op
	t, from ir.Type
	imm     uint64
	x, y, z target.Slice
}

type selector func(c *code, o operation) target.Slice

// selectors has a row for each operation that has host instructions. The interpreter does the others.
var selectors = [...]selector{
	ir.Splat: func(_ *code, o operation) target.Slice { return o.x },
	ir.Pack:  func(c *code, o operation) target.Slice { return c.pack(o.x[0], o.y[0]) },
	ir.Lo:    func(c *code, o operation) target.Slice { return target.Slice{c.halfOf(o.x, lowHalf)} },
	ir.Hi:    func(c *code, o operation) target.Slice { return target.Slice{c.halfOf(o.x, highHalf)} },

	ir.Add: integer((*code).commuting, x86.Vpaddd, x86.Vpaddq), ir.Sub: integer((*code).binary, x86.Vpsubd, x86.Vpsubq),
	ir.Mul: (*code).product, ir.MulWideU: wideProduct(x86.Vpmuludq), ir.MulWideS: wideProduct(x86.Vpmuldq),
	ir.And: (*code).logic, ir.Or: (*code).logic, ir.Xor: (*code).logic, ir.AndNot: (*code).logic,
	ir.Shl: (*code).shift, ir.Shr: (*code).shift, ir.Sar: (*code).shift,
	ir.MinU: integer((*code).commuting, x86.Vpminud), ir.MaxU: integer((*code).commuting, x86.Vpmaxud),
	ir.MinS: integer((*code).commuting, x86.Vpminsd), ir.MaxS: integer((*code).commuting, x86.Vpmaxsd),
	ir.Eq: (*code).relation, ir.LtS: (*code).relation, ir.LeU: (*code).relation, ir.FCmp: (*code).relation,
	ir.OnesCount: (*code).onesCount, ir.Select: (*code).selection, ir.Merge: (*code).selection,

	ir.FAdd: float(x86.Vaddps), ir.FSub: float(x86.Vsubps), ir.FMul: float(x86.Vmulps), ir.FDiv: float(x86.Vdivps),
	ir.FMin: float(x86.Vminps), ir.FMax: float(x86.Vmaxps),
	ir.FSqrt: float(x86.Vsqrtps), ir.FRound: float(x86.Vroundps), ir.FMA: (*code).multiplyAdd,
	ir.IntToFloat: conversion(x86.Vcvtdq2ps, x86.Vcvtdq2pd), ir.FloatToInt: conversion(x86.Vcvttps2dq, x86.Vcvttpd2dq),
	ir.Widen: conversion(x86.Vex{}, x86.Vcvtps2pd), ir.Narrow: conversion(x86.Vex{}, x86.Vcvtpd2ps),
	ir.FromHalf: (*code).fromHalf, ir.ToHalf: (*code).toHalf,

	ir.PickBytes: (*code).pickBytes, ir.DotHalves: integer((*code).commuting, x86.Vpmaddwd),
	ir.SarHalves: func(c *code, o operation) target.Slice { return target.Slice{c.shiftBy(x86.Vpsraw, o.x[0], o.imm)} },
}

func (c *code) Has(op ir.Op) bool { return int(op) < len(selectors) && selectors[op] != nil }

func (c *code) Lanewise(op ir.Op, t, from ir.Type, imm uint64, args ...target.Slice) target.Slice {
	var all [3]target.Slice
	copy(all[:], args)
	return selectors[op](c, operation{op, t, from, imm, all[0], all[1], all[2]})
}

// integer takes the instructions for an I32 and an I64.
func integer(emit func(c *code, op x86.Vex, x, y reg) reg, ops ...x86.Vex) selector {
	return func(c *code, o operation) target.Slice {
		return each(o.x, o.y, func(x, y reg) reg { return emit(c, ops[o.t-ir.I32], x, y) })
	}
}

func (c *code) product(o operation) target.Slice {
	if o.t == ir.I64 {
		return each(o.x, o.y, c.multiply)
	}
	return target.Slice{c.commuting(x86.Vpmulld, o.x[0], o.y[0])}
}

func wideProduct(op x86.Vex) selector {
	return func(c *code, o operation) target.Slice {
		return each(c.spread(o.x[0]), c.spread(o.y[0]), func(x, y reg) reg { return c.commuting(op, x, y) })
	}
}

func (c *code) logic(o operation) target.Slice {
	return each(o.x, o.y, func(x, y reg) reg { return c.bitwise(o.op, x, y) })
}

var shifts = map[ir.Op]struct{ constant, variable x86.Vex }{
	ir.Shl: {x86.Vpslld, x86.Vpsllvd}, ir.Shr: {x86.Vpsrld, x86.Vpsrlvd}, ir.Sar: {x86.Vpsrad, x86.Vpsravd},
}

func (c *code) shift(o operation) target.Slice {
	if o.t == ir.I64 {
		return c.shiftQuads(o.op, o.x, o.y[0])
	}
	if count, isKnown := c.known(o.y[0]); isKnown {
		return target.Slice{c.shiftBy(shifts[o.op].constant, o.x[0], uint64(count%32))}
	}
	return target.Slice{c.binary(shifts[o.op].variable, o.x[0], c.bitwise(ir.And, o.y[0], c.words(31)))}
}

// predicates is vcmpps's code for each set of ir.Relation.
var predicates = [16]byte{0x0b, 0x11, 0x00, 0x12, 0x1e, 0x0c, 0x1d, 0x07, 0x03, 0x19, 0x08, 0x1a, 0x16, 0x04, 0x15, 0x0f}

func (c *code) relation(o operation) target.Slice {
	of := func(dwords, quads x86.Vex) x86.Vex { return [...]x86.Vex{ir.I32: dwords, ir.I64: quads}[o.from] }
	r := each(o.x, o.y, func(x, y reg) reg {
		switch {
		case o.op == ir.FCmp:
			return c.comparison(of(x86.Vcmpps, x86.Vcmpps.Double()), x, y).with(predicates[o.imm]).dst
		case o.op == ir.Eq:
			in := c.comparison(of(x86.Vpcmpeqd, x86.Vpcmpeqq), x, y)
			in.commutes = true
			return in.dst
		case o.op == ir.LtS:
			return c.comparison(of(x86.Vpcmpgtd, x86.Vpcmpgtq), y, x).dst
		case c.AVX512:
			const notAbove = 2
			return c.comparison(of(x86.Vpcmpud, x86.Vpcmpuq), x, y).with(notAbove).dst
		case o.from == ir.I32:
			return c.commuting(x86.Vpcmpeqd, c.commuting(x86.Vpmaxud, x, y), y)
		}
		sign := c.quadWords(1 << 63)
		return c.bitwise(ir.Xor, c.binary(x86.Vpcmpgtq, c.bitwise(ir.Xor, x, sign), c.bitwise(ir.Xor, y, sign)), c.words(^uint32(0)))
	})
	if o.from == ir.I64 {
		return target.Slice{c.joined(r)}
	}
	return r
}

func (c *code) selection(o operation) target.Slice {
	if o.t == ir.I32 {
		return target.Slice{c.choose(o.t, o.x[0], o.y[0], o.z[0])}
	}
	parts := c.parted(o.x[0])
	return target.Slice{c.choose(o.t, parts[0], o.y[0], o.z[0]), c.choose(o.t, parts[1], o.y[1], o.z[1])}
}

func ofType(op x86.Vex, t ir.Type) x86.Vex {
	if t == ir.I64 {
		return op.Double()
	}
	return op
}

// float never commutes its operands: which NaN comes out depends on their order.
func float(op x86.Vex) selector {
	return func(c *code, o operation) target.Slice {
		if o.y[0] != 0 {
			return each(o.x, o.y, func(x, y reg) reg { return c.binary(ofType(op, o.t), x, y) })
		}
		return each(o.x, o.x, func(x, _ reg) reg {
			const quietly = 8
			in := c.op(ofType(op, o.t), 0, x)
			if o.op == ir.FRound {
				in.with(byte(o.imm) | quietly)
			}
			return in.dst
		})
	}
}

func (c *code) multiplyAdd(o operation) (r target.Slice) {
	for i := range int(o.t) {
		in := c.ternary(fused, ofType(x86.Vfmadd231ps, o.t), o.x[i], o.y[i], o.z[i])
		in.size, r[i] = sizeOf(o.t), in.dst
	}
	return r
}

// conversion takes the instruction for elements that keep their size, and that for the others.
func conversion(same, resizing x86.Vex) selector {
	return func(c *code, o operation) target.Slice {
		switch o.t {
		case o.from:
			return target.Slice{c.binary(same, 0, o.x[0])}
		case ir.I64:
			return c.widened(resizing, o.x[0])
		}
		return target.Slice{c.narrowed(resizing, o.x)}
	}
}

// fromHalf packs the halves together, for `vcvtph2ps`. It looks at the last instruction for a shorter way.
func (c *code) fromHalf(o operation) target.Slice {
	var made inst
	var packed reg
	x := o.x[0]
	if n := len(c.insts); n > 0 && c.insts[n-1].dst == x {
		made = c.insts[n-1]
	}
	switch mask, isKnown := c.known(made.src[1]); {
	case made.vex == x86.Vpmovzxwd && made.src[1] == 0: // they lie so in memory
		made.vex, made.dst = x86.Vcvtph2ps, c.newReg(vector)
		c.insts = append(c.insts, made)
		return target.Slice{made.dst}
	case c.AVX512:
		packed = c.into(vector, c.opTo(x86.VpmovdwTo, x))
	case made.vex == x86.Vpand && isKnown && mask == 0xffff:
		packed = c.sortHalves(made.src[0])
	case made.vex == x86.Vpsrld && made.form == shiftedBy && made.imm == 16 && c.recall(made.src[1]).sorted != 0:
		packed = c.into(vector, c.opTo(x86.VextractTo, c.sortHalves(made.src[1])).with(1))
	default:
		packed = c.op(x86.Vpermq, 0, c.binary(x86.Vpackusdw, x, x)).with(middleSwapped).dst
	}
	return target.Slice{c.binary(x86.Vcvtph2ps, 0, packed)}
}

// sortHalves puts the low halves of eight lanes before their high ones, with `vpshufb` and `vpermq`.
func (c *code) sortHalves(x reg) reg {
	if c.recall(x).sorted == 0 {
		sorted := c.op(x86.Vpermq, 0, c.binary(x86.Vpshufb, x, c.Constant([]uint32{0x05040100, 0x0d0c0908, 0x07060302, 0x0f0e0b0a}))).with(middleSwapped).dst
		c.recall(x).sorted = sorted
	}
	return c.recall(x).sorted
}

func (c *code) toHalf(o operation) target.Slice {
	return target.Slice{c.binary(x86.Vpmovzxwd, 0, c.into(vector, c.opTo(x86.Vcvtps2phTo, o.x[0]).with(byte(o.imm))))}
}

// pickBytes turns a selector of each lane's bytes into one of each four lanes' bytes, for `vpshufb`.
func (c *code) pickBytes(o operation) target.Slice {
	const everyByte, used = 0x01010101, (ir.NoByte | 3) * 0x01010101
	picks, isKnown := c.known(o.y[0])
	if picks &= used; !isKnown {
		picks = 0
	}
	indices := c.Constant([]uint32{picks, picks + 4*everyByte, picks + 8*everyByte, picks + 12*everyByte})
	if !isKnown {
		indices = c.bitwise(ir.Or, c.bitwise(ir.And, o.y[0], c.words(used)), indices)
	}
	return target.Slice{c.binary(x86.Vpshufb, o.x[0], indices)}
}

// onesCount looks up the count of each four bits with `vpshufb`, and adds those of a dword with a multiplication.
func (c *code) onesCount(o operation) target.Slice {
	counts, low := c.Constant([]uint32{0x02010100, 0x03020201, 0x03020201, 0x04030302}), c.words(0x0f0f0f0f)
	sums := each(o.x, o.x, func(x, _ reg) reg {
		lookUp := func(x reg) reg { return c.binary(x86.Vpshufb, counts, c.bitwise(ir.And, x, low)) }
		return c.commuting(x86.Vpaddd, lookUp(x), lookUp(c.shiftBy(x86.Vpsrld, x, 4)))
	})
	if o.from == ir.I64 {
		sums[0] = c.commuting(x86.Vpaddd, c.evens(sums[0], sums[1]), c.odds(sums[0], sums[1]))
	}
	return target.Slice{c.shiftBy(x86.Vpsrld, c.commuting(x86.Vpmulld, sums[0], c.words(0x01010101)), 24)}
}
