package lift

import (
	"fmt"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/softfloat"
)

func init() { family(dotProducts) }

// dotBound is the error of the float dot products, whose order of rounding the
// manuals leave open.
const dotBound = "0.5 ULP for each product added"

// fieldOfHalves extends a field of each half to 16 bits.
func (l *lifter) fieldOfHalves(v value, offset, width uint32, signed bool) value {
	if signed {
		return l.SarHalves(l.Shl(v, l.Int(16-offset-width)), 16-width)
	}
	return l.And(l.Shr(v, l.Int(offset)), l.Int((1<<width-1)*0x10001))
}

// integerDot adds the products of the fields of two sources to a sum of kind k.
func (l *lifter) integerDot(k kind, width uint32, signedA, signedB bool, sum value) value {
	a, b := l.packedBits(0, b32, 0), l.packedBits(1, b32, 0)
	if width == 16 && l.in.Format == isa.VOP3P {
		a, b = l.halves(l.packedSrc(0, b16, 0), l.packedSrc(0, b16, 1)), l.halves(l.packedSrc(1, b16, 0), l.packedSrc(1, b16, 1))
	}
	if l.in.Clamp {
		sum = l.extend(k, sum)
	}
	add := func(part value) {
		if l.in.Clamp {
			part = l.extend(k, part)
		}
		sum = l.Add(sum, part)
	}
	for offset := uint32(0); offset < 16; offset += width {
		if width == 16 && (l.in.Clamp || !signedA) {
			add(l.Mul(l.field(a, 0, 16, signedA), l.field(b, 0, 16, signedB)))
			add(l.Mul(l.field(a, 16, 16, signedA), l.field(b, 16, 16, signedB)))
		} else {
			add(l.DotHalves(l.fieldOfHalves(a, offset, width, signedA), l.fieldOfHalves(b, offset, width, signedB)))
		}
	}
	if l.in.Clamp {
		return l.saturate32(k, sum)
	}
	return sum
}

func (l *lifter) floatDot(k kind, sum value) value {
	l.bound = dotBound
	// gfx90a knows no subnormals here, whatever MODE says.
	flushed := func(v value, k kind) value {
		if l.arch.Has(isa.FlushingProducts) {
			return l.flush(v, k.format)
		}
		return v
	}
	sum = flushed(sum, f32)
	for half := range 2 {
		factor := func(i int) value { return l.widened(flushed(l.packedSrc(i, k.encoded(), half), k), k) }
		sum = l.FMA(factor(0), factor(1), sum)
	}
	return flushed(sum, f32)
}

// unitDotOfHalves is unitDot for two products of 16-bit floats.
func (l *lifter) unitDotOfHalves(to, k kind, sum value) value {
	if l.unitFamily() == 0 {
		return nil
	}
	var factors [2][]value
	for i := range 4 {
		factors[i/2] = append(factors[i/2], l.widened(l.packedSrc(i/2, k.encoded(), i%2), k))
	}
	return l.unitDot(to, [2]*softfloat.Format{k.format, k.format}, factors, sum)
}

// dotToSingle adds two products to an f32.
func (l *lifter) dotToSingle(k kind, sum value) value {
	if v := l.unitDotOfHalves(f32, k, sum); v != nil {
		return v
	}
	return l.narrowed(l.floatDot(k, l.decode(sum, f32)), f32)
}

// dotOfBytes adds four products of 8-bit floats to an f32.
func (l *lifter) dotOfBytes(left, right string) {
	formats := [2]*softfloat.Format{l.narrowFormat(left), l.narrowFormat(right)}
	var factors [2][]value
	for i := range 8 {
		factors[i/4] = append(factors[i/4], l.fromNarrow(formats[i/4], l.byteOf(l.packedBits(i/4, b32, 0), uint32(i%4))))
	}
	if v := l.unitDot(f32, formats, factors, l.addend(f32.encoded())); v != nil {
		l.result(b32, v)
		return
	}
	sum := l.addend(f32)
	for i := range 4 {
		sum = l.FMA(factors[0][i], factors[1][i], sum)
	}
	l.bound = dotBound
	l.result(f32, sum)
}

// addend is the third source of a VOP3P instruction that takes it whole.
func (l *lifter) addend(k kind) value {
	o := isa.Operand{Neg: l.in.NegLo&4 != 0, Abs: l.in.NegHi&4 != 0}
	return l.modified(&o, l.bitsOf(&l.in.Src[2], 2, f32), k)
}

func dotProducts(t table) {
	for _, width := range []uint32{16, 8, 4} {
		name := func(form, types string) string { return fmt.Sprintf("v_dot%d%s_%s%d", 32/width, form, types, width) }
		t.def(name("", "i32_i"), func(l *lifter) { l.result(i32, l.integerDot(i32, width, true, true, l.src(2, i32))) })
		t.def(name("", "u32_u"), func(l *lifter) { l.result(u32, l.integerDot(u32, width, false, false, l.src(2, u32))) })
		t.def(name("c", "i32_i"), func(l *lifter) { l.result(i32, l.integerDot(i32, width, true, true, l.accumulator(i32))) })
		t.def(name("", "i32_iu"), func(l *lifter) {
			l.result(i32, l.integerDot(i32, width, l.in.NegLo&1 != 0, l.in.NegLo&2 != 0, l.bitsOf(&l.in.Src[2], 2, i32)))
		})
	}
	for _, k := range []kind{f16, bf16} {
		t.def("v_dot2_f32_"+k.name, func(l *lifter) { // on which clamp has no effect
			l.write(&l.in.Dst, l.dotToSingle(k, l.addend(f32.encoded())))
		})
		t.def(named("v_dot2c v_dot2acc", "_f32_"+k.name), func(l *lifter) {
			if sum := l.dotToSingle(k, l.accumulator(f32.encoded())); l.modelled {
				l.result(b32, sum)
			} else {
				l.result(f32, sum)
			}
		})
		t.def("v_dot2_"+k.name+"_"+k.name, func(l *lifter) {
			if v := l.unitDotOfHalves(k, k, l.widened(l.src(2, k.encoded()), k)); v != nil {
				l.result(k.encoded(), l.narrowedSum(v, k))
			} else {
				l.result(k, l.floatDot(k, l.src(2, k)))
			}
		})
	}
	for _, left := range narrowTypes[:2] {
		for _, right := range narrowTypes[:2] {
			t.def("v_dot4_f32_"+left+"_"+right, func(l *lifter) { l.dotOfBytes(left, right) })
		}
	}
}
