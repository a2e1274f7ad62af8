package lift

import (
	"math"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/softfloat"
)

func init() {
	family(floatArithmetic)
	family(floatExtremes)
	family(floatParts)
	family(cubeMaps)
}

var floats = []kind{f16, f32, f64}

// multiplyAdd defines the forms of a*b + c: plain, accumulating, and with a constant.
func (t table) multiplyAdd(k kind, plain, accumulating string, f ternaryFunc) {
	t.ternary(named(plain, "_"+k.name), k, k, k, k, f)
	t.binary(named(accumulating, "_"+k.name), k, k, k, func(l *lifter, a, b value) value { return f(l, a, b, l.accumulator(k)) })
}

// unfused is v_mad: it rounds the product, and knows no subnormals.
func (l *lifter) unfused(k kind, multiply binaryFunc, a, b, c value) value {
	flushed := func(v value) value {
		if k == f16 {
			return l.FromHalf(l.flush(l.narrowed(v, k), k.format))
		}
		return l.flush(v, k.format)
	}
	return flushed(l.fadd(k, flushed(multiply(l, flushed(a), flushed(b))), flushed(c)))
}

func (l *lifter) eitherZero(a, b value) value {
	return l.Or(l.is(a, ir.Equal, 0), l.is(b, ir.Equal, 0))
}

// legacyMul gives zero for zero times anything.
func legacyMul(l *lifter, a, b value) value { return l.AndNot(l.fmul(f32, a, b), l.eitherZero(a, b)) }

func floatArithmetic(t table) {
	for _, k := range floats {
		s := "_" + k.name
		t.binary(named("v_add s_add", s), k, k, k, of(k, (*lifter).fadd))
		t.binary(named("v_sub s_sub", s), k, k, k, of(k, (*lifter).fsub))
		t.binary("v_subrev"+s, k, k, k, reversed(of(k, (*lifter).fsub)))
		t.binary(named("v_mul s_mul", s), k, k, k, of(k, (*lifter).fmul))
		t.multiplyAdd(k, "v_fma v_fmaak v_fmamk s_fmaak s_fmamk", "v_fmac s_fmac",
			func(l *lifter, a, b, c value) value { return l.fma(k, a, b, c) })
		t.multiplyAdd(k, "v_mad v_madak v_madmk", "v_mac",
			func(l *lifter, a, b, c value) value { return l.unfused(k, of(k, (*lifter).fmul), a, b, c) })
		for name, r := range map[string]ir.Rounding{"rndne": ir.Nearest, "floor": ir.Down, "ceil": ir.Up, "trunc": ir.TowardZero} {
			t.unary("v_"+name+s+" s_"+name+s, k, k, func(l *lifter, a value) value { return l.FRound(a, r) })
		}
	}
	t["v_fma_legacy_f16"], t["v_mad_legacy_f16"] = t["v_fma_f16"], t["v_mad_f16"]
	t.binary("v_mul_legacy_f32 v_mul_dx9_zero_f32", f32, f32, f32, legacyMul)
	t.multiplyAdd(f32, "v_mad_legacy", "v_mac_legacy", func(l *lifter, a, b, c value) value { return l.unfused(f32, legacyMul, a, b, c) })
	t.multiplyAdd(f32, "v_fma_legacy v_fma_dx9_zero", "v_fmac_legacy v_fmac_dx9_zero", func(l *lifter, a, b, c value) value {
		return l.Select(l.eitherZero(a, b), c, l.fma(f32, a, b, c))
	})
	t.ternary("v_mullit_f32", f32, f32, f32, f32, func(l *lifter, a, b, c value) value {
		const notAbove = ir.Less | ir.Equal | ir.Unordered
		dark := l.Or(l.is(b, notAbove, -math.MaxFloat32), l.is(c, notAbove, 0))
		return l.Select(dark, l.like(a, -math.MaxFloat32), legacyMul(l, a, b))
	})
}

// nanRule is what min and max do with a NaN.
type nanRule uint8

const (
	byMode     nanRule = iota // it is ignored, unless it signals in IEEE mode
	ignored                   // _num
	propagated                // minimum and maximum
)

// extremum is min (for Less) or max. It orders -0 before +0.
func extremum(r ir.Relation, rule nanRule) binaryFunc {
	return func(l *lifter, a, b value) value {
		v, zeros := a, l.Or(a, b)
		if r == ir.Greater {
			zeros = l.And(a, b)
		}
		if a != b {
			v = l.Select(l.FCmp(ir.Equal, a, b), zeros, l.Select(l.FCmp(r, a, b), a, b))
			v = l.Select(l.IsNaN(b), a, v)
		}
		switch {
		case rule == propagated:
			v = l.Select(l.IsNaN(a), l.quieted(a), l.Select(l.IsNaN(b), l.quieted(b), v))
		case rule == ignored, a == b && l.ieee():
			v = l.Select(l.IsNaN(v), l.quieted(v), v)
		case l.ieee():
			v = l.Select(l.signalling(a), l.quieted(a), l.Select(l.signalling(b), l.quieted(b), v))
		default:
			return v
		}
		if l.quiet == nil {
			l.quiet = map[value]bool{}
		}
		l.quiet[v] = true
		return v
	}
}

// extremeNames gives, for each rule, the words for min and max and what follows them.
var extremeNames = []struct {
	rule           nanRule
	min, max, tail string
}{{byMode, "min", "max", ""}, {ignored, "min", "max", "_num"}, {propagated, "minimum", "maximum", ""}}

func floatExtremes(t table) {
	for _, k := range floats {
		for _, n := range extremeNames {
			s, lower, higher := n.tail+"_"+k.name, extremum(ir.Less, n.rule), extremum(ir.Greater, n.rule)
			t.binary("v_"+n.min+s+" s_"+n.min+s, k, k, k, lower)
			t.binary("v_"+n.max+s+" s_"+n.max+s, k, k, k, higher)
			t.ternary("v_"+n.min+"3"+s, k, k, k, k, then(lower, lower))
			t.ternary("v_"+n.max+"3"+s, k, k, k, k, then(higher, higher))
			t.ternary("v_"+n.min+n.max+s, k, k, k, k, then(lower, higher))
			t.ternary("v_"+n.max+n.min+s, k, k, k, k, then(higher, lower))
			if n.rule == propagated {
				continue
			}
			t.ternary("v_med3"+s, k, k, k, k, func(l *lifter, a, b, c value) value {
				low := lower(l, a, b)
				anyNaN := l.Or(l.FCmp(ir.Unordered, a, b), l.IsNaN(c))
				return l.Select(anyNaN, lower(l, low, c), higher(l, low, lower(l, higher(l, a, b), c)))
			})
		}
	}
}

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
	// Three factors span the range. The one that may round goes last: if an
	// earlier one does, the result is zero or infinite anyway.
	bias := int32(k.format.Bias)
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

// frexp splits v into a fraction in [0.5, 1) and an exponent.
func (l *lifter) frexp(v value) (fraction, exponent value) {
	f, magnitude := v.Type.Format(), l.abs(v)
	tiny := l.is(magnitude, ir.Less, math.Ldexp(1, 1-f.Bias))
	normal := l.Select(tiny, l.FMul(v, l.like(v, 0x1p64)), v)
	fraction = l.Or(l.AndNot(normal, l.Const(v.Type, f.Infinity())), l.like(v, 0.5))
	exponent = l.Sub(l.exponent(normal), l.Add(l.And(tiny, l.Int(64)), l.Int(uint32(f.Bias-1))))
	ordinary := l.And(l.is(magnitude, ir.Greater, 0), l.is(magnitude, ir.Less, math.Inf(1)))
	return l.Select(ordinary, fraction, l.Select(l.IsNaN(v), l.quieted(v), v)), l.And(exponent, ordinary)
}

func floatParts(t table) {
	for _, k := range floats {
		count := i32
		if k == f16 {
			count = i16
		}
		t.binary("v_ldexp_"+k.name, k, k, count, of(k, (*lifter).ldexp))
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
			return l.Select(l.is(rest, ir.Greater, belowOne), l.like(a, belowOne), rest)
		})
	}
}

func cubeMaps(t table) {
	// Each gives its value on the faces of x, y and z, given whether that coordinate is negative.
	face := func(name string, f func(l *lifter, x, y, z value, negative func(value) value) [3]value) {
		t.ternary(name, f32, f32, f32, f32, func(l *lifter, x, y, z value) value {
			atLeast := func(a, b value) value { return l.FCmp(ir.Greater|ir.Equal, l.abs(a), l.abs(b)) }
			on := f(l, x, y, z, func(v value) value { return l.is(v, ir.Less, 0) })
			return l.Select(l.And(atLeast(z, x), atLeast(z, y)), on[2], l.Select(atLeast(y, x), on[1], on[0]))
		})
	}
	face("v_cubeid_f32", func(l *lifter, x, y, z value, negative func(value) value) (ids [3]value) {
		for i, v := range []value{x, y, z} {
			ids[i] = l.Select(negative(v), l.like(v, float64(2*i+1)), l.like(v, float64(2*i)))
		}
		return ids
	})
	face("v_cubema_f32", func(l *lifter, x, y, z value, _ func(value) value) [3]value {
		return [3]value{l.FAdd(x, x), l.FAdd(y, y), l.FAdd(z, z)}
	})
	face("v_cubesc_f32", func(l *lifter, x, _, z value, negative func(value) value) [3]value {
		return [3]value{l.Select(negative(x), z, l.neg(z)), x, l.Select(negative(z), l.neg(x), x)}
	})
	face("v_cubetc_f32", func(l *lifter, _, y, z value, negative func(value) value) [3]value {
		return [3]value{l.neg(y), l.Select(negative(y), l.neg(z), z), l.neg(y)}
	})
}
