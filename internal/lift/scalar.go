package lift

import (
	"fmt"
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/ir"
	"github.com/softwave-gpu/softwave/internal/isa"
)

func init() {
	family(scalarArithmetic)
	family(scalarBits)
	family(scalarMoves)
}

// flagged also sets SCC to whether f's result is not zero.
func flagged(f binaryFunc) binaryFunc {
	return func(l *lifter, a, b value) value { return l.flag(f(l, a, b)) }
}

func (l *lifter) flag(v value) value {
	l.setScalar(SCC, l.NonZero(v))
	return v
}

func (l *lifter) immediate(signed bool) value {
	if signed {
		return l.Int(uint32(int16(l.in.Imm)))
	}
	return l.Int(uint32(l.in.Imm))
}

// carried is the last s_add_u32, which an s_addc_u32 may continue.
type carried struct{ a, b, sum, carry value }

// addCarrying is a + b + carry, where carry is a truth value.
func (l *lifter) addCarrying(a, b, carry value) (sum, carryOut value) {
	part := l.Add(a, b)
	sum = l.Sub(part, carry)
	return sum, l.Or(l.LtU(part, b), l.LtU(sum, part))
}

func (l *lifter) subBorrowing(a, b, borrow value) (difference, borrowOut value) {
	part := l.Sub(a, b)
	difference = l.Add(part, borrow)
	return difference, l.Or(l.LtU(a, b), l.LtU(part, difference))
}

func (l *lifter) negative(v value) value { return l.LtS(v, l.Const(v.Type, 0)) }

func (l *lifter) addOverflows(a, b, sum value) value {
	return l.negative(l.AndNot(l.Xor(sum, a), l.Xor(a, b)))
}

func (l *lifter) subOverflows(a, b, difference value) value {
	return l.negative(l.And(l.Xor(difference, a), l.Xor(a, b)))
}

func (l *lifter) absolute(v value) value { return l.MaxS(v, l.Sub(l.Int(0), v)) }

func addFlaggingOverflow(l *lifter, a, b value) value {
	sum := l.Add(a, b)
	l.setScalar(SCC, l.addOverflows(a, b, sum))
	return sum
}

// addHighHalf is s_addc_u32. After an s_add_u32 it makes the two one 64-bit sum.
func addHighHalf(l *lifter, a, b value) value {
	sum, carry := l.addCarrying(a, b, l.scalar(SCC))
	l.setScalar(SCC, carry)
	if low := l.lastSum; low.carry == l.scalar(SCC) {
		wide := l.Add(l.Pack(low.a, a), l.Pack(low.b, b))
		for word, v := range l.scalars[:TTMP] {
			if v == low.sum && l.changed[word] {
				l.scalars[word] = l.Lo(wide)
			}
		}
		return l.Hi(wide)
	}
	return sum
}

func scalarArithmetic(t table) {
	t.binary("s_add_u32 s_add_co_u32", u32, u32, u32, func(l *lifter, a, b value) value {
		sum := l.Add(a, b)
		carry := l.LtU(sum, b)
		if l.setScalar(SCC, carry); carry.Op != ir.Const {
			l.lastSum = carried{a, b, sum, carry}
		}
		return sum
	})
	t.binary("s_addc_u32 s_add_co_ci_u32", u32, u32, u32, addHighHalf)
	t.binary("s_sub_u32 s_sub_co_u32", u32, u32, u32, func(l *lifter, a, b value) value {
		l.setScalar(SCC, l.LtU(a, b))
		return l.Sub(a, b)
	})
	t.binary("s_subb_u32 s_sub_co_ci_u32", u32, u32, u32, func(l *lifter, a, b value) value {
		difference, borrow := l.subBorrowing(a, b, l.scalar(SCC))
		l.setScalar(SCC, borrow)
		return difference
	})
	t.binary("s_add_i32 s_add_co_i32", i32, i32, i32, addFlaggingOverflow)
	t.binary("s_sub_i32 s_sub_co_i32", i32, i32, i32, func(l *lifter, a, b value) value {
		l.setScalar(SCC, l.subOverflows(a, b, l.Sub(a, b)))
		return l.Sub(a, b)
	})
	t.def("s_addk_i32 s_addk_co_i32", func(l *lifter) {
		l.result(i32, addFlaggingOverflow(l, l.accumulator(i32), l.immediate(true)))
	})
	t.def("s_mulk_i32", func(l *lifter) { l.result(i32, l.Mul(l.accumulator(i32), l.immediate(true))) })
	t.binary("s_add_nc_u64", u64, u64, u64, (*lifter).Add)
	t.binary("s_sub_nc_u64", u64, u64, u64, (*lifter).Sub)
	for n := uint32(1); n <= 4; n++ {
		t.binary(fmt.Sprintf("s_lshl%d_add_u32", n), u32, u32, u32, func(l *lifter, a, b value) value {
			sum := l.Add(l.Shl(l.Extend(a), l.Int(n)), l.Extend(b))
			l.setScalar(SCC, l.NonZero(l.Hi(sum)))
			return l.Add(l.Shl(a, l.Int(n)), b)
		})
	}
	for _, k := range []kind{i32, u32} {
		t.binary("s_min_"+k.name, k, k, k, func(l *lifter, a, b value) value {
			l.setScalar(SCC, l.less(k, a, b))
			return l.minimum(k, a, b)
		})
		t.binary("s_max_"+k.name, k, k, k, func(l *lifter, a, b value) value {
			if l.arch.Generation() >= 11 || l.arch.Generation() == 9 && l.arch >= isa.GFX942 {
				l.setScalar(SCC, l.Not(l.less(k, a, b)))
			} else {
				l.setScalar(SCC, l.less(k, b, a))
			}
			return l.maximum(k, a, b)
		})
	}
	t.unary("s_abs_i32", i32, i32, func(l *lifter, a value) value { return l.flag(l.absolute(a)) })
	t.binary("s_absdiff_i32", i32, i32, i32, func(l *lifter, a, b value) value { return l.flag(l.absolute(l.Sub(a, b))) })
}

// logic is the bitwise functions of two values, by the names that mnemonics give them.
var logic = map[string]binaryFunc{
	"and":            (*lifter).And,
	"or":             (*lifter).Or,
	"xor":            (*lifter).Xor,
	"andn2 and_not1": (*lifter).AndNot,
	"andn1 and_not0": reversed((*lifter).AndNot),
	"orn2 or_not1":   func(l *lifter, a, b value) value { return l.Or(a, l.Not(b)) },
	"orn1 or_not0":   func(l *lifter, a, b value) value { return l.Or(l.Not(a), b) },
	"nand":           func(l *lifter, a, b value) value { return l.Not(l.And(a, b)) },
	"nor":            func(l *lifter, a, b value) value { return l.Not(l.Or(a, b)) },
	"xnor":           func(l *lifter, a, b value) value { return l.Not(l.Xor(a, b)) },
}

// lowBits is the mask of the n lowest bits, with n taken modulo the width.
func (l *lifter) lowBits(t ir.Type, n value) value { return l.Not(l.Shl(l.Const(t, t.Ones()), n)) }

// position counts zeros as the find-first instructions do: -1 if there is no one.
func (l *lifter) position(op ir.Op, v value) value {
	return l.Or(l.Count(op, v), l.Eq(v, l.Const(v.Type, 0)))
}

func (l *lifter) leadingSigns(v value) value {
	return l.position(ir.LeadingZeros, l.Xor(v, l.Sar(v, l.Int(uint32(v.Type.Bits()-1)))))
}

func (l *lifter) reverseBits(v value) value {
	if v.Type == ir.I64 {
		return l.Pack(l.reverseBits(l.Hi(v)), l.reverseBits(l.Lo(v)))
	}
	for i, mask := range []uint32{0x55555555, 0x33333333, 0x0f0f0f0f, 0x00ff00ff, 0x0000ffff} {
		n, m := l.Int(1<<i), l.Int(mask)
		v = l.Or(l.And(l.Shr(v, n), m), l.Shl(l.And(v, m), n))
	}
	return v
}

// extract is the field of v at an offset, of a width that is less than v's.
func (l *lifter) extract(signed bool, v, offset, width value) value {
	mask := l.lowBits(v.Type, width)
	if !signed {
		return l.And(l.Shr(v, offset), mask)
	}
	sign := l.Xor(mask, l.Shr(mask, l.Int(1)))
	return l.Sub(l.Xor(l.And(l.Sar(v, offset), mask), sign), sign)
}

func scalarBits(t table) {
	for _, k := range []kind{b32, b64} {
		size, one := "_"+k.name, func(l *lifter) value { return l.Const(k.irType(), 1) }
		unsigned, signed := map[kind]kind{b32: u32, b64: u64}[k], map[kind]kind{b32: i32, b64: i64}[k]
		for names, f := range logic {
			t.binary(prefixed("s_", named(names, size)), k, k, k, flagged(f))
			for form, saves := range map[string]bool{"_saveexec": true, "_wrexec": false} {
				t.unary(prefixed("s_", named(names, form+size)), k, k, func(l *lifter, a value) value {
					old := l.bitsOf(&isa.Operand{Kind: isa.EXEC}, 0, k)
					next := l.flag(f(l, a, old))
					if l.setScalar(Exec, next); saves {
						return old
					}
					return next
				})
			}
		}
		t.unary("s_not"+size, k, k, func(l *lifter, a value) value { return l.flag(l.Not(a)) })
		t.binary("s_lshl"+size, k, k, u32, flagged((*lifter).Shl))
		t.binary("s_lshr"+size, k, k, u32, flagged((*lifter).Shr))
		t.binary("s_ashr_"+signed.name, k, signed, u32, flagged((*lifter).Sar))
		t.binary("s_bfm"+size+" v_bfm"+size, k, u32, u32, func(l *lifter, width, offset value) value {
			return l.Shl(l.lowBits(k.irType(), width), offset)
		})
		for _, from := range []kind{unsigned, signed} {
			t.binary("s_bfe_"+from.name, k, from, u32, flagged(func(l *lifter, a, b value) value {
				width, rest := l.field(b, 16, 7, false), l.Shr(a, b)
				if from.signed {
					rest = l.Sar(a, b)
				}
				return l.Select(l.LeU(l.Int(k.bits), width), rest, l.extract(from.signed, a, b, width))
			}))
		}
		t.unary("s_brev"+size+" v_bfrev"+size, k, k, (*lifter).reverseBits)
		t.unary("s_bcnt0_i32"+size, u32, k, func(l *lifter, a value) value { return l.flag(l.Count(ir.OnesCount, l.Not(a))) })
		t.unary("s_bcnt1_i32"+size, u32, k, func(l *lifter, a value) value { return l.flag(l.Count(ir.OnesCount, a)) })
		t.unary("s_ff0_i32"+size, u32, k, func(l *lifter, a value) value { return l.position(ir.TrailingZeros, l.Not(a)) })
		t.unary(named("s_ff1_i32 s_ctz_i32 v_ffbl v_ctz_i32", size), u32, k, func(l *lifter, a value) value {
			return l.position(ir.TrailingZeros, a)
		})
		t.unary("s_flbit_i32"+size+" "+named("s_clz_i32 v_ffbh v_clz_i32", "_"+unsigned.name), u32, k,
			func(l *lifter, a value) value { return l.position(ir.LeadingZeros, a) })
		t.unary("s_bitset0"+size, k, u32, func(l *lifter, n value) value { return l.AndNot(l.accumulator(k), l.Shl(one(l), n)) })
		t.unary("s_bitset1"+size, k, u32, func(l *lifter, n value) value { return l.Or(l.accumulator(k), l.Shl(one(l), n)) })
		for want, name := range []string{"s_bitcmp0", "s_bitcmp1"} {
			t.def(name+size, func(l *lifter) {
				bit := l.And(l.Shr(l.src(0, k), l.src(1, u32)), one(l))
				l.setScalar(SCC, l.Eq(bit, l.Const(k.irType(), uint64(want))))
			})
		}
		t.unary("s_wqm"+size, k, k, func(l *lifter, a value) value {
			return l.flag(l.Mul(l.quadsInUse(a), l.Const(a.Type, 15)))
		})
		t.unary("s_quadmask"+size, k, k, func(l *lifter, a value) value {
			return l.flag(l.Call(a.Type, gatherQuads, l.quadsInUse(a)))
		})
	}
	t.unary("s_flbit_i32 s_cls_i32 v_ffbh_i32 v_cls_i32", u32, i32, (*lifter).leadingSigns)
	t.unary("s_flbit_i32_i64 s_cls_i32_i64", u32, i64, (*lifter).leadingSigns)
	t.unary("s_sext_i32_i8", i32, i32, func(l *lifter, a value) value { return l.field(a, 0, 8, true) })
	t.unary("s_sext_i32_i16", i32, i32, func(l *lifter, a value) value { return l.field(a, 0, 16, true) })
	t.unary("s_bitreplicate_b64_b32", b64, b32, func(l *lifter, a value) value { return l.Call(ir.I64, doubleBits, a) })
	for i, name := range []string{"ll", "hl", "lh", "hh"} {
		t.binary("s_pack_"+name+"_b32_b16", b32, b32, b32, func(l *lifter, a, b value) value {
			return l.halves(l.Shr(a, l.Int(uint32(i%2*16))), l.Shr(b, l.Int(uint32(i/2*16))))
		})
	}
}

// quadsInUse sets the lowest bit of each four of which any is set.
func (l *lifter) quadsInUse(a value) value {
	a = l.Or(a, l.Shr(a, l.Int(1)))
	return l.And(l.Or(a, l.Shr(a, l.Int(2))), l.Const(a.Type, 0x1111111111111111))
}

func gatherQuads(a, _, _ uint64) (mask uint64) {
	for ; a != 0; a &= a - 1 {
		mask |= 1 << (bits.TrailingZeros64(a) / 4)
	}
	return mask
}

func doubleBits(a, _, _ uint64) (doubled uint64) {
	for ; a != 0; a &= a - 1 {
		doubled |= 3 << (2 * bits.TrailingZeros64(a))
	}
	return doubled
}

func scalarMoves(t table) {
	for _, k := range []kind{b32, b64} {
		t.unary("s_mov_"+k.name, k, k, same)
		t.unary("s_cmov_"+k.name, k, k, func(l *lifter, a value) value { return l.Select(l.scalar(SCC), a, l.accumulator(k)) })
		t.binary("s_cselect_"+k.name, k, k, k, func(l *lifter, a, b value) value { return l.Select(l.scalar(SCC), a, b) })
	}
	t.def("s_movk_i32", func(l *lifter) { l.result(i32, l.immediate(true)) })
	t.def("s_cmovk_i32", func(l *lifter) { l.result(i32, l.Select(l.scalar(SCC), l.immediate(true), l.accumulator(i32))) })

	// Each takes M0 to how far its source and its destination are moved.
	for names, offsets := range map[string]func(m0 uint32) (from, to uint32){
		"movrels":    func(m0 uint32) (uint32, uint32) { return m0, 0 },
		"movreld":    func(m0 uint32) (uint32, uint32) { return 0, m0 },
		"movrelsd":   func(m0 uint32) (uint32, uint32) { return m0, m0 },
		"movrelsd_2": func(m0 uint32) (uint32, uint32) { return m0, m0 >> 16 },
	} {
		for _, k := range []kind{b32, b64} {
			t.def("s_"+names+"_"+k.name+" v_"+names+"_"+k.name, func(l *lifter) {
				l.displace(offsets(l.assume(M0, 0x03ff03ff)))
				l.result(k, l.src(0, k))
			})
		}
	}
	t.def("v_swaprel_b32", func(l *lifter) {
		m0 := l.assume(M0, 0x03ff03ff)
		l.displace(m0, m0>>16)
		l.swap(b32)
	})
}

// displace makes the current instruction use registers further on.
func (l *lifter) displace(from, to uint32) {
	moved := *l.in
	l.in, l.opaque = &moved, true
	for o, by := range map[*isa.Operand]uint32{&moved.Src[0]: from & 0x3ff, &moved.Dst: to & 0x3ff} {
		if by == 0 {
			continue
		}
		limit := uint32(VCC)
		if isVector(o) {
			limit = l.source.Registers
		}
		// Past the last register, a source is the first, and nothing is written.
		switch o.Index += uint16(by); {
		case uint32(o.Index)+uint32(o.Dwords) <= limit:
		case o == &moved.Dst:
			o.Kind = isa.Null
		default:
			o.Index = 0
		}
	}
}
