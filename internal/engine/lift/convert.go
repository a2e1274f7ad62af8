package lift

import (
	"math"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/guess"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/softfloat"
)

func init() {
	family(conversions)
	family(packingConversions)
}

// toInteger truncates a float to a kind. It saturates, and takes NaN to zero.
func (l *lifter) toInteger(k kind, v value) value {
	if k.signed || k.bits == 16 {
		n := l.AndNot(l.Xor(l.FloatToInt(v), l.is(v, ir.Greater|ir.Equal, 1<<31)), l.IsNaN(v))
		if k.bits == 16 {
			return l.saturate16(k, n)
		}
		return n
	}
	if low := l.FloatToInt(v); l.usually(l.LtS(l.Bool(true), low)) {
		return low
	}
	return l.And(l.Or(l.toUnsigned(v), l.is(v, ir.Greater|ir.Equal, 1<<32)), l.is(v, ir.Greater, 0))
}

// toUnsigned truncates a float that is in the range of a u32.
func (l *lifter) toUnsigned(v value) value {
	// Past the signed range the first conversion gives just the top bit.
	low := l.FloatToInt(v)
	return l.Or(low, l.And(l.FloatToInt(l.FSub(v, l.like(v, 1<<31))), l.negative(low)))
}

// unsaturated is the plain conversion within a signed result of toInteger, or else the I32 itself.
// The two agree unless the conversion gives the least integer.
func (l *lifter) unsaturated(n value) value {
	if n.Op != ir.AndNot || n.Args[1].Op != ir.FCmp {
		return n
	}
	if v := n.Args[1].Args[0]; n == l.toInteger(i32, v) {
		return l.FloatToInt(v)
	}
	return n
}

// saturatingNaN is n, unless the f32 that it came from is a NaN. That gives the end of the range with its sign.
func (l *lifter) saturatingNaN(from, n value) value {
	return l.Select(l.IsNaN(from), l.Xor(l.negative(from), l.Int(math.MaxInt32)), n)
}

func (l *lifter) fromInteger(to, from kind, n value) value {
	t := to.irType()
	if n.Uniform { // most often a size, on its way to being a divisor
		n = l.speculated(guess.Operand, n)
	}
	if from.bits == 32 && to == f32 && l.rounding(to) != ir.Nearest {
		return l.fromDouble(l.fromInteger(f64, from, n))
	}
	switch {
	case from != u32 || n.MayBeSet()>>31 == 0:
		return l.IntToFloat(t, n)
	case to == f64:
		return l.FAdd(l.IntToFloat(t, l.Xor(n, l.Int(1<<31))), l.Float(t, 1<<31))
	}
	return l.FMA(l.IntToFloat(t, l.Shr(n, l.Int(16))), l.Float(t, 1<<16), l.IntToFloat(t, l.And(n, l.Int(0xffff))))
}

func (l *lifter) fromDouble(v value) value {
	if r := l.rounding(f32); r != ir.Nearest {
		return l.Call(ir.I32, func(x, _, _ uint64) uint64 { return softfloat.F32.Convert(softfloat.F64, x, r.Mode()) }, v)
	}
	return l.Narrow(v)
}

// normalised takes [-1, 1] or [0, 1] to the whole range of a 16-bit kind.
func (l *lifter) normalised(k kind, v value) value {
	scale := float64(math.MaxUint16)
	if k.signed {
		scale = math.MaxInt16
	}
	wide := l.Widen(v) // so that the product is exact
	n := l.toInteger(k, l.FRound(l.FMul(wide, l.like(wide, scale)), ir.Nearest))
	return l.MaxS(n, l.Int(-math.MaxInt16&math.MaxUint32))
}

func conversions(t table) {
	cvt := func(to, from kind) string { return named("v_cvt s_cvt", "_"+to.name+"_"+from.name) }
	for float, integers := range map[kind][2]kind{f16: {i16, u16}, f32: {i32, u32}, f64: {i32, u32}} {
		for _, k := range integers {
			t.unary(cvt(k, float), k, float, func(l *lifter, a value) value { return l.toInteger(k, a) })
			t.unary(cvt(float, k), float, k, func(l *lifter, a value) value { return l.fromInteger(float, k, a) })
		}
	}
	t.unary(cvt(f16, f32), f16, f32, same)
	t.unary(cvt(f32, f16), f32, f16, same)
	t.unary(cvt(f32, bf16), f32, bf16, same)
	t.unary("s_cvt_hi_f32_f16", f32, b32, func(l *lifter, a value) value { return l.decode(l.Shr(a, l.Int(16)), f16) })
	t.unary(cvt(f32, f64), f32, f64, func(l *lifter, a value) value {
		if l.flushesEarly(f32) {
			return l.unlessTiny(f32, l.fromDouble(a), l.fromDouble(l.FAdd(a, a)))
		}
		return l.fromDouble(a)
	})
	t.unary(cvt(f64, f32), f64, f32, (*lifter).Widen)
	t.unary("v_cvt_flr_i32_f32 v_cvt_floor_i32_f32", i32, f32, func(l *lifter, a value) value {
		return l.saturatingNaN(a, l.toInteger(i32, l.FRound(a, ir.Down)))
	})
	t.unary("v_cvt_rpi_i32_f32 v_cvt_nearest_i32_f32", i32, f32, func(l *lifter, a value) value {
		wide := l.Widen(a)
		return l.saturatingNaN(a, l.toInteger(i32, l.FRound(l.FAdd(wide, l.like(wide, 0.5)), ir.Down)))
	})
	t.unary("v_cvt_off_f32_i4", f32, b32, func(l *lifter, a value) value {
		return l.FMul(l.IntToFloat(ir.I32, l.field(a, 0, 4, true)), l.like(a, 1.0/16))
	})
	for i, digit := range "0123" {
		t.unary("v_cvt_f32_ubyte"+string(digit), f32, b32, func(l *lifter, a value) value {
			return l.IntToFloat(ir.I32, l.byteOf(a, uint32(i)))
		})
	}
}

func packingConversions(t table) {
	pair := func(names string, from kind, f func(*lifter, value) value) {
		t.binary(names, b32, from, from, func(l *lifter, a, b value) value { return l.halves(f(l, a), f(l, b)) })
	}
	pair("v_cvt_pkrtz_f16_f32 v_cvt_pk_rtz_f16_f32 s_cvt_pk_rtz_f16_f32", f32, func(l *lifter, v value) value {
		if v = l.ToHalf(v, ir.TowardZero); l.flushesOutput(f16) {
			return l.flush(v, f16.format)
		}
		return v
	})
	pair("v_pack_b32_f16", f16.encoded(), func(l *lifter, v value) value {
		if v = l.lowHalf(v); l.flushesInput(f16) {
			v = l.flush(v, f16.format)
		}
		if v.Op != ir.ToHalf && (l.ieee() || !l.arch.Has(isa.IEEEMode)) {
			isNaN := l.LtS(l.Int(uint32(f16.format.Infinity())), l.field(v, 0, 15, false))
			v = l.Or(v, l.And(isNaN, l.Int(uint32(f16.format.Quiet()))))
		}
		return v
	})
	for _, k := range []kind{f16, bf16} {
		pair("v_cvt_pk_"+k.name+"_f32", f32, func(l *lifter, v value) value { return l.encodeFloat(v, k) })
	}
	for _, k := range []kind{i16, u16} {
		normalise := func(l *lifter, v value) value { return l.normalised(k, v) }
		t.unary("v_cvt_norm_"+k.name+"_f16", k, f16, normalise)
		for _, from := range []kind{f16, f32} {
			pair(named("v_cvt_pknorm v_cvt_pk_norm", "_"+k.name+"_"+from.name), from, normalise)
		}
		pair("v_cvt_pk_"+k.name+"_f32", f32, func(l *lifter, v value) value { return l.toInteger(k, v) })
	}
	intoByte := func(l *lifter, v, n, into value) value {
		shift := l.Shl(n, l.Int(3))
		v = l.MinU(l.toInteger(u32, l.FRound(v, l.rounding(f32))), l.Int(0xff))
		return l.Or(l.AndNot(into, l.Shl(l.Int(0xff), shift)), l.Shl(v, shift))
	}
	t.ternary("v_cvt_pk_u8_f32", b32, f32, u32, b32, intoByte)
	t.binary("v_cvt_pkaccum_u8_f32", b32, f32, u32, func(l *lifter, v, n value) value { return intoByte(l, v, n, l.accumulator(b32)) })
}
