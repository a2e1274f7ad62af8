package lift

import (
	"math"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

func init() {
	family(floatArithmetic)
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

// legacyProduct is that as an instruction's result.
func legacyProduct(l *lifter, a, b value) value {
	return l.AndNot(l.product(f32, a, b), l.eitherZero(a, b))
}

func floatArithmetic(t table) {
	for _, k := range floats {
		s := "_" + k.name
		t.binary(named("v_add s_add", s), k, k, k, of(k, (*lifter).fadd))
		t.binary(named("v_sub s_sub", s), k, k, k, of(k, (*lifter).fsub))
		t.binary("v_subrev"+s, k, k, k, reversed(of(k, (*lifter).fsub)))
		t.binary(named("v_mul s_mul", s), k, k, k, of(k, (*lifter).product))
		t.multiplyAdd(k, "v_fma v_fmaak v_fmamk s_fmaak s_fmamk", "v_fmac s_fmac",
			func(l *lifter, a, b, c value) value { return l.fused(k, a, b, c) })
		t.multiplyAdd(k, "v_mad v_madak v_madmk", "v_mac",
			func(l *lifter, a, b, c value) value { return l.unfused(k, of(k, (*lifter).fmul), a, b, c) })
		for name, r := range map[string]ir.Rounding{"rndne": ir.Nearest, "floor": ir.Down, "ceil": ir.Up, "trunc": ir.TowardZero} {
			t.unary("v_"+name+s+" s_"+name+s, k, k, func(l *lifter, a value) value { return l.FRound(a, r) })
		}
	}
	t["v_fma_legacy_f16"], t["v_mad_legacy_f16"] = t["v_fma_f16"], t["v_mad_f16"]
	t.binary("v_mul_legacy_f32 v_mul_dx9_zero_f32", f32, f32, f32, legacyProduct)
	t.multiplyAdd(f32, "v_mad_legacy", "v_mac_legacy", func(l *lifter, a, b, c value) value { return l.unfused(f32, legacyMul, a, b, c) })
	t.multiplyAdd(f32, "v_fma_legacy v_fma_dx9_zero", "v_fmac_legacy v_fmac_dx9_zero", func(l *lifter, a, b, c value) value {
		// It knows no subnormals, and adds +0 if either factor is a zero.
		a, b, c = l.flush(a, f32.format), l.flush(b, f32.format), l.flush(c, f32.format)
		zero := l.eitherZero(a, b)
		return l.fusedAndFlushed(f32, l.AndNot(a, zero), l.AndNot(b, zero), c)
	})
	t.ternary("v_mullit_f32", f32, f32, f32, f32, func(l *lifter, a, b, c value) value {
		const notAbove = ir.Less | ir.Equal | ir.Unordered
		dark := l.Or(l.is(b, notAbove, -math.MaxFloat32), l.is(c, notAbove, 0))
		return l.Select(dark, l.like(a, -math.MaxFloat32), legacyMul(l, a, b))
	})
}

// cubeMaps ignore MODE's rule for subnormals: one counts as zero in choosing the face, and is copied as it is to a coordinate.
func cubeMaps(t table) {
	// pick gives the value on the faces of x, y and z, given whether that coordinate is negative. finish makes the result of the one that is chosen.
	face := func(name string, finish func(l *lifter, v value) value, pick func(l *lifter, x, y, z value, negative func(value) value) [3]value) {
		t.def(name, func(l *lifter) {
			x, y, z := l.src(0, f32.encoded()), l.src(1, f32.encoded()), l.src(2, f32.encoded())
			size := func(v value) value { return l.abs(l.flush(v, f32.format)) }
			atLeast := func(a, b value) value { return l.FCmp(ir.Greater|ir.Equal, size(a), size(b)) }
			on := pick(l, x, y, z, func(v value) value { return l.is(v, ir.Less|ir.Equal, -f32.leastNormal()) })
			v := l.Select(l.And(atLeast(z, x), atLeast(z, y)), on[2], l.Select(atLeast(y, x), on[1], on[0]))
			l.selects, l.alwaysScales, l.operands = true, true, append(l.operands, encodedFloat{v, f32.format})
			l.result(f32, finish(l, v))
		})
	}
	face("v_cubeid_f32", same, func(l *lifter, x, y, z value, negative func(value) value) (ids [3]value) {
		for i, v := range []value{x, y, z} {
			ids[i] = l.Select(negative(v), l.like(v, float64(2*i+1)), l.like(v, float64(2*i)))
		}
		return ids
	})
	// Adding +0 leaves a zero negative only when rounding down.
	doubled := func(l *lifter, v value) value { return l.fma(f32, l.flush(v, f32.format), l.like(v, 2), l.like(v, 0)) }
	face("v_cubema_f32", doubled, func(_ *lifter, x, y, z value, _ func(value) value) [3]value {
		return [3]value{x, y, z}
	})
	face("v_cubesc_f32", (*lifter).canonical, func(l *lifter, x, _, z value, negative func(value) value) [3]value {
		return [3]value{l.Select(negative(x), z, l.neg(z)), x, l.Select(negative(z), l.neg(x), x)}
	})
	face("v_cubetc_f32", (*lifter).canonical, func(l *lifter, _, y, z value, negative func(value) value) [3]value {
		return [3]value{l.neg(y), l.Select(negative(y), l.neg(z), z), l.neg(y)}
	})
}
