package lift

import (
	"fmt"
	"math"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/softfloat"
)

// This file converts to and from the floats of 8 bits or fewer.

func init() {
	family(byteFloats)
	family(scaledConversions)
}

func (l *lifter) narrowFormat(name string) *softfloat.Format {
	if l.arch.Has(isa.FNUZ) {
		return map[string]*softfloat.Format{"fp8": softfloat.E4M3FNUZ, "bf8": softfloat.E5M2FNUZ}[name]
	}
	if l.arch.Has(isa.E5M3) && l.in.Clamp && name == "fp8" {
		l.refuse("softwave does not implement the E5M3 format")
	}
	return map[string]*softfloat.Format{
		"fp8": softfloat.E4M3, "bf8": softfloat.E5M2, "fp6": softfloat.E2M3, "bf6": softfloat.E3M2, "fp4": softfloat.E2M1,
	}[name]
}

// fromNarrow widens a float, with no bits above its own, to f32.
func (l *lifter) fromNarrow(f *softfloat.Format, x value) value {
	nan := l.Int(uint32(softfloat.F32.NaN())) // whatever the sign and payload were
	if f == softfloat.E5M2 {
		v := l.FromHalf(l.Shl(x, l.Int(8)))
		return l.Select(l.IsNaN(v), nan, v)
	}
	sign := l.Int(uint32(f.Sign()))
	magnitude := l.AndNot(x, sign)
	// A new bias makes a normal number right, and a subnormal too large: it is then twice that, less the smallest normal one.
	// No step has a subnormal f32, for which some hosts are very slow.
	v := l.Add(l.Shl(magnitude, l.Int(uint32(23-f.FractionBits))), l.Int(uint32(127-f.Bias)<<23))
	v = l.MinS(v, l.FMA(v, l.Float(ir.I32, 2), l.Float(ir.I32, -math.Ldexp(1, 1-f.Bias))))
	v = l.Or(v, l.Shl(l.And(x, sign), l.Int(uint32(32-f.Bits()))))
	switch f.Specials {
	case softfloat.SignNaN:
		return l.Select(l.Eq(x, sign), nan, v)
	case softfloat.TopNaN:
		return l.Select(l.Eq(magnitude, l.Int(uint32(f.Sign()-1))), nan, v)
	}
	return v
}

// scaleOf is the f32 for a biased power of two, of which the largest is NaN.
func (l *lifter) scaleOf(exponent value) value {
	const smallest, quiet = 1 << 22, 1 << 22
	return l.Or(l.MaxU(l.Shl(exponent, l.Int(23)), l.Int(smallest)), l.And(l.Eq(exponent, l.Int(255)), l.Int(quiet)))
}

// toNarrow rounds an f32, divided by a power of two, to a format: to nearest or,
// if there is a random number, away from zero as often as the value is near to that.
func (l *lifter) toNarrow(f *softfloat.Format, v, scale, random value) value {
	sign := l.And(l.Shr(v, l.Int(uint32(32-f.Bits()))), l.Int(uint32(f.Sign())))
	x := l.abs(v)
	if scale != l.one() {
		x = l.FMul(x, l.FDiv(l.one(), scale))
	}
	// The result counts units in the last place from a power of two: that below x, or the least normal number.
	least, dropped := l.like(x, math.Ldexp(1, 1-f.Bias)), uint32(23-f.FractionBits)
	power := l.MaxU(l.And(x, l.like(x, math.Inf(1))), least)
	var units value
	if random == nil { // adding a number whose last place is one unit does the rounding
		shifter := l.Add(power, l.Int(dropped<<23))
		units = l.Sub(l.FAdd(x, shifter), shifter)
	} else {
		l.bound = "one of the two nearest values"
		exact := l.FMul(l.FDiv(x, power), l.like(x, math.Ldexp(1, int(f.FractionBits))))
		rest := l.FMul(l.FSub(exact, l.FRound(exact, ir.Down)), l.like(x, 1<<32))
		units = l.Sub(l.FloatToInt(exact), l.LtU(l.Not(random), l.toUnsigned(rest)))
	}
	code := l.Add(l.Shr(l.Sub(power, least), l.Int(dropped)), units)

	// The code after the largest number's is infinity or NaN, if the format has one.
	most := l.Int(uint32(f.Largest()))
	switch {
	case f.Specials == softfloat.FiniteOnly:
	case l.mode()&modeHalfSaturates != 0 || l.in.Clamp:
		most = l.Sub(most, l.Eq(l.abs(v), l.like(v, math.Inf(1))))
	default:
		most = l.Add(most, l.Int(1))
	}
	code = l.Select(l.is(x, ir.Less, math.Ldexp(1, math.Ilogb(f.Value(f.Largest()))+1)), l.MinU(code, most), most)
	if f.Specials == softfloat.SignNaN {
		sign = l.And(sign, l.NonZero(code))
	}
	return l.Select(l.IsNaN(x), l.Int(uint32(f.NaN())), l.Or(code, sign))
}

// intoPart replaces one of the equal parts of the destination.
func (l *lifter) intoPart(v value, part, width uint32) {
	l.write(&l.in.Dst, l.insert(l.dword(&l.in.Dst, dstSlot, 0), v, part*width%32, width))
}

// byteSelected is the byte of the destination that a conversion writes.
func (l *lifter) byteSelected() uint32 {
	if l.arch.Generation() == 9 {
		return uint32(l.in.OpSel >> 2)
	}
	return uint32(l.in.ByteSel)
}

// narrowSource is the first source, moved down to the byte that the instruction selects.
func (l *lifter) narrowSource() value {
	o := &l.in.Src[0]
	return l.Shr(l.modified(&isa.Operand{Sel: o.Sel}, l.packedBits(0, b32, 0), b32), l.Int(8*uint32(l.in.ByteSel)))
}

func (l *lifter) one() value { return l.Float(ir.I32, 1) }

func byteFloats(t table) {
	for _, name := range narrowTypes[:2] {
		widen := func(l *lifter, v value, i uint32) value { return l.fromNarrow(l.narrowFormat(name), l.byteOf(v, i)) }
		narrow := func(l *lifter, v, random value) value { return l.toNarrow(l.narrowFormat(name), v, l.one(), random) }
		for _, k := range []kind{f32, f16} {
			t.def("v_cvt_"+k.name+"_"+name, func(l *lifter) { l.result(k, widen(l, l.narrowSource(), 0)) })
			t.def("v_cvt_pk_"+k.name+"_"+name, func(l *lifter) {
				v := l.src(0, b16)
				l.writeElements(k, []value{widen(l, v, 0), widen(l, v, 1)})
			})
			t.def("v_cvt_sr_"+name+"_"+k.name, func(l *lifter) {
				l.intoPart(narrow(l, l.src(0, k), l.src(1, b32)), l.byteSelected(), 8)
			})
			t.def("v_cvt_pk_"+name+"_"+k.name, func(l *lifter) {
				pair := l.readElements(k, 2, k == f32)
				half := uint32(0)
				if l.in.Dst.High {
					half = 1
				}
				l.intoPart(l.insert(narrow(l, pair[0], nil), narrow(l, pair[1], nil), 8, 8), half, 16)
			})
		}
	}
	for _, k := range []kind{f16, bf16} {
		t.def("v_cvt_sr_"+k.name+"_f32", func(l *lifter) {
			l.intoPart(l.toNarrow(k.format, l.src(0, f32), l.one(), l.src(1, b32)), uint32(l.in.OpSel>>3), 16)
		})
		t.def("v_cvt_sr_pk_"+k.name+"_f32", func(l *lifter) {
			if l.in.Clamp || l.in.Omod != 0 {
				l.refuse("softwave does not implement its output modifiers")
			}
			random := l.src(2, b32) // half of it for each result
			low := l.toNarrow(k.format, l.src(0, f32), l.one(), l.Shl(random, l.Int(16)))
			l.write(&l.in.Dst, l.insert(low, l.toNarrow(k.format, l.src(1, f32), l.one(), random), 16, 16))
		})
	}
}

// readElements is n floats: the first n sources, or else packed in the first.
func (l *lifter) readElements(k kind, n int, apart bool) []value {
	out := make([]value, n)
	for i := range out {
		if offset := uint32(i) * k.bits; apart || n == 1 {
			out[i] = l.src(i, k)
		} else {
			o := isa.Operand{High: offset%32 != 0, Neg: l.in.Src[0].Neg, Abs: l.in.Src[0].Abs}
			v := l.dword(&l.in.Src[0], 0, offset/32)
			if l.in.DPP.Kind != isa.NoDPP {
				v = l.crossLanes(v)
			}
			out[i] = l.modified(&o, v, k)
		}
	}
	return out
}

// writeElements packs floats into the destination.
func (l *lifter) writeElements(k kind, elements []value) {
	for i := range elements {
		elements[i] = l.narrowed(elements[i], k)
	}
	l.write(&l.in.Dst, l.packFields(elements, k.bits)...)
}

// packFields lays fields, with no bits above their width, end to end in dwords.
func (l *lifter) packFields(fields []value, width uint32) []value {
	dwords := make([]value, (uint32(len(fields))*width+31)/32)
	for i := range dwords {
		dwords[i] = l.Int(0)
	}
	for i, v := range fields {
		at, shift := uint32(i)*width/32, uint32(i)*width%32
		if dwords[at] = l.Or(dwords[at], l.Shl(v, l.Int(shift))); shift+width > 32 {
			dwords[at+1] = l.Shr(v, l.Int(32-shift))
		}
	}
	return dwords
}

// scaleSource is the power of two in the exponent of a source.
func (l *lifter) scaleSource(i int) value { return l.scaleOf(l.exponent(l.src(i, f32.encoded()))) }

// rowScale is the scale of gfx1250's conversions of a matrix, whose rows are in
// lanes n and n+16. Lane n has it: a byte for the row, or below 8 bits one for each lane.
func (l *lifter) rowScale(name string) value {
	if l.in.ScaleSel != 0 {
		l.refuse("softwave knows the meaning of scale_sel:0 only")
	}
	scales := l.Shuffle(l.whole(&l.in.Src[1], 1, 0), l.Table(func(lane int) uint32 { return uint32(lane % 16) }))
	if l.narrowFormat(name).Bits() < 8 {
		scales = l.Shr(scales, l.Table(func(lane int) uint32 { return uint32(lane / 16 * 8) }))
	}
	return l.scaleOf(l.byteOf(scales, 0))
}

func (l *lifter) widenScaled(name string, to kind, n int, scale value) {
	f := l.narrowFormat(name)
	width, elements := uint32(f.Bits()), make([]value, n)
	first := uint32(l.in.OpSel&3) * width * uint32(n) % 32
	for i := range elements {
		v := l.dword(&l.in.Src[0], 0, (first+uint32(i)*width)/32)
		offset := (first + uint32(i)*width) % 32
		if offset+width > 32 {
			v, offset = l.funnel(l.dword(&l.in.Src[0], 0, uint32(i)*width/32+1), v, l.Int(offset)), 0
		}
		elements[i] = l.FMul(l.fromNarrow(f, l.field(v, offset, width, false)), scale)
	}
	if n == 1 && to.bits == 16 {
		l.intoPart(l.narrowed(elements[0], to), uint32(l.in.OpSel>>3), 16)
		return
	}
	l.writeElements(to, elements)
}

// narrowScaled converts elements, and takes the random number and the scale from the sources after them.
func (l *lifter) narrowScaled(name string, elements []value, next int, stochastic bool) {
	f := l.narrowFormat(name)
	var random value
	if stochastic {
		random, next = l.src(next, b32), next+1
	}
	scale := l.scaleSource(next)
	for i := range elements {
		if elements[i] = l.toNarrow(f, elements[i], scale, random); stochastic {
			random = l.nextRandom(random)
		}
	}
	packed := l.packFields(elements, uint32(f.Bits()))
	switch width := uint32(f.Bits()) * uint32(len(elements)); width {
	case 8:
		l.intoPart(packed[0], l.byteSelected(), 8)
	case 16:
		l.intoPart(packed[0], uint32(l.in.OpSel>>3), 16)
	default:
		l.write(&l.in.Dst, packed...)
	}
}

func (l *lifter) nextRandom(a value) value {
	return l.Xor(l.Shl(a, l.Int(1)), l.And(l.negative(a), l.Int(197)))
}

func scaledConversions(t table) {
	for _, name := range narrowTypes {
		for count, n := range map[string]int{"": 1, "pk_": 2, "pk8_": 8, "pk16_": 16, "pk32_": 32} {
			for _, k := range []kind{f32, f16, bf16} {
				t.def(fmt.Sprintf("v_cvt_scalef32_%s%s_%s", count, k.name, name), func(l *lifter) { l.widenScaled(name, k, n, l.scaleSource(1)) })
				t.def(fmt.Sprintf("v_cvt_scale_%s%s_%s", count, k.name, name), func(l *lifter) { l.widenScaled(name, k, n, l.rowScale(name)) })
				t.def(fmt.Sprintf("v_cvt_scalef32_sr_%s%s_%s", count, name, k.name), func(l *lifter) {
					l.narrowScaled(name, l.readElements(k, n, false), 1, true)
				})
				t.def(fmt.Sprintf("v_cvt_scalef32_%s%s_%s", count, name, k.name), func(l *lifter) {
					if k == f32 && n == 2 {
						l.narrowScaled(name, l.readElements(k, n, true), 2, false)
					} else {
						l.narrowScaled(name, l.readElements(k, n, false), 1, false)
					}
				})
			}
		}
		t.def("v_cvt_scalef32_2xpk16_"+name+"_f32", func(l *lifter) {
			elements := make([]value, 32)
			for i := range elements {
				elements[i] = l.decode(l.dword(&l.in.Src[i%2], slot(i%2), uint32(i/2)), f32)
			}
			l.narrowScaled(name, elements, 2, false)
		})
	}
}
