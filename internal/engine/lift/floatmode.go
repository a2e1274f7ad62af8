package lift

import (
	"math"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/softfloat"
)

// This file applies the MODE register and the output modifiers to floats.

// modeField is the two bits of MODE for a format, from a pair of such fields.
func (l *lifter) modeField(k kind, offset uint32) uint32 {
	if k.format != softfloat.F32 {
		offset += 2
	}
	return l.mode() >> offset & 3
}

func (l *lifter) rounding(k kind) ir.Rounding {
	if k.format == softfloat.BF16 {
		return ir.Nearest
	}
	return [...]ir.Rounding{ir.Nearest, ir.Up, ir.Down, ir.TowardZero}[l.modeField(k, 0)]
}

func (l *lifter) flushesInput(k kind) bool  { return k != bf16 && l.modeField(k, 4)&1 == 0 }
func (l *lifter) flushesOutput(k kind) bool { return k != bf16 && l.modeField(k, 4)&2 == 0 }

// ieee says whether signalling NaNs are honoured by min and max.
func (l *lifter) ieee() bool { return l.arch.Has(isa.IEEEMode) && l.mode()&modeIEEE != 0 }

func (l *lifter) signBit(v value) value { return l.Const(v.Type, v.Type.Format().Sign()) }
func (l *lifter) abs(v value) value     { return l.AndNot(v, l.signBit(v)) }
func (l *lifter) neg(v value) value     { return l.Xor(v, l.signBit(v)) }

// like is a constant of the same type as v.
func (l *lifter) like(v value, c float64) value { return l.Float(v.Type, c) }

func (l *lifter) is(v value, r ir.Relation, c float64) value { return l.FCmp(r, v, l.like(v, c)) }

// withSign gives a magnitude the sign of another value.
func (l *lifter) withSign(magnitude, of value) value {
	return l.Or(magnitude, l.And(of, l.signBit(of)))
}

func (l *lifter) quieted(v value) value { return l.Or(v, l.Const(v.Type, v.Type.Format().Quiet())) }

// flush replaces a subnormal, encoded in format f, by the zero of its sign.
func (l *lifter) flush(v value, f *softfloat.Format) value {
	tiny := l.Eq(l.And(v, l.Const(v.Type, f.Infinity())), l.Const(v.Type, 0))
	if v.Type == ir.I64 {
		return l.Select(tiny, l.And(v, l.Long(f.Sign())), v)
	}
	return l.AndNot(v, l.And(tiny, l.Int(uint32(f.Sign()-1))))
}

func (l *lifter) decodeFloat(v value, k kind) value {
	if l.flushesInput(k) {
		v = l.flush(v, k.format)
	}
	return l.widened(v, k)
}

// widened is an encoded float as the IR computes with it.
func (l *lifter) widened(v value, k kind) value {
	switch k.format {
	case softfloat.F16:
		return l.FromHalf(l.lowHalf(v))
	case softfloat.BF16:
		if v = l.lowHalf(v); v.Op == ir.Shr && v.Args[1].IsConst(16) {
			return l.And(v.Args[0], l.Int(0xffff0000))
		}
		return l.Shl(v, l.Int(16))
	}
	return v
}

// narrowed is the reverse of widened, rounded as MODE says.
func (l *lifter) narrowed(v value, k kind) value {
	switch k.format {
	case softfloat.F16:
		if l.mode()&modeHalfSaturates != 0 {
			const largest = 65504
			overflows := l.And(l.is(l.abs(v), ir.Greater, largest), l.is(l.abs(v), ir.Less, math.Inf(1)))
			v = l.Select(overflows, l.withSign(l.like(v, largest), v), v)
		}
		v = l.ToHalf(v, l.rounding(k))
	case softfloat.BF16:
		rounded := l.Add(l.Add(v, l.Int(0x7fff)), l.field(v, 16, 1, false))
		v = l.Shr(l.Select(l.IsNaN(v), l.quieted(v), rounded), l.Int(16))
	}
	if l.flushesOutput(k) {
		return l.flush(v, k.format)
	}
	return v
}

func (l *lifter) encodeFloat(v value, k kind) value {
	// Before gfx12 the output modifier is ignored in IEEE mode, or where
	// subnormal results are kept.
	if omod := l.in.Omod; omod != 0 && (!l.arch.Has(isa.IEEEMode) || !l.ieee() && l.flushesOutput(k)) {
		v = l.FMul(v, l.like(v, [...]float64{1, 2, 4, 0.5}[omod]))
		smallest := math.Ldexp(1, 1-k.format.Bias)
		v = l.Select(l.is(l.abs(v), ir.Less, smallest), l.like(v, 0), v)
	}
	if l.in.Clamp {
		zeroed := ir.Less | ir.Equal
		if !l.arch.Has(isa.IEEEMode) || l.mode()&modeClampsNaN != 0 {
			zeroed |= ir.Unordered
		}
		v = l.Select(l.is(v, zeroed, 0), l.like(v, 0), l.Select(l.is(v, ir.Greater, 1), l.like(v, 1), v))
	}
	return l.narrowed(v, k)
}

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
		return l.directed(k, a, b, c)
	case k == bf16:
		// The product may be past the range of f32.
		return l.Call(ir.I32, func(a, b, c uint64) uint64 {
			return softfloat.BF16.ScaledFMA(a>>16, b>>16, c>>16, 0, softfloat.Nearest) << 16
		}, a, b, c)
	case k == f16:
		return l.sumToOdd(l.FMul(a, b), c)
	}
	return l.FMA(a, b, c)
}

// sumToOdd is the f32 sum with its last bit set if it is inexact, so that
// rounding it to 16 bits rounds only once.
func (l *lifter) sumToOdd(a, b value) value {
	sum := l.FAdd(a, b)
	part := l.FSub(sum, a)
	lost := l.FAdd(l.FSub(a, l.FSub(sum, part)), l.FSub(b, part))
	return l.toOdd(sum, lost)
}

// toOdd takes an f32 that was rounded to nearest, and what that lost as an f32 or f64.
// If anything was lost, it gives the neighbour of the true value whose last bit is set.
func (l *lifter) toOdd(sum, lost value) value {
	sign, _ := l.top(lost)
	inward := l.negative(l.Xor(sign, sum))
	return l.Select(l.is(lost, ir.Less|ir.Greater, 0), l.Or(l.Add(sum, inward), l.Int(1)), sum)
}

// isQuiet says that a float is surely no signalling NaN.
func (l *lifter) isQuiet(v value) bool {
	_, isNumber := knownNumber(v)
	return isNumber || v.Op.Quiets() && v.Op != ir.FloatToInt || l.quiet[v]
}

// canonical is a float, made quiet if it is a NaN. Adding -0 changes nothing else.
func (l *lifter) canonical(v value) value {
	if l.isQuiet(v) {
		return v
	}
	return l.FAdd(v, l.signBit(v))
}

// unlessSignalling gives v made quiet where it is, or was widened from, a signalling NaN, and another value elsewhere.
func (l *lifter) unlessSignalling(v, otherwise value) value {
	if v.Op == ir.FromHalf && v.Args[0].Op != ir.ToHalf {
		return l.Select(l.And(l.IsNaN(v), l.Eq(l.And(v.Args[0], l.Int(uint32(softfloat.F16.Quiet()))), l.Int(0))), v, otherwise)
	}
	return l.Select(l.Eq(l.canonical(v), v), otherwise, l.canonical(v))
}
