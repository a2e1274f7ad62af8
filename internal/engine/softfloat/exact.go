package softfloat

import (
	"math"
	"math/big"
)

// SumToOdd is x + y with its last bit set if the sum is inexact, so that it
// can be rounded again, to a format at least two bits narrower, without harm.
func SumToOdd(x, y float64) float64 {
	sum := x + y
	part := sum - x
	lost := (x - (sum - part)) + (y - part)
	if lost == 0 || math.IsNaN(lost) || math.Float64bits(sum)&1 != 0 {
		return sum
	}
	return math.Nextafter(sum, math.Copysign(math.Inf(1), lost))
}

// ScaledFMA encodes (a*b + c) * 2^scale, rounded once.
func (f *Format) ScaledFMA(a, b, c uint64, scale int, r Rounding) uint64 {
	x, y, z := f.Value(a), f.Value(b), f.Value(c)
	nearest := math.FMA(x, y, z)
	switch {
	case math.IsNaN(x * y): // on a card, zero times infinity comes before a NaN that is added
		return f.Propagate(a, b)
	case math.IsNaN(nearest):
		return f.Propagate(a, b, c)
	case math.IsInf(x, 0), math.IsInf(y, 0), math.IsInf(z, 0):
		return f.Round(nearest, r)
	}
	var v float64
	var exactZero bool
	if f == F64 {
		v, exactZero = wideFMA(x, y, z, scale, r)
	} else {
		v = math.Ldexp(SumToOdd(x*y, z), scale)
		exactZero = v == 0
	}
	if exactZero {
		// Terms of unlike sign cancel to +0, unless rounding down.
		if v = nearest; r == Down {
			v = -math.FMA(-x, y, -z)
		}
	}
	return f.Round(v, r)
}

func wideFMA(x, y, z float64, scale int, r Rounding) (v float64, exactZero bool) {
	const enough = 4400 // bits to hold any such sum
	sum := new(big.Float).SetPrec(enough).Mul(big.NewFloat(x), big.NewFloat(y))
	sum.Add(sum, big.NewFloat(z)).SetMantExp(sum, scale)
	v, accuracy := sum.Float64()
	if r == TowardZero {
		if r = Down; sum.Sign() < 0 {
			r = Up
		}
	}
	switch {
	case r == Down && accuracy == big.Above:
		v = math.Nextafter(v, math.Inf(-1))
	case r == Up && accuracy == big.Below:
		v = math.Nextafter(v, math.Inf(1))
	}
	return v, sum.Sign() == 0
}
