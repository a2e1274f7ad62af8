package datapath

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/softfloat"
)

// This file is the dot products of RDNA 3 and 4, of which their matrix products are made.
// Products keep 24 bits after the point of the largest, and the addend keeps 26.

// top gives the exponent that all is aligned to, and the addend's magnitude in units of 2^-24 of it, before it is moved right by some bits.
func (d Dot) top(u Unit, products, significand, exponent value) (top, addend, shift value) {
	least := u.plus(exponent, -2)
	if top = u.MaxS(products, least); d.Sum == softfloat.F16 {
		top = u.MaxS(top, u.Int(termBias-14-2))
	}
	return top, u.left(significand, 3), u.MinS(u.Sub(top, least), u.Int(31))
}

// stepRDNA3 adds in the addend's sense. A product of the other sign is complemented and not negated, even if it is zero.
// So each such product moves the sum one more unit away from the addend's sign. A subnormal addend is zero.
func (d Dot) stepRDNA3(u Unit, terms []term, c value) value {
	none, negative := u.Eq(u.exponent(c), u.Int(0)), u.signs(c)
	significand, exponent := u.Or(u.low(c, fractionBits), u.Int(leastNormal)), u.plus(u.exponent(c), termBias-bias)
	products := u.largest(terms)
	top, total, shift := d.top(u, products, u.AndNot(significand, none), u.AndNot(exponent, none))
	// Each negative product takes one from the sum. A negative addend gives one back for every product, and one for its own complement.
	total = u.Add(u.Xor(u.Shr(total, shift), negative), u.And(negative, u.number(len(terms)+1)))
	for _, t := range terms {
		total = u.Add(total, u.Add(u.FloatToInt(u.aligned(t, top)), u.signs(t.significand)))
	}
	const leastProduct = termBias - 2*(bias-1)
	total = u.AndNot(total, u.And(none, u.below(products, leastProduct)))
	scale := u.plus(top, -termBias-24)
	if d.Sum == softfloat.F16 {
		return d.unlessSpecial(u, terms, c, d.toHalf(u, total, scale))
	}
	// The sum is rounded to 24 bits first, and is zero if it is then subnormal.
	rounded := u.IntToFloat(ir.I32, total)
	v, zero := u.Add(rounded, u.left(scale, fractionBits)), u.Eq(total, u.Int(0))
	if d.Factor != softfloat.F16 { // products of f16 cannot take a sum out of the normal range
		field := u.Add(u.exponent(rounded), scale)
		v = u.Select(u.below(field, 2*bias+1), v, u.Or(u.And(rounded, u.Int(signBit)), u.Int(infinity)))
		zero = u.Or(zero, u.below(field, 1))
	}
	return d.unlessSpecial(u, terms, c, u.AndNot(v, zero))
}

// stepRDNA4 adds the products in groups of two, or of four for 8-bit floats, and then the groups and the addend. Each alignment rounds down.
func (d Dot) stepRDNA4(u Unit, terms []term, c value) value {
	significand, exponent := u.addend(c)
	top, addend, shift := d.top(u, u.largest(terms), significand, exponent)
	// An addend that loses all its bits counts for nothing, unless the unit is no more than the least normal sum.
	lost := u.AndNot(u.Eq(u.Shr(addend, shift), u.Int(0)), u.below(top, termBias+24+2-d.Sum.Bias))
	total := u.AndNot(u.Sar(u.negatedWhere(u.signs(c), addend), shift), lost)
	for group := range slices.Chunk(terms, 32/int(d.Factor.Bits())) {
		own, sum := u.largest(group), u.Int(0)
		for _, t := range group {
			sum = u.Add(sum, u.FloatToInt(u.FRound(u.aligned(t, own), ir.Down)))
		}
		total = u.Add(total, u.floor(sum, u.Sub(top, own)))
	}
	scale := u.plus(top, -termBias-24)
	if d.Sum == softfloat.F16 {
		return d.unlessSpecial(u, terms, c, d.toHalf(u, total, scale))
	}
	return d.unlessSpecial(u, terms, c, u.FAdd(u.Narrow(u.scaled(total, scale)), u.float(0)))
}

// saturatingStep adds the products of signed halves to an i32, and keeps that within its range.
func (u Unit) saturatingStep(left, right []value, sum value) value {
	products := u.Int(0)
	for i := range left {
		products = u.Add(products, u.DotHalves(left[i], right[i]))
	}
	most, least := u.Sub(u.Int(signBit-1), u.MaxS(products, u.Int(0))), u.Sub(u.Int(signBit), u.MinS(products, u.Int(0)))
	return u.Add(u.MaxS(u.MinS(sum, most), least), products)
}

// toHalf rounds total * 2^scale to an f16, and widens that. A zero is positive.
func (d Dot) toHalf(u Unit, total, scale value) value {
	v := u.ToOdd(u.scaled(total, u.MinS(scale, u.Int(bias/2))))
	if d.Saturates {
		v = u.Arithmetic(ir.FMax, u.Arithmetic(ir.FMin, v, u.float(softfloat.LargestHalf)), u.float(-softfloat.LargestHalf))
	}
	return u.FAdd(u.FromHalf(u.ToHalf(v, ir.Nearest)), u.float(0))
}

// factorNaN is, for each format of the sum, what the cards give if a factor is a NaN.
var factorNaN = map[*softfloat.Format]uint32{softfloat.F32: 0xffc00a3d, softfloat.F16: 0xffc7a000, softfloat.BF16: 0xfffd0000}

// unlessSpecial is a result, unless an operand is an infinity or a NaN. A bf16 is cut from the f32.
func (d Dot) unlessSpecial(u Unit, terms []term, c, result value) value {
	products := u.unbounded(terms)
	special, numbers := u.FAdd(products, c), u.below(u.largest(terms), nanExponent)
	if d.Factor.Bits() == 8 { // here, every NaN but the addend's is that of a factor
		numbers = u.Not(u.Or(u.IsNaN(products), u.AndNot(u.IsNaN(special), u.IsNaN(c))))
	}
	result = u.Select(numbers, u.Select(u.finite(special), result, special), u.Int(factorNaN[d.Sum]))
	if d.Sum == softfloat.BF16 {
		return u.And(result, u.Int(0xffff0000))
	}
	return result
}
