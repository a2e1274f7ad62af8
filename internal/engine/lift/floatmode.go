package lift

import (
	"math"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/softfloat"
)

// This file applies the MODE register and the output modifiers to floats.

// floatState is what the lifter knows of the current instruction's floats.
type floatState struct {
	bound     string // the error bound, if it is approximate
	exception string // the case in which it lacks a card's bits, though it is exact
	modelled  bool   // its bits come from a model of a card
	nearest   bool   // it rounds to nearest, whatever MODE says
	selects   bool   // its result is one of its operands, and is not flushed again
	// alwaysScales says that its output modifier applies though MODE keeps subnormal results.
	alwaysScales bool
	// operands are those that it has read since its last result.
	operands []encodedFloat
}

type encodedFloat struct {
	bits   value
	format *softfloat.Format
}

// modeField is the two bits of MODE for a format, from a pair of such fields.
func (l *lifter) modeField(k kind, offset uint32) uint32 {
	if k.format != softfloat.F32 {
		offset += 2
	}
	return l.mode() >> offset & 3
}

func (l *lifter) rounding(k kind) ir.Rounding {
	if k.format == softfloat.BF16 || l.nearest {
		return ir.Nearest
	}
	return [...]ir.Rounding{ir.Nearest, ir.Up, ir.Down, ir.TowardZero}[l.modeField(k, 0)]
}

func (l *lifter) flushesInput(k kind) bool { return k != bf16 && l.modeField(k, 4)&1 == 0 }
func (l *lifter) flushesOutput(k kind) bool {
	return k != bf16 && l.modeField(k, 4)&2 == 0 && !l.selects
}

// saturates says whether a result that overflows is the largest number.
func (l *lifter) saturates(k kind) bool {
	return k.format == softfloat.F16 && l.mode()&modeHalfSaturates != 0
}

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
	if l.operands = append(l.operands, encodedFloat{v, k.format}); l.flushesInput(k) {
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
		if l.saturates(k) {
			overflows := l.And(l.is(l.abs(v), ir.Greater, softfloat.LargestHalf), l.is(l.abs(v), ir.Less, math.Inf(1)))
			v = l.Select(overflows, l.withSign(l.like(v, softfloat.LargestHalf), v), v)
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

// scales says whether the output modifier applies. Before gfx12 it is ignored in IEEE mode, or where subnormal results are kept.
func (l *lifter) scales(k kind) bool {
	return l.in.Omod != 0 && (!l.arch.Has(isa.IEEEMode) || !l.ieee() && (l.modeField(k, 4)&2 == 0 || l.alwaysScales))
}

func (k kind) leastNormal() float64 { return math.Ldexp(1, 1-k.format.Bias) }

// scaledResult applies the output modifier to a result that has been rounded. A zero or a subnormal gives +0, but one that is halved to that keeps its sign.
func (l *lifter) scaledResult(v value, k kind) value {
	factor := l.like(v, [...]float64{1, 2, 4, 0.5}[l.in.Omod])
	scaled := l.fmul(k, v, factor)
	if l.in.Omod == 3 {
		scaled = l.zeroWhere(l.is(l.abs(v), ir.Less, 2*k.leastNormal()), scaled)
	}
	return l.Select(l.is(l.abs(v), ir.Less, k.leastNormal()), l.like(v, 0), scaled)
}

// zeroWhere gives the zero of a float's sign where a condition holds.
func (l *lifter) zeroWhere(c, v value) value { return l.Select(c, l.And(v, l.signBit(v)), v) }

// stillSignalling undoes the quieting of a NaN that an encoded result has from an operand. Outside IEEE mode, the cards pass it on as it is.
func (l *lifter) stillSignalling(v value, k kind) value {
	operands := l.operands
	if l.operands = operands[:0]; !l.arch.Has(isa.IEEEMode) || l.ieee() {
		return v
	}
	f, result := k.format, v
	for _, o := range slices.Backward(operands) {
		bits := l.And(o.bits, l.Const(o.bits.Type, 2*o.format.Sign()-1))
		isNaN := l.LtS(l.Const(bits.Type, o.format.Infinity()), l.AndNot(bits, l.Const(bits.Type, o.format.Sign())))
		switch quiet := l.Const(v.Type, f.Quiet()); {
		case o.format == f:
			result = l.Select(l.And(isNaN, l.Eq(v, l.Or(bits, quiet))), bits, result)
		case o.format == softfloat.F16 && f == softfloat.F32 && len(operands) == 1:
			result = l.AndNot(v, l.AndNot(l.And(isNaN, quiet), l.Shl(bits, l.Int(13))))
		}
	}
	return result
}

func (l *lifter) encodeFloat(v value, k kind) value {
	if k == f16 && l.flushesEarly(k) {
		v = l.unlessTiny(k, v, l.FromHalf(l.ToHalf(l.FAdd(v, v), l.rounding(k))))
	}
	if l.scales(k) {
		v = l.scaledResult(l.widened(l.narrowed(v, k), k), k)
	}
	if l.in.Clamp {
		zeroed := ir.Less | ir.Equal
		if !l.arch.Has(isa.IEEEMode) || l.mode()&modeClampsNaN != 0 {
			zeroed |= ir.Unordered
		}
		v = l.Select(l.is(v, zeroed, 0), l.like(v, 0), l.Select(l.is(v, ir.Greater, 1), l.like(v, 1), v))
	}
	return l.stillSignalling(l.narrowed(v, k), k)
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
