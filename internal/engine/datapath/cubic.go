package datapath

import "github.com/softwave-gpu/softwave/internal/engine/ir"

// The transcendental unit splits a function's range into segments. Within one, it computes
//
//	c0 + c1*f + (c2 + c3*f) * f²
//
// where f is the distance from the segment's start. Each product is rounded to 24 bits, and the square is cut to 24.
// This file is the reciprocal and the roots. Their coefficients count quarters of the result's last place.
//
// rocjitsu completes its models of these three with tables of some thousands of exceptions. The stages
// here are those of its logarithm and exponential, and give the cards' digests with no such table.

// segment holds the magnitudes of c0 to c3.
type segment [4]int

// coefficients gives each lane those of its segment. The last two fit in one word, which spares a look-up.
func (u Unit) coefficients(table []segment, row value, cubicBits int) (c [4]value) {
	for i := range 2 {
		c[i] = u.lookUp(row, len(table), func(n int) int { return table[n][i] })
	}
	both := u.lookUp(row, len(table), func(n int) int { return table[n][2]<<cubicBits | table[n][3] })
	c[2], c[3] = u.right(both, cubicBits), u.low(both, cubicBits)
	return c
}

// total rounds the sum of 32nds of the last place, and a signed number of its 2^fine parts.
func (u Unit) total(coarse, rest value, fine int) value {
	// The last whole place stays with the fraction, since it decides a tie.
	return u.Add(u.left(u.right(coarse, 6), 1), u.nearest(u.Add(u.left(u.low(coarse, 6), fine-5), rest), fine))
}

// inner is c2 - c3*f for a segment of some bits, rounded to c2's place times 2^-places. The unit takes f a little long: by 2^-extra.
func (u Unit) inner(c [4]value, f value, places, extra int) value {
	// The leading term is even, so it has no say in a tie.
	return u.Sub(u.left(c[2], places), u.nearest(u.Mul(c[3], u.plus(u.left(f, extra), 1)), 18+extra-places))
}

// falling is the reciprocal of a number in [1, 2), or of the root of one in [1, 4). The root's slope is half as steep, so its terms have one more bit.
func (u Unit) falling(table []segment, index value, more int) value {
	c, f := u.coefficients(table, u.right(index, 18), 11), u.low(index, 18)
	linear, half := u.roundedProduct(u.left(c[1], 3+more), u.left(f, 6)), u.right(f, 1)
	curve := u.roundedProduct(u.inner(c, f, 8+more, 2), u.truncatedProduct(half, half, 10))
	coarse := u.Add(u.left(c[0], 3), u.Sar(u.Sub(u.Int(0), linear), u.number(1+more)))
	return u.Add(u.float(0.25), u.total(coarse, curve, 11+more))
}

// Reciprocal is 1/x. Subnormals count as zeros, in the result too.
func (u Unit) Reciprocal(x value) value {
	size := u.magnitude(x)
	v := u.Sub(u.falling(reciprocals, u.low(x, fractionBits), 0), u.Sub(u.And(size, u.Int(infinity)), u.float(1)))
	v = u.Select(u.below(size, leastNormal), u.infinite(1), u.AndNot(v, u.below(v, leastNormal)))
	return u.unlessNaN(x, u.Or(v, u.And(x, u.Int(signBit))))
}

// quartered splits a positive number into an index of [1, 4), and half of the rest of its exponent, in place.
func (u Unit) quartered(x value) (index, half value) {
	above := u.Sub(x, u.float(1))
	return u.low(above, fractionBits+1), u.left(u.Sar(above, u.number(fractionBits+1)), fractionBits)
}

// ofPositive is a result that is only for positive, normal numbers, and those for a zero of either sign and for infinity.
func (u Unit) ofPositive(x, result, ofZero, ofInfinity value) value {
	result = u.Select(u.Eq(x, u.Int(infinity)), ofInfinity, u.Select(u.signs(x), u.Int(defaultNaN), result))
	return u.unlessNaN(x, u.Select(u.below(u.magnitude(x), leastNormal), ofZero, result))
}

// ReciprocalRoot is 1/√x.
func (u Unit) ReciprocalRoot(x value) value {
	index, half := u.quartered(x)
	return u.ofPositive(x, u.Sub(u.falling(reciprocalRoots, index, 1), half), u.Or(u.And(x, u.Int(signBit)), u.infinite(1)), u.Int(0))
}

// Root is √x. Its segments are twice as long as the others', and its c2 counts eighths.
func (u Unit) Root(x value) value {
	index, half := u.quartered(x)
	c, f := u.coefficients(roots, u.right(index, 19), 10), u.low(index, 19)
	linear, quarter := u.roundedProduct(u.left(c[1], 2), u.left(f, 5)), u.right(f, 2)
	curve := u.roundedProduct(u.inner(c, f, 8, 1), u.truncatedProduct(quarter, quarter, 10))
	v := u.total(u.Add(u.left(c[0], 3), u.right(linear, 1)), u.Sub(u.Int(0), curve), 12)
	return u.ofPositive(x, u.Add(u.Add(v, half), u.Float(ir.I32, 1)), u.And(x, u.Int(signBit)), u.infinite(1))
}
