package lift

import "github.com/softwave-gpu/softwave/internal/engine/ir"

func init() { family(bitOperations) }

// shiftReversed shifts the second argument by the first, modulo the width.
func shiftReversed(k kind, shift binaryFunc) binaryFunc {
	return func(l *lifter, n, v value) value {
		if k.bits == 16 {
			n = l.And(n, l.Int(15))
		}
		return shift(l, v, n)
	}
}

// truthTable is any bitwise function: bit 4a + 2b + c of the table is its value.
func (l *lifter) truthTable(table uint8, args ...value) value {
	if len(args) == 0 {
		return l.Bool(table&1 != 0)
	}
	half := 1 << (len(args) - 1)
	clear, set := l.truthTable(table, args[1:]...), l.truthTable(table>>half, args[1:]...)
	return l.Xor(clear, l.And(args[0], l.Xor(clear, set)))
}

func bitOperations(t table) {
	for k, signed := range map[kind]kind{b16: i16, b32: i32, b64: i64} {
		s := "_" + k.name
		count := map[kind]kind{b16: u16, b32: u32, b64: u32}[k]
		t.unary("v_mov"+s, k, k, same)
		t.unary("v_not"+s, k, k, (*lifter).Not)
		for _, name := range []string{"and", "or", "xor", "xnor"} {
			t.binary("v_"+name+s, k, k, k, logic[name])
		}
		t.binary("v_lshlrev"+s, k, count, k, shiftReversed(k, (*lifter).Shl))
		t.binary("v_lshrrev"+s, k, count, k, shiftReversed(k, (*lifter).Shr))
		t.binary("v_ashrrev_"+signed.name, k, count, signed, shiftReversed(k, (*lifter).Sar))
		t.binary("v_cndmask"+s, k, k, k, func(l *lifter, a, b value) value { return l.selected(l.condition(&l.in.Src[2]), b, a) })
		t.ternary(named("v_bitop3 v_bitop2", s), k, k, k, k, func(l *lifter, a, b, c value) value { return l.truthTable(l.in.Bitop3, a, b, c) })
		t.def("v_swap"+s, func(l *lifter) { l.swap(k) })
	}
	t.unary("v_accvgpr_read_b32 v_accvgpr_write_b32 v_accvgpr_mov_b32 v_accvgpr_read v_accvgpr_write", b32, b32, same)
	t.unary("v_cvt_u32_u16", u32, u16, same)
	t.unary("v_cvt_i32_i16", i32, i16, same)
	t.ternary("v_or3_b32", b32, b32, b32, b32, then((*lifter).Or, (*lifter).Or))
	t.ternary("v_xor3_b32", b32, b32, b32, b32, then((*lifter).Xor, (*lifter).Xor))
	t.ternary("v_and_or_b32", b32, b32, b32, b32, then((*lifter).And, (*lifter).Or))
	t.ternary("v_lshl_or_b32", b32, b32, b32, b32, then((*lifter).Shl, (*lifter).Or))
	t.ternary("v_bfi_b32", b32, b32, b32, b32, func(l *lifter, mask, a, b value) value { return l.Or(l.And(a, mask), l.AndNot(b, mask)) })
	for _, k := range []kind{u32, i32} {
		t.ternary("v_bfe_"+k.name, k, k, u32, u32, func(l *lifter, v, offset, width value) value { return l.extract(k.signed, v, offset, width) })
	}
	t.ternary("v_alignbit_b32", b32, b32, b32, b16, func(l *lifter, hi, lo, n value) value { return l.funnel(hi, lo, n) })
	t.ternary("v_alignbyte_b32", b32, b32, b32, b16, func(l *lifter, hi, lo, n value) value { return l.funnel(hi, lo, l.Shl(n, l.Int(3))) })
	t.binary("v_bcnt_u32_b32", u32, b32, u32, func(l *lifter, a, b value) value { return l.Add(l.Count(ir.OnesCount, a), b) })
	t.unary("v_prng_b32", b32, b32, (*lifter).nextRandom)
}

// funnel is the 32 bits of hi:lo from bit n%32 up.
func (l *lifter) funnel(hi, lo, n value) value {
	if n.Op == ir.Const {
		return l.Lo(l.Shr(l.Pack(lo, hi), l.And(n, l.Int(31))))
	}
	return l.Or(l.Shr(lo, n), l.Shl(l.Shl(hi, l.Int(1)), l.Not(n)))
}

func (l *lifter) swap(k kind) {
	in := *l.in
	a, b := l.src(0, k), l.accumulator(k)
	l.result(k, a)
	l.commit() // the two may be halves of one register
	in.Dst = in.Src[0]
	l.in = &in
	l.result(k, b)
}
