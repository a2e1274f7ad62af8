package lift

import (
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

func init() { family(scalarBits) }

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
					if l.setScalar(wave.Exec, next); saves {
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
				l.setScalar(wave.SCC, l.Eq(bit, l.Const(k.irType(), uint64(want))))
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
