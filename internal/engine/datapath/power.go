package datapath

import (
	"math"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// This file is the transcendental unit's exponential and logarithm.

// Exp is 2^x. A result that would be subnormal is zero.
func (u Unit) Exp(x value) value {
	// The operand has 29 bits after its point. A negative one is complemented, and so falls short by the last of them.
	size, negative := u.magnitude(x), u.signs(x)
	rounded := u.FRound(size, ir.TowardZero)
	whole := u.Xor(u.FloatToInt(rounded), negative)
	part := u.low(u.Xor(u.FloatToInt(u.FMul(u.FSub(size, rounded), u.float(0x1p29))), negative), 29)

	c, f := u.coefficients(powers, u.right(part, 24), 6), u.low(part, 24)
	short := u.right(f, 6)
	inner := u.nearest(u.Add(u.left(c[2], 7), u.Mul(c[3], short)), 7)
	curve := u.roundedProduct(inner, u.truncatedProduct(short, short, 12))
	v := u.total(u.Add(c[0], u.right(u.roundedProduct(c[1], f), 1)), curve, 13)
	v = u.Add(v, u.left(u.plus(whole, bias-1), fractionBits))

	v = u.Select(u.is(size, ir.Less, 0x1p-24), u.float(1), u.AndNot(v, u.is(x, ir.Less, 1-bias)))
	return u.unlessNaN(x, u.Select(u.is(x, ir.Less, bias+1), v, u.infinite(1)))
}

// The rows of the logarithm's table that follow the 32 plain ones.
const (
	refinedRow = 32 + iota // the upper half of the second segment
	aboveOne               // three rows for the first segment, when the exponent is zero
	_
	_
	belowOne // two rows for the last 2^18 numbers before one
)

// Log is the logarithm of x to base 2.
func (u Unit) Log(x value) value {
	// Near one, where the result is small, the distance from one is moved left so that the products keep their bits.
	const reach = 1 << 18
	distance := u.Sub(x, u.float(1))
	under, over := u.LeU(u.plus(distance, reach), u.number(reach-1)), u.LeU(distance, u.number(reach-1))
	near := u.Or(under, over)
	f := u.Select(under, u.Sub(u.Int(0), distance), u.low(x, 18))
	moved := u.And(u.headroom(f, 18), near)
	long := u.Shl(f, moved)

	row := u.Select(u.Eq(u.And(x, u.Int(63<<17)), u.Int(3<<17)), u.Int(refinedRow), u.low(u.right(x, 18), 5))
	row = u.Select(over, u.plus(u.MinU(u.right(f, 16), u.Int(2)), aboveOne), row)
	row = u.Select(under, u.plus(u.MinU(u.right(f, 17), u.Int(1)), belowOne), row)
	var c [4]value
	for i := range c {
		c[i] = u.lookUp(row, len(logarithms), func(n int) int { return logarithms[n][i] })
	}

	linear, square := u.truncatedProduct(c[1], long, 13), u.truncatedProduct(f, long, 12)
	step := u.Select(under, u.plus(f, -1), u.Not(u.left(f, 1)))
	inner := u.nearest(u.Add(u.left(u.Extend(c[2]), 22), u.MulWideS(c[3], step)), 22)

	// Both sums count 2^-35, less the move. That of a plain row has its constant and its line in 2^-30.
	wide := func(v value, by float64) value { return u.FMul(u.IntToFloat(ir.I64, v), u.Float(ir.I64, by)) }
	roundedUp := u.Lo(u.right(u.Add(u.MulWideU(inner, square), u.Long(1<<26-1)), 26))
	rising := u.Sub(u.Add(c[0], u.left(linear, 2)), u.roundedProduct(inner, square))
	fine := u.Select(under, u.left(u.Sub(u.Sub(c[0], linear), roundedUp), 1), u.Select(over, rising, u.Sub(u.Int(0), u.roundedProduct(inner, square))))
	coarse, whole := u.AndNot(u.Add(c[0], u.right(linear, 3)), near), u.AndNot(u.Sar(distance, u.number(fractionBits)), near)
	sum := u.FAdd(u.FAdd(wide(whole, 1), wide(coarse, 0x1p-30)), u.scaled(fine, u.Sub(u.number(-35), moved)))

	// The result is rounded down. Just above one, it then goes up by a place.
	v := u.AndNot(u.Sub(u.Narrow(u.cut(sum, 24)), over), u.Eq(distance, u.Int(0)))
	return u.ofPositive(x, v, u.infinite(-1), u.infinite(1))
}

// series is a polynomial in an f64.
func (u Unit) series(x value, degree int, coefficient func(i int) float64) value {
	sum := u.Float(ir.I64, coefficient(degree))
	for i := degree - 1; i >= 0; i-- {
		sum = u.FMA(sum, x, u.Float(ir.I64, coefficient(i)))
	}
	return sum
}

// ToOdd narrows an f64, and sets the last bit if that is inexact. The f32 can then be rounded to 16 bits without harm.
func (u Unit) ToOdd(x value) value {
	const dropped = 1<<29 - 1
	sticky := u.And(u.plus(u.And(u.Lo(x), u.Int(dropped)), dropped), u.Int(dropped+1))
	return u.Narrow(u.Pack(u.Or(u.AndNot(u.Lo(x), u.Int(dropped)), sticky), u.Hi(x)))
}

// HalfExp is Exp for an f16, which the cards round correctly. Its result has yet to be rounded.
func (u Unit) HalfExp(x value) value {
	limited := u.Arithmetic(ir.FMax, u.Arithmetic(ir.FMin, x, u.float(32)), u.float(-32))
	whole := u.FRound(limited, ir.Nearest)
	v := u.series(u.Widen(u.FSub(limited, whole)), 9, func(i int) float64 {
		term := 1.0
		for n := 1; n <= i; n++ {
			term *= math.Ln2 / float64(n)
		}
		return term
	})
	return u.Select(u.finite(x), u.FMul(u.ToOdd(v), u.power(ir.I32, u.FloatToInt(whole))), u.AndNot(x, u.Eq(x, u.infinite(-1))))
}

// HalfLog is to Log as HalfExp is to Exp.
func (u Unit) HalfLog(x value) value {
	// With m near one, ln m is twice the inverse hyperbolic tangent of (m - 1) / (m + 1).
	whole := u.Sar(u.Sub(x, u.float(math.Sqrt2/2)), u.number(fractionBits))
	m, one := u.Widen(u.Sub(x, u.left(whole, fractionBits))), u.Float(ir.I64, 1)
	t := u.FDiv(u.FSub(m, one), u.FAdd(m, one))
	v := u.FMA(t, u.series(u.FMul(t, t), 6, func(i int) float64 { return 2 * math.Log2E / float64(2*i+1) }), u.IntToFloat(ir.I64, whole))
	return u.ofPositive(x, u.ToOdd(v), u.infinite(-1), u.infinite(1))
}
