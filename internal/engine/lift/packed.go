package lift

import (
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

func init() {
	family(packedArithmetic)
	family(mixedPrecision)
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
		t.packedBinary("mul", k, of(k, (*lifter).product))
		t.packed("fma", k, 3, func(l *lifter, a, b, c value) value { return l.fused(k, a, b, c) })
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
			out[half] = l.encodeFloat(l.fused(f16, l.packedSrc(0, f16, from), l.packedSrc(1, f16, half), sum), f16)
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
	return l.Select(l.IsNaN(product), l.Narrow(product), l.toOdd(sum, lost)) // zero times infinity comes before a NaN that is added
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
	fused := func(l *lifter, a, b, c value) value { return l.fused(f32, a, b, c) }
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
