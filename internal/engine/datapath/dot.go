package datapath

import (
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/softfloat"
)

// Dot and matrix products do not round after each product. In each step they align several to the
// largest, drop the bits that fall off, and round the sum. This file is what the cards' ways of doing that share.

// Family is a generation of such units.
type Family uint8

// The families.
const (
	RDNA3 Family = iota + 1
	RDNA4
	CDNA1
	CDNA2
	CDNA3
)

// Dot is one step of a unit.
type Dot struct {
	Family
	// Terms is how many products it adds.
	Terms int
	// Factor is the format of the left one, and Sum that which the result is rounded to. Both are nil for integers, whose sum saturates.
	Factor, Sum *softfloat.Format
	// Saturates says that an f16 sum which overflows is the largest number.
	Saturates bool
}

// An operand of the units that align is an f32 with the factor's sign and significand, in whose low bits its exponent stands.
const (
	exponentBits = 13
	exponentBias = 512
	// nanExponent makes a product's larger than that of any two numbers. A zero's is none, which makes it smaller.
	nanExponent = 4 * exponentBias
)

// Operand prepares an f32 that has been widened from a format.
func (f Family) Operand(u Unit, x value, from *softfloat.Format) value {
	least := max(bias+1-from.Bias, 1)
	subnormal := u.below(u.exponent(x), least)
	switch {
	case f == CDNA1:
		return x
	case f == CDNA2:
		return u.AndNot(x, subnormal)
	case f == RDNA3 && from == softfloat.BF16:
		x = u.AndNot(x, u.And(subnormal, u.Int(signBit-1)))
	}
	exponent := u.MinS(u.MaxS(u.exponent(x), u.number(least)), u.Int(2*bias))
	significand := u.FMul(u.FMul(x, u.power(ir.I32, u.Sub(u.Int(bias+1), exponent))), u.float(0.5))
	code := u.Select(u.IsNaN(x), u.Int(nanExponent), u.AndNot(u.plus(exponent, exponentBias-bias), u.is(x, ir.Equal, 0)))
	return u.Or(u.AndNot(significand, u.Int(1<<exponentBits-1)), code)
}

// term is a product: a significand of less than 4, and an exponent with twice the bias.
type term struct{ significand, exponent value }

const termBias = 2 * exponentBias

func (u Unit) terms(left, right []value) (all []term) {
	significand := func(x value) value { return u.AndNot(x, u.Int(1<<exponentBits-1)) }
	for i := range left {
		all = append(all, term{u.FMul(significand(left[i]), significand(right[i])), u.low(u.Add(left[i], right[i]), exponentBits)})
	}
	return all
}

func (u Unit) largest(terms []term) value {
	top := terms[0].exponent
	for _, t := range terms[1:] {
		top = u.MaxS(top, t.exponent)
	}
	return top
}

// aligned is a term in units of 2^-24 times a larger one's power of two. One that is far smaller keeps only its sign.
func (u Unit) aligned(t term, top value) value {
	exponent := u.MaxS(u.Add(t.exponent, u.Sub(u.Int(bias+24), top)), u.Int(bias-4))
	return u.FMul(t.significand, u.left(exponent, fractionBits))
}

// unbounded is an infinity or a NaN if any term is one, as their sum would be.
func (u Unit) unbounded(terms []term) value {
	sum := terms[0].significand
	for _, t := range terms[1:] {
		sum = u.FAdd(sum, t.significand)
	}
	return sum
}

// addend takes an f32 apart. Its exponent has the bias of a term's.
func (u Unit) addend(c value) (significand, exponent value) {
	field := u.MaxS(u.exponent(c), u.Int(1))
	return u.Sub(u.magnitude(c), u.left(u.plus(field, -1), fractionBits)), u.plus(field, termBias-bias)
}

// Step adds the products of some operands to a sum.
func (d Dot) Step(u Unit, left, right []value, sum value) value {
	if d.Factor == nil {
		return u.saturatingStep(left, right, sum)
	}
	switch d.Family {
	case RDNA3:
		return d.stepRDNA3(u, u.terms(left, right), sum)
	case RDNA4:
		return d.stepRDNA4(u, u.terms(left, right), sum)
	case CDNA1:
		return d.stepCDNA1(u, left, right, sum)
	case CDNA2:
		return u.stepCDNA2(left, right, sum)
	}
	return d.stepCDNA3(u, u.terms(left, right), sum)
}
