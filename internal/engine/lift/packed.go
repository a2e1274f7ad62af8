package lift

import (
	"fmt"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

func init() {
	family(packedArithmetic)
	family(mixedPrecision)
	family(dotProducts)
}

// packedBits is the dword of source i that holds a part of a packed operand.
func (l *lifter) packedBits(i int, k kind, part uint32) value {
	o := &l.in.Src[i]
	var v value
	switch {
	case isConstant(o) && k.bits == 32 && part == 1 && o.Kind != isa.InlineInt:
		return l.Int(0)
	case isConstant(o):
		v = l.constant(o, k)
		if k.bits == 32 && part == 1 {
			v = l.Sar(v, l.Int(31))
		}
	case k.bits == 32 && (isVector(o) || !l.arch.Has(isa.PackedScalars)):
		v = l.dword(o, slot(i), part)
	default:
		v = l.dword(o, slot(i), 0)
	}
	if i == 0 && l.in.DPP.Kind != isa.NoDPP {
		return l.crossLanes(v)
	}
	return v
}

// packedSrc is what source i gives to the low (0) or high (1) half of the result.
func (l *lifter) packedSrc(i int, k kind, half int) value {
	selects, negates := l.in.OpSel, l.in.NegLo
	if half == 1 {
		selects, negates = l.in.OpSelHi, l.in.NegHi
	}
	part := uint32(selects >> i & 1)
	o := isa.Operand{High: part == 1, Neg: negates>>i&1 != 0 && k.format != nil}
	if l.in.Format != isa.VOP3P {
		part, o = uint32(half), isa.Operand{High: half == 1, Neg: l.in.Src[i].Neg, Abs: l.in.Src[i].Abs}
	}
	return l.modified(&o, l.packedBits(i, k, part), k)
}

// packed defines an instruction that applies f to each half of its sources.
func (t table) packed(names string, k kind, sources int, f ternaryFunc) {
	t.def(named(prefixed("v_pk_", names), "_"+k.name), func(l *lifter) {
		var out [2]value
		for half := range out {
			var args [3]value
			for i := range sources {
				args[i] = l.packedSrc(i, k, half)
			}
			if out[half] = f(l, args[0], args[1], args[2]); k.format != nil {
				out[half] = l.encodeFloat(out[half], k)
			}
		}
		if k.bits == 16 {
			l.write(&l.in.Dst, l.halves(out[0], out[1]))
		} else {
			l.write(&l.in.Dst, out[:]...)
		}
	})
}

func (t table) packedBinary(names string, k kind, f binaryFunc) {
	t.packed(names, k, 2, func(l *lifter, a, b, _ value) value { return f(l, a, b) })
}

func packedArithmetic(t table) {
	for _, k := range []kind{i16, u16} {
		add, lower, higher := of(k, (*lifter).add), of(k, (*lifter).minimum), of(k, (*lifter).maximum)
		t.packedBinary("add", k, add)
		t.packedBinary("sub", k, of(k, (*lifter).sub))
		t.packedBinary("min", k, lower)
		t.packedBinary("max", k, higher)
		t.packed("min3", k, 3, then(lower, lower))
		t.packed("max3", k, 3, then(higher, higher))
		t.packed("add_min", k, 3, then(add, lower))
		t.packed("add_max", k, 3, then(add, higher))
		t.packed("mad", k, 3, func(l *lifter, a, b, c value) value { return l.mad(k, a, b, c) })
	}
	t.packedBinary("mul_lo", u16, (*lifter).Mul)
	t.packedBinary("lshlrev", b16, shiftReversed(b16, (*lifter).Shl))
	t.packedBinary("lshrrev", b16, shiftReversed(b16, (*lifter).Shr))
	t.packedBinary("ashrrev", i16, shiftReversed(i16, (*lifter).Sar))
	packedOnDwords(t)
	for _, k := range []kind{f16, bf16, f32} {
		t.packedBinary("add", k, of(k, (*lifter).fadd))
		t.packedBinary("mul", k, of(k, (*lifter).fmul))
		t.packed("fma", k, 3, func(l *lifter, a, b, c value) value { return l.fma(k, a, b, c) })
		for _, n := range extremeNames {
			for word, r := range map[string]ir.Relation{n.min: ir.Less, n.max: ir.Greater} {
				f := extremum(r, n.rule)
				t.packedBinary(word+n.tail, k, f)
				t.packed(word+"3"+n.tail, k, 3, then(f, f))
			}
		}
	}
	t.def("v_pk_fmac_f16", func(l *lifter) {
		var out [2]value
		for half := range out {
			sum := l.decode(l.Shr(l.accumulator(b32), l.Int(uint32(16*half))), f16)
			from := half
			if kind := l.in.Src[0].Kind; l.arch.Generation() >= 11 && (kind == isa.InlineInt || kind == isa.InlineFloat) {
				from = 0 // the constant serves both halves
			}
			out[half] = l.encodeFloat(l.fma(f16, l.packedSrc(0, f16, from), l.packedSrc(1, f16, half), sum), f16)
		}
		l.write(&l.in.Dst, l.halves(out[0], out[1]))
	})
	t.def("v_pk_mov_b32", func(l *lifter) {
		l.write(&l.in.Dst, l.packedBits(0, b32, uint32(l.in.OpSel&1)), l.packedBits(1, b32, uint32(l.in.OpSel>>1&1)))
	})
}

// mixedSrc is a source that OpSelHi makes a 16-bit float, or else is an f32.
// NegHi stands for the absolute value.
func (l *lifter) mixedSrc(i int, short kind) value {
	has := func(bits uint8) bool { return bits>>i&1 != 0 }
	k := f32
	if has(l.in.OpSelHi) {
		k = short
	}
	o := isa.Operand{High: has(l.in.OpSel), Neg: has(l.in.NegLo), Abs: has(l.in.NegHi)}
	return l.modified(&o, l.packedBits(i, k, 0), k)
}

// fmaToOdd is a*b + c as an f32 that gives the correctly rounded f16.
func (l *lifter) fmaToOdd(a, b, c value) value {
	if l.rounding(f16) != ir.Nearest || a.Op == ir.FromHalf && b.Op == ir.FromHalf {
		return l.fma(f16, a, b, c)
	}
	// In f64 the product is exact, and so is the larger term less the rounded sum.
	sum, product, addend := l.FMA(a, b, c), l.FMul(l.Widen(a), l.Widen(b)), l.Widen(c)
	larger := l.FCmp(ir.Greater, l.abs(product), l.abs(addend))
	lost := l.FAdd(l.FSub(l.Select(larger, product, addend), l.Widen(sum)), l.Select(larger, addend, product))
	return l.toOdd(sum, lost)
}

func mixedPrecision(t table) {
	define := func(stem string, short kind, whole string, f ternaryFunc) {
		compute := func(l *lifter, f ternaryFunc) value {
			return f(l, l.mixedSrc(0, short), l.mixedSrc(1, short), l.mixedSrc(2, short))
		}
		t.def(stem+whole, func(l *lifter) { l.result(f32, compute(l, f)) })
		for i, half := range []string{"lo_", "hi_"} {
			t.def(stem+half+short.name, func(l *lifter) {
				// Cards of RDNA 3 and 4 round once. LLVM takes all others to round to f32 first.
				operation := f
				if l.arch.Has(isa.MixRoundsOnce) {
					operation = (*lifter).fmaToOdd
				}
				l.write(&l.in.Dst, l.insert(l.accumulator(b32), l.encodeFloat(compute(l, operation), short), uint32(16*i), 16))
			})
		}
	}
	fused := func(l *lifter, a, b, c value) value { return l.fma(f32, a, b, c) }
	define("v_fma_mix", f16, "_f32", fused)
	define("v_fma_mix", bf16, "_f32_bf16", fused)
	define("v_mad_mix", f16, "_f32", func(l *lifter, a, b, c value) value {
		// From gfx906 on the name stayed, and the operation became fused.
		if !l.arch.Has(isa.UnfusedMix) {
			return fused(l, a, b, c)
		}
		return l.unfused(f32, of(f32, (*lifter).fmul), a, b, c)
	})
}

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

// addend is the third source of a VOP3P instruction that takes it whole.
func (l *lifter) addend() value {
	o := isa.Operand{Neg: l.in.NegLo&4 != 0, Abs: l.in.NegHi&4 != 0}
	return l.modified(&o, l.bitsOf(&l.in.Src[2], 2, f32), f32)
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
			l.write(&l.in.Dst, l.narrowed(l.floatDot(k, l.addend()), f32))
		})
		t.def(named("v_dot2c v_dot2acc", "_f32_"+k.name), func(l *lifter) { l.result(f32, l.floatDot(k, l.accumulator(f32))) })
		t.def("v_dot2_"+k.name+"_"+k.name, func(l *lifter) { l.result(k, l.floatDot(k, l.src(2, k))) })
	}
}
