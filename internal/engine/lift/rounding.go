package lift

import (
	"math"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/softfloat"
)

// This file adds and multiplies floats, rounded as MODE says.

// directed is a*b + c, in a rounding mode that the IR lacks.
// Rounding twice in one direction is the same as once, so 16-bit floats may use it.
func (l *lifter) directed(k kind, a, b, c value) value {
	f, r := a.Type.Format(), l.rounding(k).Mode()
	return l.Call(a.Type, func(a, b, c uint64) uint64 { return f.ScaledFMA(a, b, c, 0, r) }, a, b, c)
}

func (l *lifter) fadd(k kind, a, b value) value {
	if l.rounding(k) != ir.Nearest {
		return l.directed(k, a, l.like(a, 1), b)
	}
	return l.FAdd(a, b)
}

func (l *lifter) fsub(k kind, a, b value) value {
	if l.rounding(k) != ir.Nearest {
		return l.fadd(k, a, l.Select(l.IsNaN(b), b, l.neg(b)))
	}
	return l.FSub(a, b)
}

func (l *lifter) fmul(k kind, a, b value) value {
	switch l.rounding(k) {
	case ir.Nearest:
		return l.FMul(a, b)
	case ir.Down:
		return l.directed(k, a, b, l.like(a, 0))
	}
	return l.directed(k, a, b, l.signBit(a))
}

func (l *lifter) fma(k kind, a, b, c value) value {
	switch {
	case l.rounding(k) != ir.Nearest:
		return l.directed(k, a, b, l.unlessInvalid(a, b, c))
	case k == bf16:
		// The product may be past the range of f32.
		return l.Call(ir.I32, func(a, b, c uint64) uint64 {
			return softfloat.BF16.ScaledFMA(a>>16, b>>16, c>>16, 0, softfloat.Nearest) << 16
		}, a, b, l.unlessInvalid(a, b, c))
	case k == f16:
		return l.sumToOdd(l.FMul(a, b), c)
	}
	return l.FMA(a, b, c)
}

// sumToOdd is the f32 sum with its last bit set if it is inexact, so that
// rounding it to 16 bits rounds only once.
func (l *lifter) sumToOdd(a, b value) value { return l.toOdd(l.TwoSum(a, b)) }

// toOdd takes an f32 that was rounded to nearest, and what that lost as an f32 or f64.
// If anything was lost, it gives the neighbour of the true value whose last bit is set.
func (l *lifter) toOdd(sum, lost value) value {
	sign, _ := l.top(lost)
	inward := l.negative(l.Xor(sign, sum))
	return l.Select(l.is(lost, ir.Less|ir.Greater, 0), l.Or(l.Add(sum, inward), l.Int(1)), sum)
}

// Where results are flushed, a card first rounds as if the exponent had no bound. So it flushes some that IEEE 754 rounds up to the least
// normal number. Twice the result is normal there, and shows which. encodeFloat makes this test for every f16.

// flushesEarly says whether an instruction's result is to be tested in that way.
func (l *lifter) flushesEarly(k kind) bool { return l.flushesOutput(k) || l.scales(k) }

func (l *lifter) unlessTiny(k kind, v, twice value) value {
	return l.zeroWhere(l.is(l.abs(twice), ir.Less, 2*k.leastNormal()), v)
}

// product is the result of a multiplying instruction.
func (l *lifter) product(k kind, a, b value) value {
	v := l.fmul(k, a, b)
	if k.bits > 16 && l.flushesEarly(k) {
		return l.unlessTiny(k, v, l.fmul(k, l.FAdd(a, a), b))
	}
	return v
}

// fused is that of a multiply-add.
func (l *lifter) fused(k kind, a, b, c value) value {
	if k.bits == 16 {
		return l.fma(k, a, b, c)
	}
	if c = l.fusedAddend(k, a, b, c); l.flushesEarly(k) {
		return l.fusedAndFlushed(k, a, b, c)
	}
	return l.fma(k, a, b, c)
}

func (l *lifter) fusedAndFlushed(k kind, a, b, c value) value {
	return l.unlessTiny(k, l.fma(k, a, b, c), l.fma(k, l.FAdd(a, a), b, l.FAdd(c, c)))
}

// A card gives the default NaN for 0 × infinity + NaN, and the IR gives the addend's. To mend that takes three more operations
// beside each multiply-add of f32 or f64, so the default arithmetic does not.

// unlessInvalid is an addend, or zero where the product is a NaN.
func (l *lifter) unlessInvalid(a, b, c value) value {
	return l.Select(l.IsNaN(l.FMul(a, b)), l.like(c, 0), c)
}

// fusedAddend applies that where it is wanted and can matter.
func (l *lifter) fusedAddend(k kind, a, b, c value) value {
	ordinary := func(v value) bool {
		x, known := knownNumber(v)
		return known && x != 0 && !math.IsInf(x, 0)
	}
	switch _, number := knownNumber(c); {
	case number, a == b, ordinary(a), ordinary(b), l.rounding(k) != ir.Nearest:
		return c
	case !l.source.Hardware:
		l.exception = AddendsNaN
		return c
	}
	v := l.unlessInvalid(a, b, c)
	if l.hot != nil {
		l.hot.addends[v] = c
	}
	return v
}
