package amd64

import (
	"math"
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/engine/amd64/x86"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/target"
)

// This file is the two registers of an I64. With AVX-512 they hold the first lanes and
// the last. AVX2 shuffles cheaply only within 128 bits, so there the first holds lanes
// 0, 1, 4 and 5, and the second the others.

// middleSwapped is vpermq's control for going between those two orders.
const middleSwapped = 0xd8

// permuted takes the dwords of x and then y that a function names, with `vpermi2d`.
func (c *code) permuted(x, y reg, index func(lane uint32) uint32) reg {
	var indices [16]uint32
	for i := range indices {
		indices[i] = index(uint32(i))
	}
	return c.ternary(tied, x86.Vpermi2d, c.Constant(indices[:]), x, y).dst
}

// evens gives the low dword of each lane of an I64, and odds the high one.
func (c *code) evens(x, y reg) reg { return c.alternate(x, y, 0, 0x88) }

func (c *code) odds(x, y reg) reg { return c.alternate(x, y, 1, 0xdd) }

func (c *code) alternate(x, y reg, first uint32, control byte) reg {
	if c.AVX512 {
		return c.permuted(x, y, func(lane uint32) uint32 { return first + 2*lane })
	}
	return c.op(x86.Vshufps, x, y).with(control).dst
}

// interleave is their reverse.
func (c *code) interleave(lo, hi reg) (q target.Slice) {
	if !c.AVX512 {
		return target.Slice{c.binary(x86.Vunpcklps, lo, hi), c.binary(x86.Vunpckhps, lo, hi)}
	}
	for i := range q {
		q[i] = c.permuted(lo, hi, func(lane uint32) uint32 { return 8*uint32(i) + lane/2 + lane%2*16 })
	}
	return q
}

// halfOf is evens or odds, and remembers where the result came from.
func (c *code) halfOf(q target.Slice, h half) (r reg) {
	if h == lowHalf {
		r = c.evens(q[0], q[1])
	} else {
		r = c.odds(q[0], q[1])
	}
	v := c.recall(r)
	v.quads, v.half = q, h
	return r
}

func (c *code) pack(lo, hi reg) target.Slice {
	x, y := c.recall(lo), c.recall(hi)
	if x.half == lowHalf && y.half == highHalf && x.quads == y.quads {
		return x.quads
	}
	low, lowKnown := c.known(lo)
	if high, highKnown := c.known(hi); lowKnown && highKnown {
		return twice(ir.I64, c.quadWords(uint64(low)|uint64(high)<<32))
	}
	return c.interleave(lo, hi)
}

// spread puts an I32 in the low halves of an I64, whose high halves may hold anything.
func (c *code) spread(x reg) target.Slice {
	v := c.recall(x)
	switch _, isKnown := c.known(x); {
	case isKnown, v.uniform, v.home == repeated:
		return twice(ir.I64, x)
	case v.half == lowHalf:
		return v.quads
	case v.half == highHalf:
		return each(v.quads, v.quads, func(q, _ reg) reg { return c.shiftBy(x86.Vpsrld.Double(), q, 32) })
	}
	return c.interleave(x, x)
}

// each applies a function to the registers of two slices. If each has the same twice, that is done once.
func each(x, y target.Slice, f func(x, y reg) reg) (r target.Slice) {
	switch r[0] = f(x[0], y[0]); {
	case x[1] == x[0] && y[1] == y[0]:
		r[1] = r[0]
	case x[1] != 0:
		r[1] = f(x[1], y[1])
	}
	return r
}

// multiply is the low half of a 64-bit product: `vpmullq`, or `vpmuludq` for the low halves and `vpmulld` for the two that cross.
func (c *code) multiply(x, y reg) reg {
	if c.AVX512 {
		return c.commuting(x86.Vpmullq, x, y)
	}
	var cross reg
	switch v := c.vregs[y]; {
	case v.splat && v.value>>32 == 0:
		cross = c.commuting(x86.Vpmulld, x, c.quadWords(v.value<<32))
	case v.splat:
		cross = c.sumOfHalves(c.commuting(x86.Vpmulld, x, c.quadWords(bits.RotateLeft64(v.value, 32))))
	default:
		const halvesSwapped = 0xb1
		cross = c.sumOfHalves(c.commuting(x86.Vpmulld, x, c.op(x86.Vshufps, y, y).with(halvesSwapped).dst))
	}
	return c.commuting(x86.Vpaddq, c.commuting(x86.Vpmuludq, x, y), cross)
}

// sumOfHalves adds the low half of each element to its high half, and clears it.
func (c *code) sumOfHalves(x reg) reg {
	return c.commuting(x86.Vpaddd, c.shiftBy(x86.Vpslld.Double(), x, 32), c.bitwise(ir.And, x, c.quadWords(math.MaxUint32<<32)))
}

// shiftQuads shifts an I64 by an I32.
func (c *code) shiftQuads(op ir.Op, x target.Slice, n reg) target.Slice {
	count, isKnown := c.known(n)
	counts := x
	if !isKnown {
		counts = c.pack(c.bitwise(ir.And, n, c.words(63)), c.words(0))
	}
	shift := func(op ir.Op, x, n reg) reg {
		switch {
		case !isKnown:
			return c.binary(shifts[op].variable.Double(), x, n)
		case op == ir.Sar:
			return c.shiftBy(x86.Vpsraq, x, uint64(count%64))
		}
		return c.shiftBy(shifts[op].constant.Double(), x, uint64(count%64))
	}
	return each(x, counts, func(x, n reg) reg {
		if op != ir.Sar || c.AVX512 {
			return shift(op, x, n)
		}
		negative := c.binary(x86.Vpcmpgtq, c.words(0), x)
		return c.bitwise(ir.Xor, shift(ir.Shr, c.bitwise(ir.Xor, x, negative), n), negative)
	})
}

// widened applies a conversion that doubles the size of elements.
func (c *code) widened(op x86.Vex, x reg) target.Slice {
	extract := x86.Vextract256
	if !c.AVX512 {
		x, extract = c.op(x86.Vpermq, 0, x).with(middleSwapped).dst, x86.VextractTo
	}
	return target.Slice{c.binary(op, 0, x), c.binary(op, 0, c.into(vector, c.opTo(extract, x).with(1)))}
}

// narrowed applies one that halves it.
func (c *code) narrowed(op x86.Vex, x target.Slice) reg {
	x = each(x, x, func(x, _ reg) reg { return c.binary(op, 0, x) })
	if c.AVX512 {
		return c.op(x86.Vinsert256, x[0], x[1]).with(1).dst
	}
	return c.op(x86.Vpermq, 0, c.op(x86.Vinsertf128, x[0], x[1]).with(1).dst).with(middleSwapped).dst
}
