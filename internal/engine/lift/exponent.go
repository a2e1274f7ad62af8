package lift

import (
	"math"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/softfloat"
)

// This file takes floats apart, and scales them by powers of two.

func init() { family(floatParts) }

// top is the word of a float that holds its sign and exponent, and where in it the exponent starts.
func (l *lifter) top(v value) (word value, shift uint32) {
	if v.Type == ir.I64 {
		return l.Hi(v), 20
	}
	return v, 23
}

// exponent is the biased exponent field.
func (l *lifter) exponent(v value) value {
	word, shift := l.top(v)
	return l.field(word, shift, 31-shift, false)
}

// powerOfTwo is 2^n, for n in the normal range.
func (l *lifter) powerOfTwo(t ir.Type, n value) value {
	f := t.Format()
	word := l.Shl(l.Add(n, l.Int(uint32(f.Bias))), l.Int(uint32(f.FractionBits%32)))
	if t == ir.I64 {
		return l.Pack(l.Int(0), word)
	}
	return word
}

func (l *lifter) ldexp(k kind, v, n value) value {
	if k == f16 {
		return l.FMul(v, l.powerOfTwo(v.Type, l.limit(n, -60, 60)))
	}
	bias := int32(k.format.Bias)
	if scaled := l.ldexpByChoice(k, v, n); scaled != nil {
		return scaled
	}
	if small := l.unsaturated(n); l.usually(l.LeU(l.Add(small, l.Int(uint32(bias-1))), l.Int(uint32(2*bias-1)))) {
		return l.fmul(k, v, l.powerOfTwo(v.Type, small))
	}
	// Three factors span the range. The one that may round goes last: if an
	// earlier one does, the result is zero or infinite anyway.
	var factors [3]value
	for i := range factors {
		step := l.limit(n, 1-bias, bias)
		factors[2-i], n = l.powerOfTwo(v.Type, step), l.Sub(n, step)
	}
	for _, factor := range factors {
		if factor != l.like(v, 1) || factor == factors[2] {
			v = l.fmul(k, v, factor)
		}
	}
	return v
}

// ldexpResult is ldexp as an instruction's result.
func (l *lifter) ldexpResult(k kind, v, n value) value {
	scaled := l.ldexp(k, v, n)
	if k == f16 || !l.flushesEarly(k) {
		return scaled
	}
	// Only a power of two comes down to the least normal number without being rounded up to it.
	power := l.FCmp(ir.Equal, l.abs(v), l.And(v, l.Const(v.Type, k.format.Infinity())))
	return l.zeroWhere(l.AndNot(l.And(l.negative(n), l.is(l.abs(scaled), ir.Equal, k.leastNormal())), power), scaled)
}

// ldexpByChoice is ldexp for an exponent that is one of two constants, with which compilers
// move a float away from the ends of its range. It gives nil for any other.
func (l *lifter) ldexpByChoice(k kind, v, n value) value {
	condition, ifTrue, ifFalse := l.choice(n)
	if condition == nil || l.rounding(k) != ir.Nearest {
		return nil
	}
	var scaled [2]value
	for i, n := range []value{ifTrue, ifFalse} {
		switch n = l.constantOperand(n); {
		case n.Op != ir.Const || int(int32(n.Imm)) <= -k.format.Bias || int(int32(n.Imm)) > k.format.Bias:
			return nil
		case n.Imm == 0:
			scaled[i] = l.canonical(v)
		default:
			scaled[i] = l.FMul(v, l.powerOfTwo(v.Type, n))
		}
	}
	return l.Select(condition, scaled[0], scaled[1])
}

// frexp splits v into a fraction in [0.5, 1) and an exponent.
func (l *lifter) frexp(v value) (fraction, exponent value) {
	f, magnitude := v.Type.Format(), l.abs(v)
	if field := l.exponent(v); l.usually(l.LeU(l.Sub(field, l.Int(1)), l.Int(uint32(2*f.Bias-1)))) {
		return l.Or(l.AndNot(v, l.Const(v.Type, f.Infinity())), l.like(v, 0.5)), l.Sub(field, l.Int(uint32(f.Bias-1)))
	}
	tiny := l.is(magnitude, ir.Less, math.Ldexp(1, 1-f.Bias))
	normal := l.Select(tiny, l.FMul(v, l.like(v, 0x1p64)), v)
	fraction = l.Or(l.AndNot(normal, l.Const(v.Type, f.Infinity())), l.like(v, 0.5))
	exponent = l.Sub(l.exponent(normal), l.Add(l.And(tiny, l.Int(64)), l.Int(uint32(f.Bias-1))))
	ordinary := l.And(l.is(magnitude, ir.Greater, 0), l.is(magnitude, ir.Less, math.Inf(1)))
	return l.Select(ordinary, fraction, l.canonical(v)), l.And(exponent, ordinary)
}

func floatParts(t table) {
	for _, k := range floats {
		count := i32
		if k == f16 {
			count = i16
		}
		t.binary("v_ldexp_"+k.name, k, k, count, of(k, (*lifter).ldexpResult))
		t.unary("v_frexp_mant_"+k.name, k, k, func(l *lifter, a value) value {
			fraction, _ := l.frexp(a)
			return fraction
		})
		t.unary("v_frexp_exp_"+count.name+"_"+k.name, count, k, func(l *lifter, a value) value {
			_, exponent := l.frexp(a)
			return exponent
		})
		belowOne := k.format.Value(k.format.Round(1, softfloat.Nearest) - 1)
		t.unary("v_fract_"+k.name, k, k, func(l *lifter, a value) value {
			rest := l.fsub(k, a, l.FRound(a, ir.Down))
			if l.rounding(k) == ir.Down { // a whole number still gives +0
				rest = l.Select(l.is(rest, ir.Equal, 0), l.like(a, 0), rest)
			}
			return l.Select(l.is(rest, ir.Greater, belowOne), l.like(a, belowOne), rest)
		})
	}
}
