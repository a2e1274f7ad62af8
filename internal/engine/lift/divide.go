package lift

import (
	"math"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/softfloat"
)

// Division is a sequence: v_div_scale moves both terms away from the ends of
// the range, Newton steps refine the quotient, v_div_fmas takes the last step
// and undoes the scaling, and v_div_fixup puts in the special cases.

func init() { family(division) }

func division(t table) {
	for _, k := range floats {
		t.ternary(named("v_div_fixup v_div_fixup_legacy", "_"+k.name), k, k.encoded(), k, k, func(l *lifter, q, d, n value) value {
			l.selects = true // the quotient is never flushed
			return l.fixQuotient(k, l.widened(q, k), d, n)
		})
		if k == f16 {
			continue
		}
		t.ternary("v_div_scale_"+k.name, k, k, k, k, (*lifter).scaleForDivision)
		t.ternary("v_div_fmas_"+k.name, k, k.encoded(), k.encoded(), k.encoded(), func(l *lifter, a, b, c value) value { return l.lastStep(k, a, b, c) })
	}
}

// lastStep is a multiply-add that undoes the scaling in the lanes that VCC names.
func (l *lifter) lastStep(k kind, a, b, c value) value {
	f, r, flushes, flag := k.format, l.rounding(k).Mode(), l.flushesEarly(k), l.condition(&isa.Operand{Kind: isa.VCC})
	unscale := func(a, b, c uint64) uint64 {
		// c is the scaled quotient, so its size tells which way it was scaled.
		by := int(2 * k.bits)
		if math.Abs(f.Value(c)) < 2 {
			by = -by
		}
		if math.IsNaN(f.Value(a) * f.Value(b)) {
			c = 0
		}
		v := f.ScaledFMA(a, b, c, by, r)
		if flushes && math.Abs(f.Value(f.ScaledFMA(a, b, c, by+1, r))) < 2*k.leastNormal() {
			return v & f.Sign()
		}
		return v
	}
	v := l.Patch(l.And(l.Ballot(flag), l.exec()), l.fused(k, a, b, c), unscale, a, b, c)
	l.noteQuotient(v, flag, a, b, c)
	return v
}

// scaleForDivision scales v, which is one of the two terms. It sets the lane's
// bit where only one of them is scaled.
func (l *lifter) scaleForDivision(v, denominator, numerator value) value {
	f, by := v.Type.Format(), 2*int(v.Type.Bits())
	wideGap, tinyExponent := uint32(96), uint32(24)
	if v.Type == ir.I64 {
		wideGap, tinyExponent = 768, 53
	}
	// The tests are on the exponents' fields, as AMD measured for rocjitsu. The manuals' pseudocode differs.
	d, n := l.exponent(denominator), l.exponent(numerator)
	hugeQuotient, tinyQuotient := l.LtS(l.Int(wideGap-1), l.Sub(n, d)), l.LtS(l.Int(wideGap-1), l.Sub(d, n))
	tinyDenominator, hugeDenominator := l.Eq(d, l.Int(0)), l.LtS(l.Int(uint32(2*f.Bias-2)), d)
	tinyNumerator := l.LtS(n, l.Int(tinyExponent+1))

	isDenominator := l.Eq(v, denominator)
	up, down := l.Int(uint32(by)), l.Int(uint32(-by))
	scale := l.Select(tinyQuotient, l.AndNot(up, isDenominator), l.And(up, tinyNumerator))
	scale = l.Select(hugeDenominator, l.And(down, l.Or(isDenominator, l.Not(tinyQuotient))), scale)
	scale = l.Select(hugeQuotient, l.And(up, isDenominator), l.Select(tinyDenominator, up, scale))

	zero, flag := l.eitherZero(denominator, numerator), l.Or(hugeQuotient, tinyQuotient)
	l.writeMask(&l.in.SDst, flag)
	scaled := l.Select(zero, l.Const(v.Type, f.NaN()), l.FMul(v, l.powerOfTwo(v.Type, scale)))
	l.noteTerm(scaled, term{v, fraction{numerator, denominator}, l.Unballot(l.maskOf(flag))})
	return scaled
}

// outOfRange gives the magnitudes to which a quotient that is too small or too large is rounded. The sign is that of a float.
func (l *lifter) outOfRange(k kind, sign value) (small, large value) {
	small, large = l.like(sign, 0), l.like(sign, math.Inf(1))
	switch {
	case k == f16: // which has yet to be rounded
		large = l.like(sign, 2*softfloat.LargestHalf)
	case l.rounding(k) != ir.Nearest:
		least, most := l.Const(sign.Type, 1), l.Const(sign.Type, k.format.Largest())
		small, large = l.abs(l.fmul(k, l.withSign(least, sign), least)), l.abs(l.fmul(k, l.withSign(most, sign), most))
	}
	return small, large
}

func (l *lifter) fixQuotient(k kind, quotient, denominator, numerator value) value {
	if l.hot != nil && l.hot.quotients[quotient] == (fraction{numerator, denominator}) {
		return l.FDiv(numerator, denominator)
	}
	f, infinity := quotient.Type.Format(), math.Inf(1)
	d, n := l.abs(denominator), l.abs(numerator)
	infinite := l.Or(l.is(d, ir.Equal, 0), l.is(n, ir.Equal, infinity))
	zero := l.Or(l.is(d, ir.Equal, infinity), l.is(n, ir.Equal, 0))
	underflows := l.LtS(l.Sub(l.exponent(n), l.exponent(d)), l.Int(uint32(-f.Bias-int(f.FractionBits))))
	// With finite terms, the steps before give a NaN only by overflowing.
	sign := l.Xor(denominator, numerator)
	small, large := l.outOfRange(k, sign)
	v := l.Select(underflows, small, l.Select(l.is(l.abs(quotient), ir.Less, infinity), l.abs(quotient), large))
	v = l.withSign(l.Select(infinite, l.like(d, infinity), l.Select(zero, l.like(d, 0), v)), sign)
	v = l.Select(l.And(infinite, zero), l.Const(d.Type, f.NaN()), v)
	return l.Select(l.IsNaN(n), l.quieted(numerator), l.Select(l.IsNaN(d), l.quieted(denominator), v))
}
