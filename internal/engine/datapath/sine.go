package datapath

import "github.com/softwave-gpu/softwave/internal/engine/ir"

// The transcendental unit has tables of the sine and the cosine over the first eighth of a turn. An angle, in 2^31 parts
// of a turn, is brought there by symmetry. One that has been mirrored is complemented, and so falls short by one part.

// Sine is sin(2πx). It keeps subnormals.
func (u Unit) Sine(x value) value {
	const small, turn = 0x39c00000, 0xc90fd5p-21 // below that angle, the unit multiplies by its 2π
	v := u.turned(x, 0, u.signs(x))
	return u.Select(u.below(u.magnitude(x), small), u.FMul(x, u.float(turn)), v)
}

// Cosine is cos(2πx).
func (u Unit) Cosine(x value) value { return u.turned(x, 1, u.Int(0)) }

// turned is the sine of |x| and so many quarter turns, negated where a condition holds.
func (u Unit) turned(x value, quarters int, negated value) value {
	size := u.magnitude(x)
	angle := u.plus(u.FloatToInt(u.FMul(u.FSub(size, u.FRound(size, ir.TowardZero)), u.float(0x1p31))), quarters<<29)
	mirrored := u.signs(u.left(angle, 3))
	place, cosine := u.low(u.Xor(angle, mirrored), 28), u.Xor(u.signs(u.left(angle, 2)), mirrored)

	v := u.Select(u.And(cosine, u.below(place, 46592)), u.float(1), u.eighth(place, cosine, mirrored))
	sign := u.And(u.Xor(u.left(angle, 1), negated), u.Int(signBit))
	v = u.Or(v, u.AndNot(sign, u.Eq(v, u.Int(0))))
	return u.unlessNaN(x, u.Select(u.finite(x), v, u.Int(defaultNaN)))
}

// eighth is the sine or the cosine of an angle within an eighth of a turn. The result is cut to an f32.
func (u Unit) eighth(place, cosine, mirrored value) value {
	row, f := u.Or(u.right(place, 24), u.And(cosine, u.Int(16))), u.low(place, 24)
	c := u.coefficients(sines, row, 11)
	first, second := u.Eq(row, u.Int(0)), u.Eq(row, u.Int(1))
	early := u.Or(first, second)

	// The cosine's inner term counts from the segment's other end.
	step := u.Mul(c[3], u.low(u.right(u.Xor(f, cosine), 6), 18))
	inner := u.Add(u.left(u.Sub(c[2], u.And(c[3], cosine)), 7), u.nearest(step, 11))

	// The sine's first segment moves a small angle left, as the logarithm does.
	whole := u.Sub(f, mirrored)
	moved, short := u.And(u.headroom(whole, 24), first), u.right(f, 7)
	curve := u.roundedProduct(inner, u.truncatedProduct(u.Shl(short, moved), short, 10))

	// The line's operand is rounded to 20 bits, or in the second segment to 22. No carry leaves its low 20.
	dropped := u.Select(second, u.Int(2), u.Int(4))
	rounded := u.Shr(u.Add(f, u.Shl(u.Int(1), u.plus(dropped, -1))), dropped)
	rounded = u.Shl(u.MinU(rounded, u.Or(u.Shr(f, dropped), u.number(1<<20-1))), dropped)

	line := u.negatedWhere(cosine, u.roundedProduct(u.left(c[1], 2), rounded))
	usual := u.Sub(u.Add(u.left(c[0], 3), line), u.left(u.right(u.plus(curve, 63), 6), 1))

	// The sine's first two segments keep five more bits, and cut the line where the others round it.
	spread := u.headroom(whole, 25)
	held := u.And(mirrored, u.Eq(u.low(u.Shl(whole, moved), 20), u.Int(0)))
	operand, shift := u.Select(first, u.Add(u.Shl(whole, spread), held), rounded), u.Select(first, u.plus(u.Sub(spread, moved), 18), u.Int(20))
	line = u.Shl(u.Lo(u.Shr(u.MulWideU(c[1], operand), shift)), u.Select(first, u.Int(2), u.Int(4)))
	fine := u.Sub(u.Add(u.left(c[0], 8), line), curve)

	v := u.scaled(u.Select(early, fine, usual), u.Select(early, u.Sub(u.number(-34), moved), u.number(-29)))
	return u.Narrow(u.cut(v, 24))
}
