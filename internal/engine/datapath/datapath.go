// Package datapath builds, as IR, the arithmetic units of AMD's cards whose results the manuals only bound.
// Each gives a card's own bits. The package knows nothing of machine code.
//
// The stages and coefficients of the transcendental unit, and the dot products of RDNA, are those that AMD
// has fitted to captures for rocjitsu (ROCm/rocm-systems, MIT licence). The matrix units of CDNA follow
// Xie et al., "Bit-Accurate Modeling of GPU Matrix Multiply-Accumulate Units", and Microsoft's MMA-Sim.
package datapath

import (
	"math"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

type value = *ir.Value

// Unit adds a card's arithmetic to what a builder is making. Its operands and results are f32.
type Unit struct{ *ir.Builder }

// The fields of an f32.
const (
	signBit      = 1 << 31
	fractionBits = 23
	fractionMask = 1<<fractionBits - 1
	leastNormal  = 1 << fractionBits
	infinity     = 0xff << fractionBits
	bias         = 127
	defaultNaN   = 0xffc00000
)

func (u Unit) number(n int) value { return u.Int(uint32(n)) }

func (u Unit) plus(v value, n int) value  { return u.Add(v, u.number(n)) }
func (u Unit) left(v value, n int) value  { return u.Shl(v, u.number(n)) }
func (u Unit) right(v value, n int) value { return u.Shr(v, u.number(n)) }
func (u Unit) low(v value, n int) value   { return u.And(v, u.number(1<<n-1)) }

// floor divides a signed I32 by 2^n, rounding down. The count may be large, but not negative.
func (u Unit) floor(v, n value) value { return u.Sar(v, u.MinS(n, u.number(31))) }

// signs is a condition for the lanes whose top bit is set.
func (u Unit) signs(v value) value { return u.Sar(v, u.number(31)) }

// negatedWhere is -v where a condition holds.
func (u Unit) negatedWhere(c, v value) value { return u.Sub(u.Xor(v, c), c) }

func (u Unit) below(v value, n int) value { return u.LtS(v, u.number(n)) }

func (u Unit) magnitude(x value) value { return u.AndNot(x, u.Int(signBit)) }

// exponent is the biased one of an f32.
func (u Unit) exponent(x value) value { return u.right(u.magnitude(x), fractionBits) }

func (u Unit) float(c float64) value { return u.Float(ir.I32, c) }

func (u Unit) finite(x value) value { return u.below(u.magnitude(x), infinity) }

// power is 2^n as an f32 or an f64, for n in the normal range.
func (u Unit) power(t ir.Type, n value) value {
	if t == ir.I64 {
		return u.Pack(u.Int(0), u.left(u.plus(n, 1023), 20))
	}
	return u.left(u.plus(n, bias), fractionBits)
}

// scaled is a signed I32 times 2^n, as an f64.
func (u Unit) scaled(v, n value) value { return u.FMul(u.IntToFloat(ir.I64, v), u.power(ir.I64, n)) }

// nearest divides a signed I32 or I64 by 2^n, and gives the nearest I32. A tie goes to the even one.
func (u Unit) nearest(v value, n int) value {
	odd := u.low(u.asWord(u.right(v, n)), 1)
	if v.Type == ir.I64 {
		return u.Lo(u.right(u.Add(v, u.Extend(u.plus(odd, 1<<(n-1)-1))), n))
	}
	return u.Sar(u.Add(v, u.plus(odd, 1<<(n-1)-1)), u.number(n))
}

func (u Unit) asWord(v value) value {
	if v.Type == ir.I64 {
		return u.Lo(v)
	}
	return v
}

// truncatedProduct is x*y / 2^n, rounded down.
func (u Unit) truncatedProduct(x, y value, n int) value { return u.Lo(u.right(u.MulWideU(x, y), n)) }

// roundedProduct is what the unit's multiplier gives for two numbers of 24 bits:
// x*y / 2^23, rounded to the nearest integer that has no more than 24 significant bits.
func (u Unit) roundedProduct(x, y value) value {
	a, b, shifter := u.IntToFloat(ir.I32, x), u.FMul(u.IntToFloat(ir.I32, y), u.float(0x1p-23)), u.float(0x1p23)
	large, small := u.FMul(a, b), u.FSub(u.FMA(a, b, shifter), shifter)
	return u.FloatToInt(u.Select(u.FCmp(ir.Less, large, shifter), small, large))
}

// cut rounds an f64 down to so many significant bits.
func (u Unit) cut(x value, bits int) value {
	dropped := uint32(1)<<(53-bits) - 1
	return u.AndNot(u.Add(x, u.Extend(u.And(u.signs(u.Hi(x)), u.Int(dropped)))), u.Long(uint64(dropped)))
}

// width is how many bits a number of up to 24 has. It is negative for zero.
func (u Unit) width(v value) value {
	return u.plus(u.right(u.IntToFloat(ir.I32, v), fractionBits), 1-bias)
}

// headroom is how far a number can be moved left, four bits at a time, and keep within some bits.
func (u Unit) headroom(v value, bits int) value {
	return u.AndNot(u.MinS(u.MaxS(u.Sub(u.number(bits), u.width(v)), u.Int(0)), u.number(bits)), u.Int(3))
}

// lookUp gives each lane its row of a table.
func (u Unit) lookUp(row value, rows int, entry func(row int) int) (found value) {
	const few = 8
	for first := 0; first < rows; first += u.Lanes {
		if first > 0 && rows-first <= few {
			for ; first < rows; first++ {
				found = u.Select(u.Eq(row, u.number(first)), u.number(entry(first)), found)
			}
			return found
		}
		part := u.Shuffle(u.Table(func(lane int) uint32 { return uint32(entry(min(first+lane, rows-1))) }), row)
		if first > 0 {
			part = u.Select(u.below(row, first), found, part)
		}
		found = part
	}
	return found
}

// unlessNaN is a result, or else the operand made quiet if that is a NaN.
func (u Unit) unlessNaN(x, result value) value {
	return u.Select(u.IsNaN(x), u.Or(x, u.Int(leastNormal>>1)), result)
}

func (u Unit) is(x value, r ir.Relation, c float64) value { return u.FCmp(r, x, u.Float(x.Type, c)) }

func (u Unit) infinite(sign int) value { return u.float(math.Inf(sign)) }
