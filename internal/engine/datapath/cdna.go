package datapath

import (
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/softfloat"
)

// This file is the matrix units of CDNA 1 to 3, for factors that are narrower than f32.

// oddSum is the sum of two f64, with its last bit set if it is inexact.
func (u Unit) oddSum(x, y value) value {
	sum, lost := u.TwoSum(x, y)
	inward := u.signs(u.Xor(u.Hi(sum), u.Hi(lost)))
	return u.Select(u.is(lost, ir.Less|ir.Greater, 0), u.Or(u.Add(sum, u.ExtendSigned(inward)), u.Long(1)), sum)
}

// stepCDNA1 rounds the exact sum. The products come to two f64: those of bf16 are two, and those of f16 are split at 2^-8.
// Boldo and Melquiond, in "Emulation of a FMA and correctly-rounded sums", show how to add three numbers with one rounding.
func (d Dot) stepCDNA1(u Unit, left, right []value, c value) value {
	zero, shifter := u.Float(ir.I64, 0), u.Float(ir.I64, 0x3p43)
	parts, plain := [2]value{zero, zero}, u.Widen(c)
	for i := range left {
		product := u.FMul(u.Widen(left[i]), u.Widen(right[i]))
		if plain = u.FAdd(plain, product); d.Factor == softfloat.BF16 {
			parts[i] = product
			continue
		}
		high := u.FSub(u.FAdd(product, shifter), shifter)
		parts = [2]value{u.FAdd(parts[0], high), u.FAdd(parts[1], u.FSub(product, high))}
	}
	first, lost := u.TwoSum(parts[0], parts[1])
	second, more := u.TwoSum(u.Widen(c), first)
	exact := u.FAdd(u.oddSum(second, u.oddSum(lost, more)), zero)
	return u.Narrow(u.Select(u.is(u.FSub(plain, plain), ir.Equal, 0), exact, plain))
}

// stepCDNA2 rounds each product to an f32, and adds those in pairs. It knows no subnormals.
func (u Unit) stepCDNA2(left, right []value, c value) value {
	subnormal := func(x value) value { return u.below(u.magnitude(x), leastNormal) }
	flushed := func(x value) value { return u.AndNot(x, u.And(subnormal(x), u.Int(signBit-1))) }
	var sums []value
	for i := range left {
		sums = append(sums, flushed(u.FMul(left[i], right[i])))
	}
	for ; len(sums) > 1; sums = sums[2:] {
		sums = append(sums, flushed(u.FAdd(sums[0], sums[1])))
	}
	return flushed(u.FAdd(u.AndNot(c, subnormal(c)), sums[0]))
}

// truncatedSum adds terms that are cut, towards zero, to 24 bits after the point of the largest.
func (u Unit) truncatedSum(terms []term) (sum, top value) {
	sum, top = u.Int(0), u.largest(terms)
	for _, t := range terms {
		sum = u.Add(sum, u.FloatToInt(u.aligned(t, top)))
	}
	return sum, top
}

// stepCDNA3 adds the products, and then that sum and the addend. Those of 8-bit floats go in two groups: the even and the odd.
func (d Dot) stepCDNA3(u Unit, terms []term, c value) value {
	significand, exponent := u.addend(c)
	significand = u.negatedWhere(u.signs(c), u.left(significand, 1))
	var sum, own value
	if d.Factor.Bits() > 8 {
		sum, own = u.truncatedSum(terms)
	} else {
		var groups [2][]term
		for i, t := range terms {
			groups[i%2] = append(groups[i%2], t)
		}
		even, evenTop := u.truncatedSum(groups[0])
		odd, oddTop := u.truncatedSum(groups[1])
		own = u.MaxS(evenTop, oddTop)
		sum = u.Add(u.floor(even, u.Sub(own, evenTop)), u.floor(odd, u.Sub(own, oddTop)))
		significand = u.AndNot(significand, u.LtS(exponent, u.plus(own, -25)))
	}
	// The products keep 32 bits after the point of the larger, the addend 24, and the result 32 in all. Nothing is below 2^-157.
	top := u.MaxS(own, exponent)
	unit := u.MaxS(u.plus(top, -termBias-32), u.number(-157))
	products := u.FRound(u.scaled(sum, u.MaxS(u.Sub(u.plus(own, -termBias-24), unit), u.number(-64))), ir.Down)
	total := u.FMA(products, u.power(ir.I64, unit), u.scaled(u.floor(significand, u.Sub(top, exponent)), u.plus(top, -termBias-24)))

	if d.Factor.ExponentBits == 8 {
		terms = u.overflowing(terms)
	}
	special := u.FAdd(u.unbounded(terms), c)
	return u.Select(u.finite(special), u.Narrow(u.cut(total, 32)), u.Select(u.IsNaN(special), u.Int(defaultNaN), special))
}

// overflowing makes infinite the significands of terms that reach 2^128. The others stay small.
func (u Unit) overflowing(terms []term) (all []term) {
	for _, t := range terms {
		beyond := u.MinS(u.MaxS(u.plus(t.exponent, -termBias-bias+1), u.Int(0)), u.Int(2))
		t.significand = u.FMul(u.FMul(u.FMul(t.significand, u.power(ir.I32, beyond)), u.float(0x1p126)), u.float(0x1p-126))
		all = append(all, t)
	}
	return all
}
